"""Finds the spans of recordings that hold no events: padding, saturation and artifacts."""

import numpy as np
from scipy import fft, ndimage

from sparsecode import _core
from sparsecode._validation import Array
from sparsecode.convolutional.batches import Batch
from sparsecode.convolutional.preprocessing import (
    Preprocessor,
    estimate_noise_levels,
    read_pieces,
    sample_magnitudes,
)

_MIN_RUN_LENGTH = 8
# In median absolute deviations of its neighbors, the distance at which a constant run is a step.
_MIN_STEP = 3
# Beside a span of this many atoms that varies throughout, a constant run is a dropout at any level.
_MIN_NOISY_SPAN = 4
# A block of one atom's length is an outlier if its norm is this multiple of this quantile of all.
_OUTLIER_FACTOR, _TYPICAL_QUANTILE = 3, 0.85
# Long artifacts raise that quantile. So a run of this many blocks at this multiple of the median is
# tested too, but needs only to resemble one other.
_MIN_BURST_LENGTH, _BURST_FACTOR = 4, 10
# Two adjacent blocks are drift that the baseline has missed if their norms are 3 times the
# median, and their means hold this fraction of their energy. No event is so long.
_MIN_MEAN_ENERGY = 0.5
# There are ordinary events if this fraction of a channel's other blocks peak at so many deviations.
_MIN_ACTIVE_FRACTION, _MIN_ACTIVE_PEAK = 0.05, 5
# The acceptance test: an outlier is an event if it correlates this well with an atom, or this well
# with other outliers. One of those suffices, but beside ordinary events it takes this many, and
# this fraction of its energy must lie within one atom's length.
_MIN_ATOM_CORRELATION, _MIN_PEER_CORRELATION, _MIN_PEER_COUNT = 0.6, 0.7, 5
_MIN_COMPACT_ENERGY, _MAX_REFERENCE_COUNT = 0.9, 32
# An artifact distorts the baseline around it, so the search is repeated without it.
_MAX_ROUNDS = 4


def mask_artifacts(batch: Batch, preprocessor: Preprocessor, atoms: Array | None = None) -> Batch:
    """Return the batch with those spans unobserved. Images are returned as they are."""
    if len(preprocessor.atom_size) > 1 or not preprocessor.is_robust:
        return batch
    (atom_length,) = preprocessor.atom_size
    batch = _hide_spans(batch, _find_constant_runs(batch, atom_length))
    for _ in range(_MAX_ROUNDS):
        with np.errstate(invalid="ignore"):  # The core reports values that are not finite.
            spans = _find_outlying_spans(preprocessor.open(batch), batch, atom_length, atoms)
        if not spans:
            break
        batch = _hide_spans(batch, spans)
    return batch


type _Span = tuple[int, int, slice]
"""A recording's index, a channel, and a slice of its samples."""


def _hide_spans(batch: Batch, spans: list[_Span]) -> Batch:
    if not spans:
        return batch
    mask = batch.get_mask().copy()
    for span in spans:
        mask[span] = False
    return Batch(batch.signals, mask)


def _find_constant_runs(batch: Batch, atom_length: int) -> list[_Span]:
    """Return the long constant runs that border a long noisy span, or make a step.

    The silence of a noiseless signal is no such run, and is needed for its baseline.
    """
    signals, mask = batch.signals, batch.get_mask()
    # Every long run holds two whole strides, so most channels are cleared by a few comparisons.
    stride = max(atom_length // 4, _MIN_RUN_LENGTH) // 2
    is_equal = signals[..., stride::stride] == signals[..., :-stride:stride]
    spans = []
    for index, channel in np.argwhere(
        (is_equal[..., 1:] & is_equal[..., :-1]).any(axis=-1)
    ).tolist():
        values, observed = signals[index, channel], mask[index, channel]
        is_repeat = np.r_[False, (values[1:] == values[:-1]) & observed[1:], False]
        starts, ends = np.flatnonzero(np.diff(is_repeat)).reshape(-1, 2).T
        is_long = ends - starts >= 3 * stride
        runs = [*map(slice, starts[is_long].tolist(), (ends[is_long] + 1).tolist(), strict=True)]
        is_varying = observed.copy()
        for run in runs:
            is_varying[run] = False
        edges = [
            0,
            *(edge for run in runs for edge in (run.start, run.stop)),
            len(values),
        ]
        is_noisy = np.diff(edges)[::2] >= _MIN_NOISY_SPAN * atom_length
        for run, borders_noise in zip(runs, is_noisy[:-1] | is_noisy[1:], strict=True):
            window = slice(max(0, run.start - atom_length), run.stop + atom_length)
            neighbors = values[window][is_varying[window]].astype(float)
            if borders_noise or (
                len(neighbors) >= atom_length and _is_step(float(values[run.start]), neighbors)
            ):
                spans.append((index, channel, run))
    return spans


def _is_step(level: float, neighbors: Array) -> bool:
    center = np.median(neighbors)
    return bool(0 < _MIN_STEP * np.median(np.abs(neighbors - center)) < abs(level - center))


def _find_outlying_spans(
    recordings: _core.Recordings, batch: Batch, atom_length: int, atoms: Array | None
) -> list[_Span]:
    """Return the blocks that are far louder than usual and are no events, with their neighbors."""
    (norms, peaks, sums), levels = _measure_blocks(recordings, batch, atom_length)
    is_outlier, is_burst, is_drift = np.zeros((3, *norms.shape), bool)
    has_ordinary_events = False
    for channel in np.flatnonzero(norms.any(axis=(0, 2))).tolist():
        is_measured = norms[:, channel] > 0
        median, typical = np.quantile(norms[:, channel][is_measured], [0.5, _TYPICAL_QUANTILE])
        is_drift[:, channel] = norms[:, channel] > _OUTLIER_FACTOR * median
        is_outlier[:, channel] = norms[:, channel] > _OUTLIER_FACTOR * typical
        is_burst[:, channel] = norms[:, channel] > _BURST_FACTOR * median
        ordinary_peaks = peaks[:, channel][is_measured & ~is_outlier[:, channel]]
        is_active = ordinary_peaks > _MIN_ACTIVE_PEAK * levels[channel]
        has_ordinary_events |= is_active.mean() > _MIN_ACTIVE_FRACTION
    is_burst = ndimage.binary_opening(is_burst, np.ones((1, 1, _MIN_BURST_LENGTH)))
    is_drift &= np.abs(sums) > np.sqrt(_MIN_MEAN_ENERGY * atom_length) * norms
    spans = [
        (index, channel, slice(block * atom_length, (block + 2) * atom_length))
        for index, channel, block in np.argwhere(is_drift[..., :-1] & is_drift[..., 1:]).tolist()
    ]
    for channel in np.flatnonzero((is_outlier | is_burst).any(axis=(0, 2))).tolist():
        blocks = np.argwhere((is_outlier | is_burst)[:, channel])
        contexts = np.array(
            [
                _read_context(recordings, batch, channel, index, block, atom_length)
                for index, block in blocks.tolist()
            ]
        )
        references = None if atoms is None else atoms[:, channel]
        is_event = _test_events(
            contexts, blocks, references, has_ordinary_events & is_outlier[:, channel][*blocks.T]
        )
        near_events = {
            (index, block + shift) for index, block in blocks[is_event] for shift in (-1, 0, 1)
        }
        spans += [
            (index, channel, slice(max(0, block - 1) * atom_length, (block + 2) * atom_length))
            for index, block in blocks.tolist()
            if (index, block) not in near_events
        ]
    return spans


def _test_events(contexts: Array, blocks: Array, atoms: Array | None, is_strict: Array) -> Array:
    """Mark the outliers that are events. Each context is three atoms long, around its peak."""
    windows = np.split(_normalize_rows(contexts), 3, axis=1)[1]
    peer_counts = _count_peers(windows, blocks)
    # Steps and electrode pops repeat too, but they outlast an atom.
    is_compact = np.square(windows).sum(axis=1) > _MIN_COMPACT_ENERGY
    is_event = np.where(is_strict, is_compact & (peer_counts >= _MIN_PEER_COUNT), peer_counts > 0)
    if atoms is not None:
        is_event |= _correlate_windows(windows, atoms).max(axis=1) > _MIN_ATOM_CORRELATION
    return is_event


def _measure_blocks(
    recordings: _core.Recordings, batch: Batch, block_length: int
) -> tuple[Array, Array]:
    """Return the norms, peaks and sums, each (n_samples, n_channels, n_blocks), and the noise."""
    count, n_channels, length = batch.signals.shape
    norms, peaks, sums = statistics = np.zeros((3, count, n_channels, -(-length // block_length)))
    samples = []
    for items, columns, values in read_pieces(recordings, batch, block_length):
        starts = np.arange(0, values.shape[-1], block_length)
        blocks = (
            items,
            slice(None),
            slice(columns.start // block_length, columns.stop // block_length),
        )
        sums[blocks], magnitudes = np.add.reduceat(values, starts, axis=-1), np.abs(values)
        peaks[blocks] = np.maximum.reduceat(magnitudes, starts, axis=-1)
        scale = peaks[blocks].max() or 1  # The squares of the values themselves could overflow.
        norms[blocks] = scale * np.sqrt(np.add.reduceat((magnitudes / scale) ** 2, starts, axis=-1))
        samples.append(sample_magnitudes(values, batch.signals.size))
    return statistics, estimate_noise_levels(np.hstack(samples))


def _read_context(
    recordings: _core.Recordings, batch: Batch, channel: int, index: int, block: int, length: int
) -> Array:
    """Return the 3·``length`` values around the block's peak."""
    columns = slice(max(0, block - 2) * length, (block + 3) * length)
    values = recordings.to_array(slice(index, index + 1), columns)[0, channel, 0]
    values = np.where(batch.get_mask()[index, channel, columns], values, 0)
    values = np.pad(values, (max(0, 2 - block) * length, 3 * length))
    start = length + np.abs(values[2 * length : 3 * length]).argmax() - length // 2
    return values[start : start + 3 * length]


def _count_peers(windows: Array, blocks: Array) -> Array:
    """Return how many of a sample of the windows each resembles, apart from its own neighbors."""
    sample = np.linspace(0, len(windows) - 1, min(len(windows), _MAX_REFERENCE_COUNT), dtype=int)
    distances = np.abs(blocks[:, None] - blocks[sample])
    is_apart = (distances[..., 0] > 0) | (distances[..., 1] > 2)
    is_similar = _correlate_windows(windows, windows[sample]) > _MIN_PEER_CORRELATION
    return np.sum(is_apart & is_similar, axis=1)


def _correlate_windows(windows: Array, references: Array) -> Array:
    """Return the largest absolute cosine of each pair, at any lag."""
    size = fft.next_fast_len(2 * windows.shape[1], real=True)
    spectra, reference_spectra = (
        fft.rfft(_normalize_rows(rows), size) for rows in (windows, references)
    )
    return np.column_stack(
        [np.abs(fft.irfft(spectra * other.conj(), size)).max(axis=1) for other in reference_spectra]
    )


def _normalize_rows(rows: Array) -> Array:
    rows = rows / np.abs(rows).max(axis=1, keepdims=True).clip(np.finfo(rows.dtype).tiny)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1)
