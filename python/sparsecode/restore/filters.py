"""Reduces the noise of a `NoiseModel` to the white noise that the filters remove."""

import numpy as np
from scipy import fft, ndimage

from sparsecode._validation import Array
from sparsecode.restore.grain import grain_restorer
from sparsecode.restore.noise_model import (
    MIN_RELATIVE_POWER,
    NoiseModel,
    compute_dct_power,
    compute_midband_gain,
)
from sparsecode.restore.passes import Planes
from sparsecode.restore.stabilising import (
    NEGLIGIBLE_SIGMA,
    VarianceStabilizer,
    remove_clipping_bias,
)
from sparsecode.restore.white import Restorer, white_restorer

# Channels whose variances are within this factor are filtered at one level.
_MAX_EQUAL_VARIANCE_RATIO = 1.2
# Flux is conserved over windows of about this side.
_FLUX_WINDOW = 41
# Local power counts as signal above this multiple of the noise's, which covers its sampling error.
_NOISE_MARGIN = 1.5


def make_restorer(
    model: NoiseModel, pixels: Array, planes: Planes, method: str, n_threads: int | None
) -> Restorer | None:
    """Return the function that denoises a tile of ``pixels``, or None if there is no noise."""
    low, high = planes.offset - planes.scale / 2, planes.offset + planes.scale / 2
    n_channels = pixels.shape[-1]
    max_sigma = np.sqrt(model.compute_variance([[low], [high]]).max())
    deblocking_sigma = model.quantization_sigma * np.sqrt(n_channels)
    if max(max_sigma, deblocking_sigma) < NEGLIGIBLE_SIGMA * planes.scale:
        return None
    # The noise that channels share is all in their mean, which the filters take as one plane.
    shared_gain = 1 + (n_channels - 1) * model.channel_correlation**2
    if model.is_processed or deblocking_sigma > max_sigma * np.sqrt(n_channels):
        luminance_gain = 1 + (n_channels - 1) * model.channel_correlation
        level = model.sigma * np.sqrt(luminance_gain * compute_midband_gain(model.correlation))
        level = max(level, deblocking_sigma)
        return grain_restorer(pixels, planes, level / planes.scale, method, n_threads)

    constants = model.variance[:, 0]
    is_signal_dependent = model.variance[:, 1:].any()
    if not (
        is_signal_dependent
        or any(model.correlation)
        or constants.max() > _MAX_EQUAL_VARIANCE_RATIO * constants.min()
    ):
        sigma = model.sigma * np.sqrt(shared_gain)
        restore = white_restorer(pixels, planes, sigma / planes.scale, method, n_threads)
        return lambda tile: remove_clipping_bias(restore(tile), model)

    stabilizer = VarianceStabilizer(model, low, high, n_channels)

    def whiten_noise(tile: Array) -> Array:
        return _apply_noise_spectrum(stabilizer.transform(tile), model, exponent=-0.5)

    unit = Planes.spanning(0, stabilizer.transform(np.full(n_channels, high)).max())
    restore_white = white_restorer(
        pixels, unit, np.sqrt(shared_gain) / unit.scale, method, n_threads, whiten_noise
    )

    def restore_stabilized(tile: Array) -> Array:
        means = _apply_noise_spectrum(restore_white(whiten_noise(tile)), model, exponent=0.5)
        restored = stabilizer.invert(means)
        if is_signal_dependent:
            restored += _find_signal_in_residual(tile, restored, model)
            restored += _compute_local_mean(tile - restored)
        return remove_clipping_bias(restored, model)

    return restore_stabilized


def _apply_noise_spectrum(pixels: Array, model: NoiseModel, exponent: float) -> Array:
    """Multiply each DCT coefficient by the noise's relative power to the ``exponent``."""
    if not any(model.correlation):
        return pixels
    power = np.outer(*map(compute_dct_power, model.correlation, pixels.shape[-3:-1], strict=True))
    gains = np.hypot(power, MIN_RELATIVE_POWER)[..., None] ** exponent
    return fft.idctn(gains * fft.dctn(pixels, axes=(-3, -2)), axes=(-3, -2))


def _find_signal_in_residual(noisy: Array, restored: Array, model: NoiseModel) -> Array:
    """Return the local Wiener estimate of faint peaks that the filter has taken for noise.

    At a few photons a pixel the transform flattens them, and they remain in the smoothed residual.
    """

    def apply_gaussian(pixels: Array, sigma: float) -> Array:
        return ndimage.gaussian_filter(pixels, sigma, axes=(-3, -2))

    detail = apply_gaussian(noisy - restored, 1)
    # A Gaussian of one pixel passes 1 / 4π of the power of white noise.
    gain = _NOISE_MARGIN * compute_midband_gain(model.correlation) ** 2 / (4 * np.pi)
    noise_power = gain * model.compute_variance(apply_gaussian(noisy.astype(float), 2))
    power = np.maximum(apply_gaussian(detail**2, 2), np.finfo(float).tiny)
    return detail * (power - noise_power).clip(0) / power


def _compute_local_mean(pixels: Array) -> Array:
    """Smooth with a triangular window, which keeps the sum."""
    for _ in range(2):
        pixels = ndimage.uniform_filter(pixels, _FLUX_WINDOW, axes=(-3, -2))
    return pixels
