"""Labels of which some are missing, in whatever type they come."""

from numbers import Number
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from sparsecode._validation import Array, is_dask_array
from sparsecode.estimator.inputs import checked_pairs, encode_labels


def partly_labelled(estimator: Any, X: Any, y: Any) -> tuple[Array, Array, Array]:
    """Return the checked samples, the classes, and each sample's class number or −1."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    labels, is_labelled = _split_off_marks(y)
    samples, _ = checked_pairs(
        estimator, X, is_labelled, dtype=[np.float64, np.float32], ensure_min_samples=2
    )
    if not is_labelled.any():
        raise ValueError("y has no labelled sample, only −1; at least two classes must have one")
    numbers = np.full(len(samples), -1)
    classes, numbers[is_labelled] = encode_labels(labels)
    return samples, classes, numbers


def _split_off_marks(y: Any) -> tuple[Array, Array]:
    """Return the labels that are given, and which samples have them."""
    y = y.compute() if is_dask_array(y) else y
    # As objects, the items of a list keep their types: NaN beside names does not become "nan".
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    values = column_or_1d(values, warn=True)
    if values.dtype.kind in "biuf":
        is_labelled = (values != -1) & ~np.isnan(values)
    else:
        is_labelled = np.array([not _is_mark(value) for value in values.tolist()], bool)
    if np.ma.isMaskedArray(y):
        is_labelled &= ~np.ma.getmaskarray(y).ravel()
    if is_labelled.all():
        _refuse_spoilt_marks(values)

    # pandas' integers turn into floats only while some of them are missing.
    is_pandas = hasattr(y, "isna") and y.ndim == 1
    labels = np.asarray(y[is_labelled]) if is_pandas else values[is_labelled]
    if labels.dtype == object and not any(isinstance(label, str) for label in labels):
        labels = np.array(labels.tolist())
    return labels, is_labelled


def _is_mark(value: Any) -> bool:
    """Whether a value is −1, as a number or as text, or is missing."""
    if isinstance(value, str | bytes):
        try:
            return float(value.replace("−", "-") if isinstance(value, str) else value) == -1
        except ValueError:
            return False
    if isinstance(value, Number):
        return value == -1 or value != value
    return value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType")


def _refuse_spoilt_marks(values: Array) -> None:
    """Refuse what NumPy makes of −1 in a type that cannot hold it."""
    if values.dtype.kind == "u" and (wrapped := np.iinfo(values.dtype).max) in values:
        raise ValueError(
            f"y holds {wrapped}, which is what −1 becomes in {values.dtype}; convert y to a signed "
            "type before marking samples with −1"
        )
    if values.dtype in ("U1", "S1"):
        letters = values.astype(str)
        if "-" in letters and "+" not in letters:
            raise ValueError(
                f"y holds '-', which is what −1 is cut to in {values.dtype}; convert y to object "
                "before marking samples with −1"
            )
