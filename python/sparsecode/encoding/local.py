"""Coding signals that are in memory, or mapped to it."""

import copy
import warnings
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
lazy from sklearn.exceptions import ConvergenceWarning

from sparsecode import _core
from sparsecode._labels import attach_labels, get_axis_labels
from sparsecode._validation import (
    Array,
    as_mask,
    as_matrix,
    as_signals,
    check_flag,
    joint_labels,
    thread_count,
)
from sparsecode.coders import Coder, check_coder

_MAX_INT32 = 2**31 - 1
_FLOAT32 = np.dtype(np.float32)


class Dictionary:
    """A private copy of some atoms, which keeps their Gram matrix between calls of `encode`.

    Any number of threads may use one at once.

    Parameters
    ----------
    D : array of shape (n_atoms, n_features)
        The atoms, which need not have unit norm.

    Attributes
    ----------
    axis_labels : tuple or None
        If ``D`` is a data frame, the labels of its atoms and of its features, as strings. `encode`
        aligns its other arguments with them.
    """

    def __init__(self, D: ArrayLike) -> None:
        atoms = as_matrix("D", D.atoms if isinstance(D, Dictionary) else D, "n_atoms")
        dtype = np.float32 if atoms.dtype == _FLOAT32 else np.float64
        # An array over a read-only buffer cannot be made writable again.
        frozen = np.array(atoms, dtype, order="C").ravel().data.toreadonly()
        self._atoms = np.frombuffer(frozen, dtype).reshape(atoms.shape)
        self.axis_labels = get_axis_labels(D)
        self._cores: dict[bool, _core.Dictionary32 | _core.Dictionary64] = {}
        self._core_for(self._atoms)

    @property
    def atoms(self) -> Array:
        """The atoms, read-only."""
        return self._atoms

    @property
    def shape(self) -> tuple[int, ...]:
        """``(n_atoms, n_features)``."""
        return self._atoms.shape

    def _core_for(self, signals: Array) -> _core.Dictionary32 | _core.Dictionary64:
        single = signals.dtype == _FLOAT32 == self._atoms.dtype
        if single not in self._cores:
            self._cores[single] = _prepare(self._atoms, signals)
        return self._cores[single]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._atoms.astype(dtype or self._atoms.dtype, copy=bool(copy))

    def __reduce__(self) -> tuple[type[Dictionary], tuple[Array]]:
        return Dictionary, (attach_labels(self._atoms, self.axis_labels),)

    def __repr__(self) -> str:
        n_atoms, n_features = self.shape
        return f"<Dictionary of {n_atoms} atoms with {n_features} {self._atoms.dtype} features>"


def _prepare(atoms: Array, signals: Array) -> _core.Dictionary32 | _core.Dictionary64:
    single = signals.dtype == _FLOAT32 == atoms.dtype
    return _core.Dictionary32(atoms) if single else _core.Dictionary64(atoms)


def solve(
    X: ArrayLike,
    D: ArrayLike | Dictionary,
    coder: Coder,
    observed: ArrayLike | None = None,
    n_threads: int | None = None,
    *,
    joint: ArrayLike | None = None,
    excluded: Array | None = None,
    candidates: Array | None = None,
    identity_block: bool = False,
    dense: bool = False,
) -> tuple[Any, int]:
    """Do `encode` with the core's further restrictions. Also count the signals solved carefully.

    Dense codes are not counted.
    """
    signals = as_signals(X)
    shape = getattr(X, "shape", signals.shape)
    mask = None if observed is None else np.atleast_2d(as_mask(observed, shape))
    if signals.ndim == 1:
        signals = signals[None]
    elif signals.ndim != 2:
        raise ValueError(
            f"X must be 2-D, (n_samples, n_features), or 1-D; got shape {signals.shape}"
        )
    if isinstance(D, Dictionary):
        atoms, core = D._atoms, D._core_for(signals)
    else:
        atoms = as_matrix("D", D, "n_atoms")
        core = _prepare(atoms, signals)
    dense = dense is not False and check_flag("dense", dense)
    result = core.encode(
        signals,
        check_coder(coder),
        mask,
        None if joint is None else joint_labels(joint, signals.shape[0]),
        excluded,
        candidates,
        identity_block,
        dense,
        thread_count(n_threads),
        _MAX_INT32,
    )
    if dense:
        warn_of(result[1], depth=4)
        return result[0], result[-1]
    return to_csr(result, len(atoms) + identity_block * signals.shape[1]), result[-1]


def to_csr(result: tuple[Any, ...], n_atoms: int) -> csr_array:
    """Wrap the core's codes, and warn if any was not solved."""
    values, indices, indptr, shortfalls, _ = result
    warn_of(shortfalls)
    if len(indptr) != 2:
        return csr_array((values, indices, indptr), shape=(len(indptr) - 1, n_atoms))
    # SciPy's checks take several times as long as coding one signal, so fill in a checked row.
    row = copy.copy(_empty_row(n_atoms))
    row.data, row.indices, row.indptr = values, indices, indptr
    return row


@lru_cache
def _empty_row(n_atoms: int) -> csr_array:
    return csr_array((1, n_atoms))


def warn_of(shortfalls: str, depth: int = 5) -> None:
    """Pass on what the core says of the signals that it did not solve, if anything."""
    if shortfalls:
        warnings.warn(shortfalls, ConvergenceWarning, stacklevel=depth)
