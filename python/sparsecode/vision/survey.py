"""One look at every image before the long work: is it whole, and what is it like?"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsecode._validation import Array
from sparsecode.io.image_files import Page
from sparsecode.io.images import ImageLike, resize_within
from sparsecode.io.value_ranges import Levels, ValueRanges, choose_value_ranges
from sparsecode.vision.streaming import Workers, read_levels, read_page, read_pixels, scale_image

# Large photographs are slow to decode, so their small copies are kept, up to this many bytes.
_MOST_KEPT = 2**29
_SIDE_FOR_CHECKS = 64


@dataclass
class Survey:
    """What is known of some images.

    Attributes
    ----------
    images : list
        The images, or smaller copies that stand for them.
    fingerprints : array of uint64
        A hash of each one's pixels.
    side : int
        The median of their longest sides.
    has_color, has_detail : bool
        Whether any image is not grey, and whether any is not all of one colour.
    value_ranges : mapping
        Their black and white levels.
    """

    images: list[ImageLike]
    fingerprints: Array
    side: int
    has_color: bool
    has_detail: bool
    value_ranges: ValueRanges = frozendict()


class _Look(NamedTuple):
    fingerprint: int
    side: int
    has_color: bool
    has_detail: bool
    levels: Levels | None
    small_copy: Page | None


def survey_images(images: Sequence[ImageLike], max_side: int | None, workers: Workers) -> Survey:
    """Decode all the images. If any are damaged, the error names them all.

    Black and white are chosen from the images, unless ``workers`` has them already.
    """
    kept, looks, room = [*images], [], _MOST_KEPT
    ranges = workers.value_ranges
    look_at = partial(_look, max_side, workers.are_local, ranges)
    for number, look in enumerate(
        replace(workers, value_ranges=None).map(look_at, images, "Reading")
    ):
        if look.small_copy is not None and (room := room - look.small_copy.pixels.nbytes) >= 0:
            kept[number] = look.small_copy
        looks.append(look[:-1])
    fingerprints, sides, colors, details, levels = zip(*looks, strict=True)
    if ranges is None:
        ranges = choose_value_ranges(levels)
        if "uint8" in ranges:  # The small copies took 255 for white.
            kept = [*images]
    side = int(np.median(sides))
    return Survey(kept, np.array(fingerprints, np.uint64), side, any(colors), any(details), ranges)


def shrunk(image: ImageLike, max_side: int | None) -> Page:
    """Decode and check an image once for encoders that need no more than ``max_side``."""
    if max_side is None:
        return read_page(image)
    pixels = read_pixels(image, None, max_side)
    if max(pixels.shape[:2]) > max_side:
        pixels = resize_within(pixels, None, max_side).astype(np.float16)  # to keep twice as many
    return Page(pixels, white=1)


def has_color(image: ImageLike) -> bool:
    pixels = read_pixels(image, None, _SIDE_FOR_CHECKS)
    return bool(np.any(pixels != pixels[..., :1]))


def _look(max_side: int | None, keep: bool, ranges: ValueRanges | None, image: ImageLike) -> _Look:
    page = read_page(image)
    digest = hashlib.sha256(repr(page.pixels.shape).encode())
    digest.update(np.ascontiguousarray(page.pixels).data)
    levels = read_levels(page) if ranges is None else None
    if ranges is None:
        # The data set's range is not known yet, so the image's own serves for the checks.
        ranges = choose_value_ranges([levels])
        keep = keep and not ranges
    small = shrunk(scale_image(page, ranges) if ranges else page, max_side)
    side = max(page.pixels.shape[:2])
    return _Look(
        int.from_bytes(digest.digest()[:8], "little"),
        side,
        has_color(small),
        bool(np.any(page.pixels[::2] != page.pixels[0, 0])),
        levels,
        small if keep and side > (max_side or side) else None,
    )
