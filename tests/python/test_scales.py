"""The linear classifiers and the mixture, on features of any scale and offset."""

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn import datasets
from sklearn.linear_model import LinearRegression

from sparsecode.vision import Mixture, OneVsRest

RNG = np.random.default_rng(0)
CANCER = datasets.load_breast_cancer(return_X_y=True)
WIDE = RNG.standard_normal((40, 300)), np.arange(40) % 2
PROBLEMS = {
    "unscaled": CANCER,
    "overlapping": (RNG.standard_normal((200, 5)), np.arange(200) % 2),
    "equal columns": (np.tile(CANCER[0][:, :4], 2), CANCER[1]),
    "wide": WIDE,
    "wide and unscaled": (WIDE[0] * np.r_[1e5, np.ones(299)], WIDE[1]),
    "wide, of low rank": (RNG.standard_normal((80, 3)) @ WIDE[0][:3], np.arange(80) % 2),
}


@pytest.mark.parametrize("scale", [1e-8, 1e-3, 1, 1e3, 1e6, 1e9])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_svm_is_optimal_at_any_scale(name, scale, dtype):
    X, signs = (scale * PROBLEMS[name][0]).astype(dtype), 2.0 * PROBLEMS[name][1] - 1
    model = OneVsRest(1.0, "squared_hinge").fit(X, signs)
    X, weights, intercept = X.astype(float), model.coef_[1].astype(float), model.intercept_[1]
    margins = signs * (X @ weights + intercept)
    if margins.min() > 1 - 1e-5:
        # The slacks are too small to give the multipliers. Some for the nearest samples must be
        # non-negative and balanced, and sum those samples to the weights.
        near = margins < 1.001
        rows = np.column_stack([X[near] / scale, np.ones(near.sum())]) * signs[near, None]
        wanted = np.r_[weights * scale, 0]
        assert near.any()
        assert nnls(rows.T, wanted)[1] < 1e-4 * np.linalg.norm(wanted)
        assert np.square((1 - margins).clip(0)).sum() < 1e-4 * (weights @ weights)
        return
    # The cost is convex and piecewise quadratic, so a Newton step from the optimum gains nothing.
    inside = margins < 1
    design = np.block(
        [
            [X[inside], np.ones((inside.sum(), 1))],
            [np.eye(len(weights)) / np.sqrt(2), np.zeros((len(weights), 1))],
        ]
    )
    norms = np.linalg.norm(design, axis=0)
    errors = np.r_[signs[inside], np.zeros(len(weights))] - design @ np.r_[weights, intercept]
    gain = design / norms @ np.linalg.lstsq(design / norms, errors, rcond=1e-9)[0]
    assert gain @ gain < 1e-4 * (errors @ errors)


@pytest.mark.parametrize("scale", [1e-200, 1e30, 1e200])
def test_the_svm_ends_where_squares_overflow(scale):
    X, y = CANCER
    model = OneVsRest(1.0, "squared_hinge").fit(scale * X, y)
    # The classes can be parted; a tiny scale leaves only the intercept.
    assert model.score(scale * X, y) == (1 if scale > 1 else np.mean(y))


def test_the_intersection_svm_on_large_counts():
    counts = np.random.default_rng(0).integers(0, 4, (120, 3))
    y = np.random.default_rng(1).random(120) < counts[:, 0] / 3
    # These features' products are the intersections.
    steps = (counts[:, :, None] > np.arange(3)).reshape(120, -1)
    np.testing.assert_allclose(
        OneVsRest(1.0, "squared_hinge", "intersection")
        .fit(1e8 * counts, y)
        .class_scores(1e8 * counts),
        OneVsRest(1.0, "squared_hinge").fit(1e4 * steps, y).class_scores(1e4 * steps),
        atol=1e-6,
    )


@pytest.mark.parametrize("scale", [1e4, 1e25])
def test_ridge_on_large_equal_columns_is_least_squares(scale, dtype):
    X, y = (scale * PROBLEMS["equal columns"][0]).astype(dtype), CANCER[1]
    half = X[:, :4].astype(float) / scale
    np.testing.assert_allclose(
        OneVsRest(1.0).fit(X, y).decision_function(X),
        LinearRegression().fit(half, 2 * y - 1).predict(half),
        atol=1e-4,
    )


@pytest.mark.parametrize("n_features", [10, 1100])
def test_the_default_penalty_sees_small_features_beside_a_large_one(n_features, dtype):
    X, y = datasets.make_blobs(200, n_features, centers=3, cluster_std=3.0, random_state=0)
    X[:, 0] = np.random.default_rng(0).normal(0, 1e5, 200)
    X = X.astype(dtype)
    assert OneVsRest().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95


BLOBS = datasets.make_blobs(1500, 8, centers=4, random_state=0)[0]
UNITS = {
    "offset": (1, 1e4, np.float32),
    "far offset": (1, 1e10, np.float64),
    "tiny": (1e-15, 0, np.float32),
    "huge": (1e60, 0, np.float64),
    "unlike": (np.geomspace(1e-6, 1e6, 8), 0, np.float32),
    "one wide": (np.r_[8, np.ones(7)], 100, np.float64),
}


@pytest.mark.parametrize("name", UNITS)
def test_the_mixture_finds_and_pools_blobs_in_any_units(name):
    scale, offset, dtype = UNITS[name]
    X = (BLOBS * scale + offset).astype(dtype)
    mixture = Mixture(4, random_state=0).fit(X)
    assert mixture.components_.dtype == mixture.variances_.dtype == dtype
    np.testing.assert_allclose(mixture.variances_ / np.square(scale), 1, atol=0.35)

    z = (X[:200, None].astype(float) - mixture.components_) / np.sqrt(mixture.variances_)
    scores = np.log(mixture.weights_) - (z**2 + np.log(mixture.variances_)).sum(axis=2) / 2
    shares = softmax(scores, axis=1)[..., None]
    expected = np.ravel([(shares * z).sum(axis=0), (shares * (z**2 - 1)).sum(axis=0) / np.sqrt(2)])
    pooled = mixture.pool(X[:200], mixture.prepare(), np.zeros((200, 1), np.int32), 1)
    np.testing.assert_allclose(pooled[0], expected, atol=0.02)


def test_an_outlier_does_not_widen_the_mixture():
    mixture = Mixture(5, random_state=0).fit(np.vstack([BLOBS, np.full(8, 1e5)]))
    np.testing.assert_allclose(mixture.variances_[mixture.weights_ > 0.1], 1, atol=0.35)


def test_variances_that_cannot_be_stored_are_refused():
    with pytest.raises(ValueError, match="beyond the range of float32"):
        Mixture(4).fit((1e25 * BLOBS).astype(np.float32))
