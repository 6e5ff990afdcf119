"""The samples that Pillow would cut to 8 bits or misread, through imagecodecs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image, PngImagePlugin
lazy import imagecodecs

from sparsecode._validation import Array
from sparsecode.io.image_files.page import (
    Page,
    PageReader,
    check_size,
    convert_cmyk,
    expand_depth,
    orient_pixels,
)

Decoder = Callable[[int], tuple[Array, int | None]]
"""Takes a frame's index, and returns its samples as they are stored, and their white."""
# The signature and the IHDR chunk.
_PNG_HEADER_SIZE = 33


def make_decoder(image: Any, content: bytes) -> Decoder | None:
    """Return a decoder if the file that Pillow has opened as ``image`` has over 8 bits."""
    is_plain_grey = image.mode == "I;16" and not image.has_transparency_data
    if image.format == "PNG" and ";16" in image.png.im_rawmode and not is_plain_grey:
        shape = (image.n_frames, image.height, image.width, -1)
        decode_frames = cache(lambda: imagecodecs.apng_decode(content).reshape(shape))
        return lambda index: (decode_frames()[index], None)
    if image.format == "AVIF" and (bits := imagecodecs.avif_info(content)["bitspersample"]) > 8:
        return lambda index: expand_depth(imagecodecs.avif_decode(content, index), bits)
    return None


@contextmanager
def open_jpeg2000(path: Path) -> Iterator[list[PageReader]]:
    content = path.read_bytes()
    info = imagecodecs.jpeg2k_info(content)
    check_size(*info["shape"])
    samples = imagecodecs.jpeg2k_decode(content)
    # The header of a palette image describes its indices.
    is_palette = samples.shape != info["shape"]
    samples, white = (samples, None) if is_palette else expand_depth(samples, info["bitspersample"])
    if info["colorspace"] == imagecodecs.JPEG2K.CLRSPC.CMYK:
        samples = convert_cmyk(samples)
    page = Page(orient_pixels(samples, 1), "JPEG2000", white, icc_profile=info["iccprofile"] or b"")
    yield [lambda: page]


def encode_png(pixels: Array, options: dict[str, Any]) -> bytes:
    """Return a PNG of 16-bit channels, with the chunks that Pillow writes for ``options``."""
    content, chunks = bytes(imagecodecs.png_encode(pixels)), BytesIO()
    for name, body, _ in PngImagePlugin.getchunks(Image.new("L", (1, 1)), **options):
        if name not in (b"IHDR", b"IDAT", b"IEND"):
            PngImagePlugin.putchunk(chunks, name, body)
    return content[:_PNG_HEADER_SIZE] + chunks.getvalue() + content[_PNG_HEADER_SIZE:]
