"""Awkward tables, and the optimality conditions of the linear models that are fitted to them.

python tests/python/awkward_regression.py COUNT [FIRST] checks many.
"""

import sys
import warnings

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from sparsecode.regression import SparseClassifier, SparseRegressor

KINDS = ["plain", "sparse", "duplicates", "one-hot", "units", "far", "alike", "separable", "powers"]


def make_table(rng, kind, n, p):
    X = rng.standard_normal((n, p))
    if kind == "sparse":
        X *= rng.random((n, p)) < rng.uniform(0.01, 0.4, p)
    elif kind == "duplicates":
        X = X[:, rng.integers(p, size=p)] * rng.choice([1, 1, -1, 2, 0], p)
        X[:, rng.integers(p)] = 3.3
    elif kind == "one-hot":
        X = np.hstack([np.eye(5)[rng.integers(5, size=n)] for _ in range(p // 5 + 1)])[:, :p]
    elif kind == "units":
        X *= 10 ** rng.uniform(-4, 4, p)
    elif kind == "far":
        X += 1e4 * rng.standard_normal(p)
    elif kind == "alike":
        X = 0.01 * X + rng.standard_normal((n, 1))
    elif kind == "powers":
        X = rng.random((n, 1)) ** (1 + np.arange(p) % 8)
    return X


def make_case(seed, kind, is_logistic):
    """Return an estimator with random options, and what to fit it to."""
    rng = np.random.default_rng(seed)
    n, p, n_outputs = rng.integers(4, 80), rng.integers(1, 60), rng.choice([1, 1, 3])
    X = make_table(rng, kind, n, p)
    even = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    y = even[:, :4] @ rng.standard_normal((min(p, 4), n_outputs + is_logistic))
    y += (kind != "separable") * rng.standard_normal(y.shape)
    y = np.r_[0, 1, y[2:].argmax(axis=1)] if is_logistic else np.squeeze(y + 5)
    labels = rng.integers(p // 3 + 1, size=p) if rng.random() < 0.4 else None
    factors = rng.choice([0, 0.3, 1, 1, 1, 2], p)[np.arange(p) if labels is None else labels]
    model = (SparseClassifier if is_logistic else SparseRegressor)(
        10 ** rng.uniform(-5, 0),
        rng.choice([1, 1, 1, 0.5, 0]),
        fit_intercept=rng.random() < 0.8 or kind == "far",
        standardize=rng.random() < 0.3,
        positive=rng.random() < 0.25,
        penalty_weights=factors if rng.random() < 0.3 else None,
        feature_groups=labels,
    )
    weights = np.r_[1, 1, rng.choice([0, 0.1, 1, 5], n - 2)] if rng.random() < 0.4 else None
    return model, X, y, weights


def residuals_of(model, X, y):
    scores = (X @ np.atleast_2d(model.coef_).T + model.intercept_).reshape(len(y), -1)
    if not hasattr(model, "classes_"):
        return y.reshape(scores.shape) - scores
    truth = y[:, None] == model.classes_
    return truth[:, 1:] - expit(scores) if len(model.classes_) == 2 else truth - softmax(scores, 1)


def violation(model, X, y, weights=None):
    """Return the worst error in the optimality conditions, for unit columns and unit targets."""
    X = X.toarray() if sparse.issparse(X) else X
    shares = np.ones(len(y)) / len(y) if weights is None else weights / weights.sum()
    residuals = shares[:, None] * residuals_of(model, X, y)
    from_first = X - X[shares.argmax()]
    centred = from_first - shares @ from_first
    deviations = np.sqrt(shares @ centred**2)
    units = np.where(deviations > 0, deviations, 1) if model.standardize_ else np.ones(X.shape[1])
    design = (centred if model.fit_intercept else X) / units
    coefs = np.atleast_2d(model.coef_).T * units[:, None]
    factors = np.ones(len(units)) if model.penalty_weights is None else model.penalty_weights
    pulls = design.T @ residuals - model.alpha_ * (1 - model.l1_ratio_) * factors[:, None] * coefs
    if model.positive:
        assert coefs.min() >= 0
        pulls = np.where(coefs > 0, pulls, pulls.clip(0))

    labels = np.arange(len(units)) if model.feature_groups is None else model.feature_groups
    # Classes have features of their own, and targets share theirs.
    outputs = range(coefs.shape[1]) if hasattr(model, "classes_") else [slice(None)]
    for label in np.unique(labels):
        own = labels == label
        weight = model.alpha_ * model.l1_ratio_ * factors[own][0] * np.sqrt(own.sum())
        for k in outputs:
            if size := np.linalg.norm(coefs[own, k]):
                pulls[own, k] -= weight * coefs[own, k] / size
            elif pull := np.linalg.norm(pulls[own, k]):
                pulls[own, k] *= max(0, 1 - weight / pull)
    norms = np.sqrt(shares @ design**2)
    errors = np.abs(pulls) / np.where(norms > 0, norms, 1)[:, None]
    worst = max(errors.max(), model.fit_intercept * np.abs(residuals.sum(axis=0)).max())
    return worst / (1 if hasattr(model, "classes_") else np.sqrt(np.sum(shares @ y**2)))


def check(seed, kind, is_logistic):
    model, X, y, weights = make_case(seed, kind, is_logistic)
    dense = model.fit(X, y, weights).coef_
    assert violation(model, X, y, weights) <= 1e-8
    np.testing.assert_array_equal(model.fit(sparse.csr_array(X), y, weights).coef_, dense)
    model.set_params(alpha="cv", alphas=model.alpha * np.geomspace(100, 1, 25), cv=3)
    halves = np.arange(len(y)) < 2 + len(y) // 2
    model.set_params(cv=[(halves, ~halves | (np.arange(len(y)) == 0))])
    with warnings.catch_warnings():
        # Unpenalized powers can nearly separate the classes of a fold, whose fit is then reported.
        if is_logistic and kind == "powers" and 0 in np.atleast_1d(model.penalty_weights):
            warnings.filterwarnings("ignore", "a fit could not be proved optimal")
        model.fit(X, y, weights)
    assert violation(model, X, y, weights) <= 1e-8


if __name__ == "__main__":
    warnings.simplefilter("error")
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    for seed in range(first, first + int(sys.argv[1])):
        case = seed, KINDS[seed % len(KINDS)], seed % 2 == 1
        try:
            check(*case)
        except (AssertionError, ValueError, Warning) as error:
            print(case, repr(error)[:120], flush=True)
