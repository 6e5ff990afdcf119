"""What ``standardize="auto"`` resolves to."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from sparsecode._validation import Array, as_real_array, check_flag

_MAX_SPARSE_DENSITY = 1 / 3
# Columns whose largest magnitudes are within this ratio may share one unit.
_MAX_COMMON_UNIT_RATIO = 1000


def list_standardize_candidates(
    standardize: bool | str, X: Any, penalty_weights: ArrayLike | None, *, is_alpha_given: bool
) -> list[bool]:
    """Return the settings of ``standardize`` among which the criterion chooses.

    Standardizing makes a fit independent of the units. The given units compete with it in the
    two cases where they carry information.
    """
    if not isinstance(standardize, str):
        return [check_flag("standardize", standardize)]
    if standardize != "auto":
        raise ValueError(f"standardize must be True, False or 'auto', got {standardize!r}")
    if is_alpha_given:
        return [False]
    if _has_unequal_weights(penalty_weights) or _is_sparse_in_common_unit(X):
        return [True, False]
    return [True]


def _has_unequal_weights(penalty_weights: ArrayLike | None) -> bool:
    """Weights such as the adaptive Lasso's 1/|coef_| already compensate for the units."""
    if penalty_weights is None:
        return False
    weights = as_real_array("penalty_weights", penalty_weights)
    return len(np.unique(weights[np.isfinite(weights) & (weights > 0)])) > 1


def _is_sparse_in_common_unit(X: Any) -> bool:
    """In word counts or indicators, standardizing lowers the penalty of the rarest features."""
    nonzero_count = np.count_nonzero(X.data if issparse(X) else X)
    if not 0 < nonzero_count <= _MAX_SPARSE_DENSITY * X.shape[0] * X.shape[1]:
        return False
    magnitudes = _compute_max_magnitudes(X)
    # Quantiles, so that a few columns in other units do not decide.
    low, high = np.quantile(magnitudes[magnitudes != 0], [0.05, 0.95], method="nearest")
    return bool(high / _MAX_COMMON_UNIT_RATIO <= low)


def _compute_max_magnitudes(X: Any) -> Array:
    extremes = [X.min(axis=0), X.max(axis=0)]
    dense = [row.toarray().ravel() if issparse(row) else row for row in extremes]
    return np.abs(np.array(dense, float)).max(axis=0)
