"""Stationary tones, such as mains hum: found as spectral lines, and tracked by demodulation."""

from collections.abc import Iterator

import numpy as np
from scipy import fft, ndimage

from sparsecode._validation import Array
from sparsecode.convolutional.batches import Batch

# Spectra are of this many segments of about this many atoms, and no fewer samples than this.
_SEGMENT_COUNT, _ATOMS_PER_SEGMENT, _MIN_SEGMENT_LENGTH = 12, 4, 128
_VALUES_PER_BLOCK = 1 << 20
# A line has this multiple of the median power of the bins around it, and this fraction of the power
# in all bins but the lowest, which hold the drift.
_MIN_PROMINENCE, _NEIGHBOR_COUNT, _MIN_POWER_FRACTION, _DRIFT_BIN_COUNT = 20, 21, 0.01, 3
# A line is stationary, unlike a voice, if its power's quartiles over time are within this ratio.
_MAX_QUARTILE_RATIO = 4
# A tone's amplitude and phase are averaged over about this many atoms or cycles.
_TRACKING_SPAN = 9
# The acceptance test: subtracting a tone must lower the median magnitude to this fraction. A
# harmonic of sparse, regular events fails it, as the samples between the events do not contain it.
_MAX_MAGNITUDE_RATIO = 0.98
# Dense, regular events pass it. So a tone of fewer cycles per atom than this is kept in the signal
# if the rest of the signal has this autocorrelation at a multiple of its period.
_MAX_HARMONIC_CYCLES, _MIN_REPETITION = 10, 0.25
# Below this fraction of the signal, that rest is mostly the error of tracking the tones.
_PURE_RATIO = 0.15


def find_spectral_lines(batch: Batch, atom_length: int) -> Iterator[tuple[int, int, Array]]:
    """Yield a recording's index, a channel, and its lines in cycles per sample, strongest first."""
    count, n_channels, length = batch.signals.shape
    size = min(max(_ATOMS_PER_SEGMENT * atom_length, 4 * _MIN_SEGMENT_LENGTH), length // 3)
    if size < _MIN_SEGMENT_LENGTH:
        return
    size = fft.prev_fast_len(size, real=True)
    starts = np.linspace(0, length - size, min(_SEGMENT_COUNT, 2 * length // size - 1), dtype=int)
    columns = starts[:, None] + np.arange(size)
    step = max(1, _VALUES_PER_BLOCK // (n_channels * columns.size))
    for first in range(0, count, step):
        parts = (
            array[first : first + step][..., columns] for array in (batch.signals, batch.get_mask())
        )
        spectra, upper_spectra = _compute_quartile_spectra(*parts)
        thresholds = _MIN_POWER_FRACTION * spectra[..., _DRIFT_BIN_COUNT:].sum(
            axis=-1, keepdims=True
        )
        is_line = (spectra > thresholds) & (spectra == ndimage.maximum_filter1d(spectra, 5))
        is_line &= upper_spectra < _MAX_QUARTILE_RATIO * spectra
        is_line[..., :_DRIFT_BIN_COUNT] = is_line[..., -1] = False
        for index, channel in np.argwhere(is_line.any(axis=-1)).tolist():
            power = spectra[index, channel]
            floor = ndimage.median_filter(power, _NEIGHBOR_COUNT)
            bins = np.flatnonzero(is_line[index, channel] & (power > _MIN_PROMINENCE * floor))
            # Lines this close are the harmonics of events that repeat regularly.
            is_comb = len(bins) > 2 and np.median(np.diff(bins)) < 2 * size / atom_length
            if len(bins) and not is_comb:
                yield first + index, channel, _interpolate_peaks(power, bins) / size


def _compute_quartile_spectra(segments: Array, observed: Array) -> Array:
    """Return the power's lower and upper quartiles over the segments that are mostly observed."""
    is_usable = observed & np.isfinite(segments)
    values, counts = np.where(is_usable, segments, 0.0), is_usable.sum(axis=-1, keepdims=True)
    values = is_usable * (values - values.sum(axis=-1, keepdims=True) / counts.clip(1))
    values /= np.abs(values).max(axis=(-2, -1), keepdims=True).clip(np.finfo(values.dtype).tiny)
    power = np.abs(fft.rfft(values * np.hanning(values.shape[-1]))) ** 2
    is_complete = counts > 0.75 * values.shape[-1]
    ordered = np.sort(np.where(is_complete, power, np.inf), axis=-2)
    last = is_complete.sum(axis=-2, keepdims=True) - 1
    ranks = np.concatenate([last // 4, last - last // 4], axis=-2)
    quartiles = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=-2), posinf=0)
    return np.moveaxis(quartiles, -2, 0)


def _interpolate_peaks(power: Array, bins: Array) -> Array:
    """Return the vertices of parabolas through the log power, in descending order of power."""
    bins = bins[np.argsort(-power[bins])]
    left, middle, right = np.log(power[bins + np.array([[-1], [0], [1]])] + 1e-12 * power[bins])
    return bins + (right - left) / (2 * (2 * middle - left - right) + 1e-12)


def estimate_hum(
    values: Array, observed: Array, frequencies: Array, atom_length: int
) -> Array | None:
    """Return the sum of the tones that pass the acceptance test, for one detrended channel."""
    residual, tones = values, {}
    for frequency in frequencies:
        block_length = max(atom_length, round(1 / frequency))
        carrier = np.exp(2j * np.pi * frequency * np.arange(len(values)))
        candidate = residual
        # The second pass corrects the first one's bias, and clips the events much closer.
        for _ in range(2):
            limit = 3 * _get_median_magnitude(candidate, observed)
            clipped = observed * candidate.clip(-limit, limit)
            candidate = candidate - _track_tone(clipped, observed, carrier, block_length)
        before, after = (_get_median_magnitude(part, observed) for part in (residual, candidate))
        if after < _MAX_MAGNITUDE_RATIO * before:
            residual, tones[frequency] = candidate, residual - candidate
    low = [frequency for frequency in tones if frequency * atom_length < _MAX_HARMONIC_CYCLES]
    is_pure = _get_median_magnitude(residual, observed) < _PURE_RATIO * _get_median_magnitude(
        values, observed
    )
    if not is_pure and any(_is_harmonic(residual, frequency, atom_length) for frequency in low):
        tones = {frequency: tone for frequency, tone in tones.items() if frequency not in low}
    return np.sum([*tones.values()], axis=0) if tones else None


def _is_harmonic(residual: Array, frequency: float, atom_length: int) -> bool:
    """Test whether the signal without its tones still repeats after whole cycles of this one."""
    cycle_counts = np.arange(np.ceil(atom_length * frequency / 2), 4 * atom_length * frequency + 1)
    signs = np.sign(residual)  # Unlike the values, these are not dominated by artifacts.
    lags = np.rint(cycle_counts / frequency).astype(int)
    # A slow drift correlates at every lag, so each is compared with one half a cycle longer.
    repetitions = [
        signs[lag:] @ signs[:-lag] - max(0, signs[other:] @ signs[:-other])
        for lag, other in zip(lags, lags + round(0.5 / frequency), strict=True)
    ]
    return bool(max(repetitions, default=0) > _MIN_REPETITION * (signs @ signs))


def _get_median_magnitude(values: Array, observed: Array) -> float:
    return float(np.median(np.abs(values[observed])))


def _track_tone(values: Array, observed: Array, carrier: Array, block_length: int) -> Array:
    """Return the carrier, times the local mean of the values that it demodulates."""
    starts = np.arange(0, len(values), block_length)
    sums, counts = (
        ndimage.gaussian_filter1d(
            np.add.reduceat(terms, starts), _TRACKING_SPAN / 2.5, mode="constant"
        )
        for terms in (values * carrier.conj(), observed.astype(float))
    )
    amplitudes = 2 * sums / np.maximum(counts, 1)
    return (np.interp(np.arange(len(values)), starts + block_length / 2, amplitudes) * carrier).real
