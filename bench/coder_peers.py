"""For each coder: the peer's call for the same job, and the check that the answers agree."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from common import Array, lasso_objective

import faiss
import numpy as np
import spams
from scipy.optimize import linprog
from scipy.sparse import csr_array
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import Lasso

import sparsecode as sc

# Rounding breaks a near tie either way, and the two pursuits then part.
_NEAR_TIES = 2e-3


@dataclass
class Contest:
    """``peer`` is timed. ``to_codes`` and ``loss``, which our codes must not exceed, are not."""

    coder: sc.Coder
    peer: Callable[[], Any]
    loss: Callable[[Any], float]
    to_codes: Callable[[Any], Any] = csr_array
    slack: float = 1e-5
    observed: Array | None = None


def from_spams(codes: Any) -> csr_array:
    return csr_array(codes.T)


def for_spams(*arrays: Array) -> list[Array]:
    return [np.asfortranarray(array.T) for array in arrays]


def half_mask(X: Array) -> Array:
    return np.random.default_rng(0).random(X.shape) < 0.5


def lasso(
    X: Array, D: Array, n_threads: int, alpha: float, l2: float = 0.0, positive: bool = False
) -> Contest:
    x, d = for_spams(X, D)
    return Contest(
        sc.Lasso(alpha, l2, positive),
        lambda: spams.lasso(x, d, lambda1=alpha, lambda2=l2, pos=positive, numThreads=n_threads),
        lambda codes: lasso_objective(X, D, codes, alpha, l2),
        from_spams,
    )


def omp(X: Array, D: Array, n_threads: int, n_nonzero: int) -> Contest:
    """scikit-learn's is the only plain OMP among the peers."""
    return Contest(
        sc.OMP(n_nonzero),
        lambda: sparse_encode(X, D, algorithm="omp", n_nonzero_coefs=n_nonzero, check_input=False),
        lambda codes: lasso_objective(X, D, codes, 0),
        slack=_NEAR_TIES,
    )


def ls_omp(X: Array, D: Array, n_threads: int, coder: sc.LSOMP) -> Contest:
    x, d = for_spams(X, D)
    limits = {
        "L": coder.n_nonzero or min(D.shape),
        "eps": coder.max_squared_error or 0.0,
        "lambda1": 0.0,
    }
    return Contest(
        coder,
        lambda: spams.omp(x, d, numThreads=n_threads, **limits),
        (lambda codes: codes.nnz)
        if coder.n_nonzero is None
        else lambda codes: lasso_objective(X, D, codes, 0),
        from_spams,
        _NEAR_TIES,
    )


def masked_lasso(X: Array, D: Array, n_threads: int, alpha: float) -> Contest:
    """SPAMS scales the penalty by the share that is observed, so each row has exactly half."""
    observed = np.random.default_rng(0).permuted(
        np.tile(np.arange(X.shape[1]) % 2 == 0, (len(X), 1)), axis=1
    )
    x, d, mask = for_spams(X, D, observed)
    return Contest(
        sc.Lasso(alpha),
        lambda: spams.lassoMask(
            x, d, mask, lambda1=alpha / observed[0].mean(), numThreads=n_threads
        ),
        lambda codes: lasso_objective(X, D, codes, alpha, observed=observed),
        from_spams,
        observed=observed,
    )


def masked_ls_omp(X: Array, D: Array, n_threads: int, n_nonzero: int) -> Contest:
    observed = half_mask(X)
    x, d, mask = for_spams(X, D, observed)
    return Contest(
        sc.LSOMP(n_nonzero),
        lambda: spams.ompMask(x, d, mask, L=n_nonzero, eps=0.0, lambda1=0.0, numThreads=n_threads),
        lambda codes: lasso_objective(X, D, codes, 0, observed=observed),
        from_spams,
        _NEAR_TIES,
        observed,
    )


def faiss_neighbors(X: Array, D: Array, count: int) -> Array:
    return faiss.knn(X.astype(np.float32, copy=False), D.astype(np.float32, copy=False), count)[1]


def numpy_llc(X: Array, D: Array, count: int, reg: float) -> tuple[Array, Array]:
    """Return each signal's neighbours and their weights."""
    neighbors = faiss_neighbors(X, D, count)
    weights = np.empty(neighbors.shape, X.dtype)
    for first in range(0, len(X), 1024):  # in cache
        rows = slice(first, first + 1024)
        differences = D[neighbors[rows]]
        differences -= X[rows, None]
        covariances = differences @ differences.transpose(0, 2, 1)
        covariances += (reg * np.einsum("nii->n", covariances))[:, None, None] * np.eye(
            count, dtype=X.dtype
        )
        weights[rows] = np.linalg.solve(covariances, np.ones((count, 1), X.dtype))[..., 0]
    return neighbors, weights / weights.sum(axis=1, keepdims=True)


def rows_to_codes(columns: Array, values: Array, n_atoms: int) -> csr_array:
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return csr_array((values.ravel(), columns.ravel(), starts), (len(columns), n_atoms))


def llc(X: Array, D: Array, n_threads: int) -> Contest:
    return Contest(
        sc.LLC(5),
        lambda: numpy_llc(X, D, 5, 1e-4),
        lambda codes: lasso_objective(X, D, codes, 0),
        lambda result: rows_to_codes(*result, len(D)),
        1e-3,
    )


def vq(X: Array, D: Array, n_threads: int) -> Contest:
    return Contest(
        sc.VQ(),
        lambda: faiss_neighbors(X, D, 1),
        lambda codes: lasso_objective(X, D, codes, 0),
        lambda nearest: rows_to_codes(nearest, np.ones(nearest.shape), len(D)),
    )


def coordinate_descent(X: Array, D: Array, n_threads: int, alpha: float) -> Contest:
    """scikit-learn's fastest way: one fit for all signals, on the Gram matrix, at a loose tol."""

    def peer() -> Array:
        model = Lasso(
            alpha / X.shape[1],
            fit_intercept=False,
            precompute=D @ D.T if len(X) > 1 else False,
            copy_X=False,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return np.atleast_2d(model.fit(D.T, X.T).coef_)

    return Contest(
        sc.Lasso(alpha, solver="cd"), peer, lambda codes: lasso_objective(X, D, codes, alpha)
    )


def lars(X: Array, D: Array, n_threads: int, n_nonzero: int) -> Contest:
    """Where a coefficient crosses zero scikit-learn leaves the path, so the bound is loose."""
    return Contest(
        sc.LARS(n_nonzero),
        lambda: sparse_encode(X, D, algorithm="lars", n_nonzero_coefs=n_nonzero, check_input=False),
        lambda codes: lasso_objective(X, D, codes, 0),
        slack=0.05,
    )


def threshold(X: Array, D: Array, n_threads: int, alpha: float) -> Contest:
    return Contest(
        sc.Threshold(alpha),
        lambda: sparse_encode(
            X, D, gram=np.empty((0, 0)), algorithm="threshold", alpha=alpha, check_input=False
        ),
        lambda codes: float(abs(codes).sum(dtype=float)),
        slack=1e-4,
    )


def basis_pursuit(X: Array, D: Array, n_threads: int) -> Contest:
    equalities, costs = np.hstack([D.T, -D.T]).astype(float), np.ones(2 * len(D))

    def peer() -> Array:
        return np.array(
            [linprog(costs, A_eq=equalities, b_eq=x, options={"presolve": False}).x for x in X]
        )

    return Contest(
        sc.BasisPursuit(),
        peer,
        lambda codes: float(abs(codes).sum() + 1e3 * np.abs(X - codes @ D).max()),
        lambda parts: csr_array(parts[:, : len(D)] - parts[:, len(D) :]),
        1e-3,
    )
