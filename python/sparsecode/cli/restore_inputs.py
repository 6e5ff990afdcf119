"""Reads the mask of the inpaint command and the kernel of the deblur command."""

from pathlib import Path

from sparsecode._text import escape_text
from sparsecode._validation import Array
from sparsecode.cli.messages import say
from sparsecode.io.image_files import read_page
from sparsecode.io.images import split_visible_channels
from sparsecode.restore.kernels import prepare_kernel


def read_mask(path: Path) -> Array:
    """Return a boolean (height, width) array that is True at the pixels to fill."""
    is_selected = _read_drawing(path).any(axis=2)
    if is_selected.all():
        raise ValueError(
            f"the mask {escape_text(path)} has no zero pixel, so nothing would be known"
        )
    if not is_selected.any():
        say(
            "warning",
            f"the mask {path} selects no pixel, so nothing is filled; pixels to fill must be "
            "non-zero and not transparent",
        )
    return is_selected


def read_kernel(path: Path) -> Array:
    """Return a kernel without its background and zero padding, scaled to sum to 1."""
    drawing = _read_drawing(path).mean(axis=2)
    try:
        kernel = prepare_kernel(drawing)
    except ValueError as error:
        raise ValueError(f"{escape_text(path)}: {error}") from error
    return kernel / kernel.sum()


def _read_drawing(path: Path) -> Array:
    """Return the colors times alpha, or alpha alone if the drawing is black on transparent."""
    colors, alpha = (part.astype(float) for part in split_visible_channels(read_page(path)))
    if not alpha.size:
        return colors
    drawing = colors * alpha
    return drawing if drawing.any() or alpha.min() == alpha.max() else alpha
