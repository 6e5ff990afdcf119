"""Which axes of an array are frames and channels, and which channel is alpha."""

from numbers import Integral
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from PIL import Image

from sparsecode._validation import Array, as_real_array
from sparsecode.io.image_files import Page
from sparsecode.io.images import ImageLike, to_page

ChannelAxis = int | Literal["auto"] | None

_MAX_AUTOMATIC_CHANNELS = 4


class ImageLayout:
    """An image or a stack, seen as (n_frames, height, width, n_channels) without its alpha.

    With ``channel_axis="auto"``, a last axis of 1 to 4 holds channels, and the second of two or the
    fourth of four is alpha. Any other 3-D array is a stack of grey frames, and any other 4-D array
    a stack with data channels last. An integer names an axis of data channels, and None means that
    there is none. A file's channels are last, and it may declare which is alpha.

    Attributes
    ----------
    pixels : array
        The input, with its own axes and dtype.
    frames : array of shape (n_frames, height, width, n_channels)
        A view of ``pixels``.
    """

    def __init__(self, image: ImageLike, channel_axis: ChannelAxis = "auto") -> None:
        is_decoded = isinstance(image, str | Image.Image | Page) or hasattr(image, "__fspath__")
        page = to_page(image) if is_decoded else Page(as_real_array("image", image))
        self.pixels = page.pixels
        shape = self.pixels.shape
        self._has_alpha = False
        if isinstance(channel_axis, str) and channel_axis == "auto":
            is_image_channel = len(shape) > 2 and (
                is_decoded or shape[-1] <= _MAX_AUTOMATIC_CHANNELS
            )
            self._has_alpha = is_image_channel and page.has_alpha
            self._channel_axis = -1 if is_image_channel or len(shape) > 3 else None
        elif channel_axis is None:
            self._channel_axis = None
        elif isinstance(channel_axis, Integral) and not isinstance(channel_axis, bool):
            self._channel_axis = normalize_axis_index(channel_axis, len(shape), "channel_axis")
        else:
            raise TypeError(
                f"channel_axis must be 'auto', an integer or None, got {channel_axis!r}"
            )
        if len(shape) - (self._channel_axis is not None) not in (2, 3) or 0 in shape:
            raise ValueError(
                f"image has shape {shape}; with channel_axis={channel_axis!r} it must have a "
                "height and a width, after an optional axis of frames, and no axis may be empty"
            )
        self.frames = self.get_frames(self.pixels)

    def make_result(self) -> Array:
        """Return a float copy of the input, in float64 only if float32 could not hold it."""
        return self.pixels.astype(np.promote_types(self.pixels.dtype, np.float32))

    def get_frames(self, array: Array) -> Array:
        """Return the view of ``array``, which has the input's shape, that matches ``frames``."""
        axis = self._channel_axis
        frames = array[..., None] if axis is None else np.moveaxis(array, axis, -1)
        frames = frames[None] if frames.ndim == 3 else frames
        return frames[..., :-1] if self._has_alpha else frames
