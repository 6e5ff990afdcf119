"""Coding over every shift of some atoms, and the way back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from sparsecode import _core
from sparsecode._validation import (
    Array,
    as_real_array,
    as_signals,
    check_counts,
    in_memory,
    is_dask_array,
    require_finite,
    thread_count,
)
from sparsecode.coders import Coder, Lasso, check_coder
from sparsecode.convolutional.batches import Batch, check_batch
from sparsecode.convolutional.preprocessing import Preprocessor
from sparsecode.convolutional.shapes import (
    checked_atoms,
    code_width,
    size_with_rows,
    with_rows,
)
from sparsecode.encoding.local import warn_of
lazy from sparsecode.parallel.chunks import map_recordings


def encode(
    X: ArrayLike,
    D: ArrayLike,
    coder: Coder,
    *,
    observed: ArrayLike | None = None,
    n_threads: int | None = None,
) -> csr_array:
    """Code each signal as a sum of atoms, which may stand wherever they lie wholly inside it.

    Parameters
    ----------
    X : array of shape ``(n_samples, n_channels, *size)``
        With one or two axes of size. It may be of integers, a memory map or a Dask array.
    D : array of shape ``(n_atoms, n_channels, *atom_size)``
    coder : Lasso or MP
        A Lasso is proved optimal at every position. Its ``alpha`` may have one weight for each
        atom, and its ``max_iter`` counts passes over the signal. The limits of MP are for a whole
        signal.
    observed : boolean array of the shape of ``X``, optional
        Only these values count in the residual. The others may be NaN.
    n_threads : int, optional

    Returns
    -------
    codes : csr_array of shape (n_samples, n_atoms × n_positions)
        A row reshapes to ``(n_atoms, *positions)``, with size − atom_size + 1 positions on each
        axis. For a Dask array, it is a Dask array of such chunks.
    """
    atoms = checked_atoms(D)
    return encode_recordings(X, observed, atoms, coder, Preprocessor(atoms.shape[2:], n_threads))


def encode_recordings(
    X: Any, observed: Any, atoms: Array, coder: Coder, preprocessor: Preprocessor
) -> Any:
    """Code preprocessed signals. The penalty applies to the weighted atoms at unit norm."""
    batch = check_batch(X, observed, atoms.shape[2:], atoms.shape[1])
    if is_dask_array(batch.signals):
        return map_recordings(
            encode_recordings,
            batch.signals,
            batch.observed,
            atoms,
            coder,
            preprocessor.for_chunks(),
        )
    weighted, factors = preprocessor.weight_atoms(atoms)
    recordings = preprocessor.open(batch)
    values, indices, indptr, shortfalls = recordings.encode(with_rows(weighted), check_coder(coder))
    warn_of(shortfalls, depth=4)
    shape = len(batch.signals), code_width(batch.signals.shape[2:], atoms)
    if preprocessor.channel_weights is not None:
        values *= factors[indices // (shape[1] // len(atoms))]
    # scikit-learn's estimators take only narrow indices.
    index = np.int32 if max(*shape, len(values)) < 2**31 else np.int64
    values = values.astype(_result_type(batch.signals, atoms), copy=False)
    return csr_array((values, indices.astype(index, copy=False), indptr.astype(index)), shape)


def reconstruct(
    codes: Any, D: ArrayLike, size: int | Sequence[int], *, n_threads: int | None = None
) -> Array:
    """Return the signals that codes stand for, of shape ``(n_samples, n_channels, *size)``.

    Each is the sum of its code maps' full convolutions with the atoms.
    """
    atoms, sides = checked_atoms(D), check_counts("size", size)
    if len(sides) != atoms.ndim - 2 or np.any(np.less(sides, atoms.shape[2:])):
        raise ValueError(f"size is {sides}; it must be at least the atoms', {atoms.shape[2:]}")
    codes = in_memory("codes", codes)
    codes = codes if issparse(codes) else as_real_array("codes", codes)
    if codes.shape[1:] != (code_width(sides, atoms),):
        raise ValueError(
            f"codes has shape {codes.shape}; for these atoms and a size of {sides}, it must be "
            f"(n_samples, {code_width(sides, atoms)}). For signals of another size, pass size="
        )
    rows = as_signals(codes if issparse(codes) else csr_array(codes))
    require_finite("codes", rows.data)
    parts = rows.data, rows.indices, rows.indptr
    signals = _core.reconstruct_shifts(
        *parts, with_rows(atoms), size_with_rows(sides), thread_count(n_threads)
    )
    return signals.reshape(-1, atoms.shape[1], *sides).astype(_result_type(rows, atoms), copy=False)


def _result_type(values: Any, atoms: Array) -> type:
    return np.float32 if values.dtype == atoms.dtype == np.float32 else np.float64


def score_recordings(
    signals: Array, observed: Array | None, atoms: Array, coder: Coder, preprocessor: Preprocessor
) -> Array:
    """Return a column with −(½‖r‖² + the coder's penalty) for each preprocessed recording."""
    batch = Batch(signals, observed)
    weighted, factors = preprocessor.weight_atoms(atoms)
    codes = encode_recordings(batch.signals, batch.observed, atoms, coder, preprocessor).astype(
        float
    )
    atom_indices = codes.indices // (codes.shape[1] // len(atoms))
    codes.data /= factors[atom_indices]
    objectives = np.zeros(len(signals))
    for index in range(len(signals)):
        single = batch.select(index)
        estimate = reconstruct(
            codes[[index]], weighted, signals.shape[2:], n_threads=preprocessor.n_threads
        )
        objectives[index] = (
            np.square(preprocessor.apply(single) - estimate).sum(where=single.get_mask()) / 2
        )
    if isinstance(coder, Lasso):
        alphas = np.broadcast_to(np.asarray(coder.alpha), len(atoms))[atom_indices]
        codes.data = alphas * np.abs(codes.data) + coder.l2 / 2 * np.square(codes.data)
        objectives += codes.sum(axis=1)
    return -objectives[:, None]
