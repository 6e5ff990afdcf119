import math

import numpy as np

from sparsecode._validation import Array, check_count


def dct_dictionary(patch_size: int, n_atoms: int) -> Array:
    """Return the overcomplete 2-D cosine dictionary, as unit rows of ``patch_size**2`` pixels.

    The first atom is constant and the others have zero mean. With ``patch_size**2`` atoms it is the
    orthonormal DCT. If ``n_atoms`` is no square, the highest frequencies are left out.
    """
    size, count = check_count("patch_size", patch_size, 2), check_count("n_atoms", n_atoms)
    side = math.isqrt(count - 1) + 1
    # A complete set needs the half-pixel shift to be orthogonal. Without it, waves beyond that
    # are not all even or odd about the centre, which suits edges better.
    pixels = np.arange(size) + (0.5 if side <= size else 0)
    waves = np.cos(np.pi * np.outer(np.arange(side), pixels) / max(side, size))
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    frequencies = np.add.outer(np.arange(side), np.arange(side)).ravel()
    return np.kron(waves, waves)[np.sort(np.argsort(frequencies, kind="stable")[:count])]
