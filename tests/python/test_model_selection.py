"""Automatic choices in regression: noise, units, folds, constant columns and labels."""

import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.model_selection import KFold, permutation_test_score

from sparsecode.regression import (
    SparseClassifier,
    SparseRegressor,
    SubsetRegressor,
    lasso_path,
    logistic_path,
)
from sparsecode.regression.acceptance import compute_dense_p_value
from sparsecode.regression.problem import LinearProblem

DEFAULTS = [SparseRegressor(), SparseClassifier(), SubsetRegressor()]


def generate_data(row_count, feature_count, planted_count=3, noise=0.5, seed=0):
    rng = np.random.default_rng([seed, row_count, feature_count])
    X = rng.standard_normal((row_count, feature_count))
    return X, X[:, :planted_count].sum(axis=1) + noise * rng.standard_normal(row_count)


def convert_target(model, y):
    return (y > np.median(y)).astype(int) if isinstance(model, SparseClassifier) else y


def count_selected(model, X, y):
    return np.count_nonzero(clone(model).fit(X, convert_target(model, y)).coef_)


@pytest.mark.parametrize("shape", [(24, 300), (60, 56), (120, 60)])
@pytest.mark.parametrize("model", [*DEFAULTS, SubsetRegressor("cv")], ids=repr)
def test_pure_noise_selects_at_most_two_features(model, shape):
    for seed in range(5):
        assert count_selected(model, *generate_data(*shape, 0, seed=seed)) <= 2


@pytest.mark.parametrize("feature_count", [30, 55, 58])
@pytest.mark.parametrize("kind", [SparseRegressor, SubsetRegressor])
@pytest.mark.parametrize("name", ["bic", "aic", "cp"])
def test_criteria_select_at_most_two_features_from_noise(name, kind, feature_count):
    for seed in range(3):
        assert count_selected(kind(name), *generate_data(60, feature_count, 0, seed=seed)) <= 2


def test_subset_default_does_not_fit_outliers_with_rare_features():
    for seed in range(5):
        X = sparse.random_array((200, 400), density=0.01, rng=seed)
        y = np.random.default_rng(seed).standard_t(1.5, 200)
        assert count_selected(SubsetRegressor(), X, y) <= 2


def test_subset_default_does_not_add_rare_features_to_real_ones():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random((300, 3)) < 0.3, rng.random((300, 1000)) < 0.01]
    y = 6 * X[:, :3].sum(axis=1) + rng.standard_t(1.5, 300)
    model = SubsetRegressor().fit(X, y)
    assert model.support_[:3].all()
    assert model.n_nonzero_ <= 5 < model.criterion_.argmin()


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_many_weak_features_are_selected_together(model):
    X, y = generate_data(90, 20, 20, noise=1.5)
    assert count_selected(model, X, y) >= 15


@pytest.mark.parametrize("model", [SparseRegressor(), SubsetRegressor()], ids=repr)
def test_three_features_are_found_in_forty_rows(model):
    for seed in range(3):
        assert clone(model).fit(*generate_data(40, 300, noise=0.3, seed=seed)).coef_[:3].all()


def test_permutation_p_value_allows_for_duplicate_features():
    X, y = generate_data(40, 1, 1, noise=3)
    expected = stats.pearsonr(X[:, 0], y).pvalue
    actual = LinearProblem(X.repeat(50, axis=1), y).compute_null_p_value(9999)
    assert actual == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("is_logistic", [False, True])
@pytest.mark.parametrize("shape", [(60, 200), (300, 20)], ids=["wide", "tall"])
def test_dense_p_value_matches_permutations(shape, is_logistic, convert):
    X, y = generate_data(*shape, 10, noise=12)
    X = X * np.geomspace(0.01, 100, shape[1]) + 1
    y = (y > 0).astype(int) if is_logistic else y
    targets = np.vstack([y, np.random.default_rng(0).permuted(np.tile(y, (4000, 1)), axis=1)])
    statistics = np.square(targets @ stats.zscore(X)).sum(axis=1)
    actual = compute_dense_p_value(LinearProblem(convert(X), y, is_logistic=is_logistic))
    assert actual == pytest.approx(np.mean(statistics >= statistics[0]), abs=0.03)


def test_classifier_usually_accepts_weak_dense_signal():
    samples = (generate_data(100, 95, 20, noise=2.2, seed=seed) for seed in range(12))
    assert sum(count_selected(SparseClassifier(), X, y) > 2 for X, y in samples) >= 8


def test_exact_fit_is_accepted_where_folds_are_too_small():
    X, y = generate_data(7, 5, 5, noise=0)
    np.testing.assert_allclose(SubsetRegressor().fit(X, y).coef_, 1)


@pytest.mark.parametrize("residual_dof", [1, 3, 10])
def test_lasso_bic_stays_sparse_with_few_residual_dofs(residual_dof):
    for seed in range(5):
        X, y = generate_data(80, 79 - residual_dof, 4, seed=seed)
        coef = SparseRegressor("bic").fit(X, y).coef_
        assert coef[:4].all()
        assert np.count_nonzero(coef) <= 15


@pytest.mark.parametrize(
    "model", [*DEFAULTS, SparseRegressor("bic"), SparseRegressor(alphas=20)], ids=repr
)
def test_automatic_fit_is_invariant_to_feature_units(model):
    X, y = generate_data(80, 30)
    y, units = convert_target(model, y), np.geomspace(1e-5, 1e5, 30)
    expected = clone(model).fit(X, y).coef_
    np.testing.assert_allclose(clone(model).fit(X * units, y).coef_ * units, expected, atol=1e-5)


@pytest.mark.parametrize("options", [{"alpha": 0.1}, {"alphas": [0.3, 0.1]}])
def test_auto_does_not_standardize_given_alphas(options):
    X, y = generate_data(50, 8)
    X *= np.arange(1, 9)
    expected = SparseRegressor(standardize=False, **options).fit(X, y).coef_
    np.testing.assert_array_equal(SparseRegressor(**options).fit(X, y).coef_, expected)


@pytest.mark.parametrize("planted", [slice(0, 5), slice(60, 80)], ids=["frequent", "rare"])
def test_auto_takes_better_setting_on_word_counts(planted):
    rng = np.random.default_rng(0)
    X = rng.poisson(np.geomspace(0.5, 0.02, 80), (300, 80)).astype(float)
    y = X[:, planted].sum(axis=1) + 0.5 * rng.standard_normal(300)
    models = [SparseRegressor(standardize=setting).fit(X, y) for setting in (False, True)]
    expected = min(models, key=lambda model: model.criterion_.min())
    actual = SparseRegressor().fit(sparse.csr_array(X), y)
    assert actual.standardize_ == expected.standardize == (planted.start > 0)
    refit = SparseRegressor(actual.alpha_, standardize=actual.standardize_).fit(X, y)
    np.testing.assert_allclose(actual.coef_, refit.coef_, atol=1e-7)


def test_default_folds_are_shuffled_for_sorted_rows():
    """Contiguous folds would never hold a test row's category in their training rows."""
    categories = np.arange(100) // 10
    X, y = np.eye(10)[categories], np.cos(categories) + 0.1 * np.sin(np.arange(100))
    for model in (SparseRegressor(), SubsetRegressor("cv")):
        assert model.fit(X, y).criterion_.min() < 0.1 * y.var()
        np.testing.assert_array_equal(clone(model).fit(X, y).criterion_, model.criterion_)


@pytest.mark.parametrize("shape", [(120, 6), (30, 42)], ids=["tall", "wide"])
@pytest.mark.parametrize("kind", [SparseRegressor, SparseClassifier])
@pytest.mark.parametrize("variant", ["lasso", "elastic_net", "groups", "no_intercept"])
def test_standardized_folds_score_as_separate_fits(variant, kind, shape):
    X, y = generate_data(*shape)
    X[0, 0], X[1:, 4], X[5:, 5] = 500, 0, 3 + 2.0**-51 * np.sign(X[5:, 5])
    options = {
        "l1_ratio": 0.5 if variant == "elastic_net" else 1,
        "feature_groups": np.arange(shape[1]) // 2 if variant == "groups" else None,
        "fit_intercept": variant != "no_intercept",
        "standardize": True,
    }
    y, weights = convert_target(kind(), y), 1 + np.arange(len(y)) % 3
    losses = []
    for train, test in KFold(3).split(X):
        refit = kind(0.05, **options).fit(X[train], y[train], weights[train])
        if kind is SparseClassifier:
            margins = refit.decision_function(X[test]) * (2 * y[test] - 1)
            losses.append(np.average(np.logaddexp(0, -margins), weights=weights[test]))
        else:
            errors = y[test] - refit.predict(X[test])
            losses.append(np.average(errors**2, weights=weights[test]))
    model = kind(alphas=[0.2, 0.05], cv=KFold(3), **options).fit(X, y, weights)
    assert model.criterion_[1] == pytest.approx(np.mean(losses), rel=1e-4)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "model", [SparseRegressor(0), SparseClassifier(1e-3, standardize=True), SubsetRegressor(6)]
)
def test_column_constant_up_to_rounding_has_zero_coefficient(model, dtype, convert):
    X, y = generate_data(100, 6, noise=2)
    X = X.astype(dtype)
    X[:, 5] = X[:, 5] * dtype(0.7) * dtype(11) / X[:, 5]
    assert np.ptp(X[:, 5]) > 0
    coef = clone(model).fit(convert(X), convert_target(model, y)).coef_.ravel()
    assert coef[5] == 0
    assert coef[:3].all()


@pytest.mark.parametrize(("offset", "dtype"), [(1e14, np.float64), (1e7, np.float32)])
def test_integers_far_from_origin_are_not_constant(offset, dtype):
    y = np.arange(40) % 4
    model = SparseRegressor(0).fit((offset + y[:, None]).astype(dtype), y)
    assert model.coef_[0] == pytest.approx(1)


@pytest.mark.parametrize(
    "model",
    [
        SparseRegressor(0),
        SparseRegressor(0.1, 0),
        SparseRegressor(),
        SparseRegressor("bic", 0.5),
        SparseClassifier(),
    ],
    ids=repr,
)
def test_infinite_penalty_weight_equals_removed_column(model):
    X, y = generate_data(40, 50)
    y, weights = convert_target(model, y), np.r_[np.inf, 1, 2, 0, 1, 3, np.full(44, np.inf)]
    actual = clone(model).set_params(penalty_weights=weights).fit(X, y).coef_.ravel()
    expected = clone(model).set_params(penalty_weights=weights[1:6]).fit(X[:, 1:6], y).coef_
    np.testing.assert_allclose(actual, np.r_[0, expected.ravel(), np.zeros(44)], atol=1e-6)


def test_paths_exclude_groups_with_infinite_weight():
    X, y = generate_data(40, 4)
    options = {"feature_groups": [0, 0, 1, 1], "penalty_weights": [np.inf, np.inf, 1, 1]}
    for coefs in (lasso_path(X, y, 5, **options)[1], logistic_path(X, y > 0, 5, **options)[1]):
        assert coefs.any(axis=1).tolist() == [False, False, True, True]
    assert not SparseRegressor(penalty_weights=np.full(4, np.inf)).fit(X, y).coef_.any()


def test_adaptive_lasso_is_accurate_in_unequal_units():
    X, y = generate_data(100, 40)
    units = np.geomspace(1e-3, 1e3, 40)[np.arange(40) * 19 % 40]
    with np.errstate(divide="ignore"):
        weights = 1 / np.abs(SparseRegressor().fit(X * units, y).coef_)
    coef = SparseRegressor(penalty_weights=weights).fit(X * units, y).coef_
    np.testing.assert_allclose(coef * units, np.arange(40) < 3, atol=0.2)


@pytest.mark.parametrize("n_nonzero", [3, "bic", "cv"])
def test_weighted_subset_is_weighted_least_squares(n_nonzero):
    X, y = generate_data(90, 7)
    weights = np.r_[np.zeros(10), np.linspace(0.5, 2, 80)]
    y[:10] += 100 * X[:10, 6]
    model = SubsetRegressor(n_nonzero).fit(X, y, sample_weight=weights)
    assert model.support_[:3].all()
    design = np.c_[X[:, model.support_], np.ones(90)] * np.sqrt(weights)[:, None]
    expected = np.linalg.lstsq(design, y * np.sqrt(weights))[0]
    np.testing.assert_allclose([*model.coef_[model.support_], model.intercept_], expected)


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_series_are_matched_to_rows_by_position(model):
    values, y = generate_data(60, 5)
    X = pd.DataFrame(values, index=100 + np.arange(60))
    y, weights, groups = convert_target(model, y), np.linspace(1, 3, 60), np.arange(60) % 7
    arrays = {"y": y, "sample_weight": weights, "groups": groups}
    series = pd.DataFrame(arrays, index=X.index[::-1])
    expected, actual = clone(model).fit(X, **arrays), clone(model).fit(X, **series)
    np.testing.assert_array_equal(actual.criterion_, expected.criterion_)
    assert actual.score(X, series.y) == expected.score(X, y)


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_permutation_test_score_shuffles_series(model):
    values, y = generate_data(60, 5)
    X = pd.DataFrame(values, index=100 + np.arange(60))
    y = pd.Series(convert_target(model, y), X.index)
    # Equal training and test sets give X and the shuffled y the same labels in another order.
    options = {"cv": [(np.arange(60), np.arange(60))], "n_permutations": 3}
    score, actual, _ = permutation_test_score(model, X, y, **options)
    _, expected, _ = permutation_test_score(model, values, y.to_numpy(), **options)
    np.testing.assert_allclose(actual, expected)
    assert actual.max() < score


def test_permuted_feature_labels_are_aligned_or_rejected():
    values, y = generate_data(40, 4)
    X = pd.DataFrame(values, columns=[400, 500, 600, 700])
    weights = pd.Series([1.0, 2, 3, 4], X.columns)
    np.testing.assert_array_equal(
        lasso_path(X, y, 5, penalty_weights=weights[::-1])[1],
        lasso_path(values, y, 5, penalty_weights=weights.to_numpy())[1],
    )
    for name in ("penalty_weights", "feature_groups"):
        with pytest.raises(ValueError, match=f"{name}.*another order"):
            SparseRegressor(**{name: weights[::-1]}).fit(X, y)
    with pytest.raises(ValueError, match="another order"):
        SparseRegressor().fit(X, y).predict(X.iloc[:, ::-1])


@pytest.mark.parametrize("name", ["lstsq", "svdvals", "pinv"])
def test_factorizations_leave_main_thread_free_for_signals(name, monkeypatch):
    function, threads = getattr(np.linalg, name), []

    def record_thread(*arguments, **options):
        threads.append(threading.current_thread())
        return function(*arguments, **options)

    monkeypatch.setattr(np.linalg, name, record_thread)
    groups = [0, 0, 1, 1] if name == "pinv" else None
    SparseRegressor("bic", 0.5, alphas=[0.1], feature_groups=groups).fit(*generate_data(30, 4))
    assert threads
    assert threading.main_thread() not in threads


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"standardize": "yes"}, "standardize must be True, False or 'auto'"),
        ({"penalty_weights": [1, np.nan, 1]}, "penalty_weights must be non-negative"),
        ({"penalty_weights": [1, np.inf, 1], "feature_groups": [0, 0, 1]}, "must be equal"),
    ],
)
def test_invalid_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        SparseRegressor(**options).fit(*generate_data(20, 3))
