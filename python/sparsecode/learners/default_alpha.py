"""The Lasso's default alpha for dictionary learning, from the size of the signals."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sparsecode import _core
from sparsecode._validation import Array
from sparsecode.learners.row_blocks import generate_row_blocks

_MIN_NONZERO_ROWS = 64
# A row is empty below this fraction of the largest, and an outlier past this many upper quartiles.
_EMPTY_FRACTION = 1e-6
_OUTLIER_RATIO = 10
_MAX_SPREAD_RATIO = 1.1


def choose_alpha(signals: Any, n_atoms: int, seed: int) -> float:
    """Return min(0.3, 1.2/√n_features) times the typical norm of a sample of the signals."""
    factor = min(0.3, 1.2 / math.sqrt(signals.shape[1]))
    return factor * _estimate_typical_norm(signals, n_atoms, seed)


def _estimate_typical_norm(signals: Any, count: int, seed: int) -> float:
    """Return the size of the rows that are neither empty nor outliers."""
    while True:
        source, rows = signals, _core.starting_rows(signals.shape[0], count, seed)
        if not (isinstance(signals, np.ndarray) or issparse(signals)):
            source, rows = signals[rows], np.arange(len(rows))  # Fetch remote rows only once.
        squared_norms = [(block * block).sum(axis=1) for block in _read_blocks(source, rows)]
        norms = np.sqrt(np.concatenate(squared_norms))
        if np.count_nonzero(norms) >= _MIN_NONZERO_ROWS or len(norms) == signals.shape[0]:
            break
        count = 2 * len(norms)
    if not norms.any():
        return 0.0
    rows, norms = rows[norms > 0], norms[norms > 0]
    is_typical = norms >= _EMPTY_FRACTION * np.quantile(norms, 0.99, method="lower")
    is_typical &= norms <= _OUTLIER_RATIO * np.quantile(norms[is_typical], 0.75, method="lower")
    size = math.sqrt(np.mean(norms[is_typical] ** 2))
    # Far from the origin, a fraction of the norm would shrink away all that varies.
    total = sum(block.sum(axis=0) for block in _read_blocks(source, rows[is_typical]))
    spread = math.sqrt(max(size**2 - np.square(total / is_typical.sum()).sum(), 0))
    return min(size, _MAX_SPREAD_RATIO * spread) if spread > _EMPTY_FRACTION * size else size


def _read_blocks(signals: Any, rows: Array) -> Iterator[Any]:
    """Yield float64 copies of ``rows``, with zero for any value that is not finite.

    The core names such a value, which it could not do after rejecting an invalid alpha.
    """
    for indices in generate_row_blocks(signals, len(rows)):
        block = signals[rows[indices]].astype(float, copy=False)
        np.nan_to_num(block.data if issparse(block) else block, copy=False, posinf=0, neginf=0)
        yield block
