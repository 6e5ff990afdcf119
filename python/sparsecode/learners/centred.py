"""What sparse PCA codes: the features of the centred signals, without ever centring them all."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import aslinearoperator, svds

from sparsecode import _core
from sparsecode._validation import Array, is_dask_array
from sparsecode.coders import Lasso
from sparsecode.parallel.lapack import multiply_matrices
from sparsecode.parallel.threads import run_interruptibly

_BLOCK_VALUES = 1 << 22
# Past this rank, a Cholesky factor and a few singular vectors cost less than an eigendecomposition.
_MAX_EIGH_SIZE = 768
# Exceeds the rounding error of a correlation, so that the matrix of them is positive definite.
_JITTER_PER_FEATURE = 64 * np.finfo(float).eps


class DenseColumns:
    """The centered columns, or shorter vectors with the same inner products, and so objective."""

    def __init__(self, signals: Any, mean: Array, n_components: int) -> None:
        n_samples, n_features = signals.shape
        rank = min(n_samples, n_features)
        # If so, the features are in the basis of their principal scores: they are V·S.
        self._is_diagonalized = rank <= max(_MAX_EIGH_SIZE, n_components)
        if n_samples <= n_features:
            features = (np.asarray(signals) - mean).T
            if self._is_diagonalized:
                vectors = run_interruptibly(
                    np.linalg.eigh, multiply_matrices(features.T, features)
                )[1]
                features = multiply_matrices(features, vectors[:, ::-1])
        elif self._is_diagonalized:
            values, vectors = run_interruptibly(np.linalg.eigh, _compute_scatter(signals, mean))
            features = (vectors * np.sqrt(values.clip(0)))[:, ::-1]
        else:
            features = _factorize_scatter(_compute_scatter(signals, mean))
        self.features = np.ascontiguousarray(features)

    def principal_scores(self, count: int) -> Array:
        if self._is_diagonalized or not self.features.any():
            return np.eye(count, self.features.shape[1])
        return _compute_right_singular_vectors(self.features, count)

    def scores_of(self, loadings: Array) -> Array:
        return multiply_matrices(loadings, self.features)


def _compute_scatter(signals: Any, mean: Array) -> Array:
    if is_dask_array(signals):
        centered = signals - mean
        return np.asarray(centered.T @ centered)
    n_samples, n_features = signals.shape
    size = max(n_features, _BLOCK_VALUES // n_features)
    blocks = (signals[first : first + size] - mean for first in range(0, n_samples, size))
    return np.asarray(sum(multiply_matrices(block.T, block) for block in blocks))


def _factorize_scatter(scatter: Array) -> Array:
    """Return F with FFᵀ = ``scatter`` to rounding, at any rank. ``scatter`` is overwritten."""
    norms = np.sqrt(scatter.diagonal())
    divisors = np.where(norms > 0, norms, 1)
    scatter /= divisors
    scatter /= divisors[:, None]
    np.fill_diagonal(scatter, 1 + _JITTER_PER_FEATURE * len(scatter))
    return run_interruptibly(np.linalg.cholesky, scatter) * norms[:, None]


def _compute_right_singular_vectors(matrix: Any, count: int) -> Array:
    """Return the leading ones, as rows. ARPACK returns to Python at every step."""
    guess = np.random.default_rng(0).standard_normal(min(matrix.shape))
    _, values, vectors = svds(matrix, count, v0=guess)
    return vectors[np.argsort(-values)]


class SparseColumns:
    """The columns as they are. Over scores that sum to zero, their means change no loading."""

    def __init__(self, signals: csr_array, mean: Array) -> None:
        if not (signals.max(axis=0) != signals.min(axis=0)).nnz:
            raise ValueError("all rows of X are the same, so there is nothing to learn")
        self.features = csr_array(signals.T, dtype=float)
        self._mean = mean

    def principal_scores(self, count: int) -> Array:
        ones = np.ones((1, self.features.shape[1]))
        means = aslinearoperator(self._mean[:, None]) @ aslinearoperator(ones)
        centered = aslinearoperator(self.features) - means
        return _centred(_compute_right_singular_vectors(centered, count))

    def scores_of(self, loadings: Array) -> Array:
        return _centred(loadings @ self.features)

    def summariser(self, alpha: float, n_threads: int) -> Callable[[Array, int], _core.Sums]:
        """Return the function that gives the core's loop the sums of the centred columns."""
        n_samples = self.features.shape[1]
        energy_of_means = n_samples * np.vdot(self._mean, self._mean)
        method = SimpleNamespace(
            _kind="DictionaryLearning", coder=Lasso(alpha), batch_size=None, positive_atoms=False
        )

        def summarise(scores: Array, iteration: int) -> _core.Sums:
            dictionary = _core.Dictionary64(_centred(scores))
            sums = _core.summarise(dictionary, self.features, method, n_threads)
            return sums._replace(
                signal_products=_centred(sums.signal_products.reshape(-1, n_samples)),
                candidates=_centred(sums.candidates.reshape(-1, n_samples)),
                objective=sums.objective - energy_of_means / 2,
                squared_norm=max(sums.squared_norm - energy_of_means, 0),
            )

        return summarise


CentredSignals = DenseColumns | SparseColumns


def _centred(rows: Array) -> Array:
    return rows - rows.mean(axis=1, keepdims=True)
