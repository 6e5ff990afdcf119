"""Tells spatially correlated noise from texture, given the 8 x 8 DCTs of luminance patches."""

from typing import NamedTuple

import numpy as np

from sparsecode._validation import Array
from sparsecode.restore.noise_model import (
    compute_dct_power,
    compute_midband_gain,
    compute_midband_power,
    get_band,
)
from sparsecode.restore.passes import PATCH_SIZE

_MEDIAN_CHI_SQUARE = 0.455
# The range of the fraction of patches that count as flattest, and at each end the largest ratio of
# power between nearly flat patches and those. A larger fraction includes more signal.
_FLAT_FRACTIONS, _MAX_PLATEAU_RATIOS = (0.03, 1 / 12), (1.2, 1.3)
_MIN_FLAT_PATCHES = 600
_MIN_CORRELATION = 0.25
# Fractions of the contrast: processed noise that flat patches show at its true level, and an RMS
# change that is invisible in a clean image.
_UNBIASED_LEVEL, _INVISIBLE_CHANGE = 0.135, 0.038
# As a fraction of the range, the noise of a camera at high sensitivity.
_MAX_CAMERA_LEVEL = 0.07


class CorrelatedNoise(NamedTuple):
    midband_power: float
    correlation: tuple[float, float]
    flat: Array
    """The indices of the patches that hold only noise."""


def fit_stationary_noise(coefficients: Array) -> CorrelatedNoise | None:
    """Find a plateau: flat patches whose power does not depend on how flat they are.

    Coefficients of unlike parity are independent under stationary noise, so each parity class is
    measured in the patches that the other three select.
    """
    energies = coefficients**2
    parities = np.add.outer(np.arange(PATCH_SIZE) % 2 * 2, np.arange(PATCH_SIZE) % 2)
    classes = (parities == np.arange(4)[:, None, None]) & get_band(1, 8)
    weights = classes / (np.median(energies[::8], axis=0) + 1e-14)
    scores = weights.reshape(len(weights), -1) @ energies.reshape(len(energies), -1).T
    flattest, nearly_flat = np.full((2, PATCH_SIZE, PATCH_SIZE), 1e-14)
    fraction = np.clip(_MIN_FLAT_PATCHES / len(energies), *_FLAT_FRACTIONS)
    count = int(fraction * len(energies))
    for parity, score in enumerate(scores):
        order = np.argsort(scores.sum(axis=0) - score)
        flattest += (parities == parity) * energies[order[:count]].mean(axis=0)
        nearly_flat += (parities == parity) * energies[order[count : 4 * count]].mean(axis=0)
    max_ratio = np.interp(fraction, _FLAT_FRACTIONS, _MAX_PLATEAU_RATIOS)
    if np.median((nearly_flat / flattest)[get_band(2, 5)]) > max_ratio:
        return None
    variance, correlation = _fit_spectrum(flattest)
    if max(correlation) < _MIN_CORRELATION:
        return None
    return CorrelatedNoise(variance * compute_midband_gain(correlation), correlation, order[:count])


def fit_processed_noise(coefficients: Array) -> CorrelatedNoise | None:
    """Estimate the noise that a camera's denoiser or JPEG has left, which has no plateau."""
    energies, means = coefficients**2, coefficients[:, 0, 0] / PATCH_SIZE
    gradients, contrast = energies[:, 0, 1] + energies[:, 1, 0], means.std()

    def select_flat(indices: Array) -> Array:
        return indices[np.argsort(gradients[indices])[: len(indices) // 5]]

    def compute_spectrum(indices: Array) -> Array:
        selected: Array = energies[indices]
        medians: Array = np.median(selected, axis=0)
        return medians / _MEDIAN_CHI_SQUARE

    flattest = compute_spectrum(select_flat(np.arange(len(means))))
    lowest, highest = (np.sqrt(flattest[get_band(*band)].mean()) for band in ((2, 3), (11, 14)))
    flat = np.concatenate([*map(select_flat, np.array_split(np.argsort(means), 6))])
    spectrum = compute_spectrum(flat)
    level = np.sqrt(compute_midband_power(spectrum))
    if lowest <= 2.2 * highest + 1e-7 or level <= 1e-7 or contrast == 0:
        return None
    # A camera's denoiser leaves least noise in flat regions, so a faint level is too low.
    level *= min(max(0.9, (_UNBIASED_LEVEL * contrast / level) ** 0.6), 4 * lowest / level)
    # The filter removes about the coefficients below 2.5 σ.
    ordered = np.sort(energies[::8, get_band(1, 14)], axis=None)
    removed = np.cumsum(ordered) / len(ordered)
    invisible = np.sqrt(np.interp((_INVISIBLE_CHANGE * contrast) ** 2, removed, ordered)) / 2.5

    # Noise is sharper than the edges, and texture is stronger in some patches at all frequencies.
    low, high = (
        np.log(energies[:, get_band(*band)].mean(axis=1) + (lowest / 10) ** 2)
        for band in ((2, 3), (4, 6))
    )
    edges = np.argsort(gradients)[-len(means) // 10 :]
    sharpness = np.median((high - low)[flat]) - np.median((high - low)[edges])
    order = np.argsort(means[flat])
    bins = np.array_split(flat[order], 12)
    deviations = [np.concatenate([x[i] - x[i].mean() for i in bins]) for x in (low, high)]
    unevenness = np.asarray(np.corrcoef(np.argsort(np.argsort(deviations))))[0, 1]
    score = sharpness - 4 * unevenness - 8 * max(0, lowest - _MAX_CAMERA_LEVEL)
    level *= min(1, invisible / level) ** np.interp(score, (-1.5, -0.7), (1, 0))
    correlation = _fit_spectrum(spectrum + 1e-14)[1]
    is_correlated = np.mean(correlation) >= _MIN_CORRELATION
    return CorrelatedNoise(level**2, correlation, flat) if is_correlated else None


def _fit_spectrum(spectrum: Array) -> tuple[float, tuple[float, float]]:
    """Return the variance and correlations that fit the log spectrum in least absolute deviation.

    Frequencies on the axes are left out, as ruled lines and borders concentrate there.
    """
    band = get_band(2, 7)
    band[0, :] = band[:, 0] = False
    candidates = np.linspace(0, 0.9, 37).tolist()
    profiles = np.array([compute_dct_power(value, PATCH_SIZE) for value in candidates])
    errors = np.log(spectrum[band] / np.einsum("ai,bj->abij", profiles, profiles)[..., band])
    offsets = np.median(errors, axis=2, keepdims=True)
    losses = np.abs(errors - offsets).sum(axis=2)
    row, column = np.unravel_index(losses.argmin(), losses.shape)
    return float(np.exp(offsets[row, column, 0])), (candidates[row], candidates[column])
