"""A table and its targets, as the core holds them while it fits linear models."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse, vstack

from sparsecode import _core
from sparsecode._validation import (
    Array,
    as_real_array,
    as_signals,
    check_flag,
    label_ranks,
    thread_count,
)
from sparsecode.encoding.local import warn_of

type Split = tuple[Array, Array]

# With more samples and more features than this, fits near the end of a path are slow.
LARGE_SIZE = 1000
# A fit that leaves this fraction of the null loss is exact, to the core's tolerance.
EXACT_FIT_RATIO = 1e-18
# Choosing a fit takes the squares and products of the data, and goes far below them.
_LEAST_SPREAD, _MOST_SPREAD = 1e-120, 1e120


class Fits(NamedTuple):
    """Fits to all samples, one in each row. A loss is a mean squared error, or a mean log loss."""

    alphas: Array
    coefs: csr_array
    """Each output's coefficients in turn."""
    intercepts: Array
    losses: Array
    scores: Array
    """Best if least. From the core, they are the splits' mean losses on their test samples."""

    def coefficients(self, row: int) -> Array:
        """Return one fit's, with a row for each output."""
        coefs, part = np.zeros(self.coefs.shape[1]), slice(*self.coefs.indptr[row : row + 2])
        coefs[self.coefs.indices[part]] = self.coefs.data[part]
        return coefs.reshape(self.intercepts.shape[1], -1)

    def followed_by(self, more: Self) -> Fits:
        parts = (
            vstack(pair, format="csr") if issparse(pair[0]) else np.concatenate(pair)
            for pair in zip(self, more, strict=True)
        )
        return Fits(*parts)


class Reduced(NamedTuple):
    """Centred and weighted columns, whose squared errors are means over the samples."""

    design: Array
    """In the units in which the features are penalised."""
    targets: Array
    units: Array
    """What turns each feature's coefficient into one in those units."""
    loss_left_out: float


class LinearProblem:
    """The options are `SparseRegressor`'s. For a logistic loss, ``y`` numbers the classes."""

    def __init__(
        self,
        X: Any,
        y: Array,
        weights: Array | None = None,
        *,
        is_logistic: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        penalty_weights: ArrayLike | None = None,
        feature_groups: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_samples = X.shape[0] if weights is None else int(np.count_nonzero(weights))
        self.n_features, self._y, self._weights = X.shape[1], y, weights
        self.is_sparse, self.is_logistic, self.standardize = issparse(X), is_logistic, standardize
        self.fit_intercept = check_flag("fit_intercept", fit_intercept)
        self.penalty_weights = _per_feature("penalty_weights", penalty_weights, X, as_real_array)
        self.feature_groups = _per_feature("feature_groups", feature_groups, X, label_ranks)
        targets = y[:, None] if y.ndim == 1 else y
        self.n_outputs = targets.shape[1]
        if is_logistic and y.max() > 1:
            self.n_outputs = int(y.max()) + 1
        self.shares_blocks = bool(self.feature_groups.size) or self.n_outputs > 1
        self.has_knots = not (
            is_logistic
            or positive
            or self.shares_blocks
            or self.penalty_weights.size
            or (self.is_sparse and min(X.shape) > LARGE_SIZE)
        )
        by_columns = X.format == "csc" if issparse(X) else X.flags.f_contiguous
        self._core = _core.Regression(
            as_signals(X.T if by_columns else X),
            by_columns,
            as_real_array("y", targets),
            np.empty(0) if weights is None else weights,
            is_logistic,
            self.fit_intercept,
            standardize,
            check_flag("positive", positive),
            self.penalty_weights,
            self.feature_groups,
            thread_count(n_threads),
        )

    def path(self, alphas: Array, l1_ratio: float, splits: Sequence[Split] = ()) -> Fits:
        """Fit each of the descending alphas."""
        return self._as_fits(self._core.path(alphas, l1_ratio, splits))

    def knots(self, drops: bool = True) -> Fits:
        return self._as_fits(self._core.knots(drops))

    def subsets(
        self, max_size: int, ceilings: ArrayLike = (), splits: Sequence[Split] = ()
    ) -> tuple[Fits, bool]:
        """Fit each size from 0, and say whether no better subset lies below its ceiling."""
        result = self._core.subsets(max_size, np.asarray(ceilings, float), splits)
        return self._as_fits(result), result[-1]

    def reduced(self, features: Array) -> Reduced:
        columns, units, loss_left_out = self._core.reduced(features)
        matrix = columns.reshape(len(features) + self.n_outputs, -1).T
        return Reduced(matrix[:, : len(features)], matrix[:, len(features) :], units, loss_left_out)

    def count_effective_samples(self, rows: Array | None = None) -> float:
        """Return Kish's effective sample size, (Σ weights)²/Σ weights², of ``rows`` or of all."""
        if self._weights is None:
            return self.n_samples if rows is None else len(rows)
        weights = self._weights if rows is None else self._weights[rows]
        weights = weights / weights.max()
        return float(weights.sum() ** 2 / (weights @ weights))

    def compute_target_kurtosis(self) -> float:
        """Return the largest among the targets or class indicators. A Gaussian's is 3."""
        y = self._y[:, None] == np.unique(self._y) if self.is_logistic else self._y
        y = y.reshape(len(y), -1).astype(float)
        squares = np.square(y - np.average(y, 0, self._weights))
        variances = np.average(squares, 0, self._weights)
        squares /= np.where(variances > 0, variances, 1)
        return float(np.average(squares**2, 0, self._weights).max())

    def compute_null_p_value(self, permutation_count: int) -> float:
        """Return the permutation p-value of the penalized feature most correlated with ``y``."""
        return self._core.compute_null_p_value(permutation_count)

    def largest_score_statistic(self) -> float:
        """Return the strongest evidence, as a χ², that the last fit holds a coefficient back."""
        return self._core.largest_score_statistic()

    @cached_property
    def null_score_statistic(self) -> float:
        """The strongest evidence, as a χ², that any one penalized feature has an effect."""
        return self._core.compute_null_score_statistic()

    @cached_property
    def usable_features(self) -> Array:
        """The indices of the features that are neither constant nor excluded."""
        return np.flatnonzero(self.spreads[0])

    @cached_property
    def largest_alpha(self) -> float:
        """The least alpha·l1_ratio under which all penalised coefficients are zero."""
        return self._core.largest_alpha()

    @cached_property
    def least_loss(self) -> float:
        """The loss with no penalty."""
        return self._core.least_loss()

    @cached_property
    def spreads(self) -> tuple[Array, Array]:
        """The root mean square of each centred feature, as it is penalised, and of each target."""
        both = self._core.spreads()
        return both[: self.n_features], both[self.n_features :]

    def require_moderate_sizes(self, choice: str) -> None:
        for name, spreads in zip("Xy", self.spreads, strict=True):
            if (size := spreads.max()) > 0 and not _LEAST_SPREAD <= size <= _MOST_SPREAD:
                raise ValueError(
                    f"{name} varies by about {size:.0e}; that must be from {_LEAST_SPREAD:.0e} to "
                    f"{_MOST_SPREAD:.0e} for {choice} to be chosen, so rescale it"
                )

    def _as_fits(self, result: tuple[Any, ...]) -> Fits:
        alphas, (values, indices, indptr, shortfalls, _), intercepts, losses, held_out, _ = result
        if shortfalls:
            warn_of("a fit could not be proved optimal, as the features are too nearly dependent")
        return Fits(
            alphas,
            csr_array((values, indices, indptr), (len(losses), self.n_outputs * self.n_features)),
            intercepts.reshape(len(losses), -1),
            losses,
            held_out.reshape(len(losses), -1).mean(axis=1) if held_out.size else losses,
        )


def _per_feature(name: str, given: ArrayLike | None, X: Any, convert: Any) -> Array:
    if given is None:
        return np.empty(0)
    values = convert(name, given)
    if values.shape != X.shape[1:]:
        raise ValueError(
            f"{name} has shape {values.shape}; it must have one value for each of the "
            f"{X.shape[1]} features"
        )
    return values
