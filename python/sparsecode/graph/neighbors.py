"""Nearest samples, and the samples that are copies of one another."""

import numpy as np
from scipy.sparse import csgraph, csr_array
from sklearn.utils import gen_batches

from sparsecode._validation import Array
from sparsecode.coders import VQ, Coder
from sparsecode.encoding import solve
from sparsecode.estimator.geometry import first_copies

_BLOCK_VALUES = 1 << 18
# Near copies are this many times closer to each other than to any other sample.
_COPY_GAP = 10
_MOST_NEAR_COPIES = 8
# A random projection to so many features keeps a gap that wide, and is quick to search.
_SKETCH_SIZE = 32


def own_atoms(samples: Array) -> Array:
    return np.arange(len(samples), dtype=np.int32)


def code_by_distance(
    signals: Array | None, samples: Array, coder: Coder, n_threads: int | None
) -> csr_array:
    """Code the signals over the samples, or with no signals each sample over the others."""
    rows, excluded = (samples, own_atoms(samples)) if signals is None else (signals, None)
    return solve(rows, samples, coder, n_threads=n_threads, excluded=excluded)[0]


def nearest_labels(samples: Array, numbers: Array, n_threads: int | None) -> Array:
    """Return the class number of each sample's nearest among those whose number is not −1."""
    known = numbers >= 0
    return numbers[known][code_by_distance(samples, samples[known], VQ(), n_threads).indices]


def squared_lengths(links: csr_array, signals: Array, samples: Array, unit: float = 1) -> Array:
    """Return the squared distance, in the given unit, that each stored link spans."""
    starts = np.repeat(own_atoms(signals), np.diff(links.indptr))
    lengths = np.empty(links.nnz)
    for part in gen_batches(max(1, links.nnz), 1 + _BLOCK_VALUES // samples.shape[1]):
        offsets = (signals[starts[part]] - samples[links.indices[part]]) / unit
        lengths[part] = np.einsum("ij,ij->i", offsets, offsets, dtype=float)
    return lengths


def first_near_copies(rows: Array, n_threads: int | None) -> Array:
    """Return for each row the number of the first that equals it, or very nearly does."""
    distinct, places = np.unique(first_copies(rows), return_inverse=True)
    # Among few rows, one outlier would make all the others look like copies.
    count = min(_MOST_NEAR_COPIES + 1, len(distinct) // 4)
    if count < 2:
        return distinct[places]
    sketch = rows
    if rows.shape[1] > _SKETCH_SIZE:
        sketch = rows @ np.random.default_rng(0).standard_normal((rows.shape[1], _SKETCH_SIZE))
    sketch = sketch[distinct]

    links = code_by_distance(None, sketch, VQ(count), n_threads)
    lengths = squared_lengths(links, sketch, sketch, np.ptp(sketch, axis=0).max() or 1).reshape(
        -1, count
    )
    ordered = np.sort(lengths, axis=1)
    is_before_gap = _COPY_GAP**2 * ordered[:, :-1] < ordered[:, 1:]
    reach = np.where(is_before_gap, ordered[:, :-1], 0).max(axis=1, keepdims=True)
    links.data = (lengths <= reach).ravel()
    mutual = links * links.T
    mutual.eliminate_zeros()
    groups = csgraph.connected_components(mutual, directed=False)[1]
    return distinct[np.unique(groups, return_index=True)[1]][groups[places]]
