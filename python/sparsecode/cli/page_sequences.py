"""Finds the pages of a file that are frames or slices of one scene."""

import numpy as np

from sparsecode._validation import Array
from sparsecode.io.images import split_alpha

# A sequence is restored at once, so this bounds the memory of its float result.
_MAX_SEQUENCE_LENGTH = 48
# A file may interleave this many channels, each of which is a sequence of its own.
_MAX_INTERLEAVED_COUNT = 8
# Pages are compared by the means of this many blocks a side, in which little noise is left.
_BLOCKS_PER_SIDE = 8
# The largest difference between two pages of one scene, relative to their contrast. Unrelated
# pages differ by about the square root of 2.
_MAX_RELATIVE_DIFFERENCE = 0.8


def find_sequences(pages: list[Array]) -> list[list[int]]:
    """Return the indices of the pages, in sequences that can share one noise model.

    A page continues the recent sequence whose last page is most like it. Unrelated pages, such as
    those of a scanned document, each form a sequence of one.
    """
    if len(pages) == 1:
        return [[0]]
    thumbnails = [_compute_block_means(page) for page in pages]
    sequences: list[list[int]] = []
    for index, page in enumerate(pages):
        differences = {
            _measure_difference(thumbnails[sequence[-1]], thumbnails[index]): sequence
            for sequence in sequences
            if index - sequence[-1] <= _MAX_INTERLEAVED_COUNT
            and len(sequence) < _MAX_SEQUENCE_LENGTH
            and (pages[sequence[-1]].shape, pages[sequence[-1]].dtype) == (page.shape, page.dtype)
        }
        if differences and min(differences) <= _MAX_RELATIVE_DIFFERENCE:
            differences[min(differences)].append(index)
        else:
            sequences.append([index])
    return sequences


def _compute_block_means(page: Array) -> Array:
    bands = np.array_split(split_alpha(page)[0], min(_BLOCKS_PER_SIDE, len(page)))
    column_count = min(_BLOCKS_PER_SIDE, page.shape[1])
    blocks = [block for band in bands for block in np.array_split(band, column_count, axis=1)]
    return np.array([block.mean(dtype=float) for block in blocks])


def _measure_difference(first: Array, second: Array) -> float:
    """Return the root mean square difference over the contrast, or infinity if there is none."""
    with np.errstate(all="ignore"):
        difference = np.sqrt(np.mean(np.square(first - second))) / max(first.std(), second.std())
    return float(difference) if np.isfinite(difference) else np.inf
