"""A filter for the correlated, non-stationary noise that a camera's processing or JPEG leaves."""

from collections.abc import Sequence

from scipy import fft

from sparsecode._validation import Array
from sparsecode.restore.passes import GroupFilter, Pass, Planes, filter_groups
from sparsecode.restore.white import Restorer, white_restorer

_LARGE_PATCH = 20
# A small patch cannot tell a speck of grain from a detail.
_PASSES = (
    Pass(GroupFilter("shrink", _LARGE_PATCH, step=8, radius=27), 1.0, 1.0, weight=0.3),
    Pass(GroupFilter("shrink", 6), 0.3, 0.35, weight=0.7),
)
# What the filter leaves of grain is blotches of about this share of its level, which a second
# filter takes out at half the size.
_BLOTCHES = 0.4


def grain_restorer(
    colours: Array, planes: Planes, level: float, method: str, n_threads: int | None
) -> Restorer:
    """Return the function that denoises a tile, for grain of that level in the planes' units."""

    def restorer_at(sigma: float, examples: Array | None) -> Restorer:
        if method != "best":
            return white_restorer(examples, planes, sigma, method, n_threads)
        own = planes.precise_enough_for(sigma)

        def restore(tile: Array) -> Array:
            noisy = own.of(tile)
            return own.to_pixels(filter_groups(noisy, noisy, _PASSES, sigma, n_threads))

        return restore

    # A mean of four pixels has half their white noise.
    fine, coarse = restorer_at(level, colours), restorer_at(_BLOTCHES * level / 2, None)

    def restore_at_two_sizes(tile: Array) -> Array:
        smooth = fine(tile)
        small = _resized(smooth, [max(_LARGE_PATCH, side // 2) for side in tile.shape[-3:-1]])
        return smooth + _resized(coarse(small) - small, tile.shape[-3:-1])

    return restore_at_two_sizes


def _resized(pixels: Array, size: Sequence[int]) -> Array:
    """Resample by cutting or padding the cosine transform, which neither blurs nor aliases."""
    spectrum = fft.dctn(pixels, axes=(-3, -2), norm="forward")
    return fft.idctn(spectrum, s=size, axes=(-3, -2), norm="forward")
