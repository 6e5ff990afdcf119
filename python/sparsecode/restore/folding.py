"""A picture that is thinner than a patch, as a thicker one."""

import numpy as np

from sparsecode._validation import Array
from sparsecode.restore.passes import LARGEST_PATCH


class Folding:
    """Deals each run of ``factor`` pixels along the long side across the short one.

    Mirroring the picture would repeat its noise, which then could not be told from its content.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        """``shape`` is (..., height, width, channels)."""
        self._is_tall = shape[-3] > shape[-2]
        self._thickness, self._length = sorted(shape[-3:-1])
        factor = -(-LARGEST_PATCH // self._thickness)
        self.factor = factor if self._length >= factor * LARGEST_PATCH else 1

    def fold(self, pixels: Array) -> Array:
        if self.factor == 1:
            return pixels
        tall = pixels if self._is_tall else pixels.swapaxes(-3, -2)
        frames, channels = tall.shape[:-3], tall.shape[-1]
        widths = [(0, 0)] * len(frames) + [(0, -self._length % self.factor), (0, 0), (0, 0)]
        padded = np.pad(tall, widths, mode="reflect")
        runs = padded.reshape(*frames, -1, self.factor, self._thickness, channels).swapaxes(-3, -2)
        return runs.reshape(*frames, -1, self._thickness * self.factor, channels)

    def unfold(self, folded: Array) -> Array:
        frames, channels = folded.shape[:-3], folded.shape[-1]
        runs = folded.reshape(*frames, -1, self._thickness, self.factor, channels).swapaxes(-3, -2)
        tall = runs.reshape(*frames, -1, self._thickness, channels)[..., : self._length, :, :]
        return tall if self._is_tall else tall.swapaxes(-3, -2)
