"""Writing the pages of a TIFF through tifffile."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from tifffile import DATATYPE, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from sparsecode.io.image_files.exif import (
    DESCRIPTIVE_TAGS,
    copy_directory,
    parse_exif,
    update_xmp,
)
from sparsecode.io.image_files.page import SENSOR_WHITES, Page

# Offsets of 32 bits reach 4.29e9, which leaves room for the tags and for incompressible pixels.
_MAX_CLASSIC_BYTES = 4_000_000_000
# tifffile takes the pointers to these directories only by name.
_DIRECTORY_NAMES = {IFD.Exif: "ExifTag", IFD.GPSInfo: "GPSTag"}


def write_pages(path: Path, pages: Sequence[Page]) -> None:
    is_big = sum(page.pixels.nbytes for page in pages) > _MAX_CLASSIC_BYTES
    # Tags are copied as bytes, so the byte order is the source's.
    byteorder = pages[0].write_options.get("byteorder")
    with tifffile.TiffWriter(path, bigtiff=is_big, byteorder=byteorder, kind="generic") as writer:
        for page in pages:
            options = _get_options(page)
            options["extratags"] += _write_directories(writer, page)
            is_planar = options.get("planarconfig") == PLANARCONFIG.SEPARATE
            writer.write(np.moveaxis(page.pixels, 2, 0) if is_planar else page.pixels, **options)


def _get_options(page: Page) -> dict[str, Any]:
    if page.format == "TIFF":
        options = {key: value for key, value in page.write_options.items() if key != "byteorder"}
    else:
        tags = copy_directory(dict(parse_exif(page.exif)))
        codes = [
            code
            for code in (*DESCRIPTIVE_TAGS, Base.DateTime)
            if isinstance(tags.get(code), str | bytes)
        ]
        options = {
            "photometric": PHOTOMETRIC.RGB if page.channel_count > 2 else PHOTOMETRIC.MINISBLACK,
            "extratags": [(code, DATATYPE.ASCII, 0, tags[code], False) for code in codes],
        }
    options["extratags"] = [*options["extratags"]]
    if xmp := update_xmp(page.xmp):
        options["extratags"].append((Base.XMLPacket, DATATYPE.BYTE, len(xmp), xmp, False))
    color_count = 3 if options["photometric"] == PHOTOMETRIC.RGB else 1
    if extra_count := page.channel_count - color_count:
        others = options.get("extrasamples", [EXTRASAMPLE.UNSPECIFIED] * extra_count)[:-1]
        last = EXTRASAMPLE.UNASSALPHA if page.has_alpha else EXTRASAMPLE.UNSPECIFIED
        options["extrasamples"] = [*others, last]
        options["planarconfig"] = options.get("planarconfig") or PLANARCONFIG.CONTIG
    if page.resolution:
        options |= {"resolution": page.resolution[:2], "resolutionunit": page.resolution[2]}
    if page.white and (page.format == "TIFF" or page.white not in SENSOR_WHITES):
        options["bitspersample"] = page.white.bit_length()  # tifffile cannot compress these.
    else:
        options["compression"] = "zlib"
    return options | {"iccprofile": page.icc_profile or None, "software": False, "maxworkers": 1}


def _write_directories(writer: tifffile.TiffWriter, page: Page) -> list[tuple[Any, ...]]:
    """Write the camera and GPS directories through Pillow, and return the tags that point there."""
    layout, stream, tags = writer.tiff, writer.filehandle, parse_exif(page.exif)
    byte_order_mark = b"II" if layout.byteorder == "<" else b"MM"
    header = byte_order_mark + struct.pack(f"{layout.byteorder}H", layout.version)
    pointer_type = DATATYPE.LONG8 if layout.is_bigtiff else DATATYPE.LONG
    pointers = []
    for code, name in _DIRECTORY_NAMES.items():
        if values := tags.get_ifd(code):
            directory = ImageFileDirectory_v2(
                header.ljust(2 * layout.offsetsize, b"\0"), group=code
            )
            directory.update(copy_directory(values))
            stream.write(bytes(stream.tell() % 2))
            pointers.append((name, pointer_type, 1, stream.tell(), False))
            stream.write(directory.tobytes(stream.tell()))
    return pointers
