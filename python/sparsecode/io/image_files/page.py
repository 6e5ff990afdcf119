"""A decoded page of an image file, and the steps that all readers share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from sparsecode._validation import Array

# The units of a resolution, as TIFF and EXIF number them.
NO_UNIT, INCH, CENTIMETER = 1, 2, 3
# Samples of 10 to 14 bits are conventionally stored unscaled in any 16-bit file.
SENSOR_WHITES = tuple(2**bits - 1 for bits in range(10, 15))


@dataclass(frozen=True)
class Page:
    """One page of a file, or an array that stands for one.

    Attributes
    ----------
    pixels : array of shape (height, width[, channels])
        Upright, in the file's own type and units, with black lowest and alpha not multiplied in.
    format : str
        The name of the format that it was read from, if any.
    white : int, optional
        The value of white, where the file sets it below the maximum of the pixels' type.
    declares_alpha : bool, optional
        Whether the file declares its last channel as alpha. See `has_alpha`.
    no_data : float, optional
        The value that marks missing pixels.
    exif, icc_profile, xmp : bytes
        As they were stored, orientation included.
    resolution : (float, float, int), optional
        The upright pixels per unit, horizontally and vertically, and the unit.
    write_options : dict
        Arguments of the library's writer that keep the metadata particular to ``format``.
    unwritable : str
        Something in the file that no copy of this page can hold.
    """

    pixels: Array
    format: str = ""
    white: int | None = None
    declares_alpha: bool | None = None
    no_data: float | None = None
    exif: bytes = b""
    icc_profile: bytes = b""
    xmp: bytes = b""
    resolution: tuple[float, float, int] | None = None
    write_options: dict[str, Any] = field(default_factory=dict)
    unwritable: str = ""

    @property
    def channel_count(self) -> int:
        return self.pixels.shape[-1] if self.pixels.ndim > 2 else 1

    @property
    def has_alpha(self) -> bool:
        """Unless the file declares otherwise, the second of two or fourth of four is alpha."""
        return self.channel_count in (2, 4) if self.declares_alpha is None else self.declares_alpha

    @property
    def dpi(self) -> tuple[float, float] | None:
        if self.resolution is None or self.resolution[2] not in (INCH, CENTIMETER):
            return None
        horizontal, vertical, unit = self.resolution
        return (horizontal, vertical) if unit == INCH else (2.54 * horizontal, 2.54 * vertical)


PageReader = Callable[[], Page]
"""Decodes one page of an open file, so that pages can be counted before any is decoded."""


def orient_pixels(pixels: Array, orientation: object) -> Array:
    """Apply an EXIF orientation, if it is valid, and drop the axis of a single channel."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def orient_resolution(stored: tuple[Any, ...], orientation: object) -> Any:
    """Return `Page.resolution` for a stored (horizontal, vertical, unit), if that is valid."""
    try:
        horizontal, vertical, unit = float(stored[0]), float(stored[1]), int(stored[2])
    except TypeError, ValueError:
        return None
    if not (0 < horizontal < 2**32 and 0 < vertical < 2**32 and NO_UNIT <= unit <= CENTIMETER):
        return None
    is_transposed = orientation in (5, 6, 7, 8)
    return (vertical, horizontal, unit) if is_transposed else (horizontal, vertical, unit)


def expand_depth(samples: Array, bit_count: int) -> tuple[Array, int | None]:
    """Return samples of under 8 bits stretched to 8, and the white of deeper, packed ones."""
    if samples.dtype.kind not in "ub" or bit_count >= 8 * samples.itemsize:
        return samples, None
    white = 2**bit_count - 1
    if bit_count > 8:
        return samples, white
    return np.rint(np.arange(256) * 255 / white).clip(0, 255).astype(np.uint8)[
        samples.astype(np.uint8)
    ], None


def convert_cmyk(samples: Array) -> Array:
    """Return RGB, followed by any further channels, by the formula that Pillow uses."""
    white = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
    rgb = (white - samples[..., :3]) * ((white - samples[..., 3:4]) / white)
    return np.dstack([rgb if white == 1 else rgb.round(), samples[..., 4:]]).astype(samples.dtype)


def narrow_integers(pixels: Array) -> Array:
    """Return wide integers as uint16 if they fit: Pillow keeps and saves such data in 32 bits."""
    is_wide = pixels.dtype.kind in "iu" and pixels.itemsize > 1 and pixels.dtype != np.uint16
    fits = is_wide and pixels.min() >= 0 and int(pixels.max()) <= 0xFFFF
    return pixels.astype(np.uint16) if fits else pixels


def check_size(height: int, width: int, channel_count: int = 1) -> None:
    """Apply Pillow's limit, which programs already know how to raise, to each four channels."""
    limit = 2 * (Image.MAX_IMAGE_PIXELS or np.inf)
    if width * height * -(-channel_count // 4) > limit:
        raise ValueError(f"its size of {width} × {height} exceeds limit of {limit:,} pixels")
