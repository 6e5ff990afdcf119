"""The one door by which samples, targets and labels enter an estimator."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from sparsecode._frames import densify_columns, is_sparse_frame
from sparsecode._labels import Labels, get_labels, require_same_order
from sparsecode._text import escape_text
from sparsecode._validation import Array, as_signals, in_memory, is_dask_array, with_known_shape

# Estimator parameters whose last axis has one entry for each feature.
_PER_FEATURE_PARAMETERS = ("init", "penalty_weights", "feature_groups")


def _validate(estimator: BaseEstimator, X: Any, *y: Any, reset: bool = True, **rules: Any) -> Any:
    """Call ``validate_data``, and check the column labels that it ignores: all but strings."""
    X = in_memory("X", X)
    if not (rules.get("accept_sparse") and is_sparse_frame(X)):
        X = densify_columns(X)
    validated = validate_data(estimator, X, *y, reset=reset, **rules)
    labels = get_labels(X, -1)
    if reset:
        for name in _PER_FEATURE_PARAMETERS:
            require_same_order(name, get_labels(vars(estimator).get(name), -1), "X", labels)
        vars(estimator).pop("_feature_labels", None)
        if labels is not None and not hasattr(estimator, "feature_names_in_"):
            estimator._feature_labels = labels
    elif labels is not None:
        require_same_order("X", labels, "the X seen in fit", get_feature_labels(estimator))
    return validated


def get_feature_labels(estimator: BaseEstimator) -> Labels | None:
    """Return the column labels of the data frame that ``estimator`` was fitted to, if any."""
    names = getattr(estimator, "feature_names_in_", None)
    return getattr(estimator, "_feature_labels", None) if names is None else tuple(names)


def checked_samples(estimator: BaseEstimator, X: Any, **rules: Any) -> Array:
    """Return ``X`` in memory. The rules are those of scikit-learn's ``validate_data``."""
    return _validate(estimator, X, **rules)


def checked_pairs(estimator: BaseEstimator, X: Any, y: Any, **rules: Any) -> tuple[Array, Array]:
    """Return ``X`` and ``y`` in memory, for a fit."""
    return _validate(estimator, X, densify_columns(in_memory("y", y)), **rules)


def streamed_samples(estimator: BaseEstimator, X: Any, *, reset: bool, **rules: Any) -> Any:
    """Check the shape of ``X`` without reading it: the core checks values as it goes."""
    if issparse(X):
        X = as_signals(X) if X.ndim == 2 else X
    if issparse(X) or is_sparse_frame(X):
        rules["accept_sparse"] = "csr"
    if not is_dask_array(X):
        checked = checked_samples(estimator, X, reset=reset, ensure_all_finite=False, **rules)
        return checked if issparse(X) else as_signals(checked)
    X = with_known_shape(X)
    if np.ma.isMaskedArray(X._meta):
        X = X.map_blocks(partial(in_memory, "X"), meta=X._meta.data)
    stand_in = np.zeros((min(X.shape[0], 2), *X.shape[1:]))
    _validate(estimator, stand_in, reset=reset, **rules)
    return X


def encode_labels(y: Array, name: str = "y") -> tuple[Array, Array]:
    """Return the classes, of which there must be two, and each label's number among them."""
    if y.dtype == object and len({isinstance(label, str) for label in y}) > 1:
        raise TypeError(f"{name} mixes names with other values; labels must be of one type")
    with warnings.catch_warnings():
        # One sample a class is a use that we serve, not a sign of a regression target.
        warnings.filterwarnings("ignore", "The number of unique classes")
        if y.dtype.kind != "S":  # bytes are names too, though scikit-learn refuses them
            check_classification_targets(y)
    classes, numbers = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"{name} has only one class, {escape_text(classes[0])}; it must have at least two"
        )
    return classes, numbers
