"""The tags of a TIFF page that describe its image, and so belong in a copy of it."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base
from tifffile import DATATYPE, PHOTOMETRIC, PLANARCONFIG, TIFF

from sparsecode.io.image_files.exif import DESCRIPTIVE_TAGS, EXIF_ERRORS, serialize_exif
from sparsecode.io.image_files.page import INCH, NO_UNIT, Page, orient_resolution

_STORAGE_TAGS = {
    *TIFF.TAG_FILTERED,
    # `Page` has these as fields.
    Base.Orientation, Base.XResolution, Base.YResolution, Base.ResolutionUnit,
    Base.InterColorProfile, Base.XMLPacket,
    # Free space, fax and ink options, the colour map, JPEG's and LERC's parameters, and YCbCr's.
    288, 289, 292, 293, 332, 333, 334, 320, 347, *range(512, 522), 50674, *range(529, 533),
    # MetaMorph's, Zeiss's and Hamamatsu's tags hold file offsets, which a copy would invalidate.
    *range(33628, 33632), 34412, *range(65420, 65461),
}  # fmt: skip
_NO_DATA_TAG = 42113


def read_metadata(source: Any, page: Page, orientation: object) -> Page:
    """Return ``page`` with the metadata of ``source``, the TiffPage that it was decoded from."""
    tags = source.tags
    resolution = None
    if "XResolution" in tags and "YResolution" in tags:
        with suppress(ArithmeticError, TypeError):
            unit = tags.valueof("ResolutionUnit", INCH)
            resolution = orient_resolution((*source.resolution, unit), orientation)
    no_data = None
    with suppress(TypeError, ValueError):
        no_data = float(tags.valueof(_NO_DATA_TAG))
    xmp, profile = (tags[code].astuple()[3] if code in tags else b"" for code in (700, 34675))
    return replace(
        page,
        no_data=no_data,
        exif=_read_exif(source),
        icc_profile=profile,
        xmp=xmp,
        resolution=None if resolution == (1, 1, NO_UNIT) else resolution,
        write_options=_get_write_options(source, page),
    )


def _read_exif(source: Any) -> bytes:
    """Return the camera's tags as an EXIF block, without a description of the file's layout."""
    codes = {*DESCRIPTIVE_TAGS, Base.DateTime, IFD.Exif, IFD.GPSInfo}
    if source.is_shaped or source.is_imagej or source.is_ome:
        codes.remove(Base.ImageDescription)
    if not any(code in source.tags for code in codes):
        return b""
    tags, file = Image.Exif(), source.parent
    tags.endian, tags.bigtiff = file.byteorder, file.is_bigtiff
    with suppress(*EXIF_ERRORS):
        tags.load_from_fp(file.filehandle, source.offset)
        return serialize_exif(
            tags, {code: tags[code] for code in codes if isinstance(tags.get(code), str)}
        )
    return b""


def _get_write_options(source: Any, page: Page) -> dict[str, Any]:
    """Keep the layout that descriptions refer to. Plain RGB is interleaved, as viewers expect."""
    is_grey = source.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
    is_rgb = not is_grey and page.channel_count >= 3
    is_planar = source.planarconfig == PLANARCONFIG.SEPARATE and page.channel_count > 1
    is_planar = is_planar and (source.is_ome or not is_rgb)
    shape = (np.moveaxis(page.pixels, 2, 0) if is_planar else page.pixels).shape
    extratags: list[tuple[Any, ...]] = []
    for tag in source.tags:
        if tag.code not in _STORAGE_TAGS and tag.dtype not in (DATATYPE.IFD, DATATYPE.IFD8):
            code, dtype, count, value, _ = tag.astuple()
            if code == Base.ImageDescription:
                # By name, tifffile writes a tag more than once.
                code, value = tag.name, _update_description(value, source.shape == shape)
            extratags += [(code, dtype, count, value, False)] if value else []
    options = {
        "byteorder": source.parent.byteorder,
        "photometric": PHOTOMETRIC.RGB if is_rgb else PHOTOMETRIC.MINISBLACK,
        "planarconfig": PLANARCONFIG.SEPARATE if is_planar else None,
        "extratags": extratags,
    }
    if source.colormap is not None and page.pixels.ndim == 2:
        if source.photometric == PHOTOMETRIC.PALETTE:
            options |= {"photometric": PHOTOMETRIC.PALETTE, "colormap": source.colormap}
        else:  # ImageJ's lookup table for display.
            extratags.append(("ColorMap", *source.tags["ColorMap"].astuple()[1:]))
    if len(source.extrasamples) > 1:
        options["extrasamples"] = source.extrasamples
    return options


def _update_description(description: bytes, keeps_shape: bool) -> bytes:
    """Keep tifffile's record of the array's shape only where it is true of the copy."""
    with suppress(ValueError):
        layout = json.loads(description.rstrip(b"\0"))
        if isinstance(layout, dict) and "shape" in layout:
            stale_keys = ("truncated",) if keeps_shape else ("truncated", "shape", "axes")
            layout = {key: value for key, value in layout.items() if key not in stale_keys}
            return json.dumps(layout).encode() if layout else b""
    return description
