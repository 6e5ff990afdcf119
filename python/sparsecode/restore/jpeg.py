"""Recovers the quantization table of a decoded JPEG from its pixels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from sparsecode._validation import Array

BLOCK_SIZE = 8
_DCT = fft.dct(np.eye(BLOCK_SIZE), axis=0, norm="ortho")
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])
_MAX_BLOCK_COUNT, _ALIGNMENT_BLOCK_COUNT = 256, 96
# A coefficient's distance from the lattice, as (probability, σ): the decoder rounds all pixels, and
# clips some. The other coefficients are outliers.
_ERROR_MIXTURE, _OUTLIER_PROBABILITY = ((0.65, 0.33), (0.25, 2.0)), 0.1
# Log-likelihood ratios that establish one step, and a whole table.
_MIN_STEP_EVIDENCE, _MIN_TABLE_EVIDENCE = 8, 50
_MIN_OBSERVED_STEP_COUNT = 3
# The search ends early if this many of the lowest frequencies show no step.
_LOW_FREQUENCY_COUNT = 20
# Over step². It is below the 1/12 of a uniform error, as most coefficients are close to zero.
_ERROR_VARIANCE = 1 / 30
# The luminance table of ITU-T T.81, Annex K, which most encoders scale.
_STANDARD_TABLE = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ]
)


def estimate_quantization(pixels: Array) -> Array | None:
    """Return the 8 x 8 quantization steps of the luma, or None if the pixels show none.

    ``pixels`` has shape (..., height, width, channels), and the steps have its units. The block
    grid may have any offset. Each step maximizes the likelihood of its DCT coefficients; steps that
    the coefficients do not establish are those of the standard table, scaled to match the others.
    """
    if min(pixels.shape[-3:-1]) < 3 * BLOCK_SIZE:
        return None
    windows = _sample_windows(pixels)
    levels = np.unique(windows)
    if not 1 < len(levels) <= 256:
        return None
    unit = np.ptp(levels) / np.round(np.ptp(levels) / np.diff(levels).min())
    luma = (windows @ _LUMA_WEIGHTS if windows.shape[-1] == 3 else windows[..., 0]) / unit
    blocks = sliding_window_view(luma, (BLOCK_SIZE, BLOCK_SIZE), axis=(1, 2))

    # Coefficients are sparsest on the encoder's grid.
    subset = blocks[:_ALIGNMENT_BLOCK_COUNT]
    costs = np.log(0.5 + np.abs(_DCT @ subset @ _DCT.T)).sum(axis=(0, 3, 4))
    top, left = np.unravel_index(costs.argmin(), costs.shape)
    magnitudes = np.abs(_DCT @ blocks[:, top, left] @ _DCT.T)

    steps, evidence = np.zeros((2, BLOCK_SIZE, BLOCK_SIZE))
    for count, (row, column) in enumerate(sorted(np.ndindex(steps.shape), key=sum)[1:]):
        if count == _LOW_FREQUENCY_COUNT and evidence.max() <= _MIN_STEP_EVIDENCE:
            return None
        steps[row, column], evidence[row, column] = _fit_step(magnitudes[:, row, column])
    is_observed = evidence > _MIN_STEP_EVIDENCE
    if (
        is_observed.sum() < _MIN_OBSERVED_STEP_COUNT
        or evidence[is_observed].sum() < _MIN_TABLE_EVIDENCE
    ):
        return None
    scale = np.median((steps / _STANDARD_TABLE)[is_observed])
    return unit * np.where(is_observed, steps, (scale * _STANDARD_TABLE).round().clip(1, 255))


def _sample_windows(pixels: Array) -> Array:
    """Return a fixed sample of windows, each of which holds one block at every grid offset."""
    size = 2 * BLOCK_SIZE - 1
    windows = sliding_window_view(pixels, (size, size), axis=(-3, -2))
    windows = np.moveaxis(windows[..., ::BLOCK_SIZE, ::BLOCK_SIZE, :, :, :], -3, -1)
    count = int(np.prod(windows.shape[:-3]))
    indices = np.random.default_rng(0).choice(count, min(count, _MAX_BLOCK_COUNT), replace=False)
    return windows[np.unravel_index(indices, windows.shape[:-3])].astype(float)


def _fit_step(magnitudes: Array) -> tuple[int, float]:
    """Return the likeliest step, and its log-likelihood ratio against no quantization."""
    # Zero is on every lattice, and a repeated synthetic pattern is only one observation.
    values = np.unique(magnitudes[magnitudes > 1.5].round(3))
    candidates = np.arange(2, min(values.max(initial=0) + 3, 256))[:, None]
    multiples = np.maximum(np.round(values / candidates), 1)
    errors = values - multiples * candidates
    densities = sum(
        probability * np.exp(-0.5 * (errors / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
        for probability, sigma in _ERROR_MIXTURE
    )
    # Without quantization the density is about 1 / step, or 1 / value for a value below the step.
    ratios = np.log(_OUTLIER_PROBABILITY + np.minimum(candidates, values) * densities)
    evidence = ratios.sum(axis=1)
    return int(candidates[evidence.argmax(), 0]), float(evidence.max())


def compute_quantization_spectrum(steps: Array, shape: tuple[int, ...]) -> Array:
    """Return the power of the quantization error on the ``rfft2`` grid of (height, width).

    The mean power is the variance of a pixel.
    """
    vertical, horizontal = (
        np.abs(_DCT @ np.exp(-2j * np.pi * np.outer(range(BLOCK_SIZE), frequencies))) ** 2
        for frequencies in (fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]))
    )
    return np.einsum("ui,uj->ij", vertical, _ERROR_VARIANCE * steps**2 @ horizontal) / BLOCK_SIZE**2
