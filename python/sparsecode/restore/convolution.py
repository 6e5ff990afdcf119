"""Convolution with unknown borders, and its regularized inverse under correlated noise."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator, cg

from sparsecode._validation import Array

_MAX_CG_ITERATIONS, _CG_TOLERANCE = 100, 1e-3


@dataclass(frozen=True)
class NoiseCovariance:
    """The matrix D·S·D + Q + diag(independent), for D = diag(deviations).

    S and Q are stationary. ``spectrum`` and ``stationary`` are their eigenvalues on the ``rfft2``
    grid of a `ValidConvolution`; ``spectrum`` is None if S is the identity.
    """

    stationary: Array | float
    deviations: Array | float = 0.0
    spectrum: Array | None = None
    independent: Array | float = 0.0


class ValidConvolution:
    """Convolution at the positions where the kernel lies wholly inside a scene of ``size``."""

    def __init__(self, kernel: Array, size: tuple[int, ...]) -> None:
        self.grid_shape = tuple(fft.next_fast_len(side, real=True) for side in size)
        self._size = size
        self.transfer = fft.rfft2(kernel, self.grid_shape)
        self._valid = tuple(map(slice, np.subtract(kernel.shape, 1), size, strict=True))

    def apply(self, scene: Array) -> Array:
        return self._filter(scene, self.transfer)[self._valid]

    def solve_update(self, residual: Array, covariance: NoiseCovariance) -> Array:
        """Return the u that minimizes ‖u‖² + (K·u − residual)ᵀ·C⁻¹·(K·u − residual).

        It is Kᵀ·w, where (K·Kᵀ + C)·w = residual. That matrix is never singular, and is circulant
        but for the borders and the variation of C, so preconditioned conjugate gradients are quick.
        """
        deviations, spectrum = covariance.deviations, covariance.spectrum
        power = np.abs(self.transfer) ** 2 + covariance.stationary
        variances = np.square(deviations)
        diagonal = covariance.independent + (variances if spectrum is None else 0)
        typical_power = power + np.mean(variances) * (1 if spectrum is None else spectrum)
        # The preconditioner is circulant, scaled down at the pixels that have far more noise.
        level = np.exp(np.mean(np.log(typical_power)))
        scaling = 1 / np.sqrt(1 + covariance.independent / level)
        power, inverse_power = power.astype(np.float32), (1 / typical_power).astype(np.float32)

        def filter_valid(values: Array, gains: Array) -> Array:
            return self._filter(self._embed(values), gains)[self._valid]

        def apply_matrix(vector: Array) -> Array:
            values = vector.reshape(residual.shape)
            product = filter_valid(values, power) + diagonal * values
            if spectrum is not None:
                product += deviations * filter_valid(deviations * values, spectrum)
            return product.ravel()

        def apply_preconditioner(vector: Array) -> Array:
            values = scaling * vector.reshape(residual.shape)
            return (scaling * filter_valid(values, inverse_power)).ravel()

        make_operator = partial(LinearOperator, (residual.size, residual.size), dtype=float)
        weights = cg(
            make_operator(apply_matrix),
            residual.ravel(),
            M=make_operator(apply_preconditioner),
            rtol=_CG_TOLERANCE,
            maxiter=_MAX_CG_ITERATIONS,
        )[0]
        update = self._filter(self._embed(weights.reshape(residual.shape)), self.transfer.conj())
        return update[: self._size[0], : self._size[1]]

    def _embed(self, values: Array) -> Array:
        plane = np.zeros(self.grid_shape, np.float32)
        plane[self._valid] = values
        return plane

    def _filter(self, plane: Array, gains: Array) -> Array:
        return fft.irfft2(fft.rfft2(plane, self.grid_shape) * gains, self.grid_shape)
