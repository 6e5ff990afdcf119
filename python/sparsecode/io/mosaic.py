import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sparsecode._validation import Array, as_matrix


def patch_shape(size: int) -> tuple[int, ...] | None:
    """Return that of a square patch of so many values, grey or colour, if there is one."""
    squares = [(math.isqrt(size),) * 2, (*(math.isqrt(size // 3),) * 2, 3)]
    return next((shape for shape in squares if math.prod(shape) == size), None)


def atom_mosaic(D: ArrayLike, shape: Sequence[int] | None = None) -> Array:
    """Return one picture of all atoms, from 0 to 1. Each is stretched about mid-grey."""
    atoms = as_matrix("D", D, "n_atoms").astype(float)
    count, size = atoms.shape
    shape = shape or patch_shape(size)
    if shape is None or math.prod(shape) != size or count == 0:
        raise ValueError(
            f"D has shape {atoms.shape}; pass shape=(height, width[, 3]) with {size} values in all"
        )

    peaks = np.abs(atoms).max(axis=1, keepdims=True)
    patches = (0.5 + atoms / np.where(peaks > 0, 2 * peaks, 1)).reshape(count, *shape[:2], -1)
    columns = math.isqrt(count - 1) + 1
    framed = np.pad(patches, [(0, -count % columns), (0, 1), (0, 1), (0, 0)], constant_values=1)
    grid = framed.reshape(-1, columns, *framed.shape[1:]).swapaxes(1, 2)
    picture = grid.reshape(-1, columns * framed.shape[2], framed.shape[3])[:-1, :-1]
    return picture[..., 0] if picture.shape[2] == 1 else picture
