import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage

from sparsecode._validation import Array, as_mask, require_finite
from sparsecode.coders import OMP
from sparsecode.encoding import Dictionary
from sparsecode.io.images import ImageLike, to_page
from sparsecode.learners.dct import dct_dictionary
from sparsecode.restore.passes import (
    PATCH_SIZE,
    GroupFilter,
    code_patches,
    in_tiles,
    result_like,
    usual_range,
)

_CODER = OMP(n_nonzero=16, max_squared_error=(3 / 255) ** 2)
# The smooth fill counts as this many whole patches, so it rules only where no patch reaches.
_SMOOTH_WEIGHT = 0.02
# How far from a hole the filters look.
_SURROUNDINGS = 24
_GROUPS = GroupFilter("shrink", step=5)
# The error left in the filled pixels is treated as ever fainter noise.
_NOISE_SCHEDULE = np.geomspace(12, 2, 10) / 255


def inpaint(
    image: ImageLike, *, observed: ArrayLike, n_threads: int | None = None, verbose: bool = False
) -> Array:
    """Fill in the missing pixels of a grey or colour image.

    Patches are coded from their known pixels, and similar ones are then filtered together. The
    inside of a hole wider than a patch is filled smoothly.

    Parameters
    ----------
    image : array of shape (height, width[, channels]), PIL image or path
        The color of a fully transparent pixel is kept, but does not affect the fill.
    observed : boolean array of shape (height, width), or of the image's shape
        True where a pixel is known. Those are kept, and the others may be NaN.
    n_threads : int, optional
    verbose : bool

    Returns
    -------
    float array of the image's shape, in its units
    """
    page = to_page(image)
    pixels = page.pixels
    is_shared = np.ndim(observed) == 2
    mask = np.atleast_3d(
        as_mask(observed, pixels.shape[:2] if is_shared else pixels.shape, "the image")
    )
    result = result_like(pixels)
    channels = np.atleast_3d(result)
    mask = np.broadcast_to(mask, channels.shape)
    if not mask.any(axis=(0, 1)).all():
        raise ValueError(
            "observed is False everywhere; at least one pixel of each channel must be known"
        )

    atoms = Dictionary(dct_dictionary(PATCH_SIZE, 256).astype(np.float32))

    def restore(smooth: Array, known: Array) -> Array:
        if known.all():
            return smooth
        sums, weights = code_patches(smooth, atoms, _CODER, n_threads, step=2, observed=known)
        filled = np.where(
            known, smooth, (sums + _SMOOTH_WEIGHT * smooth) / (weights + _SMOOTH_WEIGHT)
        ).clip(0, 1)[None]
        for noise in _NOISE_SCHEDULE:
            filled = np.where(known, smooth, _GROUPS.apply(filled, filled, noise, n_threads))
        return filled[0].clip(0, 1)

    is_usable = mask & ~_find_hidden_values(channels, mask) if page.has_alpha else mask
    planes = (np.moveaxis(array, 2, 0) for array in (channels, mask, is_usable))
    for channel, known, usable in zip(*planes, strict=True):
        values = channel[usable]
        require_finite("the observed part of image", values)
        low, high = usual_range(values)
        for window in _around_holes(known):
            part, is_source = channel[window], usable[window]
            unit = np.zeros(part.shape, np.float32)
            if low < high and is_source.any():
                unit[is_source] = (part[is_source].clip(low, high) - low) / (high - low)
                smooth = _fill_smoothly(unit, is_source.astype(np.float32))
                in_tiles(restore, [smooth, is_source], unit, "Inpainting" if verbose else None)
            np.copyto(part, low + (high - low) * unit.astype(float), where=~known[window])
    return result


def _find_hidden_values(channels: Array, observed: Array) -> Array:
    """Mark the colors of fully transparent pixels, unless they are all that a channel has."""
    is_hidden = np.zeros(channels.shape, bool)
    is_hidden[..., :-1] = observed[..., -1:] & (channels[..., -1:] == 0)
    return is_hidden & (observed & ~is_hidden).any(axis=(0, 1))


def _around_holes(known: Array) -> list[tuple[slice, ...]]:
    """Return windows that share no pixel, and hold each missing one with its surroundings."""
    starts = [np.arange(0, side, _SURROUNDINGS) for side in known.shape]
    is_whole = np.logical_and.reduceat(np.logical_and.reduceat(known, starts[1], axis=1), starts[0])
    is_needed = ndimage.binary_dilation(~is_whole, np.ones((3, 3)))
    # Filling each group's box may join it to another.
    while True:
        boxes = ndimage.find_objects(ndimage.label(is_needed)[0])
        if all(is_needed[box].all() for box in boxes):
            break
        for box in boxes:
            is_needed[box] = True
    return [
        tuple(slice(_SURROUNDINGS * cells.start, _SURROUNDINGS * cells.stop) for cells in box)
        for box in boxes
    ]


def _fill_smoothly(sums: Array, weights: Array) -> Array:
    """Fill each gap from the finest level of a pyramid that knows something of it."""
    if weights.min() > 0:
        return sums / weights
    halves = (np.asarray(Image.fromarray(array).reduce(2)) for array in (sums, weights))
    coarse = Image.fromarray(_fill_smoothly(*halves)).resize(
        sums.shape[::-1], Image.Resampling.BILINEAR
    )
    return np.divide(sums, weights, out=np.array(coarse), where=weights > 0)
