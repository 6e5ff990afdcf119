"""Every graph here is a symmetric, non-negative ``csr_array`` with a zero diagonal.

A sample's copies would take all of its links, and cut the graph into pieces. So links are found
among the distinct samples. Copies share those out, and are joined to their first by a weight of 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from sklearn.neighbors import radius_neighbors_graph

from sparsecode._labels import align_axis, get_labels
from sparsecode._validation import (
    Array,
    as_matrix,
    check_count,
    check_flag,
    check_number,
    require_finite,
)
from sparsecode.coders import LLC, VQ, BasisPursuit, Coder, Lasso
from sparsecode.encoding import solve
from sparsecode.estimator.geometry import first_copies, unit_rows
from sparsecode.estimator.selection import ranks_within_class
from sparsecode.graph.neighbors import (
    code_by_distance,
    first_near_copies,
    own_atoms,
    squared_lengths,
)
from sparsecode.parallel.threads import run_interruptibly

N_NEIGHBORS = 5
_GAUSSIAN_NEIGHBORS = 10


@dataclass
class Graph:
    """Weights among the distinct samples, which are its nodes."""

    weights: csr_array
    rows: Array  # each node's first sample
    nodes: Array  # each sample's node

    def over_samples(self) -> csr_array:
        """Return the weights among all samples."""
        size = len(self.nodes)
        if size == len(self.rows):
            return self.weights
        links, counts = self.weights.tocoo(), np.bincount(self.nodes)
        members, offsets = np.argsort(self.nodes, kind="stable"), np.cumsum(counts) - counts
        # The two ends' copies pair off in turn, as every pair of them could be too many.
        n_pairs = np.maximum(counts[links.row], counts[links.col])
        link = np.repeat(np.arange(links.nnz), n_pairs)
        turn = ranks_within_class(link)
        starts, ends = (
            members[offsets[node] + turn % counts[node]]
            for node in (links.row[link], links.col[link])
        )
        firsts = self.rows[self.nodes]
        copies = np.flatnonzero(firsts != np.arange(size))
        starts, ends = np.r_[starts, copies, firsts[copies]], np.r_[ends, firsts[copies], copies]
        weights = np.r_[(links.data / n_pairs)[link], np.ones(2 * len(copies))]
        return _symmetric(csr_array((weights, (starts, ends)), (size, size)))


def _samples(X: ArrayLike) -> Array:
    samples = as_matrix("X", X, "n_samples")
    if len(samples) < 2 or samples.shape[1] == 0:
        raise ValueError(
            f"X has shape {samples.shape}; a graph needs at least two samples, and one feature"
        )
    require_finite("X", samples)
    return samples if samples.dtype == np.float32 else samples.astype(float, copy=False)


def _symmetric(links: Any) -> csr_array:
    graph = csr_array((links + links.T) / 2)
    graph.eliminate_zeros()
    graph.sort_indices()
    if graph.nnz < 2**31:  # scikit-learn's spectral methods take only 32-bit indices
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    return graph


def _among_distinct(link: Callable[[Array], csr_array], samples: Array, firsts: Array) -> Graph:
    rows, nodes = np.unique(firsts, return_inverse=True)
    distinct = samples if len(rows) == len(samples) else samples[rows]
    return Graph(_symmetric(link(distinct) if len(rows) > 1 else csr_array((1, 1))), rows, nodes)


def l1_links(
    signals: Array | None,
    samples: Array,
    coder: Coder | None = None,
    power: float = 2,
    occlusion: bool = False,
    n_candidates: int | None = None,
    n_threads: int | None = None,
) -> csr_array:
    """Return each signal's weights on the samples; with no signals, each sample's on the others."""
    power = check_number("power", power, positive=True)
    occlusion = check_flag("occlusion", occlusion)
    atoms = unit_rows(samples)
    rows = atoms if signals is None else unit_rows(signals)
    restrictions: dict[str, Any] = {"excluded": own_atoms(atoms)} if signals is None else {}
    if n_candidates is not None and check_count("n_candidates", n_candidates) < len(atoms) - 1:
        nearest = code_by_distance(
            None if signals is None else rows, atoms, VQ(n_candidates), n_threads
        )
        restrictions = {"candidates": nearest.indices.reshape(len(rows), n_candidates)}
    if coder is None:
        coder = BasisPursuit() if occlusion else Lasso(0.01, positive=True)
    codes, _ = solve(rows, atoms, coder, None, n_threads, identity_block=occlusion, **restrictions)
    return abs(codes[:, : len(atoms)] if occlusion else codes).astype(float) ** power


def l1_graph(
    X: ArrayLike,
    coder: Coder | None = None,
    power: float = 2,
    occlusion: bool = False,
    *,
    n_candidates: int | None = None,
    n_threads: int | None = None,
) -> csr_array:
    """Link each sample, scaled to unit norm, to the others that its sparse code uses.

    ``occlusion=True, power=1`` is the graph of Yan and Wang (2009). Samples that point the same
    way, or very nearly, are coded as one. They share its links, and are linked to each other.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    coder : Coder, optional
        By default ``Lasso(0.01, positive=True)``, or ``BasisPursuit()`` with ``occlusion``.
    power : float
        Weights are ``abs(c)**power``, averaged over both directions.
    occlusion : bool
        Add one atom for each feature, to take up corrupted pixels.
    n_candidates : int, optional
        Code each sample over only this many of its nearest, which suits large data.
    n_threads : int, optional
    """
    samples = _samples(X)
    return _among_distinct(
        lambda rows: l1_links(None, rows, coder, power, occlusion, n_candidates, n_threads),
        samples,
        _FIRSTS["l1"](samples, n_threads),
    ).over_samples()


def knn_links(
    signals: Array | None,
    samples: Array,
    n_neighbors: int = N_NEIGHBORS,
    n_threads: int | None = None,
) -> csr_array:
    count = min(check_count("n_neighbors", n_neighbors), len(samples) - 1)
    return code_by_distance(signals, samples, VQ(count), n_threads)


def _weighted(links: Any, samples: Array, sigma: float | None) -> csr_array:
    """Return some links among the samples, with weights of 1 or by their lengths."""
    links = csr_array(links, dtype=float)
    if sigma is not None:
        width = check_number("sigma", sigma, positive=True)
        links.data = np.exp(-squared_lengths(links, samples, samples, width) / 2)
    return links


def knn_graph(
    X: ArrayLike,
    n_neighbors: int = N_NEIGHBORS,
    *,
    sigma: float | None = None,
    n_threads: int | None = None,
) -> csr_array:
    """Link each sample to its nearest. Weights are 1, or exp(−distance²/2·sigma²).

    They are averaged over both directions, so a link that only one end chose has half the weight.
    Equal samples count as one. They share its links, and are linked to each other.
    """
    samples = _samples(X)
    return _among_distinct(
        lambda rows: _weighted(knn_links(None, rows, n_neighbors, n_threads), rows, sigma),
        samples,
        first_copies(samples),
    ).over_samples()


def gaussian_links(signals: Array | None, samples: Array, n_threads: int | None) -> csr_array:
    """Link to the ten nearest by exp(−4·distance²/r²), where r is the tenth's distance."""
    links = knn_links(signals, samples, _GAUSSIAN_NEIGHBORS, n_threads)
    rows = samples if signals is None else signals
    lengths = squared_lengths(links, rows, samples, np.ptp(samples, axis=0).max() or 1)
    lengths = lengths.reshape(len(rows), -1)
    reach = lengths.max(axis=1, keepdims=True)
    links.data = np.exp(-4 * lengths / np.where(reach > 0, reach, 1)).ravel()
    return links


def epsilon_graph(X: ArrayLike, epsilon: float, *, sigma: float | None = None) -> csr_array:
    """Link all samples within ``epsilon`` of each other. Weights are as in `knn_graph`."""
    samples, radius = _samples(X), check_number("epsilon", epsilon)
    # The search expands squared distances, which cancel far from the origin.
    links = run_interruptibly(radius_neighbors_graph, samples - samples.mean(axis=0), radius)
    return _symmetric(_weighted(links, samples, sigma))


def lle_links(
    signals: Array | None,
    samples: Array,
    n_neighbors: int = N_NEIGHBORS,
    reg: float = 1e-3,
    n_threads: int | None = None,
) -> csr_array:
    return abs(code_by_distance(signals, samples, LLC(n_neighbors, reg), n_threads)).astype(float)


def lle_graph(
    X: ArrayLike, n_neighbors: int = N_NEIGHBORS, reg: float = 1e-3, *, n_threads: int | None = None
) -> csr_array:
    """Link each sample to its nearest, by the sizes of the `LLC` weights that rebuild it.

    Equal samples are treated as in `knn_graph`.
    """
    samples = _samples(X)
    return _among_distinct(
        lambda rows: lle_links(None, rows, n_neighbors, reg, n_threads),
        samples,
        first_copies(samples),
    ).over_samples()


LINKS: dict[str, Callable[..., csr_array]] = {
    "l1": l1_links,
    "gaussian": gaussian_links,
    "knn": knn_links,
    "lle": lle_links,
}
# Even a near copy takes nearly all of a sample's weight, in the graphs that favour the closest.
_FIRSTS: dict[str, Callable[[Array, int | None], Array]] = {
    "l1": lambda samples, n_threads: first_near_copies(unit_rows(samples), n_threads),
    "gaussian": first_near_copies,
    "knn": lambda samples, _: first_copies(samples),
    "lle": lambda samples, _: first_copies(samples),
}


def named_graph(name: str, samples: Array, n_threads: int | None, **options: Any) -> Graph:
    link = partial(LINKS[name], None, n_threads=n_threads, **options)
    return _among_distinct(link, samples, _FIRSTS[name](samples, n_threads))


def align_graph(graph: Any, X: Any) -> Any:
    """Return ``graph`` with its rows and columns, if they have labels, in the order of ``X``."""
    if get_labels(graph, -1) is None:
        return graph
    graph = align_axis("graph", graph, 0, "X's rows", get_labels(X, 0))
    return align_axis("graph's columns", graph, -1, "its rows", get_labels(graph, 0))


def given_graph(graph: Any, samples: Array) -> Graph:
    """Return a checked and symmetric copy of a matrix."""
    weights = csr_array(
        graph if issparse(graph) else as_matrix("graph", graph, "n_samples"), dtype=float, copy=True
    )
    if weights.shape != (len(samples), len(samples)):
        raise ValueError(
            f"graph has shape {weights.shape}; it must have a row and a column for each of "
            f"the {len(samples)} samples"
        )
    if not np.all(np.isfinite(weights.data) & (weights.data >= 0)):
        raise ValueError(
            "graph has a negative, infinite or NaN weight; weights must be finite and non-negative"
        )
    weights.data[weights.indices == np.repeat(np.arange(len(samples)), np.diff(weights.indptr))] = 0
    return Graph(_symmetric(weights), own_atoms(samples), own_atoms(samples))
