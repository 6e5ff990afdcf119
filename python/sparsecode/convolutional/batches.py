"""Recordings with their masks: checked, one by one from a list, or joined into one."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsecode import _core
from sparsecode._validation import Array, as_mask, as_real_array, in_memory, is_dask_array
from sparsecode.convolutional.shapes import checked_signals


@dataclass(frozen=True)
class Batch:
    """Signals of shape (n_samples, n_channels, *size), and their mask if they have one."""

    signals: Any
    observed: Any = None
    views: dict[Hashable, _core.Recordings] = field(default_factory=dict, init=False)
    """The preprocessed signals, by their settings, so that each baseline is computed once."""

    def select(self, index: int) -> Batch:
        """Return one recording, in memory."""
        observed = None if self.observed is None else self.observed[index : index + 1]
        return Batch(
            in_memory("X", self.signals[index : index + 1]), in_memory("observed", observed)
        )

    def get_mask(self) -> Array:
        return np.broadcast_to(True, self.signals.shape) if self.observed is None else self.observed


def check_batch(X: Any, observed: Any, atom_size: Sequence[int], n_channels: int | None) -> Batch:
    signals = checked_signals(X, atom_size, n_channels)
    if observed is None:
        return Batch(signals)
    if is_dask_array(signals) and np.shape(observed) == signals.shape:
        return Batch(signals, observed)  # Each chunk is checked when it is computed.
    mask = as_mask(in_memory("observed", observed), signals.shape)
    if (empty := np.flatnonzero(~mask.any(axis=tuple(range(1, mask.ndim))))).size:
        raise ValueError(
            f"observed is False everywhere in recording {empty[0]}; some value must be observed"
        )
    return Batch(signals, mask)


def is_array_list(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and all(hasattr(item, "shape") for item in X)


def has_unequal_shapes(X: Any) -> bool:
    return is_array_list(X) and len({item.shape for item in X}) > 1


@contextmanager
def name_recording(index: int) -> Iterator[None]:
    """Prefix an error about a batch of one recording with that recording's index."""
    try:
        yield
    except (ValueError, TypeError) as error:
        message = str(error).replace(" in sample 0,", " in").replace(" in recording 0", "")
        raise type(error)(f"recording {index}: {message}") from error


def map_batches[T](function: Callable[[Batch], T], batches: Iterable[Batch]) -> list[T]:
    """Apply a function to batches of one recording each, and name the recording in any error."""
    results = []
    for index, batch in enumerate(batches):
        with name_recording(index):
            results.append(function(batch))
    return results


def split_list(
    X: Sequence[Any], observed: Any, atom_size: Sequence[int], n_channels: int | None
) -> list[Batch]:
    """Return a batch for each recording. ``observed`` is None, or has a mask or None for each."""
    if observed is not None and len(observed) != len(X):
        raise ValueError(
            f"observed has {len(observed)} masks; it must have one for each of the "
            f"{len(X)} recordings"
        )
    batches = []
    for index, item in enumerate(X):
        with name_recording(index):
            signal, mask = as_real_array("X", in_memory("X", item)), None
            if observed is not None and observed[index] is not None:
                mask = as_mask(observed[index], signal.shape)[None]
            batches.append(check_batch(signal[None], mask, atom_size, n_channels))
        n_channels = len(signal)
    return batches


def join_batches(batches: Sequence[Batch], gap: int) -> Batch:
    """Lay single recordings end to end on the last axis, ``gap`` unobserved samples apart."""
    shapes = np.array([batch.signals.shape for batch in batches])
    starts = np.cumsum([0, *shapes[:, -1] + gap])
    shape = (*shapes.max(axis=0)[:-1], starts[-1] - gap)
    joined = Batch(np.zeros(shape, batches[0].signals.dtype), np.zeros(shape, bool))
    for batch, start, (*sides, length) in zip(batches, starts, shapes, strict=False):
        window = (*map(slice, sides), slice(start, start + length))
        joined.signals[window], joined.observed[window] = batch.signals, batch.get_mask()
    return joined
