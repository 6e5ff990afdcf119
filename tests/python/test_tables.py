"""Sparse designs, the penalty's options, several targets, and splitters."""

import tracemalloc

import awkward_regression as awkward
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sparsecode as sc
from sparsecode.regression import (
    SparseClassifier,
    SparseRegressor,
    SubsetRegressor,
    lars_path,
    lasso_path,
)

ESTIMATORS = [SparseRegressor, SparseClassifier, SubsetRegressor]


def table(n_samples, n_features, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n_samples, n_features), density=density, rng=rng, format="csr")
    y = X[:, :6] @ [3, -2, 2, 1, -1, 1]
    return X.toarray() if density == 1 else X, y + 0.3 * y.std() * rng.standard_normal(
        n_samples
    ) + 2


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.sampled_from(awkward.KINDS), st.booleans())
def test_any_options_give_the_optimum_on_awkward_tables(seed, kind, is_logistic):
    awkward.check(seed, kind, is_logistic)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("shape", [(500, 1200), (3000, 300), (2000, 40)])
def test_a_sparse_design_gives_the_dense_fit(shape, l1_ratio):
    X, y = table(*shape, density=0.03)
    model = SparseRegressor(l1_ratio=l1_ratio, alphas=np.geomspace(1e-2, 2e-5, 12), cv=3)
    model.set_params(standardize=False)
    coef, scores = model.fit(X.toarray(), y).coef_, model.criterion_
    assert awkward.violation(model, X, y) <= 1e-9
    for kind in (sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array):
        np.testing.assert_array_equal(model.fit(kind(X), y).coef_, coef)
        np.testing.assert_array_equal(model.criterion_, scores)
    np.testing.assert_allclose(model.predict(X), X @ coef + model.intercept_)


@pytest.mark.parametrize("path", [lasso_path, lars_path])
def test_a_sparse_design_has_the_dense_knots(path):
    X, y = table(60, 90, density=0.2)
    for found, expected in zip(path(X, y), path(X.toarray(), y), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_a_large_sparse_design_gets_a_grid_and_is_never_made_dense():
    X, y = table(20_000, 500_000, density=1e-5)
    tracemalloc.start()
    alphas, coefs = lasso_path(X, y, [2e-4, 1e-4], dense=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8
    pulls = X.T @ (y[:, None] - (X @ coefs).toarray()) / len(y)
    np.testing.assert_allclose(np.abs(pulls).max(axis=0), alphas, rtol=1e-6)
    small = table(1001, 1001, density=0.002)
    assert len(lasso_path(*small)[0]) == 100
    with pytest.raises(ValueError, match="knots would be too many"):
        lars_path(*small)


def test_the_search_on_a_large_design_stops_past_its_best_but_finds_a_small_column():
    X, y = table(1500, 1200, density=0.02)
    early, whole = SparseRegressor().fit(X, y), SparseRegressor(alphas=100).fit(X, y)
    assert len(early.alphas_) < 100
    assert early.alpha_ == pytest.approx(whole.alpha_)
    loud = np.random.default_rng(1).standard_normal((1500, 1))
    assert SparseRegressor(standardize=False).fit(sparse.hstack([1e4 * loud, X]), y).coef_[1] > 2


def test_unsorted_and_repeated_indices_mean_their_sum():
    X, y = table(40, 9, density=0.5)
    halves = sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    np.testing.assert_allclose(
        SparseRegressor(0.01).fit(halves, y).coef_, SparseRegressor(0.01).fit(X, y).coef_
    )


@pytest.mark.parametrize("cv", [KFold(4), ShuffleSplit(3, train_size=0.5, random_state=0)])
@pytest.mark.parametrize("trouble", ["none", "one-hot", "rare level", "outlier", "alike"])
def test_compressed_folds_score_as_separate_fits_do(trouble, cv):
    X, y = table(400, 12)
    if trouble in ("one-hot", "rare level"):
        X[:, 6:] = np.eye(6)[np.r_[5, np.arange(399) % (6 if trouble == "one-hot" else 5)]]
    X[3, 7] += 1e9 * (trouble == "outlier")
    X[:, 8] = X[:, 0] + 1e-7 * X[:, 8] if trouble == "alike" else X[:, 8]
    weights, alphas = 1 + np.arange(400) % 3, [0.1, 1e-3]
    model = SparseRegressor(l1_ratio=0.7, alphas=alphas, cv=cv).fit(X, y, weights)
    for alpha, score in zip(alphas, model.criterion_, strict=True):
        errors = []
        for train, test in cv.split(X):
            peer = linear_model.ElasticNet(alpha, l1_ratio=0.7, tol=1e-13, max_iter=10**6)
            predicted = peer.fit(X[train], y[train], weights[train]).predict(X[test])
            errors.append(np.average((predicted - y[test]) ** 2, weights=weights[test]))
        assert score == pytest.approx(np.mean(errors), rel=1e-5)


def test_standardize_is_a_standard_scaler_whose_units_are_undone():
    X, y = table(100, 10)
    X *= np.geomspace(1e-6, 1e6, 10)
    ours = SparseRegressor(standardize=True).fit(X, y)
    scaled = make_pipeline(StandardScaler(), SparseRegressor(ours.alpha_)).fit(X, y)
    np.testing.assert_allclose(ours.coef_ * X.std(axis=0), scaled[-1].coef_, atol=1e-9)


def test_positive_with_no_penalty_is_non_negative_least_squares():
    X, y = table(50, 12)
    model = SparseRegressor(0, positive=True, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, optimize.nnls(X, y)[0], atol=1e-10)


def test_the_path_starts_from_the_fit_to_the_unpenalised_features():
    X, y = table(80, 10)
    alphas, coefs = lasso_path(X, y, penalty_weights=np.r_[0, 0, np.ones(8)])
    np.testing.assert_allclose(coefs[:2, 0], np.linalg.lstsq(X[:, :2], y)[0])
    assert np.abs(coefs[2:, 0]).max() < 1e-9 < np.abs(coefs[2:, 1]).max()
    assert len(alphas) == 100


def test_feature_groups_are_the_group_coder():
    X, y = table(40, 60)
    labels = np.array(list("abcdefghijkl"))[np.arange(60) % 12]
    model = SparseRegressor(0.01, feature_groups=labels, fit_intercept=False).fit(X, y)
    code = sc.encode(y, X.T, sc.GroupLasso(labels, 0.4), dense=True)
    np.testing.assert_allclose(model.coef_, code.ravel(), atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("shape", [(120, 15), (30, 50)])
def test_several_targets_are_scikit_learns_multi_task_fit(shape, l1_ratio):
    X, y = table(*shape)
    Y = y[:, None] * [1, -0.5, 2] + np.random.default_rng(1).standard_normal((len(y), 3))
    options = {"l1_ratio": l1_ratio, "alphas": np.geomspace(1, 0.01, 8), "cv": KFold(3)}
    ours = SparseRegressor(**options).fit(X, Y)
    theirs = linear_model.MultiTaskElasticNetCV(tol=1e-12, max_iter=10**6, **options).fit(X, Y)
    np.testing.assert_allclose(ours.criterion_, theirs.mse_path_.mean(axis=1), rtol=1e-5)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    coefs = lasso_path(X, Y, 5)[1]
    np.testing.assert_allclose(
        coefs, linear_model.lasso_path(X, Y, alphas=5, tol=1e-13, max_iter=10**7)[1], atol=1e-4
    )
    np.testing.assert_array_equal(lasso_path(X, Y, 5, dense=False)[1].toarray(), coefs)


@pytest.mark.parametrize("n_targets", [1, 2])
def test_a_group_fits_degrees_of_freedom_are_its_divergence(n_targets):
    X, y = table(25, 9)
    Y = np.c_[y, y[::-1]][:, :n_targets]
    model = SparseRegressor("cp", 0.8, alphas=[0.05], noise_variance=1, standardize=True)
    model.set_params(feature_groups=np.arange(9) // 3, penalty_weights=np.arange(9) // 3)
    fitted = model.fit(X, Y).predict(X).ravel()
    freedom = (model.criterion_[0] + Y.size - np.square(Y.ravel() - fitted).sum()) / 2
    nudged = [
        model.fit(X, Y + 1e-3 * unit.reshape(Y.shape)).predict(X).ravel() for unit in np.eye(Y.size)
    ]
    assert freedom + n_targets == pytest.approx(np.trace(nudged - fitted) / 1e-3, abs=0.01)


def test_a_list_of_ratios_gives_the_best_of_them():
    X, y = table(60, 20)
    model = SparseRegressor(l1_ratio=[0.1, 1, 0.5]).fit(X, y)
    best = min(
        (SparseRegressor(l1_ratio=ratio).fit(X, y) for ratio in (0.1, 1, 0.5)),
        key=lambda own: own.criterion_.min(),
    )
    assert (model.l1_ratio_, model.alpha_) == pytest.approx((best.l1_ratio, best.alpha_))
    np.testing.assert_allclose(model.coef_, best.coef_)


def test_groups_reach_the_splitter():
    X, y = table(60, 8)
    groups = np.array(list("abcdef"))[np.arange(60) % 6]
    expected = SparseRegressor(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y).criterion_
    for cv in (3, GroupKFold(3)):
        np.testing.assert_array_equal(
            SparseRegressor(cv=cv).fit(X, y, groups=groups).criterion_, expected
        )


def frame():
    rng = np.random.default_rng(0)
    columns = {
        "town": rng.choice(list("abcdefghijklmnop"), 300),
        "year": rng.integers(1990, 2020, 300),
    }
    return pd.DataFrame(columns), 3 * (columns["town"] < "e") + (columns["year"] - 2005) / 5


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pipeline_after_a_column_transformer(kind):
    X, y = frame()
    y = np.where(y > 1, "dear", "cheap") if kind is SparseClassifier else y
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    assert sparse.issparse(encoder.fit_transform(X))
    assert make_pipeline(encoder, kind()).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.93


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_threads_change_no_bit(kind):
    for X, y in (table(700, 300), table(3000, 2000, density=0.02)):
        model = kind(8) if kind is SubsetRegressor else kind(alphas=[0.01, 0.002], cv=2)
        coefs = [model.set_params(n_threads=count).fit(X, y > 3).coef_ for count in (1, 2, 3)]
        np.testing.assert_array_equal(coefs[1:], [coefs[0]] * 2)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_bad_column_is_named(kind):
    X, y = frame()
    with pytest.raises(ValueError, match="column 'town' of X holds text"):
        kind().fit(X, y > 1)
    X["town"] = pd.array([1, None, 2] * 100)
    with pytest.raises(ValueError, match="column 'town' of X has a missing"):
        kind().fit(X, y > 1)
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        kind().fit(sparse.csc_array(X.to_numpy(float, na_value=np.nan)), y > 1)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"sample_weight": np.r_[1, -2, np.ones(28)]}, "sample_weight .* -2.0 at row 1"),
        ({}, {"groups": [1, 2]}, "groups has 2 labels"),
        ({"penalty_weights": [1, 2]}, {}, "penalty_weights has shape"),
        ({"penalty_weights": -np.ones(6)}, {}, "penalty_weights must be .*non-negative"),
        ({"feature_groups": [1, 2]}, {}, "feature_groups has shape"),
        ({"feature_groups": [0] * 6, "penalty_weights": range(6)}, {}, "one group must be equal"),
        ({"l1_ratio": []}, {}, "l1_ratio must hold"),
        ({"l1_ratio": [0.5, 2]}, {}, "l1_ratio must be"),
    ],
)
def test_bad_options_are_named(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        SparseRegressor(**options).fit(*table(30, 6), **arguments)
