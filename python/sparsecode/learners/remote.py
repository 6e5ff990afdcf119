"""Learning from a Dask array. Workers code their chunks, and send back only sums."""

import copy
import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import sparse

from sparsecode import _core
from sparsecode._validation import Array, as_signals, require_finite_rows, with_known_shape
from sparsecode.coders import Coder
from sparsecode.encoding import Dictionary
from sparsecode.learners.scoring import score_signals
from sparsecode.parallel.chunks import numbered_chunks, whole_rows

_FAN_IN = 8


def _summarise_chunk(
    chunk: Any,
    first_row: int,
    dictionary: Dictionary,
    method: SimpleNamespace,
    rows: Array | None,
) -> _core.Sums:
    signals = as_signals(chunk)
    if rows is None:
        rows = np.arange(signals.shape[0])
    else:
        signals = signals[rows]
    try:
        return _core.summarise(
            dictionary._core_for(signals), signals, method, method.n_threads or 1
        )
    except ValueError:
        require_finite_rows(signals, first_row + rows)
        raise


def _add(n_atoms: int, *parts: _core.Sums) -> _core.Sums:
    return functools.reduce(lambda total, part: _core.add_sums(total, part, n_atoms), parts)


def total_of(parts: list[Any], n_atoms: int) -> _core.Sums:
    """Add delayed sums by a fixed tree, so that it does not matter which worker finishes first."""
    while len(parts) > 1:
        parts = [
            dask.delayed(_add)(n_atoms, *parts[i : i + _FAN_IN])
            for i in range(0, len(parts), _FAN_IN)
        ]
    return parts[0].compute()


def map_scores(function: Callable[..., Array], X: da.Array, *masks: Any) -> da.Array:
    """Lazily concatenate ``function(chunk, *mask_chunks)``, which gives one value for each row."""
    signals = whole_rows(X)
    mask_chunks = [mask.rechunk(signals.chunks).to_delayed().ravel() for mask in masks]
    shared_function = dask.delayed([function], traverse=False)[
        0
    ]  # One task, so that it travels to a worker once.
    parts = [
        da.from_delayed(dask.delayed(_score_chunk)(shared_function, *chunk, *more), (size,), float)
        for size, chunk, *more in zip(
            signals.chunks[0], numbered_chunks(signals), *mask_chunks, strict=True
        )
    ]
    return da.concatenate(parts)


def _score_chunk(function: Callable[..., Array], chunk: Any, offset: int, *masks: Array) -> Array:
    signals = as_signals(chunk)
    try:
        return function(signals, *masks)
    except ValueError:
        require_finite_rows(signals, offset + np.arange(signals.shape[0]), *masks)
        raise


def score_lazily(
    X: da.Array, observed: Any, dictionary: Dictionary, coder: Coder, n_threads: int | None
) -> da.Array:
    """`score_signals` for a Dask array. Each task takes one thread by default."""
    score = functools.partial(
        score_signals, dictionary=dictionary, coder=copy.copy(coder), n_threads=n_threads or 1
    )
    if observed is None:
        return map_scores(functools.partial(score, observed=None), X)
    mask = with_known_shape(da.asarray(observed))
    if mask.shape != X.shape:
        raise ValueError(f"observed has shape {mask.shape}; it must have X's shape, {X.shape}")
    return map_scores(score, X, mask)


class RemoteSignals:
    """A Dask array, as a learner needs it: a few of its rows, and sums over all of them."""

    def __init__(self, X: da.Array) -> None:
        self._array = whole_rows(X)
        self._chunks = numbered_chunks(self._array)
        self.shape = self._array.shape
        self.dtype = self._array.dtype
        if self.shape[0] == 0:
            raise ValueError(f"X has shape {self.shape}; it must have at least one sample")

    def __getitem__(self, rows: Array) -> Any:
        """Fetch some rows, whose numbers ascend."""
        parts = [
            dask.delayed(as_signals)(chunk)[chunk_rows]
            for chunk, _, chunk_rows in self._split_rows(rows)
        ]
        found = dask.compute(*parts)
        signals = as_signals(
            sparse.vstack(found) if sparse.issparse(found[0]) else np.vstack(found)
        )
        require_finite_rows(signals, rows)
        return signals

    def _split_rows(self, rows: Array) -> list[tuple[Any, int, Array]]:
        """Return (chunk, row offset, local indices) for each chunk with any of the sorted rows."""
        parts = np.split(rows, np.searchsorted(rows, np.cumsum(self._array.chunks[0][:-1])))
        return [
            (chunk, offset, part - offset)
            for (chunk, offset), part in zip(self._chunks, parts, strict=True)
            if len(part)
        ]

    def summariser(
        self, method: SimpleNamespace, seed: int, partial: bool
    ) -> Callable[[Array, int], _core.Sums]:
        """Return the function that gives the core's loop each iteration's sums."""
        whole_chunks = [
            (chunk, offset, None)
            for (chunk, offset), size in zip(self._chunks, self._array.chunks[0], strict=True)
            if size > 0
        ]
        batch_size = None if partial else getattr(method, "batch_size", None)
        options = {
            name: value for name, value in vars(method).items() if name not in ("callback", "init")
        }
        shared_method = dask.delayed(SimpleNamespace(**options))

        def summarise(atoms: Array, iteration: int) -> _core.Sums:
            chunks: Sequence[tuple[Any, int, Array | None]] = whole_chunks
            if batch_size is not None:
                n_visited = iteration * batch_size
                batch = _core.select_batch_rows(self.shape[0], batch_size, n_visited, seed)
                chunks = self._split_rows(np.sort(batch))
            dictionary = dask.delayed(Dictionary(atoms))
            parts = [
                dask.delayed(_summarise_chunk)(chunk, offset, dictionary, shared_method, rows)
                for chunk, offset, rows in chunks
            ]
            return total_of(parts, len(atoms))

        return summarise
