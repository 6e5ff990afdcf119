"""The EXIF and XMP blocks of a copy, whose pixels are upright and have changed."""

import re
import struct
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

DESCRIPTIVE_TAGS = (Base.Make, Base.Model, Base.Artist, Base.Copyright, Base.ImageDescription)
# Encoders add these to images that have no other tags.
_ENCODER_TAGS = {
    Base.ExifVersion, Base.FlashPixVersion, Base.ColorSpace, Base.ComponentsConfiguration,
    Base.ExifImageWidth, Base.ExifImageHeight, IFD.Interop,
}  # fmt: skip
_PREFIX = b"Exif\0\0"
EXIF_ERRORS = (SyntaxError, ValueError, TypeError, struct.error)


def parse_exif(block: bytes) -> Image.Exif:
    """Return the tags of a block. An invalid block has none, and does not stop the pixels."""
    with suppress(*EXIF_ERRORS):
        tags = Image.Exif()
        tags.load(block)
        return tags
    return Image.Exif()


def has_descriptive_tags(block: bytes) -> bool:
    tags = parse_exif(block)
    has_details = tags.get_ifd(IFD.GPSInfo) or tags.get_ifd(IFD.Exif).keys() - _ENCODER_TAGS
    return bool(has_details) or any(map(tags.get, DESCRIPTIVE_TAGS))


def copy_directory(tags: dict[int, Any]) -> dict[int, Any]:
    """Return tags to serialize again. Pillow reads text as Latin-1, but writes only ASCII."""
    return {
        code: value.encode("latin-1") if isinstance(value, str) and not value.isascii() else value
        for code, value in tags.items()
        if code != IFD.Interop
    }


def serialize_exif(source: Image.Exif, primary_tags: dict[int, Any]) -> bytes:
    """Return a block of ``primary_tags``, with the camera and GPS directories of ``source``."""
    tags = Image.Exif()
    tags.update(copy_directory(primary_tags))
    for code in (IFD.Exif, IFD.GPSInfo):
        if directory := source.get_ifd(code):
            tags[code] = copy_directory(directory)
    return tags.tobytes() if tags else b""


def update_exif(block: bytes, resolution: tuple[float, float, int] | None = None) -> bytes:
    """Return the block, upright, without its thumbnail, and with ``resolution`` if it is given.

    The thumbnail would show the unrestored image. If possible the bytes are patched in place, as
    maker notes hold offsets that must not move.
    """
    tags = parse_exif(block)
    codes = (Base.XResolution, Base.YResolution, Base.ResolutionUnit)
    if resolution and tuple(map(tags.get, codes)) != resolution:
        primary_tags = dict(tags) | dict(zip(codes, resolution, strict=True))
        return serialize_exif(tags, primary_tags | {Base.Orientation: 1})
    if not tags:
        return b""
    content, order = bytearray(block.removeprefix(_PREFIX)), tags.endian
    (start,) = struct.unpack_from(f"{order}I", content, 4)
    end = start + 2 + 12 * struct.unpack_from(f"{order}H", content, start)[0]
    for entry in range(start + 2, min(end, len(content) - 11), 12):
        if struct.unpack_from(f"{order}H", content, entry) == (Base.Orientation,):
            struct.pack_into(f"{order}HIHH", content, entry + 2, 3, 1, 1, 0)
    thumbnail = tags.get_ifd(IFD.IFD1)
    offset, size = (thumbnail.get(code, 0) for code in (Base.JpegIFOffset, Base.JpegIFByteCount))
    for erased in (slice(end, end + 4), slice(offset, offset + size)):
        content[erased] = bytes(len(content[erased]))
    return _PREFIX + content


def update_xmp(packet: bytes) -> bytes:
    """Return the packet, upright, or nothing if it describes an appended gain map or video."""
    if re.search(rb"hdrgm:|Container:Directory", packet):
        return b""
    return re.sub(rb"""(tiff:Orientation(?:=["']|>))\d""", rb"\g<1>1", packet)
