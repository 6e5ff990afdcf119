"""Tables, weights and splits as users give them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sparsecode._validation import Array, as_real_array, as_signals, label_ranks
from sparsecode.estimator.inputs import checked_pairs, checked_samples
from sparsecode.regression.problem import Split


def training_data(estimator: BaseEstimator, X: Any, y: Any, **rules: Any) -> tuple[Any, Array]:
    """Check shapes and types. The core checks the values of ``X``, as it reads them anyway."""
    if issparse(X) and X.ndim == 2 and X.format not in ("csr", "csc"):
        X = as_signals(X)
    table, targets = checked_pairs(
        estimator, X, y, accept_sparse=True, ensure_all_finite=False, **rules
    )
    return table, targets


def linear_scores(estimator: Any, X: Any) -> Array:
    """Return Xw + b for a fitted estimator."""
    check_is_fitted(estimator)
    with naming_columns(X):
        given = as_signals(X) if issparse(X) and X.ndim == 2 else X
        table = checked_samples(estimator, given, reset=False, accept_sparse=True)
    return table @ estimator.coef_.T + estimator.intercept_


@contextmanager
def naming_columns(X: Any) -> Iterator[None]:
    """Add to an error which column of a table holds text or a missing value, if one does."""
    try:
        yield
    except ValueError as error:
        if issparse(X) or not any(word in str(error) for word in ("NaN", "infinity", "string")):
            raise
        cells = np.asarray(X, dtype=None if isinstance(X, np.ndarray) else object)
        for number, column in enumerate(cells.T if cells.ndim == 2 else []):
            if fault := _fault_in(column):
                name = list(X.columns)[number] if hasattr(X, "columns") else number
                raise ValueError(f"column {name!r} of X {fault}") from error
        raise


def _fault_in(column: Array) -> str | None:
    try:
        rows = np.flatnonzero(~np.isfinite(column.astype(float)))
    except ValueError:
        return "holds text; encode it first, as OneHotEncoder does"
    except TypeError:  # as pandas marks a missing value
        return "has a missing value; fill it, as SimpleImputer does, or drop its row"
    if len(rows) == 0:
        return None
    return (
        f"has a missing value, NaN or infinity at row {rows[0]}; fill it, as SimpleImputer does, "
        "or drop that row"
    )


def checked_weights(sample_weight: ArrayLike | None, n_samples: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_real_array("sample_weight", sample_weight).astype(float)
    if weights.shape not in ((), (n_samples,)):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; it must have one weight for each of "
            f"the {n_samples} samples"
        )
    weights = np.broadcast_to(weights, n_samples)
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        raise ValueError(
            f"sample_weight must be finite and non-negative, got {weights[row]} at row {row}"
        )
    if not weights.any():
        raise ValueError("sample_weight must be non-zero for some sample, but is all zero")
    return weights / weights.max()


def make_splits(
    cv: Any, X: Any, y: Array, weights: Array | None, groups: Any, *, has_classes: bool = False
) -> list[Split]:
    """Return the rows of each split that can be fitted and scored."""
    rows = np.arange(len(y))
    if groups is not None and len(groups := label_ranks("groups", groups)) != len(y):
        raise ValueError(
            f"groups has {len(groups)} labels; it must have one for each of the {len(y)} samples"
        )
    if isinstance(cv, Integral) or cv is None:
        cv = _folds(5 if cv is None else int(cv), y, groups, has_classes)
    has_weight = np.ones(len(y), bool) if weights is None else weights > 0
    splits = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        for sides in model_selection.check_cv(cv).split(X, y, groups):
            train, test = (rows[side][has_weight[side]] for side in sides)
            if has_classes:
                # A class that is not learnt has an infinite loss at every alpha.
                learnt = np.unique(y[train])
                test = test[np.isin(y[test], learnt) & (len(learnt) > 1)]
            if len(train) and len(test):
                splits.append((train, test))
    if not splits:
        raise ValueError(
            "cv has no fold with weight on both of its sides"
            f"{' and two classes to learn' if has_classes else ''}; pass a number, and not 'cv'"
        )
    return splits


def _folds(count: int, y: Array, groups: Array | None, has_classes: bool) -> Any:
    """Return that many folds, or as many as there can be."""
    most = int(np.bincount(y).max()) if has_classes else len(y)
    has_classes &= most > 1
    if groups is None:
        kind = model_selection.StratifiedKFold if has_classes else model_selection.KFold
        return kind(min(count, max(2, most)), shuffle=True, random_state=0)
    # These assign groups to folds by their sizes, so sorted rows do not give contiguous folds.
    kind = model_selection.StratifiedGroupKFold if has_classes else model_selection.GroupKFold
    return kind(min(count, max(2, min(most, int(groups.max()) + 1))))
