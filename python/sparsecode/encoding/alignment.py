"""Puts the labeled arguments of `encode` in the order of the dictionary and the signals."""

import copy
from typing import Any

from sparsecode._labels import (
    align_axis,
    align_mask,
    align_rows,
    get_labels,
    require_same_order,
)
from sparsecode.coders import Coder, check_coder


def _align_signals(X: Any, D: Any, observed: Any) -> tuple[Any, Any]:
    """Return ``X`` and ``observed`` with their features in the order of ``D``."""
    features = get_labels(D, -1)
    if get_labels(X, -1) is None:
        # An unlabeled X could be in the order of either of the other two.
        require_same_order("observed", get_labels(observed, -1), "D's features", features)
    X = align_axis("X", X, -1, "D's features", features)
    return X, observed if observed is None else align_mask(observed, X)


def _align_coder(coder: Coder, D: Any) -> Coder:
    """Return ``coder`` with its per-atom parameters in the order of the rows of ``D``."""
    for name, value in check_coder(coder).get_params().items():
        if get_labels(value, 0) is not None:
            aligned = align_axis(name, value, 0, "D's atoms", get_labels(D, 0))
            coder = copy.copy(coder).set_params(**{name: aligned})
    return coder


def align_arguments(
    X: Any, D: Any, coder: Coder, observed: Any, joint: Any
) -> tuple[Any, Coder, Any, Any]:
    """Return ``X``, ``coder``, ``observed`` and ``joint`` such that positions match."""
    X, observed = _align_signals(X, D, observed)
    if getattr(X, "ndim", None) == 2:
        joint = align_rows("joint", joint, X)
    return X, _align_coder(coder, D), observed, joint
