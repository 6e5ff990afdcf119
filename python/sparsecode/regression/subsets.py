"""Best-subset regression."""

import math
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from sparsecode._validation import Array, check_choice, check_count
from sparsecode.estimator.base import store_parameters
from sparsecode.regression.acceptance import (
    compute_log_binomial,
    compute_log_p_value,
    has_heavy_tails,
    select_fit,
)
from sparsecode.regression.criteria import estimate_noise
from sparsecode.regression.inputs import (
    checked_weights,
    linear_scores,
    make_splits,
    naming_columns,
    training_data,
)
from sparsecode.regression.problem import EXACT_FIT_RATIO, Fits, LinearProblem, Split
from sparsecode.regression.svd import least_squares

# Up to this many features, every size is tried. Beyond, sizes double from the first limit until
# the best lies well inside.
_FEW_FEATURES, _FIRST_LIMIT = 64, 32
# "bic" bounds the expected number of noise features: by this fraction of the size, and in all.
_FALSE_DISCOVERY_RATE, _MAX_FALSE_DISCOVERIES = 0.05, 0.5
_LACK_OF_FIT_LEVEL = 0.1


class SubsetRegressor(RegressorMixin, BaseEstimator):
    """Least squares on the best subset of the features, with an intercept.

    Forward selection with swaps finds a good subset of any table. On up to 30 features, and more
    samples than that, branch and bound then proves the best one. It mostly does on up to 48.

    Parameters
    ----------
    n_nonzero : int, "bic", "aic", "cp", "adjusted_r2" or "cv"
        The subset's size, or how to choose it. Where there are so many features that BIC would
        admit some by chance, "bic" raises its penalty. Over two features are selected only if a
        test shows that ``y`` is more than noise.
    cv : int, splitter or iterable of splits
        The folds, which only ``n_nonzero="cv"`` uses.
    fit_intercept : bool
    n_threads : int, optional

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    support_ : boolean array of shape (n_features,)
    n_nonzero_ : int
        The size. The subset is smaller if fewer features fit ``y`` exactly, or span the others.
    is_exact_ : bool
        Whether no subset of that size has less error, nor of any size a better criterion.
    sizes_, criterion_ : arrays
        If the size was chosen: the candidates, and their criteria or held-out squared errors.
    """

    n_nonzero: int | str
    cv: Any
    fit_intercept: bool
    n_threads: int | None

    def __init__(
        self,
        n_nonzero: int | str = "bic",
        *,
        cv: Any = 5,
        fit_intercept: bool = True,
        n_threads: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Choose the size if need be, and fit. The arguments are as in `SparseRegressor.fit`."""
        with naming_columns(X):
            table, target = training_data(self, X, y, y_numeric=True)
            weights = checked_weights(sample_weight, len(target))
            problem = LinearProblem(
                table, target, weights, fit_intercept=self.fit_intercept, n_threads=self.n_threads
            )
        if not isinstance(self.n_nonzero, str):
            size = check_count("n_nonzero", self.n_nonzero, least=0)
            if size > problem.n_features:
                raise ValueError(
                    f"n_nonzero must be at most the {problem.n_features} features, got {size}"
                )
            fits, is_exact = _of_one_size(problem, size)
            for stale in ("sizes_", "criterion_"):
                self.__dict__.pop(stale, None)
        else:
            name = check_choice(
                "n_nonzero", self.n_nonzero, ["bic", "aic", "cp", "adjusted_r2", "cv"]
            )
            problem.require_moderate_sizes("the size")
            # A criterion ignores cv, and its acceptance test takes the default folds.
            cv = self.cv if name == "cv" else None
            get_splits = cache(partial(make_splits, cv, table, target, weights, groups))
            if name == "cv":
                fits, is_exact = _by_folds(problem, get_splits())
            else:
                fits, is_exact = _by_criterion(problem, name)
            size = _select_size(problem, name, fits, get_splits)
            self.sizes_ = np.arange(len(fits.scores))
            self.criterion_ = 1 - fits.scores if name == "adjusted_r2" else fits.scores
            # A criterion's search proves only the size that scores best.
            if (name == "cv" and not is_exact) or size != fits.scores.argmin():
                fits, is_exact = _of_one_size(problem, size)
        self.coef_, self.intercept_ = fits.coefficients(size)[0], float(fits.intercepts[size, 0])
        self.support_, self.n_nonzero_, self.is_exact_ = self.coef_ != 0, size, is_exact
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the fitted values for the rows of ``X``."""
        return linear_scores(self, X)

    @property
    def penalty(self) -> str:
        """By this, `SelectFromModel` keeps the whole subset, as it does a Lasso's features."""
        return "l1"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Criterion(NamedTuple):
    """offset + slope·loss, or slope·log(loss), with one offset and one slope for each size."""

    offsets: Array
    slopes: Array
    is_logarithmic: bool

    def scored(self, fits: Fits) -> Fits:
        losses, count = _above_rounding(fits.losses), len(fits.losses)
        misfits = np.log(losses) if self.is_logarithmic else losses
        return fits._replace(scores=self.offsets[:count] + self.slopes[:count] * misfits)

    def ceilings(self, fits: Fits) -> Array:
        """Return the loss below which each size would score best, with room for rounding."""
        misfits = ((fits.scores.min() - self.offsets) / self.slopes)[: len(fits.scores)]
        return (np.exp(misfits) if self.is_logarithmic else misfits) * (1 + 1e-6)


def _criterion(problem: LinearProblem, name: str) -> _Criterion:
    n, p = problem.n_samples, len(problem.usable_features)
    n_free = n - problem.fit_intercept
    if name != "bic" and p >= n_free:
        raise ValueError(
            f"n_nonzero={name!r} would fit the noise, as {n} samples are too few for {p} "
            "features; use 'bic' or 'cv'"
        )
    sizes = np.arange(1 + (p if p < n_free else n_free // 2))
    slopes = np.full(len(sizes), float(n))
    if name == "adjusted_r2":
        variance = max(problem.spreads[1][0] ** 2, sys.float_info.min**0.5)
        return _Criterion(0.0 * sizes, n_free / (n_free - sizes) / variance, False)
    if name == "cp":
        variance, _ = estimate_noise(problem, "n_nonzero='cp'", "use 'bic' or 'cv'")
        return _Criterion(2.0 * (sizes + problem.fit_intercept) - n, slopes / variance, False)
    if name == "aic":
        return _Criterion(2.0 * sizes, slopes, True)
    return _Criterion(np.r_[0, _compute_bic_penalties(problem, sizes).cumsum()], slopes, True)


def _is_bic_extended(problem: LinearProblem) -> bool:
    """Whether a penalty of log(n) for each feature would admit too many by chance."""
    n = problem.n_samples
    residual_dof = max(n - problem.fit_intercept - 1, 1)
    # The fraction of the loss that one noise feature leaves is Beta(residual_dof/2, 1/2).
    probability = betainc(residual_dof / 2, 0.5, n ** (-1 / n))
    return bool(len(problem.usable_features) * probability > _MAX_FALSE_DISCOVERIES)


def _compute_bic_penalties(problem: LinearProblem, sizes: Array) -> Array:
    """Return the decrease in n·log(loss) that justifies each step between ``sizes``."""
    n, p = problem.n_samples, len(problem.usable_features)
    penalties = np.full(len(sizes) - 1, math.log(n))
    if not _is_bic_extended(problem):
        return penalties
    residual_dofs = np.maximum(n - problem.fit_intercept - sizes, 1)
    # What the best noise feature gains, as a quantile of that beta distribution.
    false_discoveries = np.minimum(_FALSE_DISCOVERY_RATE * sizes[1:], _MAX_FALSE_DISCOVERIES)
    feature_gains = -n * np.log(betaincinv(residual_dofs[1:] / 2, 0.5, false_discoveries / p))
    # What the best subset of noise features gains, which is more as the dofs run out.
    subset_gains = 2 * compute_log_binomial(p, sizes) * n / residual_dofs
    return np.max([penalties, feature_gains, np.diff(subset_gains)], axis=0)


def _select_size(
    problem: LinearProblem, name: str, fits: Fits, get_splits: Callable[[], list[Split]]
) -> int:
    """Return the size that scores best, unless a test shows it to be too small or too large."""
    size = int(fits.scores.argmin())
    is_extended = name == "bic" and _is_bic_extended(problem)
    # The extended penalty lets rare features fit outliers. It also misses many weak features that
    # are significant only together.
    may_be_too_large = is_extended and size > 0 and has_heavy_tails(problem)
    may_be_too_small = is_extended and compute_log_p_value(problem, fits, size) < math.log(
        _LACK_OF_FIT_LEVEL
    )
    min_size = 0 if may_be_too_large else size
    max_size = len(fits.scores) - 1 if may_be_too_small else size

    @cache
    def cross_validate() -> Array:
        return (fits if name == "cv" else problem.subsets(max_size, splits=get_splits())[0]).scores

    if min_size < max_size:
        size = min_size + int(cross_validate()[min_size:].argmin())
    return select_fit(problem, fits, size, cross_validate, get_splits)


def _above_rounding(losses: Array) -> Array:
    return np.maximum(losses, max(EXACT_FIT_RATIO * losses[0], sys.float_info.min))


def _of_one_size(problem: LinearProblem, size: int) -> tuple[Fits, bool]:
    return problem.subsets(size, np.append(np.zeros(size), np.inf))


def _by_criterion(problem: LinearProblem, name: str) -> tuple[Fits, bool]:
    criterion = _criterion(problem, name)

    def evaluate(limit: int, ceilings: ArrayLike = ()) -> tuple[Fits, bool]:
        fits, is_exact = problem.subsets(limit, ceilings)
        return criterion.scored(fits), is_exact

    fits, is_exact = _search_up(problem, len(criterion.offsets) - 1, evaluate)
    if is_exact or problem.n_features > _FEW_FEATURES or _is_interpolating(problem, fits):
        return fits, is_exact
    # To rule out the subsets that could not win is far quicker than to find the best of each size.
    proved, is_exact = evaluate(len(fits.scores) - 1, criterion.ceilings(fits))
    return (proved if is_exact else fits), is_exact


def _is_interpolating(problem: LinearProblem, fits: Fits) -> bool:
    """Whether dependent features fit ``y`` exactly. Branch and bound then prunes nothing."""
    if fits.losses[-1] > EXACT_FIT_RATIO * fits.losses[0]:
        return False
    design, targets, _, _ = problem.reduced(problem.usable_features)
    return least_squares(design, targets)[1] < len(problem.usable_features)


def _by_folds(problem: LinearProblem, splits: list[Any]) -> tuple[Fits, bool]:
    def evaluate(limit: int) -> tuple[Fits, bool]:
        fits, is_exact = problem.subsets(limit, splits=splits)
        return fits._replace(scores=_above_rounding(fits.scores)), is_exact

    return _search_up(problem, min(problem.n_features, problem.n_samples - 1), evaluate)


def _search_up(
    problem: LinearProblem, most: int, evaluate: Callable[[int], tuple[Fits, bool]]
) -> tuple[Fits, bool]:
    limit = min(most, _FEW_FEATURES if problem.n_features <= _FEW_FEATURES else _FIRST_LIMIT)
    while True:
        fits, is_exact = evaluate(limit)
        if limit == most or fits.scores.argmin() <= 0.75 * limit:
            return fits, is_exact
        limit = min(2 * limit, most)
