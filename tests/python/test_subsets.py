from itertools import combinations

import awkward_regression as awkward
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import KFold

import sparsecode as sc
from sparsecode.regression import SubsetRegressor


def correlated(n_samples, n_features, n_planted=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples, n_features)) + 1.5 * rng.standard_normal((n_samples, 1))
    return X, X[:, :n_planted] @ (-1.0) ** np.arange(n_planted) + rng.standard_normal(n_samples)


def error_on(X, y, features):
    columns = X[:, list(features)] - X[0, list(features)]
    design = np.c_[np.ones(len(y)), columns / (np.abs(columns).max(axis=0) + 1e-300)]
    return np.square(y - design @ np.linalg.lstsq(design, y, rcond=1e-12)[0]).sum()


def best_subset(X, y, size):
    return min(combinations(range(X.shape[1]), size), key=lambda some: error_on(X, y, some))


def error_of(model, X, y):
    return np.square(y - model.predict(X)).sum()


@settings(max_examples=150)
@given(
    st.integers(0, 2**32),
    st.sampled_from(awkward.KINDS),
    st.integers(3, 40),
    st.integers(1, 9),
    st.integers(0, 9),
)
def test_the_subset_is_that_of_brute_force(seed, kind, n_samples, n_features, size):
    rng = np.random.default_rng(seed)
    X = awkward.make_table(rng, kind, n_samples, n_features)
    y = X @ (rng.standard_normal(n_features) / (X.std(axis=0) + 1e-3)) + rng.standard_normal(
        n_samples
    )
    model = SubsetRegressor(size := min(size, n_features)).fit(X, y)
    assert model.is_exact_
    assert model.support_.sum() <= size
    least = error_on(X, y, best_subset(X, y, size))
    assert error_of(model, X, y) == pytest.approx(least, rel=1e-5, abs=1e-9 * y.var())


def test_branch_and_bound_finds_what_swaps_cannot():
    X, _ = correlated(100, 30)
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    y = 100 * (X[:, 1] - X[:, 0]) + 0.01 * X[:, 2]
    X[:, 2:] += y[:, None]
    assert np.flatnonzero(SubsetRegressor(2).fit(X, y).support_).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["aic", "bic", "cp", "adjusted_r2"])
def test_the_criteria_are_the_textbooks(name):
    X, y = correlated(60, 9)
    sizes = np.arange(10)
    errors = np.array([error_on(X, y, best_subset(X, y, size)) for size in sizes])
    expected = {
        "aic": 60 * np.log(errors / 60) + 2 * sizes,
        "bic": 60 * np.log(errors / 60) + np.log(60) * sizes,
        "cp": errors / (errors[-1] / 50) - 60 + 2 * (sizes + 1),
        "adjusted_r2": 1 - errors / (59 - sizes) / (errors[0] / 59),
    }[name]
    model = SubsetRegressor(name).fit(X, y)
    np.testing.assert_allclose(model.criterion_, expected, atol=1e-9)
    assert model.n_nonzero_ == (expected.argmax() if name == "adjusted_r2" else expected.argmin())


def test_each_fold_chooses_its_own_subsets():
    X, y = correlated(45, 7)
    expected = [
        np.mean(
            [
                error_of(SubsetRegressor(size).fit(X[train], y[train]), X[test], y[test])
                / len(test)
                for train, test in KFold(3, shuffle=True, random_state=0).split(X)
            ]
        )
        for size in range(8)
    ]
    np.testing.assert_allclose(SubsetRegressor("cv", cv=3).fit(X, y).criterion_, expected)


def test_the_criterion_is_proved_where_each_size_would_take_long():
    X = np.random.default_rng(0).standard_normal((400, 31))
    model = SubsetRegressor().fit(X[:, :30], X.sum(axis=1))
    assert (model.n_nonzero_, model.is_exact_) == (30, True)


@pytest.mark.parametrize("shape", [(60, 100), (400, 70)])
def test_no_swap_improves_a_subset_of_many_features(shape):
    X, y = correlated(*shape, n_planted=20)
    model = SubsetRegressor(8).fit(X, y)
    kept, error = np.flatnonzero(model.support_), error_of(model, X, y)
    assert not model.is_exact_
    assert error == pytest.approx(error_on(X, y, kept))
    swaps = ([*np.delete(kept, i), j] for i in range(8) for j in range(shape[1]))
    assert min(error_on(X, y, some) for some in swaps) >= error * (1 - 1e-8)
    forward = sc.encode(y - y.mean(), (X - X.mean(axis=0)).T, sc.LSOMP(8)).indices
    assert error <= error_on(X, y, forward) * (1 + 1e-9)


@pytest.mark.parametrize(
    ("shape", "n_planted"), [((150, 2000), 4), ((100, 95), 4), ((600, 900), 40)]
)
def test_the_default_finds_what_was_planted_among_many_features(shape, n_planted):
    model = SubsetRegressor().fit(*correlated(*shape, n_planted))
    assert model.support_[:n_planted].all()
    assert model.n_nonzero_ <= n_planted + 2


@pytest.mark.parametrize("n_nonzero", ["bic", "cv", 5])
def test_an_exact_fit_takes_no_more_features(n_nonzero):
    X, _ = correlated(50, 12)
    model = SubsetRegressor(n_nonzero).fit(X, X[:, 3] - X[:, 7] + 1)
    assert np.flatnonzero(model.support_).tolist() == [3, 7]
    assert not model.fit(X, np.ones(50)).support_.any()


def test_a_sparse_design_gives_the_dense_subset():
    X = sparse.random_array((200, 400), density=0.05, rng=0)
    y = X @ np.r_[np.ones(5), np.zeros(395)] + 0.01 * np.sin(np.arange(200))
    np.testing.assert_array_equal(
        SubsetRegressor().fit(X, y).coef_, SubsetRegressor().fit(X.toarray(), y).coef_
    )


@pytest.mark.parametrize(
    ("n_nonzero", "message"),
    [(21, "at most the 20 features"), (-1, "at least 0"), ("r2", "one of"), ("aic", "too few")],
)
def test_a_bad_size_is_named(n_nonzero, message):
    with pytest.raises(ValueError, match=f"n_nonzero.*{message}"):
        SubsetRegressor(n_nonzero).fit(*correlated(15, 20))
