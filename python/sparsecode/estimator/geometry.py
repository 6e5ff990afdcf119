"""Facts about a table of samples that decide how distances in it should be measured."""

import numpy as np

from sparsecode._validation import Array
from sparsecode.parallel.threads import run_interruptibly

_MOST_DIMENSIONS_FOR_LOW = 4
_ROWS_FOR_SPECTRUM = 300


def first_copies(rows: Array) -> Array:
    """Return for each row the number of the first that equals it."""
    contiguous = np.add(rows, 0, order="C")  # which also makes −0 into 0
    as_bytes = contiguous.view(np.dtype((np.void, contiguous[0].nbytes))).ravel()
    _, firsts, groups = run_interruptibly(
        np.unique, as_bytes, return_index=True, return_inverse=True
    )
    return firsts[groups]


def distinct_rows(rows: Array) -> Array:
    return np.unique(first_copies(rows))


def unit_rows(samples: Array) -> Array:
    """Return float rows of unit norm, whatever their scale. A row of zeros stays zero."""
    rows = samples.astype(np.float32 if samples.dtype == np.float32 else float)
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    rows /= np.where(peaks > 0, peaks, 1)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1)[:, None]
    return rows


def _ranges(samples: Array) -> Array:
    return samples.max(axis=0).astype(float) - samples.min(axis=0)


def has_unlike_units(samples: Array) -> bool:
    """Whether the widest feature outweighs all the rest four times, were they of median width."""
    ranges = _ranges(samples)
    ranges = ranges[ranges > 0]
    return len(ranges) > 1 and bool(
        ranges.max() > 2 * np.sqrt(len(ranges)) * np.quantile(ranges, 0.5, method="lower")
    )


def feature_scales(samples: Array) -> list[Array]:
    """Return two divisors for the features, the likelier first: a common one, and each one's own.

    Pixels share a unit, and standardising them would amplify the quiet ones.
    """
    ranges = _ranges(samples)
    varies = ranges > 0
    common = np.full(len(ranges), ranges.max() or 1)
    own = common.copy()
    own[varies] = ranges[varies] * (samples[:, varies] / ranges[varies]).std(axis=0)
    return [own, common] if has_unlike_units(samples) else [common, own]


def is_low_dimensional(samples: Array) -> bool:
    """Whether a few principal components hold nine tenths of the variance."""
    rows = samples[:: -(-len(samples) // _ROWS_FOR_SPECTRUM)]
    spreads = run_interruptibly(np.linalg.svdvals, rows - rows.mean(axis=0, dtype=float))
    largest = float(spreads[0]) or 1.0
    variances = np.square(spreads / largest)
    return bool(variances[:_MOST_DIMENSIONS_FOR_LOW].sum() >= 0.9 * variances.sum())
