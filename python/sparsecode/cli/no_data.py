"""Hides the pixels that a GeoTIFF marks as missing from the filters."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from sparsecode._validation import Array
from sparsecode.io.image_files import Page

Restorer = Callable[[Page, bool], tuple[Array, str]]
"""Takes a page and whether to show progress. Returns floats, and a line to print, if any."""


def skip_no_data(restorer: Restorer) -> Restorer:
    """Return a restorer that keeps the missing pixels, and is not affected by their value."""

    def restore_valid_pixels(page: Page, verbose: bool) -> tuple[Array, str]:
        if page.no_data is None:
            return restorer(page, verbose)
        is_missing = np.isnan(page.pixels) | (page.pixels == page.no_data)
        filled = page.pixels.copy()
        planes = (np.moveaxis(np.atleast_3d(array), -1, 0) for array in (filled, is_missing))
        for channel, channel_mask in zip(*planes, strict=True):
            for index in np.ndindex(channel.shape[:-2]):
                _fill_gaps(channel[index], channel_mask[index])
        result, report = restorer(replace(page, pixels=filled), verbose)
        return np.where(is_missing, page.pixels, result), report

    return restore_valid_pixels


def _fill_gaps(plane: Array, is_missing: Array) -> None:
    """Mirror the valid pixels into each gap, which keeps their noise and makes no edge.

    Beyond the mirror image the fill is constant, which the noise estimator skips.
    """
    plane[is_missing] = 0 if is_missing.all() else np.median(plane[~is_missing])
    if is_missing.any() and not is_missing.all():
        nearest = ndimage.distance_transform_edt(is_missing, None, False, return_indices=True)
        sources = 2 * nearest[:, is_missing] - is_missing.nonzero()
        is_inside = ((sources >= 0) & (plane.shape > sources.T).T).all(axis=0)
        plane[is_missing] = np.where(is_inside, plane[*sources * is_inside], plane[is_missing])
