"""Coders and learners."""

from collections.abc import Callable
from functools import partial

from common import Array, lasso_objective, unit_rows

import numpy as np
import scipy.io
import scipy.linalg
import scipy.special
import scipy.stats
import spams
from coder_peers import for_spams, from_spams
from scipy.sparse import csr_array
from sklearn import decomposition

import sparsecode as sc

from .shared import Calls, are_close, job, samples


def coding(
    count: int,
    coder: sc.Coder,
    peer: Callable[[Array, Array], Array],
    loss: Callable[[Array, Array, Array], float] | None = None,
) -> Calls:
    """The codes must agree, or ours have no greater a loss where the peer stops short."""
    X, D = samples(count)[0], samples(190, seed=1)[0]
    return Calls(
        lambda: sc.encode(X, D, coder),
        lambda: csr_array(peer(X, D)),
        are_close if loss is None else lambda a, b: loss(X, D, a) <= loss(X, D, b) * (1 + 1e-6),
    )


def distances(X: Array, D: Array) -> Array:
    return np.sqrt((np.square(X).sum(1)[:, None] - 2 * X @ D.T + np.square(D).sum(1)).clip(0))


@job(20, 5000)
def matching_pursuit(count: int) -> Calls:
    def peer(X: Array, D: Array) -> Array:
        pulls, gram, codes, rows = X @ D.T, D @ D.T, np.zeros((count, len(D))), np.arange(count)
        for _ in range(9):
            best = np.abs(pulls).argmax(axis=1)
            codes[rows, best] += pulls[rows, best]
            pulls -= pulls[rows, best, None] * gram[best]
        return codes

    return coding(count, sc.MP(9), peer)


@job(5, 200)
def fista(count: int) -> Calls:
    """The peer stops after 200 iterations, short of our exact answer."""

    def peer(X: Array, D: Array) -> Array:
        step = 1 / scipy.linalg.eigvalsh(D.T @ D)[-1]
        codes = ahead = np.zeros((count, len(D)))
        for k in range(200):
            moved = ahead + (X - ahead @ D) @ (step * D.T)
            previous, codes = codes, moved - moved.clip(-0.1 * step, 0.1 * step)
            ahead = codes + k / (k + 3) * (codes - previous)
        return codes

    return coding(count, sc.Lasso(0.1, solver="fista"), peer, partial(lasso_objective, alpha=0.1))


@job(2, 20)
def focuss(count: int) -> Calls:
    """The peer stops after 30 reweightings."""

    def peer(X: Array, D: Array) -> Array:
        weights = np.ones((count, len(D)))
        for _ in range(30):
            systems = (D.T * weights[:, None]) @ D + 0.01 * np.eye(D.shape[1])
            codes = weights * (np.linalg.solve(systems, X[..., None])[..., 0] @ D.T)
            weights = np.abs(codes) ** 1.5
        return codes

    def loss(X: Array, D: Array, codes: csr_array) -> float:
        return lasso_objective(X, D, codes, 0) + 0.02 * np.sqrt(abs(codes.data)).sum() / count

    return coding(count, sc.FOCUSS(0.5, 0.01), peer, loss)


@job(20, 5000)
def ridge(count: int) -> Calls:
    return coding(count, sc.Ridge(), lambda X, D: X @ np.linalg.solve(D.T @ D + np.eye(70), D.T))


@job(20, 5000)
def triangle(count: int) -> Calls:
    def peer(X: Array, D: Array) -> Array:
        lengths = distances(X, D)
        return (lengths.mean(axis=1, keepdims=True) - lengths).clip(0)

    return coding(count, sc.Triangle(), peer)


@job(5, 100)
def exact_llc(count: int) -> Calls:
    def peer(X: Array, D: Array) -> Array:
        lengths, offsets = distances(X, D), D - X[:, None]
        systems = offsets @ offsets.transpose(0, 2, 1)
        diagonals = np.einsum("nii->ni", systems)
        diagonals += 0.1 * np.exp(2 * (lengths - lengths.max(axis=1, keepdims=True)))
        weights = np.linalg.solve(systems, np.ones((len(D), 1)))[..., 0]
        return weights / weights.sum(axis=1, keepdims=True)

    return coding(count, sc.ExactLLC(0.1, 1.0), peer)


@job(5, 500)
def sparse_coder(count: int) -> Calls:
    X, D = samples(count)[0], samples(190, seed=1)[0]
    ours, peer = sc.SparseCoder(D), decomposition.SparseCoder(D)
    return Calls(lambda: ours.transform(X), lambda: peer.transform(X), are_close)


@job(200, 10_000)
def mod(count: int) -> Calls:
    X, start = samples(count)[0], samples(90, seed=1)[0]

    def peer() -> Array:
        D = start
        for _ in range(5):
            codes = from_spams(spams.omp(*for_spams(X, D), L=7, eps=0.0, lambda1=0.0))
            D = unit_rows(np.linalg.solve((codes.T @ codes) + 1e-9 * np.eye(90), codes.T @ X))
        return D

    def error(D: Array) -> float:
        return lasso_objective(X, D, sc.encode(X, D, ours.coder), 0)

    ours = sc.MOD(90, sc.LSOMP(7), n_iter=5, tol=0, init=start)
    return Calls(lambda: ours.fit(X).components_, peer, lambda a, b: error(a) <= 1.01 * error(b))
