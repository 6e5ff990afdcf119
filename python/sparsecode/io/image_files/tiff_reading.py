"""Reading the pages of a TIFF through tifffile."""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from sparsecode._validation import Array
from sparsecode.io.image_files.page import (
    Page,
    PageReader,
    check_size,
    convert_cmyk,
    expand_depth,
    orient_pixels,
)
from sparsecode.io.image_files.pillow import get_pixels
from sparsecode.io.image_files.tiff_tags import read_metadata

_PHOTOMETRICS = (
    PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE,
    PHOTOMETRIC.SEPARATED, PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB,
)  # fmt: skip
# tifffile goes on past missing pages and pixels, and logs an error. These are the current file's.
_logged_errors: ContextVar[list[str]] = ContextVar("logged_errors")


def _capture_record(record: logging.LogRecord) -> bool:
    if (errors := _logged_errors.get(None)) is not None and record.levelno >= logging.ERROR:
        errors.append(record.getMessage())
    return errors is None


tifffile.logger().addFilter(_capture_record)


@contextmanager
def open_pages(path: Path) -> Iterator[list[PageReader]]:
    errors: list[str] = []
    with _logged_errors.set(errors), tifffile.TiffFile(path) as file:
        directories = [file.pages.get(index).aspage() for index in range(len(file.pages))]
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if not directories or (any(file.filehandle.read(file.tiff.offsetsize)) and errors):
            raise ValueError(f"it is truncated or corrupt after page {len(directories)}")
        # A camera's file has a thumbnail first, and its image in a subdirectory.
        pages = _select_images(directories) or _select_images(directories[0].pages or [])
        pages = _list_contiguous_frames(file, pages or directories[:1])
        has_mask = any(directory.is_mask for directory in directories)
        yield [partial(_read_page, path, page, has_mask) for page in pages]
        if errors:
            raise ValueError(f"it is truncated or corrupt: {errors[0]}")


def _select_images(directories: Any) -> list[Any]:
    return [page for page in directories if not page.is_reduced and not page.is_mask]


def _list_contiguous_frames(file: tifffile.TiffFile, pages: list[Any]) -> Any:
    """ImageJ, MetaMorph and tifffile can store a stack as one page whose pixels run on."""
    page = pages[0]
    if len(pages) > 1 or not page.is_contiguous or not page.nbytes:
        return pages
    count = (file.imagej_metadata or {}).get("images", 1)
    if (file.is_stk or file.is_shaped) and file.series[0].is_truncated:
        count = file.series[0].size // page.size
    if page.dataoffsets[0] + count * page.nbytes > file.filehandle.size:
        raise ValueError(f"it is truncated, and holds less than its {count} pages")
    # The other frames share how the pixels are shown, but not the description of the stack.
    tags = tifffile.TiffTags()
    for name in ("PhotometricInterpretation", "Orientation", "ColorMap"):
        if name in page.tags:
            tags.add(page.tags[name])
    for index in range(1, count):
        pages.append(frame := copy.copy(page))
        frame.dataoffsets = tuple(offset + index * page.nbytes for offset in page.dataoffsets)
        frame.tags = tags
    return pages


def _check_supported(page: Any) -> None:
    check_size(page.imagelength, page.imagewidth, page.samplesperpixel)
    if page.imagedepth > 1:
        raise ValueError(f"it is a volume of {page.imagedepth} slices; save them as pages")
    if page.photometric not in _PHOTOMETRICS:
        name = getattr(page.photometric, "name", page.photometric)
        raise ValueError(f"its colour space, {name}, is not supported; convert it to RGB")
    if page.dtype is None or page.dtype.kind == "c":
        raise ValueError("its sample type is not supported; save it as real numbers")
    ends = np.add(page.dataoffsets, page.databytecounts, dtype=float)
    if not page.size or (page.compression != 1 and ends.max() > page.parent.filehandle.size):
        raise ValueError("it is truncated or corrupt, and lacks some of its pixels")


def _read_page(path: Path, page: Any, has_mask: bool) -> Page:
    _check_supported(page)
    orientation, white = page.tags.valueof("Orientation"), None
    is_decoded_to_rgb = page.compression == COMPRESSION.JPEG and page.planarconfig == 1
    if page.photometric == PHOTOMETRIC.CIELAB or (
        page.photometric == PHOTOMETRIC.YCBCR and not is_decoded_to_rgb
    ):
        with TiffImageFile(path) as image:  # tifffile converts neither to RGB.
            image.seek(page.index)
            pixels = get_pixels(image)
    else:
        samples, white = _decode_samples(page)
        pixels = orient_pixels(samples, orientation)
    extras = page.extrasamples
    has_alpha = extras[-1] != EXTRASAMPLE.UNSPECIFIED if extras else None
    result = Page(pixels, "TIFF", white, has_alpha)
    return replace(read_metadata(page, result, orientation), unwritable="mask" * has_mask)


def _decode_samples(page: Any) -> tuple[Array, int | None]:
    """Return the stored samples as grey, RGB or data, of shape (height, width, channels)."""
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
    if samples.dtype.kind in "iu" and samples.itemsize == 8 and abs(samples * 1.0).max() >= 2**53:
        raise ValueError("its 64-bit integers reach 2^53, which is not supported")
    # A deeper colour map only displays the samples, which are measurements.
    if page.photometric == PHOTOMETRIC.PALETTE and samples.itemsize == 1:
        colors = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return np.dstack([colors.astype(np.uint8)[samples[..., 0] * 1], samples[..., 1:]]), None
    bits = page.bitspersample
    samples, white = expand_depth(samples, bits) if isinstance(bits, int) else (samples, None)
    maximum = 1 if samples.dtype.kind == "f" else white or np.iinfo(samples.dtype).max
    # tifffile also reports white as zero where the tag is missing.
    if page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE:
        grey = samples[..., 0]
        grey[...] = ~grey if samples.dtype.kind == "i" else maximum - grey
    if page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] >= 4:
        samples = convert_cmyk(samples)
    if page.extrasamples[-1:] == (EXTRASAMPLE.ASSOCALPHA,):
        colors, alpha = samples[..., :-1], samples[..., -1:] / maximum
        straight = np.divide(colors, alpha, out=np.zeros(colors.shape), where=alpha > 0)
        colors[...] = straight if maximum == 1 else straight.round().clip(0, maximum)
    return samples, white
