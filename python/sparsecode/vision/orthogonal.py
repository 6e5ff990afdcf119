"""Ridge regression and the squared-hinge SVM, in double, for features of any scale.

Both minimise Σ loss + penalty·‖w‖², with a free intercept. They use orthogonal factorisations, as
a Gram matrix loses the small features beside the large, and the penalty beside both.
"""

import numpy as np
import scipy.linalg
from scipy.optimize import brentq

from sparsecode._validation import Array
from sparsecode.parallel.lapack import factor_pivoted_qr
from sparsecode.parallel.threads import map_on_threads, run_interruptibly

# The least root of the penalty, over a feature's norm. It keeps equal features from parting.
_LEAST_DAMPING = 1e-10
# Below this slack the margin is hard to within rounding, and a smaller penalty changes nothing.
_LEAST_SLACK = 1e-8
_PENALTY_STEP = 100


def fit_columns(
    features: Array, signs: Array, penalty: float, is_svm: bool, n_threads: int | None
) -> tuple[Array, Array]:
    """Return a column of weights and an intercept for each column of signs."""
    unit = np.abs(features).max(initial=0)
    if unit == 0:
        return np.zeros((features.shape[1], signs.shape[1])), signs.mean(axis=0)
    features, signs = features / unit, signs.astype(float)
    penalty = min(penalty / unit / unit, np.finfo(float).max)
    if not is_svm:
        weights, intercepts = _ridge(features, signs, penalty)
        return weights / unit, intercepts
    rows, basis = _in_row_space(features) if len(features) < features.shape[1] else (features, None)
    fits = map_on_threads(lambda own: _squared_hinge(rows, own, penalty), signs.T, n_threads)
    weights, intercepts = map(np.transpose, zip(*fits, strict=True))
    return (weights if basis is None else basis @ weights) / unit, intercepts


def _in_row_space(features: Array) -> tuple[Array, Array]:
    """Return the rows' coordinates, and an orthonormal basis of their span as columns."""
    # With the largest first, and pivoting, each feature keeps its own relative accuracy.
    order = np.argsort(-np.abs(features).max(axis=0))
    basis, triangle, pivots = factor_pivoted_qr(features.T[order])
    return triangle.T[np.argsort(pivots)], basis[np.argsort(order)]


def _ridge(features: Array, targets: Array, penalty: float) -> tuple[Array, Array]:
    """Return the weights and the intercept, for one column of targets or several."""
    mean, level = features.mean(axis=0), targets.mean(axis=0)
    centred, basis = features - mean, None
    if len(centred) < centred.shape[1]:
        centred, basis = _in_row_space(centred)
    damping = np.maximum(np.sqrt(penalty), _LEAST_DAMPING * np.hypot.reduce(centred, axis=0))
    sides = np.concatenate([targets - level, np.zeros((len(damping), *targets.shape[1:]))])
    # Factoring [A | b] gives [R | Qᵀb] in its first rows.
    system = np.column_stack([np.vstack([centred, np.diag(damping)]), sides])
    factor = run_interruptibly(np.linalg.qr, system, mode="r")[: len(damping)]
    triangle, rotated = np.hsplit(factor, [len(damping)])
    weights = scipy.linalg.solve_triangular(triangle, rotated).reshape(-1, *targets.shape[1:])
    weights = weights if basis is None else basis @ weights
    return weights, level - mean @ weights


def _squared_hinge(features: Array, signs: Array, penalty: float) -> tuple[Array, float]:
    """Return the weights and the intercept, by the finite Newton method.

    Under a light penalty its steps are many and short, so the penalty is lowered in stages.
    """
    weights, intercept = np.zeros(features.shape[1]), 0.0
    stage = max(penalty, float(np.square(features).sum(axis=1).max()))
    while True:
        weights, intercept = _newton(features, signs, stage, weights, intercept)
        slack = np.max(1 - signs * (features @ weights + intercept))
        if stage == penalty:
            return weights, intercept
        if slack < _LEAST_SLACK:
            stretch = 1 + 2 * _LEAST_SLACK  # so that no slack is left for a large C to multiply
            return stretch * weights, stretch * intercept
        stage = max(penalty, stage / _PENALTY_STEP)


def _newton(
    features: Array, signs: Array, penalty: float, weights: Array, intercept: float
) -> tuple[Array, float]:
    """Step towards the ridge fit of the samples inside the margin, until those stay the same."""
    cost = np.inf
    while True:
        slacks = 1 - signs * (features @ weights + intercept)
        inside = slacks > 0
        last_cost, cost = cost, slacks[inside] @ slacks[inside] + penalty * (weights @ weights)
        if not cost < last_cost:
            return weights, intercept
        goal, goal_intercept = (
            _ridge(features[inside], signs[inside], penalty)
            if inside.any()
            else (np.zeros_like(weights), intercept)
        )
        goal_slacks = 1 - signs * (features @ goal + goal_intercept)
        if np.array_equal(goal_slacks > 0, inside):
            return goal, float(goal_intercept)
        step = _best_step(slacks, goal_slacks - slacks, weights, goal - weights, penalty)
        weights = weights + step * (goal - weights)
        intercept += step * float(goal_intercept - intercept)


def _best_step(slacks: Array, changes: Array, weights: Array, move: Array, penalty: float) -> float:
    """Return the step of least cost, from 0 to 1."""

    def slope(step: float) -> float:
        return (slacks + step * changes).clip(0) @ changes + penalty * (
            weights + step * move
        ) @ move

    if slope(0) >= 0:
        return 0.0
    return 1.0 if slope(1) <= 0 else brentq(slope, 0, 1, xtol=1e-300, disp=False)
