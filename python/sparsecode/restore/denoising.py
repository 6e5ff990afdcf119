"""The public functions that estimate and remove noise."""

import numpy as np

from sparsecode._validation import Array, check_choice, require_finite
from sparsecode.io.images import ImageLike
from sparsecode.restore.acceptance import is_residual_noise
from sparsecode.restore.filters import make_restorer
from sparsecode.restore.folding import Folding
from sparsecode.restore.layout import ChannelAxis, ImageLayout
from sparsecode.restore.noise_estimation import estimate_noise_model
from sparsecode.restore.noise_model import NoiseModel, check_noise_model
from sparsecode.restore.passes import Planes, clip_to_type, in_tiles, is_outside, usual_range

# After this many rejected results, each at half the last noise level, the input is returned.
_MAX_ATTEMPTS = 3


def estimate_noise(image: ImageLike, *, channel_axis: ChannelAxis = "auto") -> NoiseModel:
    """Estimate the noise of an image or a stack from its flattest patches.

    Parameters
    ----------
    image : array, PIL image or path
    channel_axis : int, None or "auto", default="auto"
        As in `denoise`.

    Returns
    -------
    NoiseModel
        In the image's units, with one variance function for each channel other than alpha.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsecode as sc
    >>> model = sc.estimate_noise(np.random.default_rng(0).normal(100, 5, (200, 200)))
    >>> model.kind, round(model.sigma)
    ('white', 5)
    """
    frames = ImageLayout(image, channel_axis).frames
    require_finite("image", frames)
    low, high = usual_range(frames)
    return estimate_noise_model(Folding(frames.shape).fold(_clip_outliers(frames, low, high)))


def denoise(
    image: ImageLike,
    sigma: float | NoiseModel | None = None,
    method: str = "best",
    *,
    channel_axis: ChannelAxis = "auto",
    n_threads: int | None = None,
    verbose: bool = False,
) -> Array:
    """Remove the noise from an image, or from a stack of frames or slices.

    Parameters
    ----------
    image : array of shape ([n_frames,] height, width[, n_channels]), PIL image or path
    sigma : float or NoiseModel, optional
        The standard deviation of white noise in the image's units, or a model of the noise. By
        default `estimate_noise` gives the model, and if what the filter removes does not look
        like that noise, a weaker filter is used.
    method : {"best", "ksvd", "dct"}, default="best"
        Code each patch over cosines, or over atoms learnt from the image; ``"best"`` then filters
        similar patches together.
    channel_axis : int, None or "auto", default="auto"
        With ``"auto"``, a last axis of 1 to 4 holds channels, and alpha, the second of two or the
        fourth of four, is left as it is. Any other 3-D or 4-D array is a stack, with frames first.
        An integer names an axis of data channels, and None means that there are no channels.
    n_threads : int, optional
    verbose : bool, default=False

    Returns
    -------
    float array of the image's shape, in its units
        For an integer image it stays within the type's range, but is not rounded.
    """
    return denoise_with_report(
        image, sigma, method, channel_axis=channel_axis, n_threads=n_threads, verbose=verbose
    )[0]


def denoise_with_report(
    image: ImageLike,
    sigma: float | NoiseModel | None = None,
    method: str = "best",
    *,
    channel_axis: ChannelAxis = "auto",
    n_threads: int | None = None,
    verbose: bool = False,
) -> tuple[Array, str]:
    """Return the result of `denoise`, and a line that describes the noise if it was estimated."""
    check_choice("method", method, ["best", "ksvd", "dct"])
    layout = ImageLayout(image, channel_axis)
    frames = layout.frames
    given_model = None if sigma is None else check_noise_model(sigma, frames.shape[-1])
    require_finite("image", frames)
    result = layout.make_result()
    low, high = usual_range(frames)
    if low == high:
        return result, "no noise" if sigma is None else ""

    folding = Folding(frames.shape)
    noisy = folding.fold(_clip_outliers(frames, low, high))
    planes = Planes.spanning(low, high)
    model = given_model or estimate_noise_model(noisy)
    out = layout.get_frames(result)
    restored = np.empty(noisy.shape, out.dtype) if folding.factor > 1 else out
    for _ in range(_MAX_ATTEMPTS):
        restore = make_restorer(model, noisy, planes, method, n_threads)
        if restore is None:
            break
        in_tiles(restore, [noisy], restored, "Denoising" if verbose else None)
        if given_model or is_residual_noise(noisy, restored, model):
            if folding.factor > 1:
                out[...] = folding.unfold(restored)
            for source, target in zip(frames, out, strict=True):
                np.copyto(target, source, where=is_outside(source, low, high))
            return clip_to_type(result, layout.pixels.dtype), "" if given_model else str(model)
        model = model.scale_noise(0.5)
    out[...] = frames
    return result, "" if given_model else "no noise"


def _clip_outliers(frames: Array, low: float, high: float) -> Array:
    """Return ``frames`` within the usual range, as a copy only if some pixel lies outside it."""
    if low <= frames.min() and frames.max() <= high:
        return frames
    return frames.clip(*np.array([low, high], frames.dtype))
