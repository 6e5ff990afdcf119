import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from sparsecode import _core
from sparsecode._validation import Array, check_count
from sparsecode.estimator.base import RandomState
from sparsecode.estimator.inputs import checked_samples
from sparsecode.learners import KMeans

# A floor under the variances keeps a component from closing in on flat patches. It is a share of
# the data's mean variance, or if that is less, of the feature's median variance within components.
_FLOOR_OF_TOTAL = 0.01
_FLOOR_OF_WITHIN = 0.25
# The core sums squares in float32, which cannot resolve a smaller share of a typical one.
_RESOLUTION = 1e-4
# A feature whose spread is this far from the median feature's is taken to have another unit.
_UNLIKE_SPREAD = 10
_ROWS_FOR_UNITS = 10_000


@dataclass
class Prepared:
    """A mixture as the core takes it: in float32, about a centre, and in units near 1."""

    centre: Array
    unit: Array
    means: Array
    variances: Array
    likelihoods: _core.Dictionary32  # rows whose products with (x², x, 1) are log-likelihoods


class Mixture(BaseEstimator):
    """A diagonal Gaussian mixture. As an `ImageEncoder`'s learner, it gives Fisher vectors.

    Each descriptor is shared among its likeliest components, and its standardised residuals z are
    pooled: share·z and share·(z² − 1)/√2.

    Parameters
    ----------
    n_atoms : int
        The number of components.
    n_best : int
        How many share a descriptor.
    n_iter : int
        Steps of expectation-maximisation, after k-means.
    random_state : int, optional
    n_threads : int, optional

    Attributes
    ----------
    components_, variances_ : arrays of shape (n_atoms, n_features)
    weights_ : array of shape (n_atoms,)
    """

    def __init__(
        self,
        n_atoms: int = 128,
        n_best: int = 5,
        *,
        n_iter: int = 10,
        random_state: RandomState = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.n_best = n_best
        self.n_iter = n_iter
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit the mixture to the rows of ``X``."""
        given = checked_samples(self, X, dtype=[np.float64, np.float32])
        centre, unit = _centre_and_unit(given)
        descriptors = _in_units(given, centre, unit)
        start = KMeans(
            self.n_atoms, n_iter=10, random_state=self.random_state, n_threads=self.n_threads
        ).fit(descriptors)
        highest_floor = _FLOOR_OF_TOTAL * descriptors.var(axis=0, dtype=float).mean() or 1.0
        means = start.components_
        within = 2 * start.history_[-1] / descriptors.shape[1]
        variances = np.full(means.shape, within + min(highest_floor, within + _RESOLUTION))
        weights = np.full(len(means), 1 / len(means))
        one_cell = np.zeros((len(descriptors), 1), np.int32)
        for _ in range(check_count("n_iter", self.n_iter, 0)):
            likelihoods = _likelihoods(means, variances, weights)
            squares, sums, masses = (
                part[0].astype(float)
                for part in self._moments(descriptors, likelihoods, one_cell, 1)
            )
            # One imagined descriptor of the old component keeps an unused one where it is.
            squares += variances + means**2
            means = (sums + means) / (masses + 1)
            variances = squares / (masses + 1) - means**2
            weights = (masses[:, 0] + 1) / (masses + 1).sum()
            floor = np.minimum(highest_floor, _FLOOR_OF_WITHIN * np.median(variances, axis=0))
            variances = np.maximum(variances, floor.clip(_RESOLUTION))

        with np.errstate(over="ignore"):
            variances = (variances * unit**2).astype(given.dtype)
        if not np.all(np.isfinite(variances) & (variances >= np.finfo(given.dtype).tiny)):
            raise ValueError(f"X has variances beyond the range of {given.dtype}; rescale it")
        self.components_ = (centre + means * unit).astype(given.dtype)
        self.variances_, self.weights_ = variances, weights.astype(given.dtype)
        return self

    def prepare(self) -> Prepared:
        """Return the form that `pool` takes."""
        centre = np.median(self.components_, axis=0)
        unit = np.sqrt(np.median(self.variances_, axis=0))
        means, variances = _in_units(self.components_, centre, unit), self.variances_ / unit**2
        likelihoods = _likelihoods(means, variances, self.weights_)
        return Prepared(centre, unit, means, variances.astype(np.float32), likelihoods)

    def pool(self, descriptors: Array, prepared: Prepared, cells: Array, n_cells: int) -> Array:
        """Return each cell's pooled residuals."""
        descriptors = _in_units(descriptors, prepared.centre, prepared.unit)
        squares, sums, masses = self._moments(descriptors, prepared.likelihoods, cells, n_cells)
        centred = sums - masses * prepared.means
        spread = squares - (sums + centred) * prepared.means
        residuals = [
            centred / np.sqrt(prepared.variances),
            (spread / prepared.variances - masses) / math.sqrt(2),
        ]
        return np.concatenate(residuals, axis=1).reshape(n_cells, -1)

    def _moments(
        self, descriptors: Array, likelihoods: _core.Dictionary32, cells: Array, n_cells: int
    ) -> list[Array]:
        moments = _core.pool_moments(
            descriptors, likelihoods, check_count("n_best", self.n_best), cells, n_cells
        )
        size = descriptors.shape[1]
        return np.split(moments.reshape(n_cells, self.n_atoms, -1), [size, 2 * size], axis=2)


def _centre_and_unit(descriptors: Array) -> tuple[Array, Array]:
    """Return each feature's median, and a unit that features of like spread share."""
    rows = descriptors[:: -(-len(descriptors) // _ROWS_FOR_UNITS)].astype(float)
    centre = np.median(rows, axis=0)
    deviations = np.abs(rows - centre)
    # Outliers must not set the unit, unless the feature has nothing else.
    usual = np.quantile(deviations, 0.9, axis=0)
    spreads = np.where(usual > 0, usual, deviations.max(axis=0))
    common = np.quantile(spreads[spreads > 0], 0.5, method="lower") if spreads.any() else 1.0
    is_alike = (common / _UNLIKE_SPREAD < spreads) & (spreads < common * _UNLIKE_SPREAD)
    return centre.astype(descriptors.dtype), np.where(is_alike | (spreads == 0), common, spreads)


def _in_units(rows: Array, centre: Array, unit: Array) -> Array:
    offsets = rows - centre
    offsets /= unit.astype(offsets.dtype)
    return offsets.astype(np.float32, copy=False)


def _likelihoods(means: Array, variances: Array, weights: Array) -> _core.Dictionary32:
    precisions = 1 / variances
    offsets = np.log(weights) + (np.log(precisions) - means**2 * precisions).sum(axis=1) / 2
    rows = np.column_stack([-precisions / 2, means * precisions, offsets])
    return _core.Dictionary32(rows.astype(np.float32))
