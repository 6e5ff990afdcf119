"""Pooling codes over the cells of a spatial pyramid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from sparsecode._validation import (
    Array,
    as_matrix,
    as_real_array,
    check_choice,
    check_counts,
    require_finite,
)

HOWS = ("max", "mean", "sum")
Grid = tuple[int, int]


def assign_cells(
    positions: Array, image_shape: Sequence[int], grids: Sequence[Grid]
) -> tuple[Array, int]:
    """Return each position's cell in each grid, numbered through all grids, and their count."""
    downs, acrosses = positions.T.astype(float, order="C")
    cells, n_cells = np.empty((len(positions), len(grids)), np.int32), 0
    for level, (n_rows, n_columns) in enumerate(grids):
        rows = np.minimum(downs * n_rows / image_shape[0], n_rows - 1).astype(np.int32)
        columns = np.minimum(acrosses * n_columns / image_shape[1], n_columns - 1).astype(np.int32)
        cells[:, level] = n_cells + rows * int(n_columns) + columns
        n_cells += int(n_rows * n_columns)
    return cells, n_cells


def pool_cells(codes: csr_array, cells: Array, n_cells: int, how: str) -> Array:
    """Return one row for each cell. An empty cell gives zeros."""
    n_atoms = codes.shape[1]
    slots = (
        np.repeat(cells.astype(np.intp) * n_atoms, np.diff(codes.indptr), axis=0)
        + codes.indices[:, None]
    ).ravel()
    values = np.repeat(codes.data, cells.shape[1])
    sizes = np.bincount(cells.ravel(), minlength=n_cells)[:, None]
    if how != "max":
        sums = np.bincount(slots, values, n_cells * n_atoms).reshape(n_cells, n_atoms)
        return (sums / sizes.clip(1) if how == "mean" else sums).astype(codes.dtype)

    # Zero takes part in a maximum unless every code in the cell stores a value for that atom.
    is_full = np.bincount(slots, minlength=n_cells * n_atoms).reshape(
        n_cells, n_atoms
    ) >= sizes.clip(1)
    largest = np.zeros((n_cells, n_atoms), codes.dtype)
    largest[is_full] = -np.inf
    np.maximum.at(largest.reshape(-1), slots, values)
    return largest


def pool(
    codes: Any,
    positions: ArrayLike,
    image_shape: Sequence[int],
    levels: Sequence[int] = (1, 2, 4),
    how: str = "max",
) -> Array:
    """Pool one image's codes over a spatial pyramid.

    Parameters
    ----------
    codes : sparse or dense array of shape (n_patches, n_atoms)
    positions : array of shape (n_patches, 2)
        As (row, column), which is how descriptors give them.
    image_shape : (height, width)
    levels : sequence of int
        Each level cuts the image into that many cells a side.
    how : {"max", "mean", "sum"}
        ``"max"`` is signed; pass ``abs(codes)`` for magnitudes.

    Returns
    -------
    array of shape (n_cells * n_atoms,)
        Level by level, and each level's cells row by row. An empty cell gives zeros.
    """
    matrix = csr_array(codes if issparse(codes) else as_matrix("codes", codes, "n_patches"))
    matrix = matrix.astype(np.float32 if matrix.dtype == np.float32 else float)
    matrix.sum_duplicates()
    require_finite("codes", matrix.data)
    points = as_real_array("positions", positions)
    if points.shape != (matrix.shape[0], 2):
        raise ValueError(f"positions has shape {points.shape}; it must be ({matrix.shape[0]}, 2)")
    shape = check_counts("image_shape", image_shape)[:2]
    if len(shape) != 2 or not np.all((points >= 0) & (points <= shape)):
        raise ValueError(f"positions must be (row, column) pairs inside image_shape, {image_shape}")
    cells, n_cells = assign_cells(
        points, shape, [(side, side) for side in check_counts("levels", levels)]
    )
    return pool_cells(matrix, cells, n_cells, check_choice("how", how, HOWS)).ravel()
