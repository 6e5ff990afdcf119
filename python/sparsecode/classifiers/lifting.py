"""Putting the rows of a table on the unit sphere, without losing their lengths."""

import numpy as np

from sparsecode._validation import Array
from sparsecode.estimator.geometry import feature_scales, is_low_dimensional, unit_rows

# The added feature, beside rows whose mean squared norm is 1.
_HEIGHT = 5.0
_MOST_FEATURES_OF_A_TABLE = 32
# Fewer samples than this lie in few dimensions whatever they are.
_LEAST_TO_SHOW_DIMENSION = 10


def on_sphere(samples: Array, lift: Array | None) -> Array:
    """Return rows of unit norm.

    A lift holds a centre and a scale for each feature. Rows are standardised by those and gain a
    constant feature, so that near directions are near points, and codes use a sample's neighbours.
    """
    if lift is None:
        return unit_rows(samples)
    lifted = np.column_stack([(samples - lift[0]) / lift[1], np.full(len(samples), _HEIGHT)])
    return unit_rows(lifted.astype(np.float32) if samples.dtype == np.float32 else lifted)


def candidate_lifts(samples: Array) -> list[Array | None]:
    """Return the lifts to choose among, and None for no lift. The likeliest comes first."""
    centre = samples.mean(axis=0, dtype=float)
    lifts: list[Array | None] = []
    for scale in feature_scales(samples):
        radius = np.linalg.norm((samples - centre) / scale) / np.sqrt(len(samples))
        lifts.append(np.stack([centre, scale * (radius or 1)]))
    return [*lifts, None] if is_table(samples) else [None, *lifts]


def has_close_neighbors(samples: Array, lift: Array) -> bool:
    """Whether a lifted sample's nearest is a better guide than many that outvote its noise."""
    return is_low_dimensional(samples / lift[1])


def is_table(samples: Array) -> bool:
    """Whether the samples have too few dimensions to give each class a subspace of its own."""
    return samples.shape[1] <= _MOST_FEATURES_OF_A_TABLE or (
        len(samples) >= _LEAST_TO_SHOW_DIMENSION and is_low_dimensional(samples)
    )
