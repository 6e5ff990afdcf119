"""From a batch to the signals that the core codes: without baseline and hum, and weighted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sparsecode import _core
from sparsecode._validation import Array, as_real_array, thread_count
from sparsecode.convolutional.batches import Batch
from sparsecode.convolutional.shapes import size_with_rows, with_rows
lazy from sparsecode.convolutional.hum import estimate_hum, find_spectral_lines

_VALUES_PER_PIECE, _MAX_SAMPLED_VALUES = 1 << 20, 1 << 13
# The median magnitude of Gaussian noise, over its standard deviation.
_MEDIAN_MAGNITUDE = 0.6745
# A channel's noise is taken to be at least this fraction of its 99th percentile.
_MIN_RELATIVE_NOISE = 0.01
# Channels whose noise levels are within this factor count equally.
_MAX_EQUAL_NOISE_RATIO = 2
# A channel that is calm between frequent disturbances would otherwise outweigh all the others.
_MAX_RMS_OVER_NOISE = 1.25


@dataclass(frozen=True)
class Preprocessor:
    atom_size: tuple[int, ...]
    n_threads: int | None
    removes_baseline: bool = False
    is_robust: bool = False
    """Whether hum belongs to the baseline, and artifacts are masked."""
    channel_weights: Array | None = None

    def open(self, batch: Batch) -> _core.Recordings:
        """Return the core's view of the batch, which copies the values only if they have hum."""
        key = self.atom_size, self.n_threads, self.removes_baseline, self.is_robust
        if key not in batch.views:
            batch.views[key] = self._open_unweighted(batch)
        if self.channel_weights is None:
            return batch.views[key]
        return batch.views[key].scale_channels(self.channel_weights.tolist())

    def _open_unweighted(self, batch: Batch) -> _core.Recordings:
        signals = as_real_array("X", batch.signals)
        if self.removes_baseline and self.is_robust and len(self.atom_size) == 1:
            signals = self._subtract_hum(Batch(signals, batch.observed))
        mask = None if batch.observed is None else with_rows(batch.observed)
        recordings = _core.Recordings(with_rows(signals), mask, thread_count(self.n_threads))
        if self.removes_baseline:
            return recordings.without_baseline(size_with_rows(self.atom_size))
        return recordings

    def apply(self, batch: Batch) -> Array:
        """Return all values as float64, with zeros where they are not observed."""
        values = self.open(batch).to_array(slice(None), slice(None)).reshape(batch.signals.shape)
        return np.where(batch.get_mask(), values, 0)

    def weight_atoms(self, atoms: Array) -> tuple[Array, Array]:
        """Return the weighted atoms at unit norm, and the factors that normalized them."""
        if self.channel_weights is None:
            return atoms, np.ones(len(atoms))
        return scale_atom_channels(atoms, self.channel_weights)

    def for_chunks(self) -> Preprocessor:
        """Return the preprocessor of a Dask task, which by default has one thread."""
        return replace(self, n_threads=self.n_threads or 1)

    def _subtract_hum(self, batch: Batch) -> Array:
        signals, (atom_length,) = batch.signals, self.atom_size
        detrending = replace(self, is_robust=False, channel_weights=None)
        for index, channel, frequencies in find_spectral_lines(batch, atom_length):
            window = slice(index, index + 1), slice(channel, channel + 1)
            single = Batch(batch.signals[window], batch.get_mask()[window])
            if not np.isfinite(single.signals[single.observed]).all():
                continue  # The core reports it.
            hum = estimate_hum(
                detrending.apply(single).ravel(), single.observed.ravel(), frequencies, atom_length
            )
            if hum is not None:
                if signals is batch.signals:
                    signals = signals.astype(np.promote_types(signals.dtype, np.float32))
                signals[index, channel] -= hum
        return signals


def scale_atom_channels(atoms: Array, weights: Array) -> tuple[Array, Array]:
    """Multiply each channel by its weight. Return the atoms at unit norm, and their factors."""
    rows = (atoms.reshape(*atoms.shape[:2], -1) * weights[:, None]).reshape(len(atoms), -1)
    norms = np.linalg.norm(rows, axis=1)
    factors = 1 / np.where(norms > 0, norms, 1)
    return (rows * factors[:, None]).reshape(atoms.shape), factors


def read_pieces(
    recordings: _core.Recordings, batch: Batch, block_length: int
) -> Iterator[tuple[slice, slice, Array]]:
    """Yield a slice of recordings, a slice of whole blocks of the last axis, and their values.

    Unobserved values are zero.
    """
    count, *_, length = shape = batch.signals.shape
    column_size = int(np.prod(shape[1:-1]))
    width = block_length * max(1, _VALUES_PER_PIECE // (column_size * block_length))
    item_count = max(1, width // length)
    for first in range(0, count, item_count):
        for left in range(0, length, width):
            items, columns = slice(first, first + item_count), slice(left, left + width)
            mask = batch.get_mask()[items, ..., columns]
            values = recordings.to_array(items, columns).reshape(mask.shape)
            yield items, columns, values if batch.observed is None else np.where(mask, values, 0)


def sample_magnitudes(values: Array, total_size: int) -> Array:
    """Return (n_channels, count) magnitudes from a piece of a batch of ``total_size`` values."""
    rows = np.moveaxis(values, 1, 0).reshape(values.shape[1], -1)
    count = -(-_MAX_SAMPLED_VALUES * values.size // total_size)
    return np.abs(rows[:, np.random.default_rng(0).integers(rows.shape[1], size=count)])


def estimate_noise_levels(magnitudes: Array) -> Array:
    """Return each channel's robust standard deviation. Zeros are silent or unobserved."""
    levels = np.zeros(len(magnitudes))
    for channel, row in enumerate(magnitudes):
        if row.any():
            median, peak = np.quantile(row[row > 0], [0.5, 0.99])
            levels[channel] = max(median / _MEDIAN_MAGNITUDE, _MIN_RELATIVE_NOISE * peak)
    return levels


def choose_channel_weights(preprocessor: Preprocessor, batch: Batch) -> Array | None:
    """Return the weights that give each channel the quietest one's noise, or None if they agree."""
    pieces = read_pieces(preprocessor.open(batch), batch, 1)
    samples = [sample_magnitudes(values, batch.signals.size) for *_, values in pieces]
    magnitudes = np.hstack(samples)
    levels = estimate_noise_levels(magnitudes)
    if levels.max() <= _MAX_EQUAL_NOISE_RATIO * levels.min(where=levels > 0, initial=np.inf):
        return None
    for channel in np.flatnonzero(levels):
        row = magnitudes[channel] / levels[channel]
        levels[channel] *= max(1, np.sqrt(np.mean(row[row > 0] ** 2)) / _MAX_RMS_OVER_NOISE)
    lowest = levels[levels > 0].min()
    return lowest / np.maximum(levels, lowest)
