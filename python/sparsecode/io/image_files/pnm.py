"""PGM, PPM and PFM files in their own units. Pillow would scale them, and cut colour to 8 bits."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from sparsecode.io.image_files import pillow
from sparsecode.io.image_files.page import Page, PageReader, check_size, orient_pixels

_COMMENT = rb"#[^\r\n]*+"
# The kind, the width, the height, and the maximum or a float map's scale.
_HEADER = re.compile(
    rb"P([2356fF])" + rb"(?:\s|%b)++([^\s#]++)" % _COMMENT * 3 + rb"(?:%b)?\s" % _COMMENT
)


@contextmanager
def open_pages(path: Path) -> Iterator[list[PageReader]]:
    content = path.read_bytes()
    if content.startswith((b"P1", b"P4")):
        with pillow.open_pages(PpmImageFile, path) as readers:
            yield readers
    else:
        yield [lambda: _decode_page(content)]


def _decode_page(content: bytes) -> Page:
    if (header := _HEADER.match(content)) is None:
        raise ValueError("its header is truncated or corrupt")
    kind, width, height, maximum = header[1], int(header[2]), int(header[3]), float(header[4])
    check_size(height, width)
    is_float, count = kind in b"fF", height * width * (3 if kind in b"36F" else 1)
    if min(width, height) < 1 or not (is_float or 1 <= maximum <= 0xFFFF):
        raise ValueError(f"its header has the invalid values {width}, {height} and {maximum:g}")
    stored = np.dtype(("<f4" if maximum < 0 else ">f4") if is_float else _get_stored_type(maximum))
    body = content[header.end() :]
    if kind in b"23":
        samples = np.array(re.sub(_COMMENT, b"", body).split()[:count], stored)
    else:
        samples = np.frombuffer(body, stored, min(count, len(body) // stored.itemsize))
    if len(samples) < count:
        raise ValueError(f"it is truncated, with {len(samples)} of its {count} samples")
    pixels = samples.astype(stored.newbyteorder("=")).reshape(height, width, -1)
    white = None if is_float or maximum in (0xFF, 0xFFFF) else int(maximum)
    return Page(orient_pixels(pixels[::-1] if is_float else pixels, 1), "PNM", white)


def _get_stored_type(white: float) -> str:
    return "u1" if white <= 0xFF else ">u2"


def write_pages(path: Path, pages: Sequence[Page]) -> None:
    (page,) = pages
    (height, width), white = page.pixels.shape[:2], page.white or np.iinfo(page.pixels.dtype).max
    header = f"P{6 if page.channel_count == 3 else 5}\n{width} {height}\n{white}\n".encode()
    path.write_bytes(header + page.pixels.astype(_get_stored_type(white)).tobytes())
