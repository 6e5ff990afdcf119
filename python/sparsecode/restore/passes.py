"""What all restoration shares: planes of pixels, tiles, and the core's two passes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tqdm.auto import tqdm

from sparsecode import _core
from sparsecode._validation import Array, thread_count
from sparsecode.coders import Coder
from sparsecode.encoding.local import Dictionary, warn_of

PATCH_SIZE = 8
LARGEST_PATCH = 14
_TILE = 1024
_MARGIN = 32
# A stack's tiles are smaller, as each spans several frames.
_STACK_TILE, _FRAMES_PER_TILE, _FRAME_MARGIN = 512, 24, 3
# Independent noise makes consecutive frames differ by at least √2·σ. Below this fraction of that,
# they share their noise.
_MIN_INDEPENDENT_FRACTION = 0.8
# A pixel is extreme if it lies this many times the range of nearly all others beyond that range.
_FARTHEST = 2
# As a share of the image's range, noise too faint for float32.
_FAINT = 1 / 200
# Brightness and two colour differences. Being orthonormal, they keep the noise white.
_OPPONENT_AXES = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


@dataclass(frozen=True)
class Planes:
    """The map from an image's channels to planes of about unit range, and back."""

    offset: float
    scale: float
    dtype: type = np.float64

    @classmethod
    def spanning(cls, low: float, high: float) -> Planes:
        return cls((low + high) / 2, high - low)

    def precise_enough_for(self, noise: float) -> Planes:
        return replace(self, dtype=np.float32 if noise > _FAINT else np.float64)

    def of(self, pixels: Array) -> Array:
        """Map (..., channels) to (planes, ...)."""
        unit = (pixels.astype(float) - self.offset) / self.scale
        return np.moveaxis(unit @ _OPPONENT_AXES.T if unit.shape[-1] == 3 else unit, -1, 0).astype(
            self.dtype, order="C"
        )

    def to_pixels(self, planes: Array) -> Array:
        unit = np.moveaxis(planes, 0, -1).astype(float)
        return (unit @ _OPPONENT_AXES if len(planes) == 3 else unit) * self.scale + self.offset


def usual_range(values: Array) -> tuple[float, float]:
    """Return the least and greatest value, leaving out the few that lie far from all the rest."""
    sample = (
        values.reshape(-1)[:: 1 + 2 * (values.size >> 21)] if values.flags.c_contiguous else values
    )
    rank = min(sample.size // 2, 1 + sample.size // 1000) if sample.size > 100 else 0
    low, high = map(float, np.partition(sample, [rank, -1 - rank], axis=None)[[rank, -1 - rank]])
    reach = _FARTHEST * (high - low) or math.inf
    is_usual = ~is_outside(values, low - reach, high + reach)
    return float(values.min(where=is_usual, initial=low)), float(
        values.max(where=is_usual, initial=high)
    )


def is_outside(values: Array, low: float, high: float) -> Array:
    return (values < np.float64(low)) | (values > np.float64(high))


def draw_windows(colours: Array, count: int, size: int = PATCH_SIZE) -> Array:
    """Return a fixed draw of squares from (..., height, width, channels).

    The result has shape (count, size, size, channels).
    """
    windows = sliding_window_view(pad_to_patch(colours), (size, size), axis=(-3, -2))
    total = math.prod(windows.shape[:-3])
    drawn = np.sort(np.random.default_rng(0).choice(total, min(count, total), replace=False))
    return np.moveaxis(windows[np.unravel_index(drawn, windows.shape[:-3])], 1, -1)


def result_like(pixels: Array) -> Array:
    """Return a float copy to fill in: in double only where float32 could not hold the pixels."""
    return pixels.astype(np.promote_types(pixels.dtype, np.float32))


def clip_to_type(result: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind in "iu":
        np.clip(result, np.iinfo(dtype).min, np.iinfo(dtype).max, out=result)
    return result


def _get_row_axis(array: Array) -> int:
    """Return 1 for a stack, (frames, height, width, channels), and 0 for an image or a mask."""
    return int(array.ndim == 4)


def pad_to_patch(array: Array) -> Array:
    """Mirror the height and width of an image, a mask or a stack until a patch fits."""
    widths = [(0, 0)] * array.ndim
    for axis in (_get_row_axis(array), _get_row_axis(array) + 1):
        widths[axis] = (0, max(0, LARGEST_PATCH - array.shape[axis]))
    return np.pad(array, widths, mode="symmetric") if np.any(widths) else array


def _split_axis(length: int, tile_length: int, margin: int) -> list[tuple[slice, slice, slice]]:
    """Return each tile's range, its range with margins, and the first range within the second."""
    edges = np.linspace(0, length, -(-length // tile_length) + 1).astype(int)
    ranges = []
    for start, end in pairwise(edges):
        first = max(0, start - margin)
        ranges.append(
            (slice(start, end), slice(first, end + margin), slice(start - first, end - first))
        )
    return ranges


def in_tiles(
    restore: Callable[..., Array],
    inputs: list[Array],
    out: Array,
    label: str | None,
    reach: int = 0,
) -> None:
    """Fill ``out`` by restoring overlapping tiles of the inputs, so that memory stays bounded.

    They overlap by what the filters need, and by ``reach`` more. A stack is tiled in frames too.
    """
    row_axis = _get_row_axis(out)
    side = _STACK_TILE if row_axis and len(out) > 1 else _TILE
    axes = [_split_axis(len(out), _FRAMES_PER_TILE, _FRAME_MARGIN)] if row_axis else []
    axes += [_split_axis(length, side, _MARGIN + reach) for length in out.shape[row_axis:][:2]]
    for tile in tqdm([*product(*axes)], desc=label, unit="tile", disable=label is None):
        target, window, interior = zip(*tile, strict=True)
        out[target] = restore(*(pad_to_patch(array[window]) for array in inputs))[interior]


def code_patches(
    plane: Array,
    atoms: Dictionary,
    coder: Coder,
    n_threads: int | None,
    step: int = 1,
    observed: Array | None = None,
) -> tuple[Array, Array]:
    """Return the sums and weights of the coded patches. Error bounds are mean squares."""
    sums, weights, outcomes = _core.overlay_patches(
        plane, observed, atoms._core_for(plane), coder, step, thread_count(n_threads)
    )
    warn_of(_core.describe_shortfalls(outcomes))
    return sums[0], weights


@dataclass(frozen=True)
class GroupFilter:
    """One pass that filters similar patches together; see the core's GroupFilter."""

    rule: str
    patch_size: int = PATCH_SIZE
    group_size: int = 32
    step: int = 4
    radius: int = 15
    sigma: float = 1
    n_frames: int = 1
    frame_radius: int = 6
    motion_radius: int = 3

    def apply(self, noisy: Array, pilot: Array, sigma: float, n_threads: int | None) -> Array:
        """Filter planes of shape (n_planes, [n_frames,] height, width)."""
        overlay = _core.overlay_groups32 if noisy.dtype == np.float32 else _core.overlay_groups64
        settings = replace(self, sigma=sigma, n_frames=math.prod(noisy.shape[1:-2]))
        noisy_planes, pilot_planes = (
            [plane.reshape(-1, noisy.shape[-1]) for plane in planes] for planes in (noisy, pilot)
        )
        sums, weights, _ = overlay(noisy_planes, pilot_planes, settings, thread_count(n_threads))
        return (sums / weights).reshape(noisy.shape)


@dataclass(frozen=True)
class Pass:
    """A group filter that refines the last estimate, which is also its pilot."""

    groups: GroupFilter
    noise_restored: float
    """The share of what has been removed that is put back first."""
    noise_assumed: float
    """Its σ, over the picture's."""
    weight: float = 0
    """Its share of the result. Passes err differently, so a mixture beats the last one."""


def filter_groups(
    noisy: Array, pilot: Array, passes: Sequence[Pass], sigma: float, n_threads: int | None
) -> Array:
    """Run the passes on (n_planes, [n_frames,] height, width), and mix their estimates."""
    result = np.zeros_like(noisy)
    for frames in _split_at_shared_noise(noisy[0], sigma):
        estimate = pilot[:, frames]
        for step in passes:
            target = estimate + step.noise_restored * (noisy[:, frames] - estimate)
            estimate = step.groups.apply(target, estimate, step.noise_assumed * sigma, n_threads)
            result[:, frames] += step.weight * estimate
    return result


def _split_at_shared_noise(plane: Array, sigma: float) -> list[slice]:
    """Return runs of frames whose noise is independent, or one slice for a single image.

    In a group, the noise of a repeated frame would pass for signal.
    """
    if plane.ndim == 2:
        return [slice(None)]
    min_difference = _MIN_INDEPENDENT_FRACTION * math.sqrt(2) * sigma
    starts = [i for i in range(1, len(plane)) if np.std(plane[i] - plane[i - 1]) < min_difference]
    return [slice(start, end) for start, end in pairwise([0, *starts, len(plane)])]
