"""The shapes of signals and atoms, with one or two axes of size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsecode._validation import Array, as_real_array, is_dask_array, with_known_shape


def checked_atoms(D: Any) -> Array:
    atoms = as_real_array("D", D)
    if atoms.ndim not in (3, 4) or atoms.size == 0:
        raise ValueError(
            f"D has shape {atoms.shape}; it must be (n_atoms, n_channels, length) or "
            "(n_atoms, n_channels, height, width), with no empty axis"
        )
    return atoms


def checked_signals(X: Any, atom_size: Sequence[int], n_channels: int | None) -> Any:
    """Return an array or a Dask array. The core checks the values, as it reads them."""
    signals = with_known_shape(X) if is_dask_array(X) else as_real_array("X", X)
    is_picture = len(atom_size) == 2
    axes = "height, width" if is_picture else "length"
    if signals.ndim != 2 + len(atom_size):
        cause = _advice_on_axes(signals.ndim, is_picture)
    elif signals.shape[1] != (n_channels or max(signals.shape[1], 1)):
        cause = "with as many channels as the atoms"
    elif np.any(np.less(signals.shape[2:], atom_size)):
        cause = (
            f"with a size of at least the atoms', {tuple(atom_size)}. If its channels come last, "
            "pass np.moveaxis(X, -1, 1)"
        )
    else:
        return signals
    raise ValueError(
        f"X has shape {signals.shape}; it must be (n_samples, {n_channels or 'n_channels'}, "
        f"{axes}), {cause}"
    )


def _advice_on_axes(ndim: int, is_picture: bool) -> str:
    if is_picture:
        return "as the atoms are pictures. One grey picture x is x[None, None]"
    if ndim == 4:
        return "as the atoms are waveforms. For pictures, give them a height and a width"
    return "as the atoms are waveforms. One mono recording x is x[None, None]"


def code_width(size: Sequence[int], atoms: Array) -> int:
    """Return the number of atoms times that of their positions."""
    sides = zip(size, atoms.shape[2:], strict=True)
    return len(atoms) * math.prod(side - own + 1 for side, own in sides)


def infer_size(code_shape: tuple[int, ...], atoms: Array) -> int | None:
    """Return the length of the recordings that have codes of this shape, if there is one."""
    if atoms.ndim != 3 or len(code_shape) != 2 or code_shape[1] % len(atoms) or not code_shape[1]:
        return None
    return int(code_shape[1] // len(atoms) + atoms.shape[2] - 1)


def find_peak_offsets(atoms: Array) -> Array:
    """Return each atom's sample of most energy, as (n_atoms, n_axes). Ties go to the middle."""
    offsets = np.indices(atoms.shape[2:]).reshape(atoms.ndim - 2, -1).T
    order = np.argsort(np.square(offsets - offsets.mean(axis=0)).sum(axis=1), kind="stable")
    energies = np.square(atoms).sum(axis=1).reshape(len(atoms), -1)
    return offsets[order[energies[:, order].argmax(axis=1)]]


def with_rows(array: Array) -> Array:
    """The core sees a recording as a picture of one row."""
    return array[:, :, None] if array.ndim == 3 else array


def size_with_rows(size: Sequence[int]) -> tuple[int, int]:
    return (1, size[0]) if len(size) == 1 else (size[0], size[1])
