"""The black and white levels of a data set, which all of its images share."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sparsecode._validation import Array, require_finite
from sparsecode.io.image_files import Page
from sparsecode.io.images import split_visible_channels, to_pixels

ValueRanges = Mapping[str, tuple[float, float]]
"""Black and white for each sample type, or for each of the kinds "integer" and "float"."""

_MAX_SAMPLED_VALUES = 1 << 12
# The fractions of each image's values, and of the images, that may be outliers at either end.
_OUTLYING_VALUES, _OUTLYING_IMAGES = 0.001, 0.02
# The conventional range is accepted if the data span this fraction of it.
_MIN_CONTRAST = 1 / 8
# Scaled values are clipped to these bounds, so that a hot pixel weighs like a highlight.
_MIN_VALUE, _MAX_VALUE = -0.5, 1.5


class Levels(NamedTuple):
    """The range of an image's values, with and without its outliers."""

    kind: str
    minimum: float
    low: float
    high: float
    maximum: float


def _get_kind(colors: Array) -> str:
    if colors.itemsize == 1:
        return colors.dtype.name
    return "float" if colors.dtype.kind == "f" else "integer"


def measure_levels(page: Page) -> Levels | None:
    """Return None for an image that states its own white."""
    colors = split_visible_channels(page)[0]
    if page.white or colors.dtype == bool:
        return None
    minimum, maximum = float(colors.min()), float(colors.max())
    if colors.itemsize == 1:  # An outlier can only widen their range to the conventional one.
        return Levels(_get_kind(colors), minimum, minimum, maximum, maximum)
    require_finite("image", colors)
    step = 1 + int(np.sqrt(colors.size / _MAX_SAMPLED_VALUES))
    values = np.sort(colors[::step, ::step].astype(float), axis=None)
    rank = min(1 + int(_OUTLYING_VALUES * len(values)), (len(values) - 1) // 2)
    return Levels(_get_kind(colors), minimum, values[rank], values[-1 - rank], maximum)


def choose_value_ranges(levels: Iterable[Levels | None]) -> dict[str, tuple[float, float]]:
    """Return black and white for each kind of sample, except uint8 that spans 0 to 255."""
    groups = defaultdict(list)
    for kind, *values in filter(None, levels):
        groups[kind].append(values)
    ranges = {kind: _choose_range(kind, np.sort(rows, axis=0)) for kind, rows in groups.items()}
    return {kind: ends for kind, ends in ranges.items() if (kind, ends) != ("uint8", (0, 255))}


def _choose_range(kind: str, sorted_levels: Array) -> tuple[float, float]:
    """Return 0 to 1, or 0 to a power of two, if the data fill that, and else their own range."""
    count = len(sorted_levels)
    rank = 0 if count < 10 else 1 + int(_OUTLYING_IMAGES * count)
    low, high = float(sorted_levels[rank, 1]), float(sorted_levels[-1 - rank, 2])
    if low >= high:  # The images are sparse, so their outliers are the signal.
        low, high = float(sorted_levels[0, 0]), float(sorted_levels[-1, 3])
    bit_count = max(8, int(max(high, 0)).bit_length())
    white = (
        1.0
        if kind == "float" and high <= _MAX_VALUE
        else 2.0 ** (16 if bit_count == 15 else bit_count) - 1
    )
    if low == high:
        return min(low, 0), max(high, white)
    is_conventional = low >= _MIN_VALUE * (white == 1) and high - low >= _MIN_CONTRAST * white
    return (0, white) if is_conventional else (low, high)


def apply_value_range(page: Page, ranges: ValueRanges) -> Page:
    """Return the image scaled to about 0 to 1, or as it is if ``ranges`` has no entry for it."""
    colors, alpha = split_visible_channels(page)
    ends = ranges.get(colors.dtype.name) or ranges.get(_get_kind(colors))
    if ends is None or page.white:
        return page
    require_finite("image", colors)
    black, white = ends
    values = colors.astype(np.promote_types(colors.dtype, np.float32))
    unit = ((values - black) / (white - black)).clip(_MIN_VALUE, _MAX_VALUE).astype(np.float32)
    if alpha.size:
        # Alpha has the range of the colours, or of its own type.
        opacity = alpha / white if 1 < alpha.max() <= white else to_pixels(alpha)
        unit = np.dstack([unit, opacity.astype(np.float32)])
    return Page(unit, white=1)
