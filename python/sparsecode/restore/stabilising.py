"""Variance-stabilizing transforms, and unbiased inverses of them and of clipping."""

import math

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr

from sparsecode._validation import Array
from sparsecode.restore.noise_model import NoiseModel

# As a fraction of the image's range, noise too faint to remove.
NEGLIGIBLE_SIGMA = 1e-7
_N_NODES, _N_QUADRATURE_NODES = 1024, 8
# As a fraction of a channel's largest standard deviation, the smallest that is assumed.
_MIN_RELATIVE_SIGMA = 3e-3


class VarianceStabilizer:
    """Maps (..., channels) pixels so that the noise of ``model`` has unit variance.

    The map is the integral of 1/σ(x), tabulated around the range from ``low`` to ``high``. For
    Poisson-Gaussian noise it is the generalized Anscombe transform, and for speckle a logarithm.
    """

    def __init__(self, model: NoiseModel, low: float, high: float, n_channels: int) -> None:
        # Nodes are densest at ``low``, where the map curves most.
        offsets = 1e-6 * np.sinh(np.linspace(-np.arcsinh(1e7), np.arcsinh(1e8), _N_NODES))
        self._nodes = low + (high - low) * offsets
        is_in_range = (offsets >= 0) & (offsets <= 1)
        self._tables = []
        for constant, linear, quadratic in np.broadcast_to(model.variance, (n_channels, 3)):
            variances = (constant + self._nodes * (linear + self._nodes * quadratic)).clip(0)
            # Anscombe's shift by 3/8 of a photon, whose value is the slope at the variance's root.
            shift = 3 / 8 * max(linear**2 - 4 * constant * quadratic, 0)
            min_sigma = _MIN_RELATIVE_SIGMA * np.sqrt(variances[is_in_range].max())
            min_variance = max(min_sigma, NEGLIGIBLE_SIGMA * (high - low)) ** 2
            slopes = np.maximum(variances + shift, min_variance) ** -0.5
            table = cumulative_trapezoid(slopes, self._nodes, initial=0)
            table -= np.interp(low, self._nodes, table)
            samples, weights = _compute_quadrature(self._nodes, variances, linear, quadratic)
            expected = (weights * np.interp(samples, self._nodes, table)).sum(axis=1)
            self._tables.append((table, np.maximum.accumulate(expected)))

    def transform(self, pixels: Array) -> Array:
        channels = zip(np.moveaxis(pixels, -1, 0), self._tables, strict=True)
        return np.stack([np.interp(x, self._nodes, table) for x, (table, _) in channels], axis=-1)

    def invert(self, means: Array) -> Array:
        """Return the intensities whose noisy transforms have these means.

        This is the exact unbiased inverse of Mäkitalo and Foi (2011).
        """
        channels = zip(np.moveaxis(means, -1, 0), self._tables, strict=True)
        return np.stack([np.interp(z, table, self._nodes) for z, (_, table) in channels], axis=-1)


def _compute_quadrature(
    means: Array, variances: Array, linear: float, quadratic: float
) -> tuple[Array, Array]:
    """Return the nodes and weights of Gaussian quadrature over the noise at each mean.

    A quadratic variance function defines one exponential family: normal, Poisson, gamma or negative
    binomial. Its orthogonal polynomials give the Jacobi matrix of the Golub-Welsch algorithm.
    """
    degrees = np.arange(_N_QUADRATURE_NODES)
    jacobi = np.zeros((len(means), len(degrees), len(degrees)))
    jacobi[:, degrees, degrees] = np.outer(linear + 2 * quadratic * means, degrees)
    norms = degrees[1:] * (1 + degrees[:-1] * quadratic)
    jacobi[:, degrees[1:], degrees[:-1]] = np.sqrt(np.outer(variances, norms))
    deviations, vectors = np.linalg.eigh(jacobi)
    return means[:, None] + deviations, vectors[:, 0] ** 2


def remove_clipping_bias(means: Array, model: NoiseModel) -> Array:
    """Return the intensities whose noisy, clipped values have these means (Foi, 2009)."""
    z = np.linspace(0, 8, _N_NODES)
    # In units of σ, the mean distance from the limit of clipped noise that is centered z from it.
    distances = z * ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    result = means
    for limit, sign in zip(model.clip_limits, (1, -1), strict=True):
        if limit is not None:
            sigmas = np.sqrt(model.compute_variance(limit)) + np.finfo(np.float32).tiny
            observed = sign * (means - limit) / sigmas
            bias = np.where(
                observed < distances[0], observed, np.interp(observed, distances, distances - z)
            )
            result = result - sign * sigmas * bias
    return result
