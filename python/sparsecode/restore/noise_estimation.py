"""Estimation of a `NoiseModel` from the DCT spectra of an image's flattest patches.

Patches are selected by other frequencies than those measured, so selection does not bias the noise.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from sparsecode._validation import Array
from sparsecode.learners.dct import dct_dictionary
from sparsecode.restore.blurred_spectrum import fit_blurred_spectrum
from sparsecode.restore.correlated_noise import (
    CorrelatedNoise,
    fit_processed_noise,
    fit_stationary_noise,
)
from sparsecode.restore.jpeg import estimate_quantization
from sparsecode.restore.kernels import compute_dct_transfer
from sparsecode.restore.noise_model import (
    NoiseModel,
    compute_midband_gain,
    compute_midband_power,
    get_band,
)
from sparsecode.restore.passes import PATCH_SIZE, draw_windows

_N_PATCHES, _MIN_PATCHES, _MIN_PATCHES_PER_BIN, _MIN_PATCHES_FOR_SPECTRUM = 40_000, 50, 250, 500
_N_INTENSITY_BINS = 10
_ACTIVITY_QUANTILES = np.array([0.1, 0.25, 0.5])
# An extreme value that this fraction of the pixels has is a clip limit.
_MIN_CLIPPED_FRACTION = 0.002
# Noise around a non-negative scene leaves about half of a patch positive. It is clipped only if it
# has this fraction of its typical variance at the limit.
_MAX_ZERO_FRACTION, _MIN_VARIANCE_AT_LIMIT = 0.7, 0.1
# Selecting the flattest patches lowers the power of correlated noise by less than this factor.
_MAX_POWER_OVER_FLAT = 2.5
# A largest photon count below this is frequent by chance, not by saturation.
_MIN_SATURATED_COUNT = 15
# A patch that clipping has left less of its variance is not measured.
_MIN_RETAINED_VARIANCE = 0.15


def estimate_noise_model(pixels: Array, kernel: Array | None = None) -> NoiseModel:
    """Return the model of (..., height, width, channels) pixels, which ``kernel`` has blurred."""
    sample = _PatchSample(pixels, kernel)
    if not sample.is_measured.any():
        return NoiseModel(0)
    model = _fit_white_model(sample, estimate_quantization(pixels))
    if sample.has_spectrum:
        model = _add_correlation(model, sample, pixels, kernel)
    low, scale = sample.low, sample.scale
    # The substitution of (x − low) / scale into the variance function, times scale².
    to_image_units = [[scale**2, 0, 0], [-scale * low, scale, 0], [low**2, -2 * low, 1]]
    return replace(
        model,
        variance=model.variance @ to_image_units,
        clip_limits=(
            low if _is_clipped_from_below(model, sample) else None,
            sample.high if 1 in sample.limits else None,
        ),
        typical_intensity=low + scale * model.typical_intensity,
    )


class _PatchSample:
    """Statistics of random patches, as (channels, patches), for intensities scaled to 0 to 1.

    ``energy`` is the mean power at the frequencies where a scene has least, and ``activity`` that
    at the others. ``retained`` is the fraction of the noise's variance that clipping leaves.
    """

    def __init__(self, pixels: Array, kernel: Array | None) -> None:
        size, n_channels = (
            int(np.clip(min(pixels.shape[-3:-1]) // 4, 2, PATCH_SIZE)),
            pixels.shape[-1],
        )
        windows = draw_windows(pixels, max(_N_PATCHES * 3 // max(3, n_channels), 2000), size)
        self.low, self.high = float(windows.min()), float(windows.max())
        self.scale = self.high - self.low or 1.0
        patches = (
            np.moveaxis(windows, -1, 0).astype(float, order="C").reshape(n_channels, -1, size**2)
        )
        patches -= self.low
        patches /= self.scale
        self.coefficients = patches @ dct_dictionary(size, size**2).T
        self.means = patches.mean(axis=2)

        power = (1.0 + np.add.outer(range(size), range(size))) ** -3
        power = (power * (1 if kernel is None else compute_dct_transfer(kernel, size))).ravel()
        self.is_noise_band = power <= np.sort(power)[size * (size - 1) // 2 - 1]
        bands = np.column_stack(
            [~self.is_noise_band & (np.arange(size**2) > 0), self.is_noise_band]
        )
        band_powers = self.coefficients**2 @ (bands / bands.sum(axis=0).clip(1))
        self.activity, self.energy = np.moveaxis(band_powers, -1, 0)

        clipped_counts = [np.sum(patches == end, axis=2, dtype=np.uint8) for end in (0, 1)]
        self.zero_fractions = clipped_counts[0] / size**2
        self.is_counts = _is_photon_counts(patches, self.zero_fractions, self.means, self.energy)
        self.limits = _find_clip_limits(patches, clipped_counts, self.is_counts, pixels.size)
        clipped_count = sum(
            (clipped_counts[end] for end in self.limits), np.zeros(self.means.shape, int)
        )
        self.retained = _tabulate_retained_variance(size**2)[clipped_count]
        is_fill = ~patches.any(axis=(0, 2)) if self.is_counts else _is_constant_fill(patches)
        self.is_usable = (self.retained > _MIN_RETAINED_VARIANCE) & ~is_fill
        self.is_measured = self.is_usable.sum(axis=1) >= min(_MIN_PATCHES, len(windows))
        self.usable = np.flatnonzero(self.is_usable[self.is_measured].all(axis=0))
        # Indices into ``usable``.
        self.flat = np.argsort(self.activity.sum(axis=0)[self.usable])[: len(self.usable) // 10 + 1]
        self.has_spectrum = (
            size == PATCH_SIZE
            and len(self.usable) >= _MIN_PATCHES_FOR_SPECTRUM
            and not self.is_counts
        )

    def select_coefficients(self, indices: Array, band: Array) -> Array:
        """Return the coefficients in ``band`` of the usable patches with these indices."""
        return self.coefficients[:, self.usable[indices]][..., band.ravel()]


def _fit_white_model(sample: _PatchSample, quantization: Array | None) -> NoiseModel:
    """Return the model of spatially independent noise, in the sample's units."""
    variance = np.zeros((len(sample.means), 3))
    statistics = np.dstack([sample.means, *(sample.activity, sample.energy) / sample.retained])
    for channel in np.flatnonzero(sample.is_measured):
        rows = statistics[channel, sample.is_usable[channel]]
        variance[channel] = _fit_variance(rows, -sample.low / sample.scale, sample.is_counts)
    coefficients = sample.select_coefficients(sample.flat, sample.is_noise_band)
    return NoiseModel(
        variance,
        channel_correlation=_estimate_channel_correlation(coefficients),
        quantization=quantization,
        typical_intensity=float(np.mean(sample.means, where=sample.is_usable)),
    )


def _add_correlation(
    white: NoiseModel, sample: _PatchSample, pixels: Array, kernel: Array | None
) -> NoiseModel:
    """Return a model of correlated noise if one explains clearly more than ``white``."""
    n_channels = pixels.shape[-1]
    retained = sample.retained[sample.is_measured].sum(axis=0)
    luminance = sample.coefficients.sum(axis=0, dtype=np.float32)[sample.usable]
    luminance /= np.sqrt(retained[sample.usable, None], dtype=np.float32)
    luminance = luminance.reshape(-1, PATCH_SIZE, PATCH_SIZE)
    fit = fit_stationary_noise(luminance) if white.quantization is None else None
    if kernel is not None and white.quantization is None:
        # A blurred texture has a plateau too, and a wide kernel leaves few flat patches.
        variance, correlation, is_significant = fit_blurred_spectrum(pixels, kernel)
        variance *= (n_channels / sample.scale) ** 2 / retained.mean()
        power = variance * compute_midband_gain(correlation)
        # Saturated highlights fill the kernel's zeros too, but only noise is in the flat patches.
        flat_power = compute_midband_power(np.mean(luminance[sample.flat] ** 2, axis=0))
        is_noise = (fit or is_significant) and power < _MAX_POWER_OVER_FLAT * flat_power
        fit = CorrelatedNoise(power, correlation, sample.flat) if is_noise else None
    # Only a color camera or a codec makes noise non-stationary.
    is_processed = fit is None and (white.quantization is not None or n_channels == 3)
    if is_processed:
        fit = fit_processed_noise(luminance)
    if fit is None:
        return white

    # If white noise explains half of a plateau's variance, the rest may be texture.
    gain = compute_midband_gain(fit.correlation)
    white_power = white.sigma**2 * (1 + (n_channels - 1) * white.channel_correlation)
    if fit.midband_power <= (1.5 if is_processed else 2 * gain) * white_power:
        return white
    coefficients = sample.select_coefficients(fit.flat, get_band(2, 5))
    channel_correlation = _estimate_channel_correlation(coefficients)
    levels = np.abs(coefficients).mean(axis=(1, 2)) ** 2
    gain *= 1 + (n_channels - 1) * channel_correlation
    return replace(
        white,
        variance=np.outer(fit.midband_power / gain * levels / levels.mean(), [1, 0, 0]),
        correlation=fit.correlation,
        channel_correlation=channel_correlation,
        is_processed=is_processed,
    )


def _is_clipped_from_below(model: NoiseModel, sample: _PatchSample) -> bool:
    """Test whether the pixels at the lower limit are clipped noise, not an empty background."""
    fractions = sample.zero_fractions
    return bool(
        0 in sample.limits
        and model.compute_variance(0).mean() > _MIN_VARIANCE_AT_LIMIT * model.sigma**2
        and 2 * fractions[fractions > _MAX_ZERO_FRACTION].sum() < fractions.sum()
    )


def _is_photon_counts(patches: Array, zero_fractions: Array, means: Array, energy: Array) -> bool:
    """Test whether 0 means no photon: the variance is then the mean times the smallest step."""
    is_dark = (zero_fractions > 0) & (means > 0)
    if np.mean(is_dark) < 0.01:
        return False
    dark = patches[is_dark]
    step = dark.min(where=dark > 0, initial=1)
    lower, upper = np.quantile(energy[is_dark] / (step * means[is_dark]), [0.25, 0.75])
    # Stars spread the ratios upward, but leave a background in which zero counts are likely.
    has_faint_background = np.quantile(means[is_dark], 0.25) < 6 * step
    is_poisson = lower > 0.6 and (upper < 1.6 or (lower < 1.2 and has_faint_background))
    return bool(is_poisson and dark.min(where=dark > step, initial=2) > 1.7 * step)


def _find_clip_limits(
    patches: Array, clipped_counts: list[Array], is_counts: bool, pixel_count: int
) -> list[int]:
    """Return those of the extreme values, 0 and 1, at which the noise was clipped."""
    min_fraction = max(_MIN_CLIPPED_FRACTION, 2 / pixel_count)
    limits = [end for end in (0, 1) if clipped_counts[end].sum() > min_fraction * patches.size]
    if not is_counts:
        return limits
    can_saturate = patches.min(where=patches > 0, initial=1) <= 1 / _MIN_SATURATED_COUNT
    return [1] if can_saturate and 1 in limits else []


def _tabulate_retained_variance(pixel_count: int) -> Array:
    """Return the fraction of Gaussian noise's variance left if 0 to ``pixel_count`` are clipped."""
    clipped = np.linspace(0, 1, pixel_count + 1).clip(1e-9, 1 - 1e-9)
    z = ndtri(clipped)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    retained = clipped * z**2 + 1 - clipped + z * density - (clipped * z + density) ** 2
    return retained.clip(1e-9)


def _is_constant_fill(patches: Array) -> Array:
    """Mark the patches that overlap a constant fill, such as padding, which has no noise."""
    is_constant = (patches == patches[..., :1]).all(axis=(0, 2))
    colors, counts = np.unique(patches[:, is_constant, 0], axis=1, return_counts=True)
    # The constant patches of a clean image have many colors, and do show its noise level.
    if 2 * counts.max(initial=0) <= counts.sum():
        return np.zeros_like(is_constant)
    return (patches == colors[:, counts.argmax(), None, None]).all(axis=0).mean(axis=1) > 1 / 4


def _fit_variance(statistics: Array, zero: float, is_counts: bool) -> Array:
    """Return (a, b, c) of energy = a + b·mean + c·mean² + β·(activity − energy).

    The last term is the texture that leaks into the noise band. ``statistics`` holds each patch's
    mean, activity and energy, and ``zero`` is the image's 0.
    """
    means, activity, _ = statistics.T
    n_bins = np.clip(len(means) // _MIN_PATCHES_PER_BIN, 1, _N_INTENSITY_BINS)
    cells: list[Array] = []
    for indices in np.array_split(np.argsort(means), n_bins):
        ends = np.ceil(_ACTIVITY_QUANTILES * len(indices)).astype(int)
        cells += filter(len, np.split(indices[np.argsort(activity[indices])], ends)[:-1])
    x, activity, y = np.transpose([statistics[cell].mean(axis=0) for cell in cells])
    if np.mean(y < 1e-20) > 0.3 and not is_counts:
        return np.zeros(3)
    y = y + 1e-4 * y.mean() + 1e-30
    darkest, origin = 0 if is_counts else means.min(), min(zero, means.min())
    terms = np.array([[1, 0, 0], [-darkest, 1, 0], [origin**2, -2 * origin, 1]])
    # Each candidate's terms, and the factor by which its loss is penalized.
    candidates = [([1], 1.0), ([1, 2], 2.0)] if is_counts else [([0], 1.0)]
    if n_bins > 3 and not is_counts:
        candidates += [([2], 1.4), ([0, 1], 1.7), ([0, 2], 1.8), ([0, 1, 2], 3.0)]
    # A cell whose activity far exceeds its energy is texture, and says little about the noise.
    relevance = y / np.maximum(activity, y)
    fits = []
    for rows, penalty in candidates:
        basis = np.vander(x, 3, increasing=True) @ terms[rows].T
        design, weights = np.column_stack([basis, (activity - y).clip(0)]), 1 / y
        for _ in range(6):
            weights *= np.sqrt(relevance)
            solution = nnls(design * weights[:, None], y * weights)[0]
            predicted = np.maximum(design @ solution, y.min() / 100)
            errors = np.log(y / predicted)
            # Texture only adds energy, so cells above the fit are down-weighted.
            weights = 1 / np.sqrt(y * predicted) / (1 + (errors.clip(0) / 0.3) ** 2)
        loss = np.average(np.log1p((errors / 0.2) ** 2), weights=relevance) + 0.05
        fits.append((penalty * loss, solution[:-1] @ terms[rows]))
    return min(fits, key=lambda fit: fit[0])[1]


def _estimate_channel_correlation(samples: Array) -> float:
    """Return the mean correlation of two channels' coefficients, or 0 if it is insignificant."""
    samples = samples.reshape(len(samples), samples[0].size)
    samples = samples[np.abs(samples).max(axis=1, initial=0) > 1e-12]
    unit = samples / np.linalg.norm(samples, axis=1, keepdims=True)
    mean = (np.square(unit.sum(axis=0)).sum() - len(unit)) / max(len(unit) * (len(unit) - 1), 1)
    return float(min(mean, 1)) if mean > 0.1 else 0.0
