"""A Dask array as chunks of whole rows. Importing this needs Dask."""

import copy
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from sparsecode._validation import as_real_array, with_known_shape


def whole_rows(X: da.Array) -> da.Array:
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, (n_samples, n_features), got shape {X.shape}")
    as_real_array("X", np.empty(0, X.dtype))
    return with_known_shape(X).rechunk({1: -1})


def numbered_chunks(X: da.Array) -> list[tuple[Any, int]]:
    """Return each chunk with the number of its first row."""
    return [*zip(X.to_delayed().ravel(), np.cumsum([0, *X.chunks[0][:-1]]).tolist(), strict=True)]


def whole_recordings(X: da.Array) -> da.Array:
    """Return chunks that are cut between samples alone, and of which none is empty."""
    sizes = tuple(size for size in X.chunks[0] if size) or (0,)
    return X.rechunk((sizes, *X.shape[1:]))


def map_recordings(
    function: Callable[..., Any], X: da.Array, observed: Any, *arguments: Any
) -> da.Array:
    """Apply a function of recordings and their mask, or None, that returns one row for each."""
    # With no recordings it finds any mistake in the arguments now, and gives the result's type.
    shape = (0, *X.shape[1:])
    no_mask = None if observed is None else np.empty(shape, da.asarray(observed).dtype)
    meta = function(np.empty(shape, X.dtype), no_mask, *arguments)
    chunks, shared = whole_recordings(X), dask.delayed(copy.deepcopy(arguments), traverse=False)
    masks = [None] * chunks.npartitions
    if observed is not None:
        masks = da.asarray(observed).rechunk(chunks.chunks).to_delayed().ravel()
    task = dask.delayed(lambda chunk, mask, more: function(chunk, mask, *more))
    parts = zip(chunks.to_delayed().ravel(), masks, chunks.chunks[0], strict=True)
    return da.concatenate(
        [
            da.from_delayed(task(chunk, mask, shared), (size, meta.shape[1]), meta=meta)
            for chunk, mask, size in parts
        ]
    )
