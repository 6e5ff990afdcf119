"""Validation and cleanup of blur kernels."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from sparsecode._validation import Array, as_real_array, require_finite

_MIN_RELATIVE_SUM = 1e-6
# A kernel's border is background only if the peak exceeds it by this many of its deviations.
_MIN_PEAK_TO_NOISE = 10
# In deviations of the background: the level that identifies a part of the support, and its extent.
_SEED_THRESHOLD, _SUPPORT_THRESHOLD = 5, 2
# In standard errors, the difference between the two outer rings that shows a decaying tail.
_MAX_RING_DIFFERENCE = 4
_MIN_MEASURED_SIZE = 7


def prepare_kernel(kernel: ArrayLike) -> Array:
    """Return the kernel as floats, without its background and zero padding.

    Its center stays at ``(size - 1) // 2``, and its sum, the gain of the blur, is unchanged.
    A kernel with an offset is in a camera's counts, which say nothing of the gain: it sums to 1.
    """
    weights = as_real_array("kernel", kernel).astype(float)
    if weights.ndim != 2 or weights.size == 0:
        raise ValueError(f"kernel must be 2-D, (height, width), got shape {weights.shape}")
    require_finite("kernel", weights)
    if abs(weights.sum()) <= _MIN_RELATIVE_SUM * np.abs(weights).sum():
        raise ValueError("kernel sums to zero, so the image's brightness cannot be recovered")
    return _trim_padding(_remove_background(_trim_padding(weights)))


def check_kernel_fits(kernel: Array, size: tuple[int, ...]) -> None:
    """Raise ValueError if a prepared kernel is larger than an image of that (height, width)."""
    if np.greater(kernel.shape, size).any():
        raise ValueError(
            f"kernel has shape {kernel.shape} without its zero padding; it must be no larger than "
            f"the image, {size}"
        )


def compute_dct_transfer(kernel: Array, size: int) -> Array:
    """Return the variance of each DCT coefficient of a size x size patch of blurred white noise."""
    length = fft.next_fast_len(max(kernel.shape) + size)
    basis_power = np.abs(fft.fft(fft.dct(np.eye(size), axis=0, norm="ortho"), length)) ** 2 / length
    kernel_power = np.abs(fft.fft2(kernel, (length, length))) ** 2
    return np.einsum("ui,ij,vj->uv", basis_power, kernel_power, basis_power)


def _trim_padding(kernel: Array) -> Array:
    """Remove equally many zero rows from the top and the bottom, and likewise the columns."""
    margins = [
        min(indices.min(), side - 1 - indices.max())
        for indices, side in zip(kernel.nonzero(), kernel.shape, strict=True)
    ]
    return kernel[tuple(slice(margin, -margin or None) for margin in margins)]


def _remove_background(kernel: Array) -> Array:
    """Subtract the camera's offset from a measured kernel, and zero the noise around its support.

    The border is background if it is flat up to independent noise, and far below the peak. The tail
    of an exact kernel decays between the two outer rings of pixels, and a box has no peak.
    """
    if min(kernel.shape) < _MIN_MEASURED_SIZE:
        return kernel
    depths = ndimage.distance_transform_cdt(np.pad(np.ones(kernel.shape), 1))[1:-1, 1:-1]
    inner = kernel[depths == 2]
    outer = np.concatenate([kernel[0, :-1], kernel[:-1, -1], kernel[-1, :0:-1], kernel[:0:-1, 0]])
    deviation = outer.std()
    # Around the ring, independent noise has a mean squared difference of twice its variance.
    is_independent = np.mean(np.diff(outer) ** 2) >= deviation**2
    standard_error = deviation * np.sqrt(1 / inner.size + 1 / outer.size)
    is_flat = abs(inner.mean() - outer.mean()) <= (
        _MAX_RING_DIFFERENCE * standard_error + np.spacing(np.abs(outer).max()) * outer.size
    )
    signal = kernel - outer.mean()
    has_peak = signal.max() > max(_MIN_PEAK_TO_NOISE * deviation, 1e-9 * np.abs(outer).max())
    # A sparse exact kernel, such as a motion path, touches an otherwise zero border.
    is_sparse = np.mean(outer == 0) > 0.75
    if is_sparse or not (is_independent and is_flat and has_peak):
        return kernel
    deviation = max(deviation, 1e-12 * signal.max())
    support = ndimage.binary_propagation(
        signal > _SEED_THRESHOLD * deviation, mask=signal > _SUPPORT_THRESHOLD * deviation
    )
    signal *= ndimage.binary_dilation(support, np.ones((3, 3)))
    gain = 1 if outer.mean() > deviation else kernel.sum()
    return signal * (gain / signal.sum())
