"""The formats that Pillow reads and writes, and PIL images as arrays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, PngImagePlugin
from PIL.ExifTags import Base

from sparsecode._validation import Array
from sparsecode.io.image_files import deep_samples
from sparsecode.io.image_files.exif import EXIF_ERRORS, update_exif, update_xmp
from sparsecode.io.image_files.page import (
    INCH,
    Page,
    PageReader,
    check_size,
    narrow_integers,
    orient_pixels,
    orient_resolution,
)

_GREY_MODES = ("1", "L", "LA", "La")
_XMP_KEYWORD = "XML:com.adobe.xmp"
_MAX_JPEG_XMP_BYTES, _MAX_JFIF_DPI = 65_504, 65_535
_START_OF_SCAN, _END_OF_IMAGE, _ARITHMETIC_FRAME = b"\xff\xda", b"\xff\xd9", b"\xff\xc9"


def get_pixels(image: Image.Image) -> Array:
    """Return a PIL image's upright pixels: grey or RGB, with alpha if it has any."""
    image.load()  # This orients a TIFF, and removes its tag.
    if image.mode == "F" or image.mode.startswith("I"):
        pixels = narrow_integers(np.asarray(image))
    else:
        mode = ("L" if image.mode in _GREY_MODES else "RGB") + "A" * image.has_transparency_data
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return orient_pixels(pixels, _get_exif(image).get(Base.Orientation))


@contextmanager
def open_pages(
    plugin: Callable[[BytesIO], ImageFile.ImageFile], path: Path
) -> Iterator[list[PageReader]]:
    """Unlike ``Image.open``, a plugin does not take a JPEG's preview or gain map for a frame."""
    content = path.read_bytes()
    stream = BytesIO(content)
    image = plugin(stream)
    check_size(image.height, image.width)
    if image.format == "PNG":
        try:
            plugin(BytesIO(content)).verify()  # Decoding skips the checksums of the pixels.
        except (OSError, SyntaxError) as error:
            raise ValueError(f"it is truncated or corrupt: {error}") from error
    if image.format == "JPEG" and not image.info.get("progressive"):
        _remove_end_marker(stream, content)
    image.decodermaxblock = len(content)  # Arithmetic decoding cannot be suspended.
    deep_frames = deep_samples.make_decoder(image, content)
    with image:
        frame_count = getattr(image, "n_frames", 1)
        yield [partial(_read_frame, image, index, deep_frames) for index in range(frame_count)]


def _remove_end_marker(stream: BytesIO, content: bytes) -> None:
    """Make a JPEG with missing data fail as truncated. ``stream`` is at the start of its scan.

    libjpeg fills a scan that ends early with grey, but without the marker it waits for more data.
    A single Huffman-coded scan needs no marker, only a few bytes to read ahead.
    """
    start = stream.tell()
    end = content.find(_END_OF_IMAGE, start)
    end = len(content.rstrip(b"\0")) if end < 0 else end
    if content.find(_START_OF_SCAN, start, end) < 0 and _ARITHMETIC_FRAME not in content[:start]:
        stream.seek(end)
        stream.write(bytes(16))
        stream.truncate()


def _get_exif(image: Image.Image) -> Image.Exif:
    with suppress(*EXIF_ERRORS):
        return image.getexif()
    return Image.Exif()


def _read_frame(image: Image.Image, index: int, decode: deep_samples.Decoder | None) -> Page:
    image.seek(index)
    try:
        pixels, white = get_pixels(image), None
    except MemoryError as error:
        size = image.width * image.height * len(image.getbands()) / 2**20
        raise MemoryError(f"would need at least {size:.1f} MiB of memory") from error
    tags, info = _get_exif(image), image.info
    orientation = tags.get(Base.Orientation)
    if decode:
        samples, white = decode(index)
        pixels = orient_pixels(samples, orientation)
    # Pillow invents 72 dpi for a JPEG that states none.
    if "dpi" in info and (image.format != "JPEG" or info.get("jfif_unit")):
        resolution = (*info["dpi"], INCH)
    else:
        resolution = (
            *map(tags.get, (Base.XResolution, Base.YResolution)),
            tags.get(Base.ResolutionUnit, INCH),
        )
    return Page(
        pixels,
        str(image.format),
        white,
        exif=info.get("exif")
        or bytes.fromhex("".join(info.get("Raw profile type exif", "").split("\n")[3:])),
        icc_profile=info.get("icc_profile") or b"",
        xmp=info.get("xmp") or b"",
        resolution=orient_resolution(resolution, orientation),
        write_options=_get_write_options(image),
    )


def _get_write_options(image: Any) -> dict[str, Any]:
    """Return a JPEG's comment and IPTC segments, or a PNG's text and colour chunks."""
    if image.format == "JPEG":
        bodies = [body for name, body in image.applist if name == "APP13"]
        extra = b"".join(b"\xff\xed" + (len(body) + 2).to_bytes(2) + body for body in bodies)
        return {"comment": image.info.get("comment"), "extra": extra}
    if image.format != "PNG":
        return {}
    chunks = PngImagePlugin.PngInfo()
    for name, key in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if key in image.info:
            chunks.add(name, np.rint(np.ravel(image.info[key]) * 1e5).astype(">u4").tobytes())
    if "srgb" in image.info:
        chunks.add(b"sRGB", bytes([image.info["srgb"]]))
    for key, text in image.text.items():
        if key not in (_XMP_KEYWORD, "Raw profile type exif"):
            chunks.add_text(key, text)
    return {"pnginfo": chunks}


def _save_page(path: Path, page: Page, format_name: str, **options: Any) -> None:
    """Encode in memory, as Pillow's encoders do not report every failed write."""
    options = (page.write_options if page.format == format_name else {}) | options
    options["icc_profile"] = page.icc_profile
    if page.pixels.itemsize > 1 and page.pixels.ndim == 3:
        path.write_bytes(deep_samples.encode_png(page.pixels, options))
        return
    Image.fromarray(page.pixels).save(buffer := BytesIO(), format_name, **options)
    path.write_bytes(buffer.getbuffer())


def write_png(path: Path, pages: Sequence[Page]) -> None:
    (page,) = pages
    chunks = PngImagePlugin.PngInfo()
    chunks.chunks += page.write_options.get("pnginfo", chunks).chunks
    if xmp := update_xmp(page.xmp):
        chunks.add_itxt(_XMP_KEYWORD, xmp)
    _save_page(path, page, "PNG", exif=update_exif(page.exif), dpi=page.dpi, pnginfo=chunks)


def write_jpeg(path: Path, pages: Sequence[Page]) -> None:
    (page,) = pages
    dpi = page.dpi or (0, 0)
    # JFIF holds whole dots per inch, and EXIF any resolution.
    is_whole = max(dpi) <= _MAX_JFIF_DPI and np.allclose(dpi, np.round(dpi), rtol=1e-3, atol=0)
    exif = update_exif(page.exif, None if is_whole else page.resolution)
    xmp = update_xmp(page.xmp) if len(page.xmp) <= _MAX_JPEG_XMP_BYTES else b""
    options = {"quality": 95, "subsampling": 0, "dpi": dpi if is_whole else (0, 0)}
    _save_page(path, page, "JPEG", exif=exif, xmp=xmp, **options)


def write_webp(path: Path, pages: Sequence[Page]) -> None:
    (page,) = pages
    exif = update_exif(page.exif, page.dpi and page.resolution)
    _save_page(path, page, "WEBP", exif=exif, xmp=update_xmp(page.xmp), lossless=True, exact=True)


def write_bmp(path: Path, pages: Sequence[Page]) -> None:
    (page,) = pages
    _save_page(path, page, "BMP", dpi=page.dpi or (0, 0))
