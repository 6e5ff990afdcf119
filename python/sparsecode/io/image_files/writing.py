"""Writing pages, and finding beforehand what a format would lose of them."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from sparsecode._text import escape_text
from sparsecode.io.files import replacing
from sparsecode.io.image_files.exif import has_descriptive_tags
from sparsecode.io.image_files.formats import FORMAT_OF_SUFFIX, FORMATS, Format, is_writable_format
from sparsecode.io.image_files.page import SENSOR_WHITES, Page

# A JPEG segment's limit, less the bytes that a resolution may add.
_MAX_JPEG_EXIF_BYTES = 65_400
# GeoTIFF's scale, tie points, transformation and keys, GDAL's no-data value, and ImageJ's metadata.
_CALIBRATION_TAGS = {33550, 33922, 34264, 34735, 42113, 50839}


def write_pages(path: Path, pages: Sequence[Page]) -> None:
    """Write pages that `check_lossless` accepted. If that fails, an older file stays whole."""
    write = _get_format(path).write_pages
    assert write is not None
    try:
        with replacing(path) as temporary:
            write(temporary, pages)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(f"cannot write {escape_text(path)}: {error.strerror}") from error


def check_lossless(path: Path, pages: Sequence[Page]) -> None:
    """Raise ValueError if the format that ``path`` names would lose something of the pages."""
    target, name = _get_format(path), escape_text(path)
    for page in pages:
        if page.icc_profile[16:20] in (b"CMYK", b"Lab "):
            raise ValueError(
                f"cannot write {name}: it would lose the image's CMYK or Lab colour profile; "
                "convert the image to RGB first"
            )
        if page.unwritable:
            raise ValueError(f"cannot write {name}: it would lose the image's {page.unwritable}")
    if losses := _list_losses(pages, target):
        names = [
            entry.name for entry in FORMATS if entry.write_pages and not _list_losses(pages, entry)
        ]
        advice = f"; use {' or '.join(names)}" if names else ""
        raise ValueError(
            f"cannot write {name}: {target.name} would lose the image's {', '.join(losses)}{advice}"
        )
    codes = {code for code, *_ in pages[0].write_options.get("extratags", ())}
    if target.name != "TIFF" and codes & _CALIBRATION_TAGS:
        warnings.warn(f"{name}: only TIFF keeps the image's GeoTIFF or ImageJ tags", stacklevel=2)


def _get_format(path: Path) -> Format:
    if not is_writable_format(path):
        raise ValueError(
            f"cannot write {escape_text(path)}: its name must end in .png, .tif, .jpg, .webp, "
            ".bmp, .pgm or .ppm"
        )
    return FORMAT_OF_SUFFIX[path.suffix.lower()]


def _list_losses(pages: Sequence[Page], target: Format) -> list[str]:
    """Test the first page only, as a format that holds several holds any of them."""
    page = pages[0]
    dtype = page.pixels.dtype.name
    is_packable = target.name == "TIFF" and page.white in [2**bits - 1 for bits in range(9, 32)]
    is_needed = {
        "pages": len(pages) > 1,
        "alpha": page.has_alpha,
        "data channels": page.channel_count - page.has_alpha not in (1, 3),
        "units": page.white not in (None, *SENSOR_WHITES) and not is_packable,
        "EXIF": has_descriptive_tags(page.exif),
        "colour profile": page.icc_profile,
        "resolution": page.dpi,
    }
    losses = [name for name, value in is_needed.items() if value and name not in target.features]
    if target.dtypes and dtype not in target.dtypes:
        losses.append(f"depth ({dtype})")
    if max(page.pixels.shape[:2]) > target.max_side:
        losses.append(f"size, which is past {target.max_side:,} pixels a side")
    if target.name == "JPEG" and len(page.exif) > _MAX_JPEG_EXIF_BYTES:
        losses.append(f"EXIF, which is past {_MAX_JPEG_EXIF_BYTES:,} bytes")
    return losses
