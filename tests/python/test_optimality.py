"""Fits beside outlying rows and sentinel values are optimal, or else reported."""

import warnings

import numpy as np
import outlier_problems
import pytest
import references as ref
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

import sparsecode as sc
from sparsecode.regression import SparseClassifier, SparseRegressor, lasso_path

SENTINEL = 999_999_999_999
GROUPS = np.array([0, 0, 1, 1, 2, 2])


def make_table(target_count=1):
    """Return X, and targets whose coefficients on the first three columns sum to zero."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((300, 6))
    coefficients = np.outer([1, -0.25, -0.75, 0.5, 0, 0], np.arange(1, target_count + 1))
    return X, np.squeeze(X @ coefficients + 0.3 * rng.standard_normal((300, target_count)))


@pytest.mark.parametrize("seed", range(9))
def test_random_outlier_problems_are_proved_within_the_limit(seed):
    outcomes = [outlier_problems.check_problem(seed + 9 * draw) for draw in range(30)]
    assert "reported within the limit" not in outcomes
    assert outcomes.count("proved") >= 20


@pytest.mark.parametrize("seed", [11584, 28122, 39591])
def test_rounding_of_preprocessed_outliers_counts_toward_the_gap(seed):
    assert outlier_problems.check_problem(seed) == "reported past the limit"


@pytest.mark.parametrize(
    ("options", "target_count"),
    [({}, 1), ({"l1_ratio": 0.5}, 1), ({"feature_groups": GROUPS}, 1), ({}, 3)],
    ids=["lasso", "elastic net", "groups", "targets"],
)
def test_regressor_beside_sentinel_rows_converges_to_the_constrained_fit(options, target_count):
    """The sentinel rows constrain three coefficients to sum to zero, whatever their magnitude."""
    X, y = make_table(target_count)
    fits = []
    for sentinel in (1e5, SENTINEL):
        X[:10, :3] = sentinel
        fits.append(SparseRegressor(0.01, **options).fit(X, y).coef_)
    np.testing.assert_allclose(*fits, atol=1e-3)
    np.testing.assert_allclose(np.atleast_2d(fits[1])[0], [1, -0.25, -0.75, 0.5, 0, 0], atol=0.1)


def test_unpenalized_regressor_beside_sentinel_rows_is_least_squares():
    X, y = make_table(2)
    basis = linalg.null_space([[1, 1, 1, 0, 0, 0]])
    # The sentinel rows' common score is free, at no cost to the other rows.
    X[:10] = [SENTINEL, SENTINEL, SENTINEL, 0, 0, 0]
    expected = basis @ linalg.lstsq(X[10:] @ basis, y[10:])[0]
    actual = SparseRegressor(0, fit_intercept=False).fit(X, y).coef_.T
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("magnitude", [1e8, 1e9, 1e11])
def test_group_lasso_with_dominant_feature_converges_to_the_constrained_fit(magnitude):
    X, y = make_table()
    codes = []
    for scale in (1e4, magnitude):
        atoms, signal = X.T.copy(), y.copy()
        atoms[:, 0] *= scale
        signal[0] *= scale
        codes.append(sc.encode(signal, atoms, sc.GroupLasso(GROUPS, 3), dense=True))
    np.testing.assert_allclose(*codes, atol=1e-4)


def test_masked_joint_lasso_with_dominant_feature_converges_to_the_constrained_fit():
    X, y = make_table(3)
    observed = np.random.default_rng(0).random(y.T.shape) < 0.8
    observed[:2, 0] = True
    codes = []
    for scale in (1e4, 1e10):
        atoms, signals = X.T.copy(), y.T.copy()
        atoms[:, 0] *= scale
        signals[:, 0] *= scale
        options = {"observed": observed, "joint": np.zeros(3), "dense": True}
        codes.append(sc.encode(signals, atoms, sc.Lasso(3), **options))
    np.testing.assert_allclose(*codes, atol=1e-4)


def test_lasso_path_beside_sentinel_rows_ends_at_the_constrained_fit():
    X, y = make_table()
    X[:10, :3] = SENTINEL
    np.testing.assert_allclose(lasso_path(X, y)[1][:, -1], [1, -0.25, -0.75, 0.5, 0, 0], atol=0.1)


@pytest.mark.parametrize("sentinel", [1e20, 9.96921e36])
@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: SparseRegressor(0.01).fit(X, y),
        lambda X, y: SparseRegressor(0).fit(X, y),
        lambda X, y: SparseRegressor(0.01, feature_groups=GROUPS).fit(X, y),
        lambda X, y: SparseClassifier(0.01).fit(X, y > 0),
        lambda X, y: sc.encode(y, X.T, sc.Lasso(3)),
        lambda X, y: sc.encode(y, X.T, sc.GroupLasso(GROUPS, 3)),
        lambda X, y: sc.encode(y, X.T, sc.Ridge(1)),
    ],
    ids=["lasso", "least squares", "groups", "classifier", "Lasso", "GroupLasso", "Ridge"],
)
def test_sentinel_beyond_the_precision_is_reported(fit, sentinel):
    X, y = make_table()
    X[:10, :3] = sentinel
    with pytest.warns(ConvergenceWarning, match="could not be proved optimal"):
        fit(X, y)


def test_convolutional_lasso_beside_a_spike_is_optimal_or_reported():
    rng = np.random.default_rng(0)
    atoms, signal = rng.standard_normal((2, 1, 5)), rng.standard_normal((1, 1, 40))
    signal[..., 20] = 1e9
    shifts = np.array([np.roll(np.pad(atom[0], (0, 35)), k) for atom in atoms for k in range(36)])
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        code = sc.convolutional.encode(signal, atoms, sc.Lasso(0.5)).toarray().ravel()
    actual, expected = (
        ref.lasso_objective(signal.ravel(), shifts, values, 0.5)
        for values in (code, ref.lasso(signal.ravel(), shifts, 0.5))
    )
    assert records or actual <= expected * (1 + 1e-6)
