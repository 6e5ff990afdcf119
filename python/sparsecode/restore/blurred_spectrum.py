"""Separates correlated noise from a blurred scene, whose spectrum has the kernel's zeros.

The periodogram is fitted by |K(f)|²·S(f) + white noise, with and without a correlated term. The
scene's log S is decreasing and concave in log |f|, and smooth in the direction of f.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, signal
from scipy.optimize import OptimizeResult, least_squares

from sparsecode._validation import Array
from sparsecode.restore.noise_model import compute_axis_spectrum
from sparsecode.restore.passes import draw_windows

_N_WINDOWS, _MAX_WINDOW_SIZE = 100, 64
# The correlated term is significant if it reduces the loss to this fraction.
_MAX_LOSS_RATIO = 0.85
# The fit of a logarithm, and the window's smoothing, leave the variance this much too low.
_VARIANCE_BIAS = 0.88
# The bounds of log S's seven coefficients, the two log variances, and the two correlations.
_BOUNDS = np.array([(-40, 15), (-8, 0), (-4, 0), *[(-3, 3)] * 4, *[(-40, 1)] * 2, *[(0, 0.95)] * 2])


class SpectrumFit(NamedTuple):
    """The correlated term, whose variance is that of the channels' mean."""

    variance: float
    correlation: tuple[float, float]
    is_significant: bool


def fit_blurred_spectrum(pixels: Array, kernel: Array) -> SpectrumFit:
    """Fit the spectrum of (..., height, width, channels) pixels that ``kernel`` has blurred."""
    size = min(_MAX_WINDOW_SIZE, min(pixels.shape[-3:-1]) * 2 // 3)
    periodogram, transfer = _compute_periodogram(pixels, kernel, size)
    rows, columns = np.meshgrid(fft.fftfreq(size), fft.rfftfreq(size), indexing="ij")
    # Ruled lines and borders concentrate on the axes, and adjacent frequencies are redundant.
    is_used = np.minimum(np.abs(rows), columns) > 1.5 / size
    is_used &= np.indices(rows.shape).sum(axis=0) % 2 == 0
    rows, columns, periodogram, transfer = (
        values[is_used] for values in (rows, columns, periodogram, transfer)
    )
    log_radii, angles = np.log(np.hypot(rows, columns) * size / 2), np.arctan2(rows, columns)
    harmonics = [wave(order * angles) for order in (2, 4) for wave in (np.cos, np.sin)]
    basis = np.column_stack([np.vander(log_radii, 3, increasing=True), *harmonics])
    scale = periodogram.max() or 1.0
    target = np.log(periodogram / scale + 1e-14)
    # Every radius has the same total weight.
    weights = np.exp(-log_radii / 2) / np.exp(-log_radii / 2).mean()

    def compute_errors(parameters: Array) -> Array:
        power = transfer * np.exp(basis @ parameters[:7]) + np.exp(parameters[7])
        if len(parameters) > 8:
            vertical, horizontal = (compute_axis_spectrum(value, size) for value in parameters[9:])
            spectrum = np.outer(vertical, horizontal[: size // 2 + 1])
            power += np.exp(parameters[8]) * spectrum[is_used]
        return weights * (np.log(power) - target)

    def minimize_errors(start: list[float]) -> OptimizeResult:
        options = {"loss": "soft_l1", "f_scale": 0.3, "ftol": 1e-3, "max_nfev": 40}
        return least_squares(compute_errors, start, bounds=_BOUNDS[: len(start)].T, **options)

    start = [0, -2.5, -0.01, 0, 0, 0, 0, float(np.quantile(target, 0.1))]
    white = minimize_errors(start)
    correlated = minimize_errors([*start, float(np.median(target)), 0.75, 0.75])
    log_variance, vertical, horizontal = correlated.x[8:].tolist()
    return SpectrumFit(
        scale * np.exp(log_variance) / _VARIANCE_BIAS,
        (vertical, horizontal),
        correlated.cost < _MAX_LOSS_RATIO * white.cost,
    )


def _compute_periodogram(pixels: Array, kernel: Array, size: int) -> tuple[Array, Array]:
    """Return Welch's periodogram of the channels' mean, and that of blurred unit white noise."""
    taper = signal.windows.hann(size + 2)[1:-1]
    window = np.outer(taper, taper) / np.sum(taper**2)
    luminance = draw_windows(pixels, _N_WINDOWS, size).mean(axis=-1, dtype=float)
    luminance -= luminance.mean(axis=(1, 2), keepdims=True)
    periodogram = np.mean(np.abs(fft.rfft2(window * luminance)) ** 2, axis=0)
    oversampling = 2 + max(kernel.shape) // size
    shape = (oversampling * size,) * 2
    first, second = (fft.irfft2(np.abs(fft.rfft2(x, shape)) ** 2, shape) for x in (kernel, window))
    return periodogram, fft.rfft2(first * second).real[::oversampling, ::oversampling].clip(1e-12)
