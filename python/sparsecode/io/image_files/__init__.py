"""Reading and writing of image files, through each format's reference library."""

from sparsecode.io.image_files.formats import is_image_file, is_writable_format
from sparsecode.io.image_files.page import Page, narrow_integers
from sparsecode.io.image_files.pillow import get_pixels
from sparsecode.io.image_files.reading import check_link, read_page, read_pages
from sparsecode.io.image_files.writing import check_lossless, write_pages

__all__ = [
    "Page",
    "check_link",
    "check_lossless",
    "get_pixels",
    "is_image_file",
    "is_writable_format",
    "narrow_integers",
    "read_page",
    "read_pages",
    "write_pages",
]
