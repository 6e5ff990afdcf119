"""From an image to its descriptors: the first half of an encoder."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparsecode._validation import Array
from sparsecode.io.images import ImageLike, resize_within
from sparsecode.parallel.lapack import multiply_matrices
from sparsecode.parallel.threads import run_interruptibly
from sparsecode.vision.descriptors import Descriptor
from sparsecode.vision.streaming import read_pixels

_ROWS_FOR_HANDEDNESS = 20_000


class Description(NamedTuple):
    descriptors: Array
    positions: Array
    """As (row, column), in an image of this shape."""
    shape: tuple[int, ...]


@dataclass
class Describer:
    descriptor: Any
    n_channels: int
    min_side: int | None
    max_side: int | None

    def __call__(self, image: ImageLike) -> Description:
        return self.describe(self.pixels(image))

    def pixels(self, image: ImageLike) -> Array:
        pixels = read_pixels(image, self.n_channels, self.max_side)
        return resize_within(pixels, self.min_side, self.max_side)

    def describe(self, pixels: Array) -> Description:
        if isinstance(self.descriptor, Descriptor):
            descriptors, positions = self.descriptor.describe(pixels)
        else:
            image = pixels[..., 0] if pixels.shape[2] == 1 else pixels
            descriptors, positions = self.descriptor.extract(image)
        return Description(descriptors, positions, pixels.shape[:2])

    def mirror_order(self) -> Array | None:
        """Return the order of entries that describes a patch's mirror image, if there is one."""
        is_own = isinstance(self.descriptor, Descriptor)
        return self.descriptor._mirror_order(self.n_channels) if is_own else None

    def mirrored(self, image: ImageLike, description: Description) -> Description:
        if (order := self.mirror_order()) is None:
            return self.describe(self.pixels(image)[:, ::-1])
        return _flipped(description, order)


def _flipped(description: Description, order: Array) -> Description:
    descriptors, positions, shape = description
    opposite = np.column_stack([positions[:, 0], shape[1] - positions[:, 1]])
    return Description(descriptors.take(order, axis=1, mode="clip"), opposite, shape)


def find_handedness(descriptors: Array, order: Array) -> Array:
    """Return the direction in which descriptors differ most from their mirror images."""
    rows = descriptors[:: -(-len(descriptors) // _ROWS_FOR_HANDEDNESS)]
    differences = rows - rows[:, order]
    scatter = multiply_matrices(differences.T, differences).astype(float)
    axis = run_interruptibly(np.linalg.eigh, scatter)[1][:, -1]
    return (axis - axis[order]).astype(np.float32)


def fold(description: Description, handedness: Array, order: Array) -> tuple[Description, int]:
    """Mirror the patches that face left, and put them last. Also return where they start.

    An image and its mirror image then have the same descriptors, so that one pass codes both, and
    no atom is spent on another's mirror image.
    """
    is_left = description.descriptors @ handedness < 0
    rows, start = np.argsort(is_left, kind="stable"), len(is_left) - np.count_nonzero(is_left)
    descriptors, positions = (own.take(rows, axis=0, mode="clip") for own in description[:2])
    left = Description(descriptors[start:], positions[start:], description.shape)
    descriptors[start:], positions[start:], _ = _flipped(left, order)
    return Description(descriptors, positions, description.shape), int(start)
