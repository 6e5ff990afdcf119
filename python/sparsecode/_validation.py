"""Argument checks that several modules share. Values inside arrays are checked by the core."""

import copy
import math
import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array, csr_array, issparse

from sparsecode._frames import convert_frame, is_sparse_frame
from sparsecode._labels import is_pandas_object, is_polars_frame

Array = NDArray[Any]

_NATIVE_TYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfd")


def as_real_array(name: str, value: ArrayLike) -> Array:
    """Return ``value`` as an array that the core can read, without a copy if it is one already."""
    if type(value) is np.ndarray and value.dtype in _NATIVE_TYPES:
        return value
    if issparse(value):
        raise TypeError(f"{name} is sparse; it must be a dense array, as from {name}.toarray()")
    value = in_memory(name, value)
    if is_pandas_object(value) or is_polars_frame(value):
        value = convert_frame(name, value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is ragged; its rows must all have the same length") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {array.dtype}")
    if array.dtype in _NATIVE_TYPES:
        return array
    return array.astype(np.float32 if array.dtype.char == "f" else np.float64)


def as_signals(X: Any) -> Any:
    """Return ``X`` as the core reads it: an array, or compressed rows with ascending indices."""
    if type(X) is not np.ndarray and is_sparse_frame(X):
        X = X.sparse.to_coo()
    if type(X) is np.ndarray or not issparse(X):
        return as_real_array("X", X)
    if X.ndim > 2:
        raise ValueError(f"X must be 2-D, (n_samples, n_features), or 1-D; got shape {X.shape}")
    dtype = as_real_array("X", np.empty(0, X.dtype)).dtype
    try:
        rows = _compressed_rows(X)
    except ValueError as error:
        raise ValueError(f"X is a sparse matrix with broken indices: {error}") from error
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows.astype(dtype, copy=False)


def _compressed_rows(X: Any) -> csr_array:
    """Check the indices before and after converting, and trust no flag that SciPy has cached."""
    if X.format == "coo":
        X = coo_array((X.data, X.coords), shape=X.shape)
    elif hasattr(X, "indptr"):
        require_valid_indices(X := copy.copy(X))
    parts = (X.reshape(1, -1) if X.ndim == 1 else X).tocsr()
    rows = csr_array((parts.data, parts.indices, parts.indptr), shape=parts.shape)
    require_valid_indices(rows)
    return rows


def label_ranks(name: str, labels: ArrayLike) -> Array:
    """Return each label's rank among the distinct ones. The core calls this for ``groups``."""
    try:
        array = np.asarray(in_memory(name, labels))
        distinct, ranks = np.unique(array, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a flat list of labels of one type: {error}") from error
    if array.ndim != 1:
        raise ValueError(f"{name} must be a 1-D array of labels, got shape {array.shape}")
    if np.any(distinct != distinct):
        raise ValueError(f"{name} contains NaN; every label must have a value")
    return ranks.astype(np.int32)


def joint_labels(joint: ArrayLike, n_signals: int) -> Array:
    ranks = label_ranks("joint", joint)
    if len(ranks) != n_signals:
        raise ValueError(
            f"joint has {len(ranks)} labels; it must have one for each of the {n_signals} signals"
        )
    return ranks


def is_dask_array(value: Any) -> bool:
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(value, module.Array)


def with_known_shape(array: Any) -> Any:
    """Return a Dask array whose chunks have been counted, as after a filter they have not."""
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def in_memory(name: str, value: Any) -> Any:
    """Compute a Dask array, and refuse masked values, which a conversion would turn into data."""
    if is_dask_array(value):
        value = value.compute()
    if np.ma.is_masked(value):
        raise TypeError(
            f"{name} has masked values; fill them, drop their rows, or, where the call takes it, "
            "pass a plain array and the mask as observed"
        )
    return value.data if np.ma.isMaskedArray(value) else value


def as_matrix(name: str, value: ArrayLike, rows: str) -> Array:
    """Return ``value`` as a 2-D real array, whose rows are described as ``rows``."""
    array = as_real_array(name, value)
    if array.ndim != 2:
        raise ValueError(f"{name} must be 2-D, ({rows}, n_features), got shape {array.shape}")
    return array


def require_valid_indices(matrix: Any) -> None:
    """Check a matrix of compressed rows or columns, as SciPy's loops trust its indices."""
    matrix.check_format()
    # That check skips a matrix that claims to be empty, and its differences can overflow.
    if np.any(matrix.indptr[1:] < matrix.indptr[:-1]):
        raise ValueError("a sparse matrix has index pointers that decrease")


def as_mask(observed: ArrayLike, shape: tuple[int, ...], like: str = "X") -> Array:
    """Return ``observed`` as a boolean array of the given shape."""
    mask = as_real_array("observed", observed)
    if mask.dtype != np.bool_:
        raise TypeError(f"observed must be a boolean array, got dtype {mask.dtype}")
    if mask.shape != shape:
        raise ValueError(f"observed has shape {mask.shape}; it must have {like}'s shape, {shape}")
    return mask


def require_finite(name: str, array: Array) -> None:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity; values must be finite")


def require_finite_rows(signals: Any, rows: Any, observed: Array | None = None) -> None:
    """Name a bad value in a part of X, whose rows have the given numbers in the whole."""
    if np.isfinite(signals.data if issparse(signals) else signals).all():
        return
    stored = coo_array(signals)
    is_bad = ~np.isfinite(stored.data)
    if observed is not None:
        is_bad &= observed[stored.coords]
    for first in np.flatnonzero(is_bad)[:1]:
        kind = "NaN" if np.isnan(stored.data[first]) else "infinity"
        raise ValueError(
            f"X contains {kind} at row {rows[stored.row[first]]}, column {stored.col[first]}; "
            "values must be finite"
        )


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return int(value)


def check_counts(name: str, values: Any, least: int = 1) -> tuple[int, ...]:
    """Return one integer, or a sequence of them, as a tuple."""
    counts = tuple(
        check_count(name, value, least) for value in (values if np.iterable(values) else [values])
    )
    if not counts:
        raise ValueError(f"{name} must hold at least one integer, got {values!r}")
    return counts


def check_number(name: str, value: Any, *, positive: bool = False, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (positive and number == 0) or number > most:
        rule = "positive" if positive else "non-negative"
        limit = "finite" if most == math.inf else f"at most {most}"
        raise ValueError(f"{name} must be {rule} and {limit}, got {value}")
    return number


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def thread_count(n_threads: int | None) -> int:
    """Return ``n_threads`` as the core takes it, where 0 stands for OpenMP's default."""
    if n_threads is None or (isinstance(n_threads, Integral) and int(n_threads) == -1):
        return 0
    return min(check_count("n_threads", n_threads), np.iinfo(np.int32).max)
