from fractions import Fraction

import awkward
import numpy as np
import pandas as pd
import pytest
import references as ref
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedKFold, ShuffleSplit

import sparsecode as sc
from sparsecode.regression import SparseRegressor, lars_path, lasso_path

X, Y = load_diabetes(return_X_y=True)


def sparse_problem(n_samples, n_features):
    rng = np.random.default_rng(0)
    design = rng.standard_normal((n_samples, n_features)) * rng.uniform(0.5, 2, n_features) + 0.3
    return design, design[:, :5] @ [3, -2, 1, 1, -1] + rng.standard_normal(n_samples) + 4


def assert_optimal(design, target, alphas, coefs, l1_ratio=1.0):
    for penalty, coef in zip(len(design) * alphas, coefs.T, strict=True):
        assert (
            ref.lasso_violation(
                target, design.T, coef, penalty * l1_ratio, penalty * (1 - l1_ratio)
            )
            <= 1e-9
        )


@pytest.mark.parametrize(("path", "method"), [(lasso_path, "lasso"), (lars_path, "lar")])
def test_the_diabetes_knots_are_scikit_learns(path, method):
    alphas, coefs = path(X, Y)
    expected_alphas, _, expected = linear_model.lars_path(X, Y, method=method)
    np.testing.assert_allclose(alphas, expected_alphas, atol=1e-10)
    np.testing.assert_allclose(coefs, expected, atol=1e-6)


@settings(max_examples=200)
@given(
    st.integers(0, 2**32),
    st.sampled_from(["plain", "duplicates", "ties", "low rank", "dead", "uneven"]),
    st.integers(1, 40),
    st.integers(1, 25),
)
def test_the_path_is_optimal_at_and_between_its_knots(seed, kind, n_features, n_samples):
    problem = awkward.make_problem(seed, kind, n_features, n_samples, "float64", 0, 0)
    alphas, coefs = lasso_path(problem.D.T, problem.x)
    assert alphas[-1] == 0
    assert np.all(np.diff(alphas) < 0)
    assert_optimal(problem.D.T, problem.x, alphas, coefs)
    assert_optimal(
        problem.D.T, problem.x, (alphas[1:] + alphas[:-1]) / 2, (coefs[:, 1:] + coefs[:, :-1]) / 2
    )


@pytest.mark.parametrize("l1_ratio", [1, 0.999, 0.5, 0.01, 0])
@pytest.mark.parametrize("shape", [(200, 30), (40, 300), (50, 50)])
def test_a_grid_is_solved_exactly(shape, l1_ratio):
    design, target = sparse_problem(*shape)
    design[:, -1] = design[:, 0] if shape == (50, 50) else design[:, -1]
    alphas, coefs = lasso_path(design, target, np.geomspace(1e-3, 20, 25), l1_ratio)
    np.testing.assert_allclose(alphas, np.geomspace(20, 1e-3, 25))
    assert_optimal(design, target, alphas, coefs, l1_ratio)


@pytest.mark.parametrize("spread", [0.01, 0.3, 10])
def test_screening_a_wide_path_misses_no_feature(spread):
    rng = np.random.default_rng(0)
    design = rng.standard_normal((60, 1)) + spread * rng.standard_normal((60, 3000))
    design *= rng.lognormal(size=3000)
    design[:, 5:8] = design[:, :3] * [1, -1, 0]
    target = design[:, :9].sum(axis=1) + rng.standard_normal(60)
    grid = np.abs(target @ design).max() / 60 * np.geomspace(1, 1e-4, 150)
    assert_optimal(design, target, *lasso_path(design, target, grid))


def test_the_default_grid_starts_where_the_solution_is_zero():
    alphas, coefs = lasso_path(X, Y, l1_ratio=0.5)
    np.testing.assert_allclose(alphas, linear_model.enet_path(X, Y, l1_ratio=0.5)[0])
    assert np.abs(coefs[:, 0]).max() < 1e-12 < np.abs(coefs[:, 1]).max()


def test_very_wide_data():
    design, target = sparse_problem(30, 100_000)
    model = SparseRegressor(0.5).fit(design, target)
    assert_optimal(
        design - design.mean(axis=0), target - target.mean(), np.array([0.5]), model.coef_[:, None]
    )


@pytest.mark.parametrize("criterion", ["aic", "bic", "cp"])
def test_the_criteria_choose_as_scikit_learn_does(criterion):
    ours, theirs = (
        SparseRegressor(criterion, standardize=False).fit(X, Y),
        linear_model.LassoLarsIC(criterion.replace("cp", "aic")).fit(X, Y),
    )
    assert ours.alpha_ == pytest.approx(theirs.alpha_)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_a_ridge_counts_its_effective_degrees_of_freedom():
    model = SparseRegressor("cp", 0, alphas=[0.01], noise_variance=3000).fit(X, Y)
    freedom = np.trace(X @ np.linalg.solve(X.T @ X + 4.42 * np.eye(10), X.T))
    assert model.criterion_[0] == pytest.approx(
        np.square(Y - model.predict(X)).sum() / 3000 - 442 + 2 * freedom
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("shape", [(200, 30), (60, 70)])
def test_cross_validation_chooses_as_scikit_learn_does(shape, l1_ratio, weighted):
    design, target = sparse_problem(*shape)
    weights = np.random.default_rng(1).uniform(0.1, 3, len(design)) if weighted else None
    ours = SparseRegressor(l1_ratio=l1_ratio, cv=KFold(), standardize=False)
    ours.fit(design, target, weights)
    theirs = linear_model.ElasticNetCV(l1_ratio=l1_ratio, tol=1e-10, max_iter=10**6).fit(
        design, target, weights
    )
    np.testing.assert_allclose(ours.criterion_, theirs.mse_path_.mean(axis=1), rtol=1e-4)
    np.testing.assert_allclose(ours.predict(design), theirs.predict(design), atol=1e-5)


def tables_that_need_a_deep_search():
    """In each, least squares explains over 99% of y, and the first hundred alphas far less."""
    rng = np.random.default_rng(0)
    design, noise = rng.standard_normal((300, 6)), 0.05 * rng.standard_normal(300)
    target = design @ [1, 2, 3, 0, 0, 1] + noise
    times, groups = rng.random(300), np.eye(3)[rng.integers(3, size=300)]
    return {
        "a large column": (design * [1e5, 1, 1, 1, 1, 1], target),
        "a large column of noise": (design * [1, 1, 1, 1e17, 1, 1], target),
        "a small column": (design * [1, 1, 1e-9, 1, 1, 1], target),
        "columns that all but underflow": (design * [1e5, 1, 1, 1e-150, 1e-300, 1], target),
        "a large target": (design, 1e7 * target),
        "a small target": (design, 1e-9 * target),
        "a difference of two columns": (
            np.c_[design[:, 0], design[:, 0] + 1e-6 * design[:, 1]],
            design[:, 0] + design[:, 1] + noise,
        ),
        "powers of a year": (
            (2000 + 20 * times[:, None]) ** np.arange(4),
            np.sin(6 * times) + noise / 5,
        ),
        "dependent columns": (np.c_[design * [1e6, 1, 1, 1, 1, 1], groups], target + groups[:, 0]),
    }


DEEP = tables_that_need_a_deep_search()


@pytest.mark.parametrize("name", DEEP)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.005, 0])
@pytest.mark.parametrize("alpha", ["cv", "bic"])
@pytest.mark.parametrize("standardize", [False, "auto"])
def test_the_search_goes_far_enough(standardize, alpha, l1_ratio, name):
    model = SparseRegressor(alpha, l1_ratio, alphas=30, standardize=standardize).fit(*DEEP[name])
    assert model.score(*DEEP[name]) > 0.99
    assert np.all(np.diff(model.alphas_) < 0)
    assert model.alpha_ == model.alphas_[model.criterion_.argmin()]


def test_the_search_goes_far_enough_on_wide_data():
    design, target = sparse_problem(600, 150)
    design[:, 0] *= 1e7
    model = SparseRegressor(standardize=False).fit(design[:100], target[:100])
    assert model.score(design[100:], target[100:]) > 0.9


@pytest.mark.parametrize("shape", [(500, 20), (250, 200), (50, 200)])
def test_the_search_stops_on_ordinary_data(shape):
    design, target = sparse_problem(*shape)
    assert len(SparseRegressor(standardize=False).fit(design, target).alphas_) == 100
    design[:, -1] = design[:, 0]
    model = SparseRegressor(alphas=np.int64(40), standardize=False)
    assert len(model.fit(design, target).alphas_) == 40


@pytest.mark.parametrize("alphas", [None, 1])
def test_the_search_ends_where_there_is_no_noise_or_nothing_to_fit(alphas):
    model = SparseRegressor(alphas=alphas)
    np.testing.assert_allclose(model.fit(X, X[:, 0] - X[:, 1]).coef_[:3], [1, -1, 0], atol=1e-7)
    assert not model.fit(X, np.ones(len(X))).coef_.any()
    assert not model.fit(np.ones_like(X), Y).coef_.any()


def test_given_alphas_are_the_only_candidates():
    model = SparseRegressor(alphas=[1e3, 1e4]).fit(*DEEP["a large column"])
    assert model.alphas_.tolist() == [1e4, 1e3]


def exact_ridge(design, target, penalty):
    """Gauss-Jordan elimination on the normal equations, in fractions."""
    rows = np.vectorize(Fraction)(np.c_[design, target])
    system = rows[:, :-1].T @ rows + np.eye(design.shape[1], rows.shape[1], dtype=int) * penalty
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1].astype(float)


@pytest.mark.parametrize("decades", [1, 8, 17, 40])
@pytest.mark.parametrize("shape", [(40, 6), (9, 7), (6, 10)])
def test_a_ridge_is_exact_in_any_units(shape, decades):
    rng = np.random.default_rng(0)
    units = rng.permutation(np.logspace(0, decades, shape[1]))
    design, target = rng.standard_normal(shape) * units, rng.standard_normal(shape[0])
    alphas, coefs = lasso_path(design, target, [1e4, 1, 1e-6], 0)
    for alpha, coef in zip(alphas, coefs.T, strict=True):
        expected = exact_ridge(design, target, Fraction(alpha) * len(design))
        np.testing.assert_allclose(coef * units, expected * units, atol=1e-10)


def test_a_ridge_is_exact_beside_huge_equal_columns():
    design = np.c_[X, 1e18 * X[:, :1] ** [2, 2]]
    error = lasso_path(design, Y, [1e-6], 0)[1][:, 0] - exact_ridge(
        design, Y, Fraction(1e-6) * len(X)
    )
    np.testing.assert_allclose(error * np.abs(design).max(axis=0), 0, atol=1e-10)


@pytest.mark.parametrize("shape", [(30, 1), (40, 17), (17, 40), (20, 20)])
def test_a_ridge_path_is_the_filtered_singular_value_decomposition(shape):
    rng = np.random.default_rng(0)
    design, target = rng.standard_normal(shape), rng.standard_normal(shape[0])
    design -= design.mean(axis=0)
    alphas, coefs = lasso_path(design, target, [*np.geomspace(1e6, 1e-12, 10), 0], 0)
    left, values, right = np.linalg.svd(design, full_matrices=False)
    gains = np.where(values > 1e-12, values / (values**2 + len(design) * alphas[:, None]), 0)
    np.testing.assert_allclose(coefs.T, target @ left * gains @ right, atol=1e-9)


@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_the_noise_is_estimated_from_the_rank_in_any_units(l1_ratio):
    design, target = sparse_problem(30, 8)
    twice = np.c_[design, design] * np.r_[1e15, np.ones(15)]
    # Cp of least squares is its number of coefficients, less the intercept.
    for table in (design, twice):
        model = SparseRegressor("cp", l1_ratio, alphas=[0]).fit(table, target)
        assert model.criterion_[0] == pytest.approx(8 - 1)


def test_a_criterion_keeps_its_digits_where_the_noise_is_faint():
    design, noisy = sparse_problem(200, 6)
    target = design[:, 0] + 1e-9 * noisy
    model = SparseRegressor("cp", 0, alphas=[0]).fit(design, target)
    assert model.criterion_[0] == pytest.approx(6 - 1, abs=1e-2)


def test_numpy_scalars_are_options():
    plain = SparseRegressor(l1_ratio=0.5, alphas=20, cv=3, n_threads=1).fit(X, Y)
    scalars = {"alphas": np.uint8(20), "cv": np.int64(3), "fit_intercept": np.True_}
    twin = SparseRegressor(np.str_("cv"), np.float32(0.5), n_threads=np.int8(-1), **scalars)
    np.testing.assert_array_equal(twin.fit(X, Y).coef_, plain.coef_)


def test_select_from_model_keeps_every_feature_of_a_lasso():
    selector = SelectFromModel(SparseRegressor(0.1)).fit(X, Y)
    np.testing.assert_array_equal(selector.get_support(), selector.estimator_.coef_ != 0)


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3, shuffle=True, random_state=0),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        ShuffleSplit(2, random_state=0),
        PredefinedSplit(np.arange(len(X)) % 3),
        [(np.arange(len(X)) < 300, np.arange(len(X)) >= 300)],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_a_saved_model_keeps_its_splitter(cv, tmp_path):
    model = SparseRegressor(cv=cv).fit(X, Y)
    sc.save(model, tmp_path / "model")
    np.testing.assert_array_equal(
        sc.load(tmp_path / "model").fit(X, Y).criterion_, model.criterion_
    )


@pytest.mark.parametrize("alpha", [0, 0.1, "cv", "bic"])
def test_a_frame_with_a_constant_column(alpha):
    frame = pd.DataFrame(X).add_prefix("x").assign(constant=0.1)
    model = SparseRegressor(alpha).fit(frame, Y)
    assert model.feature_names_in_[-1] == "constant"
    assert model.coef_[-1] == 0
    assert model.score(frame, Y) > 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SparseRegressor("aic").fit(X[:10], Y[:10]), "too few.*pass noise_variance"),
        (lambda: SparseRegressor("aic").fit(X, X[:, 0]), "fits y exactly.*pass noise_variance"),
        (lambda: SparseRegressor(-1).fit(X, Y), "alpha must be non-negative"),
        (lambda: SparseRegressor().fit(X, Y, -Y), "sample_weight must be"),
        (lambda: SparseRegressor(alphas=0).fit(X, Y), "alphas must be at least 1"),
        (lambda: SparseRegressor().fit(X, 1e-200 * Y), "y varies by about.*rescale"),
        (
            lambda: SparseRegressor(standardize=False).fit(1e200 * X, Y),
            "X varies by about.*rescale",
        ),
        (lambda: lasso_path(X, Y, l1_ratio=0), "alphas must be given"),
        (lambda: lasso_path(X, Y, l1_ratio=2), "l1_ratio must be"),
        (lambda: lasso_path(X, Y[1:]), "y has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
