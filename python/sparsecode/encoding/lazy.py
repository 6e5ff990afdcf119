"""Coding a Dask array. Workers run the same core as a local call does."""

from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy.sparse import csr_array

from sparsecode._validation import (
    Array,
    as_real_array,
    as_signals,
    joint_labels,
    require_finite_rows,
    with_known_shape,
)
from sparsecode.coders import Coder
from sparsecode.encoding.local import Dictionary, solve
from sparsecode.parallel.chunks import whole_rows


def _encode_chunk(
    chunk: Array,
    observed: Array | None,
    joint: Array | None,
    first_row: Array,
    dictionary: Dictionary,
    coder: Coder,
    n_threads: int,
    dense: bool,
) -> csr_array | Array:
    try:
        return solve(chunk, dictionary, coder, observed, n_threads, joint=joint, dense=dense)[0]
    except ValueError:
        require_finite_rows(as_signals(chunk), first_row[0] + np.arange(chunk.shape[0]), observed)
        raise


def _with_whole_sets(signals: da.Array, labels: Array) -> da.Array:
    """Move each cut between chunks on to the next place that no set of signals straddles."""
    rows = np.arange(len(labels))
    last_rows = np.zeros_like(rows)
    np.maximum.at(last_rows, labels, rows)
    ends = 1 + np.flatnonzero(np.maximum.accumulate(last_rows[labels]) == rows)
    cuts = np.unique(ends[np.searchsorted(ends, np.cumsum(signals.chunks[0]))])
    return signals.rechunk({0: tuple(np.diff(cuts, prepend=0).tolist())})


def encode_lazily(
    X: Any, D: Any, coder: Coder, observed: Any, joint: Any, n_threads: int | None, dense: bool
) -> da.Array:
    """Return a Dask array of codes. Each task takes one thread, as Dask runs one for each core."""
    X = with_known_shape(X)
    if isinstance(observed, da.Array):
        observed = with_known_shape(observed)
    elif observed is not None:
        observed = as_real_array("observed", observed)
    if observed is not None and np.shape(observed) != X.shape:
        raise ValueError(
            f"observed has shape {np.shape(observed)}; it must have X's shape, {X.shape}"
        )
    signals = whole_rows(X[None] if X.ndim == 1 else X)
    labels = None
    if joint is not None and len(ranks := joint_labels(joint, signals.shape[0])):
        signals = _with_whole_sets(signals, ranks)
        labels = da.from_array(ranks, chunks=signals.chunks[:1])
    mask = (
        None
        if observed is None
        else da.asarray(observed).reshape(signals.shape).rechunk(signals.chunks)
    )
    dictionary = D if isinstance(D, Dictionary) else Dictionary(D)

    # Coding no rows finds any mistake in the arguments now, and gives the result's type.
    nothing = np.empty((0, signals.shape[1]), signals.dtype)
    no_mask = None if mask is None else nothing.astype(mask.dtype)
    meta = solve(nothing, dictionary, coder, no_mask, n_threads, dense=dense)[0]
    if labels is not None:  # No rows would have no labels to refuse.
        solve(np.zeros(signals.shape[1], signals.dtype), dictionary, coder, joint=[0])
    return da.blockwise(
        _encode_chunk, "ik",
        signals, "ij",
        mask, None if mask is None else "ij",
        labels, None if labels is None else "i",
        da.from_array(np.cumsum([0, *signals.chunks[0][:-1]]), chunks=1), "i",
        dictionary=dask.delayed(dictionary),  # one task, so it travels to a worker once
        coder=type(coder)(**coder.get_params()),
        n_threads=n_threads or 1,
        dense=dense,
        new_axes={"k": dictionary.shape[0]},
        adjust_chunks={"i": signals.chunks[0]},
        align_arrays=False,
        concatenate=True,
        meta=meta,
    )  # fmt: skip
