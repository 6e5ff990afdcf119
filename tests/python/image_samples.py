"""Small images, and the helpers that the tests of image files share."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from sparsecode.cli import main

ROWS, COLUMNS = np.mgrid[:32, :48]
GRADIENT = np.dstack([3 * ROWS + 2 * COLUMNS, 5 * COLUMNS, 7 * ROWS]).astype(np.uint8)
NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
EXIF_IFD, GPS_IFD, ORIENTATION = 0x8769, 0x8825, 274


def copy_file(source, target, *options):
    """Run the denoise command, by default with sigma 0, and return ``target``."""
    assert main(["denoise", str(source), target, "--force", *(options or ("--sigma", "0"))]) == 0
    return target


def save_image(pixels, name, **options):
    Image.fromarray(pixels).save(name, **options)
    return name


def write_file(name, content):
    Path(name).write_bytes(content)
    return name


def make_exif_with_thumbnail(thumbnail, orientation):
    """Return an EXIF block whose second directory, at offset 26, points to ``thumbnail``."""
    primary = struct.pack("<HHHIII", 1, ORIENTATION, 3, 1, orientation, 26)
    second = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(thumbnail), 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + primary + second + thumbnail
