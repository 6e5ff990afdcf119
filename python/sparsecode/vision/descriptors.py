"""Local descriptors on a regular grid."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator

from sparsecode import _core
from sparsecode._validation import Array, check_count, check_counts
from sparsecode.io.images import ImageLike, to_pixels

_MAX_PATCH_SIZE = 4096
# Below this brightness, a pixel's hue is mostly noise.
_DARK = 0.05


def patch_grid(pixels: Array, size: int, step: int) -> tuple[Array, Array, Array, Array]:
    """Return the pixels, the top and left edges of a centred grid of patches, and their centres.

    An image smaller than a patch has its border repeated, so that one patch fits.
    """
    if size > _MAX_PATCH_SIZE:
        raise ValueError(f"a patch's size must be at most {_MAX_PATCH_SIZE}, got {size}")
    sides = pixels.shape[:2]
    edges = [
        np.arange(spare % step // 2, spare + 1, step)
        for spare in (max(side - size, 0) for side in sides)
    ]
    centres = np.empty((len(edges[0]), len(edges[1]), 2), np.float32)
    centres[..., 0] = edges[0][:, None] + min(size, sides[0]) / 2
    centres[..., 1] = edges[1] + min(size, sides[1]) / 2
    if min(sides) < size:
        missing = [max(size - side, 0) for side in sides]
        pixels = np.pad(pixels, [(n // 2, n - n // 2) for n in [*missing, 0]], mode="edge")
    return pixels, edges[0], edges[1], centres.reshape(-1, 2)


def cut_patches(pixels: Array, size: int, step: int) -> tuple[Array, Array]:
    """Return the patches of any (height, width, channels) array as rows, and their centres."""
    pixels, tops, lefts, centres = patch_grid(pixels, size, step)
    # With columns and channels as one axis, NumPy copies whole lines of a patch at once.
    depth = pixels.shape[2]
    windows = sliding_window_view(pixels.reshape(len(pixels), -1), (size, size * depth))
    chosen = windows[tops[0] :: step, lefts[0] * depth :: step * depth]
    return chosen.copy().reshape(len(centres), -1), centres


class Descriptor(BaseEstimator):
    """The base of the descriptors."""

    uses_color: ClassVar[bool] = False

    def extract(self, image: ImageLike) -> tuple[Array, Array]:
        """Describe an array, a PIL image or a file.

        Returns
        -------
        descriptors : float32 array of shape (n_patches, n_features)
        positions : array of shape (n_patches, 2)
            The patches' centres as (row, column), where the image spans 0 to its height and width.
        """
        return self.describe(to_pixels(image, None if self.uses_color else 1))

    def describe(self, pixels: Array) -> tuple[Array, Array]:
        """Do `extract` on checked float32 pixels of shape (height, width, channels)."""
        raise NotImplementedError

    def _mirror_order(self, n_channels: int) -> Array | None:
        """Return the order of entries that describes a patch's mirror image, if there is one."""
        return None


class _GradientHistograms(Descriptor):
    _is_sift: ClassVar[bool]
    patch_size: int | Sequence[int]
    step: int
    root: bool

    def describe(self, pixels: Array) -> tuple[Array, Array]:
        step = check_count("step", self.step)
        parts = []
        for size in check_counts("patch_size", self.patch_size, 4):
            padded, tops, lefts, centres = patch_grid(pixels, size, step)
            parts.append(
                (
                    _core.describe(padded[..., 0], tops, lefts, size, self._is_sift, self.root),
                    centres,
                )
            )
        if len(parts) == 1:
            return parts[0]
        descriptors, positions = zip(*parts, strict=True)
        return np.concatenate(descriptors), np.concatenate(positions)

    def _mirror_order(self, n_channels: int) -> Array:
        half_turn = 4 if self._is_sift else 8
        return np.arange(128).reshape(4, 4, 8)[:, ::-1, (half_turn - np.arange(8)) % 8].ravel()


class DenseSIFT(_GradientHistograms):
    """SIFT on a grid: 4 × 4 cells of 8 orientations, from the grey image.

    Descriptors have unit norm, except that those of flat areas stay weak.

    Parameters
    ----------
    patch_size : int or sequence of int
    step : int
    root : bool
        RootSIFT: take each entry's square root, and restore the norm.
    """

    _is_sift = True

    def __init__(
        self, patch_size: int | Sequence[int] = 16, step: int = 8, root: bool = True
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.root = root


class DenseHOG(_GradientHistograms):
    """Histograms of oriented gradients: like `DenseSIFT`, but blind to which side is brighter."""

    _is_sift = False

    def __init__(
        self, patch_size: int | Sequence[int] = 16, step: int = 8, root: bool = False
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.root = root


class Patches(Descriptor):
    """Raw grey or colour patches, with values from 0 to 1, ordered by row, column and channel.

    Parameters
    ----------
    size : int
    step : int
    """

    uses_color = True

    def __init__(self, size: int = 8, step: int = 1) -> None:
        self.size = size
        self.step = step

    def describe(self, pixels: Array) -> tuple[Array, Array]:
        return cut_patches(pixels, check_count("size", self.size), check_count("step", self.step))

    def _mirror_order(self, n_channels: int) -> Array:
        return (
            np.arange(self.size**2 * n_channels).reshape(self.size, self.size, -1)[:, ::-1].ravel()
        )


class Colors(Descriptor):
    """Single pixels' colours, as saturation·(cos hue, sin hue) and half the brightness.

    Shade changes only the last, so their histogram tells surfaces apart under unlike light.

    Parameters
    ----------
    step : int
    """

    uses_color = True

    def __init__(self, step: int = 1) -> None:
        self.step = step

    def describe(self, pixels: Array) -> tuple[Array, Array]:
        values, positions = cut_patches(pixels, 1, check_count("step", self.step))
        red, green, blue = np.broadcast_to(values, (len(values), 3)).T.clip(0)
        brightness = np.maximum(np.maximum(red, green), blue)
        chroma = np.array([red - (green + blue) / 2, (green - blue) * np.float32(3**0.5 / 2)])
        return np.column_stack([*chroma / (brightness + _DARK), brightness / 2]), positions

    def _mirror_order(self, n_channels: int) -> Array:
        return np.arange(3)
