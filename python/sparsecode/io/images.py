"""Images of every mode and depth, as arrays."""

import os
from typing import Any

import numpy as np
from PIL import Image

from sparsecode._validation import Array, as_real_array, require_finite
from sparsecode.io.image_files import Page, get_pixels, narrow_integers, read_page

ImageLike = Any
"""An array, a PIL image or a path."""

# Cameras and scanners of up to this depth leave the top bits of a 16-bit sample empty.
_MOST_SENSOR_BITS = 14


def to_page(image: ImageLike) -> Page:
    """Decode an image. The result stands for it in the functions here, with what its file said."""
    if isinstance(image, Page):
        return image
    if isinstance(image, str | os.PathLike):
        return read_page(image)
    if isinstance(image, Image.Image):
        return Page(get_pixels(image))
    pixels = as_real_array("image", image)
    if pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,) or pixels.size == 0:
        raise ValueError(
            f"image must have shape (height, width) or (height, width, 1 to 4), got {pixels.shape}"
        )
    return Page(pixels)


def to_array(image: ImageLike) -> Array:
    """Return upright pixels in their own type, as (height, width) or (height, width, channels)."""
    return to_page(image).pixels


def split_alpha(pixels: Array, has_alpha: bool | None = None) -> tuple[Array, Array]:
    """Return the other channels, and the alpha channel or none, both 3-D.

    By default the second of two channels or the fourth of four is alpha.
    """
    channels = np.atleast_3d(pixels)
    count = channels.shape[2] - Page(pixels, declares_alpha=has_alpha).has_alpha
    return channels[..., :count], channels[..., count:]


def split_visible_channels(page: Page) -> tuple[Array, Array]:
    """Return the grey or colour channels that descriptors see, and alpha, both 3-D."""
    if page.channel_count > 4:
        raise ValueError(f"image has {page.channel_count} channels, and must have at most 4")
    pixels = narrow_integers(page.pixels) if page.format else page.pixels
    channels, alpha = split_alpha(pixels, page.has_alpha)
    return channels[..., : 3 if channels.shape[2] >= 3 else 1], alpha


def _block_means(pixels: Array, side: int) -> Array:
    """Return float32 means over squares of pixels. Those left over at the edges are dropped."""
    if side == 1:
        return pixels.astype(np.float32, copy=False)
    height, width = (length // side for length in pixels.shape[:2])
    bands = pixels[: height * side, : width * side].reshape(height, side, width * side, -1)
    columns = bands.sum(axis=1, dtype=np.float32)
    return np.add.reduce([columns[:, first::side] for first in range(side)]) / np.float32(side**2)


def _sensor_white(pixels: Array) -> int | None:
    """Return the white of 16-bit pixels that fill only their low bits: 4095 for 12, and so on."""
    if pixels.dtype.kind not in "iu" or pixels.itemsize != 2 or pixels.min() < 0:
        return None
    bits = max(8, int(pixels.max()).bit_length())
    return 2**bits - 1 if bits <= _MOST_SENSOR_BITS else None


def _to_unit_range(pixels: Array, white: int | None, shrink: int = 1) -> Array:
    """Return float32 pixels that span 0 to 1, fewer by a whole factor on each side."""
    if white is not None:
        return _block_means(pixels, shrink) / np.float32(white)
    if pixels.dtype.kind in "fb":
        require_finite("image", pixels)
        if pixels.min() < -1 or pixels.max() > 2:
            raise ValueError(
                f"image has float pixels from {pixels.min():g} to {pixels.max():g}, but they must "
                "span 0 to 1; divide them by their full scale, or convert them to uint8"
            )
        return _block_means(pixels, shrink)
    limits = np.iinfo(pixels.dtype)
    if limits.bits > 16 and 0 < int(pixels.max()) - int(pixels.min()) <= 0xFFFF:
        raise ValueError(
            f"image has {pixels.dtype} pixels from {pixels.min()} to {pixels.max()}, which is all "
            "but flat, as integers span their type's range; convert it to uint8 or uint16"
        )
    unit = _block_means(pixels, shrink)
    if limits.min:
        unit -= limits.min
    unit /= limits.max - limits.min
    return unit


def to_pixels(
    image: ImageLike, n_channels: int | None = None, enough_side: int | None = None
) -> Array:
    """Return (height, width, 1 or 3) pixels from 0 to 1. Transparent parts show white.

    An image that is several times longer than ``enough_side`` is shrunk towards it.
    """
    page = to_page(image)
    colours, alpha = split_visible_channels(page)
    white = page.white or _sensor_white(colours)
    if alpha.size:
        # Alpha may fill all 16 bits beside colours that do not.
        opacity = _to_unit_range(alpha, page.white or _sensor_white(np.dstack([colours, alpha])))
        if opacity.min() < 1:
            colours, white = _to_unit_range(colours, white) * opacity + (1 - opacity), None
    shorter, longer = sorted(colours.shape[:2])
    pixels = _to_unit_range(colours, white, max(1, min(longer // (enough_side or longer), shorter)))
    if n_channels is None or n_channels == pixels.shape[2]:
        return pixels
    if n_channels == 3:
        return pixels.repeat(3, axis=2)
    # Luma (ITU-R BT.601), written so that equal channels give exactly their value.
    red, green, blue = np.moveaxis(pixels, 2, 0)
    return (green + 0.299 * (red - green) + 0.114 * (blue - green))[..., None]


def resize_within(pixels: Array, min_side: int | None, max_side: int | None) -> Array:
    """Scale pixels, if need be, so that their longest side is within the bounds."""
    longest = max(pixels.shape[:2])
    side = min(max(longest, min_side or 1), max_side or longest + (min_side or 0))
    if side == longest:
        return pixels
    height, width = (max(1, round(length * side / longest)) for length in pixels.shape[:2])
    planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(pixels, 2, 0)]
    return np.dstack(
        [np.asarray(plane.resize((width, height), Image.Resampling.BICUBIC)) for plane in planes]
    )
