"""Grids of penalties, and how far down a search along one must go."""

import math
import sys
from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from sparsecode._validation import Array, as_real_array, check_count
from sparsecode.regression.problem import EXACT_FIT_RATIO, LARGE_SIZE, Fits, LinearProblem

_DEFAULT_COUNT = 100
_DEPTH = 1e-3
_MOST_RIDGE_LIKE_RATIO = 0.01
# A longer grid would be too coarse.
_MOST_RIDGE_DEPTH = 1e-20
# A search ends once dropping the penalty would lower the training loss by at most this share of
# the loss of the best fit: more if the scores have turned, and less while they still fall.
_GAIN_AFTER_A_TURN = 1e-2
_GAIN_WHILE_FALLING = 1e-4
# A logistic fit that leaves this fraction of the null loss separates the classes.
_SEPARATION = 1e-4


def given_alphas(alphas: ArrayLike | None) -> Array | None:
    """Return the caller's own penalties, descending, or None for a default or a count."""
    if alphas is None or isinstance(alphas, Integral):
        return None
    values = np.atleast_1d(as_real_array("alphas", alphas)).astype(float)
    if values.ndim != 1 or not values.size or not np.all(np.isfinite(values) & (values >= 0)):
        raise ValueError(f"alphas must be one or more finite, non-negative numbers, got {values}")
    return -np.sort(-values)


def path_grid(problem: LinearProblem, l1_ratio: float, count: object) -> Array:
    """Return a geometric grid that starts where the solution is zero."""
    return problem.largest_alpha / l1_ratio * np.geomspace(1, _DEPTH, _checked_count(count))


def _search_grid(problem: LinearProblem, l1_ratio: float, count: object) -> Array:
    if l1_ratio > _MOST_RIDGE_LIKE_RATIO:
        return path_grid(problem, l1_ratio, count)
    # Near ridge, useful penalties follow the columns' variances, not their products with y.
    variances = np.square(problem.spreads[0])
    if not variances.any():
        return np.ones(1)
    top = 100 * variances.sum()
    bottom = max(1e-5 * variances[variances > 0].min(), _MOST_RIDGE_DEPTH * top)
    return np.geomspace(top, bottom, _checked_count(count))


def _checked_count(count: object) -> int:
    return _DEFAULT_COUNT if count is None else check_count("alphas", count)


def search_down(
    problem: LinearProblem,
    l1_ratio: float,
    count: object,
    evaluate: Callable[[Array], Fits],
    noise_variance: float | None = None,
) -> Fits:
    """Evaluate a grid, and continue it for as long as a smaller alpha could score better."""
    grid = _search_grid(problem, l1_ratio, count)
    step = grid[1] / grid[0] if len(grid) > 1 and grid[0] > 0 else _DEPTH
    n, p = problem.n_samples, problem.n_features
    # Least squares on a tall, dense table is quick at any alpha, once it has been compressed.
    is_slow = min(n, p) > LARGE_SIZE and (problem.is_sparse or problem.is_logistic or n < 2 * p)
    found = evaluate(grid[: _DEFAULT_COUNT // 5] if is_slow and count is None else grid)
    while (last := float(found.alphas[-1])) > (lowest := _lowest_alpha(problem, l1_ratio)):
        room = _room_to_gain(problem, found, noise_variance)
        if room <= 1:
            break
        # The gain falls about as alpha² at best, so this seldom goes further than it must.
        fall = min(2 if is_slow else 2 * math.sqrt(room), last / lowest)
        found = found.followed_by(
            evaluate(last * step ** np.arange(1, 2 + int(math.log(fall, 1 / step))))
        )
    return found


def _room_to_gain(problem: LinearProblem, found: Fits, noise_variance: float | None) -> float:
    """Return what a smaller alpha could gain in training loss, over what is negligible.

    That the scores have turned is not enough: a column in small units, or the difference of two
    that are alike, enters far below the others.
    """
    has_turned = found.scores[-1] > found.scores.min()
    scale = found.scores.min() if noise_variance is None else noise_variance
    exact = (_SEPARATION if problem.is_logistic else EXACT_FIT_RATIO) * found.losses[0]
    negligible = max((_GAIN_AFTER_A_TURN if has_turned else _GAIN_WHILE_FALLING) * scale, exact)
    gain = found.losses[-1]
    if gain <= negligible:
        return 0
    if problem.n_features > LARGE_SIZE or problem.n_features >= problem.n_samples:
        return 0 if _has_settled(found) and _leaves_only_noise(problem) else gain / negligible
    if has_turned:
        negligible = max(negligible, _gain_by_chance(problem, found.coefs[[-1]].nnz))
    return (gain - problem.least_loss) / negligible


def _has_settled(found: Fits) -> bool:
    """Whether the scores gained nothing while alpha last halved."""
    before = found.scores[found.alphas >= 2 * found.alphas[-1]].min(initial=np.inf)
    return before - found.scores.min() <= _GAIN_WHILE_FALLING * abs(found.scores.min())


def _leaves_only_noise(problem: LinearProblem) -> bool:
    """The largest of m such statistics passes 2·log(m) + 6 in under one case of a hundred."""
    count = problem.n_features * problem.n_outputs
    return problem.largest_score_statistic() <= 2 * math.log(count) + 6


def _gain_by_chance(problem: LinearProblem, n_active: int) -> float:
    """Return how much the columns that are still out would lower the loss if they were noise."""
    n_out = problem.n_features - n_active / problem.n_outputs
    if problem.is_logistic:
        return n_out * max(problem.n_outputs - 1, 1) / 2 / problem.n_samples
    return n_out * problem.least_loss / (problem.n_samples - problem.n_features)


def _lowest_alpha(problem: LinearProblem, l1_ratio: float) -> float:
    """Return an alpha whose penalty is lost in the rounding of even the smallest column."""
    features, targets = problem.spreads
    rounding = sys.float_info.epsilon * float(features[features > 0].min(initial=1e150))
    bounds = [(rounding * float(targets.max()), l1_ratio), (rounding**2, 1 - l1_ratio)]
    return max(min(bound / ratio for bound, ratio in bounds if ratio > 0), sys.float_info.min)
