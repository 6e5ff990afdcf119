"""Deconvolution of an image or a stack with a known kernel."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from tqdm.auto import tqdm

from sparsecode._validation import Array, require_finite
from sparsecode.io.images import ImageLike
from sparsecode.restore.data_term import DataTerm
from sparsecode.restore.deconvolution import deconvolve
from sparsecode.restore.kernels import check_kernel_fits, prepare_kernel
from sparsecode.restore.layout import ChannelAxis, ImageLayout
from sparsecode.restore.noise_estimation import estimate_noise_model
from sparsecode.restore.noise_model import NoiseModel, check_noise_model
from sparsecode.restore.passes import Planes, clip_to_type, in_tiles, is_outside, usual_range

# As a fraction of the range, the noise that is always assumed: no kernel is known more exactly.
_MIN_NOISE = 0.1 / 255
# In usual ranges, how far the filters can follow a bright spot.
_MAX_BRIGHTNESS = 1e4
# The acceptance test: the residual's power may be this multiple of the estimated noise's. A
# rejected result has absorbed some noise, so the next attempt assumes more than its residual had.
_MAX_DISCREPANCY, _FALLBACK_MARGIN, _MAX_ATTEMPTS = 1.3, 1.5, 3


def deblur(
    image: ImageLike,
    kernel: ArrayLike,
    sigma: float | NoiseModel | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    n_threads: int | None = None,
    verbose: bool = False,
) -> Array:
    """Undo a known convolution of an image, or of each frame of a stack.

    A weighted least-squares step alternates with a denoiser. The scene beyond the borders, which
    the kernel has mixed into the image, is solved for too. A clipped pixel only bounds the blurred
    scene, and where none is clipped, the total flux is conserved.

    Parameters
    ----------
    image : array of shape ([n_frames,] height, width[, n_channels]), PIL image or path
    kernel : 2-D array
        What the scene was convolved with. Its center is at ``(size - 1) // 2`` on each axis, as in
        SciPy's ``convolve(..., mode="same")``. It usually sums to 1, and may have zero padding. A
        measured kernel loses its flat background, and is scaled to sum to 1 if it had an offset.
        Any other kernel is taken as given.
    sigma : float or NoiseModel, optional
        The standard deviation of white noise in the image's units, or a model of the noise. By
        default the model is estimated, and if the result does not explain the image up to that
        noise, a more regularized result is returned.
    channel_axis : int, None or "auto", default="auto"
        As in `denoise`. An alpha channel is left as it is.
    n_threads : int, optional
    verbose : bool, default=False

    Returns
    -------
    float array of the image's shape, in its units
        For an integer image it stays within the type's range, but is not rounded.
    """
    layout = ImageLayout(image, channel_axis)
    frames = layout.frames
    model = None if sigma is None else check_noise_model(sigma, frames.shape[-1])
    require_finite("image", frames)
    weights = prepare_kernel(kernel)
    check_kernel_fits(weights, frames.shape[1:3])
    gain = weights.sum()
    weights = weights / gain
    result = layout.make_result()
    out = layout.get_frames(result)

    low, high = usual_range(frames)
    if low < high:
        is_faulty = _find_faulty_pixels(frames, low, high)
        blurred = frames
        if is_faulty.any():
            blurred = np.where(is_faulty, frames.clip(low, high).astype(frames.dtype), frames)
        deblur_tile = partial(
            _deblur_tile,
            kernel=weights,
            model=sigma
            if isinstance(sigma, NoiseModel)
            else _complete_model(model, blurred, weights),
            is_estimated=model is None,
            planes=Planes.spanning(low, high),
            min_variance=_compute_min_variance(blurred, high - low),
            n_threads=n_threads,
        )
        is_stack = len(frames) > 1
        label = "Deblurring" if verbose and not is_stack else None
        for index in tqdm(range(len(out)), "Deblurring", disable=not (verbose and is_stack)):
            in_tiles(deblur_tile, [blurred[index]], out[index], label, reach=2 * max(weights.shape))
        np.copyto(out, frames, where=is_faulty)
    out /= gain
    return clip_to_type(result, layout.pixels.dtype)


def _complete_model(white_model: NoiseModel | None, frames: Array, kernel: Array) -> NoiseModel:
    """Return the estimated model, or ``white_model`` with the estimated clip limits."""
    estimate = estimate_noise_model(frames, kernel)
    low, high = estimate.clip_limits
    # A few saturated pixels cause ringing, but are too few for the estimator to notice.
    if high is None and frames.dtype.kind in "iu":
        high = np.iinfo(frames.dtype).max
    return replace(white_model or estimate, clip_limits=(low, high))


def _find_faulty_pixels(frames: Array, low: float, high: float) -> Array:
    """Mark the extreme pixels that the blur has not spread, as it spreads a star."""
    is_extreme = is_outside(frames, low, high)
    if not is_extreme.any():
        return is_extreme
    counts = ndimage.convolve(is_extreme.view(np.uint8), np.ones((1, 3, 3, 1)), mode="constant")
    margin = _MAX_BRIGHTNESS * (high - low)
    return (is_extreme & (counts == 1)) | is_outside(frames, low - margin, high + margin)


def _compute_min_variance(frames: Array, value_range: float) -> float:
    """Return the variance of rounding to the image's levels, which flat regions do not show."""
    step = 1.0
    if frames.dtype.kind == "f":
        levels = np.unique(frames.flat[:: 1 + frames.size // 100_000]).astype(float)
        step = np.diff(levels).min(initial=value_range / 64)
    return max(step**2 / 12, (_MIN_NOISE * value_range) ** 2)


def _deblur_tile(
    tile: Array,
    kernel: Array,
    model: NoiseModel,
    is_estimated: bool,
    planes: Planes,
    min_variance: float,
    n_threads: int | None,
) -> Array:
    """Return the part of the scene that lies under the tile."""
    variance_factor = 1.0
    for _ in range(_MAX_ATTEMPTS):
        data_term = DataTerm(tile, kernel, model, min_variance, variance_factor)
        scene = deconvolve(data_term, planes, n_threads)
        discrepancy = data_term.measure_discrepancy(scene) if is_estimated else 0
        if discrepancy <= _MAX_DISCREPANCY:
            break
        variance_factor *= _FALLBACK_MARGIN * discrepancy
    return data_term.crop_scene(scene)
