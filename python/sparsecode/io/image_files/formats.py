"""The table of formats: how each is recognized, which library handles it, and what it holds."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from sparsecode.io.image_files import deep_samples, pillow, pnm
from sparsecode.io.image_files.page import Page, PageReader
lazy from sparsecode.io.image_files import tiff_reading, tiff_writing


class Format(NamedTuple):
    name: str
    signature: bytes
    """A pattern that the start of such a file matches."""
    suffixes: str
    open_pages: Callable[[Path], AbstractContextManager[list[PageReader]]]
    write_pages: Callable[[Path, Sequence[Page]], None] | None = None
    dtypes: tuple[str, ...] | None = ("uint8",)
    """The sample types that are written. None stands for all."""
    features: tuple[str, ...] = ()
    max_side: int = 2**31 - 1


_METADATA = ("EXIF", "colour profile", "resolution")
_DEEP = ("uint8", "uint16")
FORMATS = (
    Format(
        "PNG", rb"\x89PNG", ".png", partial(pillow.open_pages, PngImageFile),
        pillow.write_png, _DEEP, ("alpha", *_METADATA),
    ),
    Format(
        "TIFF", rb"II[*+]\0|MM\0[*+]", ".tif .tiff", lambda path: tiff_reading.open_pages(path),
        lambda path, pages: tiff_writing.write_pages(path, pages), None,
        ("alpha", "data channels", "pages", *_METADATA),
    ),
    Format(
        "JPEG", rb"\xff\xd8\xff", ".jpg .jpeg .jpe .jfif",
        partial(pillow.open_pages, JpegImageFile), pillow.write_jpeg,
        features=_METADATA, max_side=65_500,
    ),
    Format(
        "WEBP", rb"RIFF....WEBP", ".webp", partial(pillow.open_pages, WebPImageFile),
        pillow.write_webp, features=("alpha", *_METADATA), max_side=16_383,
    ),
    Format(
        "BMP", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", ".bmp",
        partial(pillow.open_pages, BmpImageFile), pillow.write_bmp, features=("resolution",),
    ),
    Format(
        "PNM", rb"P[1-6fF]\s*(?:#|\s\d)", ".pgm .ppm .pnm .pbm", pnm.open_pages,
        pnm.write_pages, _DEEP, ("units",),
    ),
    Format("GIF", rb"GIF8[79]a", ".gif", partial(pillow.open_pages, GifImageFile)),
    Format("JPEG2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", ".jp2", deep_samples.open_jpeg2000),
    Format(
        "AVIF", rb"....ftyp(?:....){0,8}avi[fs]", ".avif",
        partial(pillow.open_pages, AvifImageFile),
    ),
)  # fmt: skip
FORMAT_OF_SUFFIX = {suffix: entry for entry in FORMATS for suffix in entry.suffixes.split()}
# A file with one of these suffixes is an image even if it does not open, so none is skipped unseen.
_IMAGE_SUFFIXES = (*FORMAT_OF_SUFFIX, ".heic", ".heif")


def detect_format(path: Path) -> Format | None:
    """Return a file's format by its content, as suffixes are often wrong."""
    with path.open("rb") as file:
        header = file.read(64)
    return next((entry for entry in FORMATS if re.match(entry.signature, header, re.DOTALL)), None)


def is_image_file(path: Path) -> bool:
    """Return whether a file has the suffix or the signature of an image."""
    if path.name.lower().endswith(_IMAGE_SUFFIXES):
        return True
    try:
        return path.is_file() and detect_format(path) is not None
    except OSError:
        return False


def is_writable_format(path: Path) -> bool:
    entry = FORMAT_OF_SUFFIX.get(path.suffix.lower())
    return entry is not None and entry.write_pages is not None
