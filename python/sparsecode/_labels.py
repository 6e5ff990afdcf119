"""Matches the axis labels of data frames and series, without importing pandas or polars."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Labels are compared as text, so that 400 matches the "400" that a CSV header gives.
Labels = tuple[str, ...]


class LabeledArray(np.ndarray):
    """The values and labels of a data frame or series, as a model file restores them.

    Slices and results of arithmetic have no labels.
    """

    axis_labels: tuple[Labels | None, ...] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return attach_labels, (np.asarray(self), self.axis_labels)

    def __deepcopy__(self, memo: Any) -> Any:
        return attach_labels(np.array(self), self.axis_labels)


def attach_labels(values: NDArray[Any], axis_labels: Any) -> NDArray[Any]:
    """Return a view of ``values`` with ``axis_labels``, or ``values`` itself if that is None."""
    if axis_labels is None:
        return values
    if len(axis_labels) != values.ndim or any(
        labels is not None and len(labels) != length
        for labels, length in zip(axis_labels, values.shape, strict=True)
    ):
        raise ValueError(f"the axis labels do not match an array of shape {values.shape}")
    labeled = values.view(LabeledArray)
    labeled.axis_labels = tuple(axis_labels)
    return labeled


def is_pandas_object(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def is_polars_frame(value: Any) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame)


def get_labels(value: Any, axis: int) -> Labels | None:
    """Return the labels of the first (0) or last (-1) axis of ``value``, or None if it has none."""
    if is_pandas_object(value):
        return format_labels(value.axes[axis].tolist())
    if is_polars_frame(value):
        return None if axis == 0 else tuple(value.columns)
    axis_labels = getattr(value, "axis_labels", None)
    return None if axis_labels is None else axis_labels[axis]


def get_axis_labels(value: Any) -> tuple[Labels | None, ...] | None:
    """Return the labels of each axis of ``value``, or None if no axis has any."""
    if is_pandas_object(value) or is_polars_frame(value):
        return tuple(get_labels(value, axis) for axis in (0, -1)[: len(value.shape)])
    return getattr(value, "axis_labels", None)


def format_labels(labels: Iterable[Any]) -> Labels:
    return tuple(
        str(int(label) if isinstance(label, float) and label.is_integer() else label)
        for label in labels
    )


def _is_default(labels: Labels) -> bool:
    """Whether ``labels`` are those that pandas or polars gives to an unlabeled array."""
    return any(
        all(label == f"{prefix}{index}" for index, label in enumerate(labels))
        for prefix in ("", "column_")
    )


def find_permutation(
    name: str, labels: Labels | None, reference_name: str, reference: Labels | None
) -> NDArray[np.intp] | None:
    """Return the indices that put ``labels`` in the order of ``reference``.

    Returns None if positions decide: the labels are equal, one side has none or only default
    ones, or the two have no label in common. Raises ValueError if the match is ambiguous. Unequal
    lengths are left to the caller's shape check.
    """
    if labels is None or reference is None or labels == reference or len(labels) != len(reference):
        return None
    indices = {label: index for index, label in enumerate(labels)}
    reference_set = set(reference)
    has_default = _is_default(labels) or _is_default(reference)
    if indices.keys() != reference_set:
        if has_default or reference_set.isdisjoint(indices):
            return None
        unmatched = sorted(reference_set ^ indices.keys())
        cause = f"only one of them has {', '.join(map(repr, unmatched[:5]))}"
    elif len(indices) < len(labels):
        cause = "they are in different orders, and some are duplicates"
    elif has_default:
        cause = "one has the default labels, and the other has the same labels in another order"
    else:
        return np.array([indices[label] for label in reference], np.intp)
    raise ValueError(
        f"cannot match the labels of {name} to those of {reference_name}: {cause}. Give both the "
        "same labels, or match by position with to_numpy()"
    )


def require_same_order(
    name: str, labels: Labels | None, reference_name: str, reference: Labels | None
) -> None:
    """Raise ValueError unless ``labels`` can be matched to ``reference`` by position."""
    if find_permutation(name, labels, reference_name, reference) is not None:
        raise ValueError(
            f"the labels of {name} are those of {reference_name} in another order; reorder them"
        )


def align_axis(
    name: str, value: Any, axis: int, reference_name: str, reference: Labels | None
) -> Any:
    """Return ``value`` with its first (0) or last (-1) axis in the order of ``reference``."""
    if reference is None:
        return value
    order = find_permutation(name, get_labels(value, axis), reference_name, reference)
    if order is None:
        return value
    if is_pandas_object(value):
        return value.take(order, axis=axis % value.ndim)
    if is_polars_frame(value):
        return value[:, order.tolist()]
    axis_labels = [*value.axis_labels]
    axis_labels[axis] = reference
    return attach_labels(np.asarray(value).take(order, axis), axis_labels)


def align_rows(name: str, value: Any, X: Any) -> Any:
    """Return ``value``, which has one row for each row of ``X``, in the order of ``X``."""
    if is_pandas_object(value) and is_pandas_object(X) and not value.index.equals(X.index):
        return align_axis(name, value, 0, "X's rows", get_labels(X, 0))
    return value


def align_features(name: str, value: Any, X: Any) -> Any:
    """Return ``value``, whose last axis has one entry for each feature, in the order of ``X``."""
    return align_axis(name, value, -1, "X's features", get_labels(X, -1))


def align_mask(observed: Any, X: Any) -> Any:
    """Return ``observed`` with its rows and columns in the order of ``X``."""
    return align_features("observed", align_rows("observed", observed, X), X)
