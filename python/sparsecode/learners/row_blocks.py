"""Splits long elementwise work into blocks of rows, between which Python can handle a signal."""

from collections.abc import Iterator
from typing import Any

from scipy.sparse import issparse

_MAX_ROWS_PER_BLOCK = 2048
_MAX_VALUES_PER_BLOCK = 1 << 22


def generate_row_blocks(matrix: Any, row_count: int | None = None) -> Iterator[slice]:
    """Split ``range(row_count)``, by default all rows, into blocks for elementwise work."""
    size = _MAX_ROWS_PER_BLOCK
    if not issparse(matrix):
        size = min(size, max(1, _MAX_VALUES_PER_BLOCK // max(1, matrix.shape[1])))
    count = matrix.shape[0] if row_count is None else row_count
    return (slice(start, start + size) for start in range(0, count, size))
