"""Converts data frames and series with boolean, nullable or sparse columns to numeric arrays."""

import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecode._labels import get_labels, is_pandas_object


def convert_frame(name: str, frame: Any) -> NDArray[Any]:
    """Return the values of a pandas or polars object in their common dtype, with NaN if missing."""
    if not is_pandas_object(frame):
        values = np.asarray(frame)
        return _convert_objects(name, values, frame) if values.dtype == object else values
    frame = densify_columns(frame)
    column_dtypes = {*frame.dtypes} if frame.ndim == 2 else {frame.dtype}
    dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in column_dtypes]
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return _convert_objects(name, frame.to_numpy(object, na_value=np.nan), frame)
    dtype = np.result_type(bool, *dtypes)
    if dtype.kind != "f" and not frame.isna().any(axis=None):
        return frame.to_numpy(dtype)
    return frame.to_numpy(dtype if dtype.kind == "f" else float, na_value=np.nan)


def _convert_objects(name: str, cells: NDArray[Any], frame: Any) -> NDArray[Any]:
    for index, cell in np.ndenumerate(cells):
        if cell is not None and not isinstance(cell, Real | np.bool_):
            label = (get_labels(frame, -1) or ())[index[-1]]
            raise TypeError(f"{name} must hold real numbers, got {cell!r} at label {label!r}")
    is_boolean = all(isinstance(cell, bool | np.bool_) for cell in cells.flat)
    return cells.astype(bool if is_boolean else float)


def _find_sparse_dtypes(value: Any) -> dict[Any, bool]:
    """Return whether each distinct column dtype of a pandas object is sparse."""
    dtypes = {*value.dtypes} if value.ndim == 2 else {value.dtype}
    return {dtype: isinstance(dtype, sys.modules["pandas"].SparseDtype) for dtype in dtypes}


def is_sparse_frame(value: Any) -> bool:
    """Whether ``value`` is a pandas DataFrame that maps onto a SciPy sparse matrix.

    Every column must be sparse with a fill value of 0. For floats, pandas defaults to NaN.
    """
    if not is_pandas_object(value) or value.ndim != 2 or value.empty:
        return False
    return all(
        is_sparse and isinstance(dtype.fill_value, Real) and dtype.fill_value == 0
        for dtype, is_sparse in _find_sparse_dtypes(value).items()
    )


def densify_columns(value: Any) -> Any:
    """Return a pandas object with its sparse columns made dense, or any other ``value`` as is."""
    if not is_pandas_object(value) or not any(_find_sparse_dtypes(value).values()):
        return value
    if value.ndim == 1:
        return value.sparse.to_dense()
    return value.apply(densify_columns)
