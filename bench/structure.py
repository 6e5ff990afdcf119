"""Codes on the simplex, in groups and in sets, archetypes and factorisations, beside their peers.

A peer that iterates gets the loosest tolerance that brings it within `NEAR` of our objective.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from common import (
    N_CORES,
    Array,
    image_patches,
    lasso_objective,
    race,
    report,
    require_no_worse,
    run_parts,
    threads,
    unit_rows,
)

import numpy as np
import skglm
import spams
from coder_peers import for_spams
from few_atoms import mixtures
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import optimize, sparse
from skglm import datafits, penalties, solvers
from sklearn.decomposition import NMF
from sklearn.linear_model import MultiTaskLasso

import sparsecode as sc

NEAR = 1e-6
THREADS = sorted({1, N_CORES})
Peer = Callable[[float], Any]


def contest(
    job: str,
    name: str,
    n_threads: int,
    *sides: Any,
    loss: Callable[[Any], float],
    slack: float = 1e-9,
) -> None:
    """Race our call and the peer's, and report a row."""
    with threads(n_threads, 1):
        (ours, our_result), (theirs, their_result) = race(*sides, patience=2)
    our_loss, their_loss = loss(our_result), loss(their_result)
    require_no_worse(job, our_loss, their_loss, slack)
    report(job, name, n_threads, 1e3 * ours, theirs / ours, our_loss / their_loss)


def near_enough(peer: Peer, loss: Callable[[Any], float], least: float) -> Callable[[], Any]:
    warnings.simplefilter("ignore")
    for tolerance in np.geomspace(1e-1, 1e-8, 8):
        if loss(peer(tolerance)) <= least * (1 + NEAR):
            break
    return partial(peer, tolerance)


def samson(data: Path) -> tuple[Array, Array]:
    scene = np.load(data / "signals" / "samson.npz")
    return scene["X"].astype(float), scene["endmembers"].astype(float)


def patch_atoms(data: Path) -> Array:
    learner = sc.DictionaryLearning(256, sc.Lasso(0.15), n_iter=60, random_state=0)
    return unit_rows(learner.fit(image_patches(data, 8, 30_000, 1)).components_)


def nnls(data: Path) -> None:
    pixels = np.random.default_rng(0).permutation(samson(data)[0])
    for n_atoms in (3, 10, 40, 200):
        inputs = {
            "Samson": (pixels[-2000:], pixels[:n_atoms]),
            "mixtures": mixtures(2000 if n_atoms < 100 else 300, n_atoms, max(96, 2 * n_atoms)),
        }
        for name, (X, D) in inputs.items():
            columns = np.ascontiguousarray(D.T)
            contest(
                f"NNLS, {name} {X.shape[1]} × {n_atoms}",
                "SciPy",
                1,
                lambda: sc.encode(X, D, sc.NNLS(), dense=True, n_threads=1),
                lambda: np.array([optimize.nnls(columns, x)[0] for x in X]),
                loss=partial(lasso_objective, X, D, alpha=0),
            )


def simplex(data: Path) -> None:
    X = samson(data)[0]
    for n_atoms, n_threads in product((3, 40), THREADS):
        D = sc.Archetypes(n_atoms, n_iter=5, random_state=0).fit(X).components_
        x, d = for_spams(X, D)
        contest(
            f"The simplex, Samson 156 × {n_atoms}",
            "decompSimplex",
            n_threads,
            lambda: sc.encode(X, D, sc.NNLS(sum_to_one=True), n_threads=n_threads),
            lambda: spams.decompSimplex(x, d, computeXtX=True, numThreads=n_threads).T,
            loss=lambda codes: lasso_objective(X, D, sparse.csr_array(codes), 0),
        )


def skglm_groups(X: Array, D: Array, size: int, alpha: float, l1: float, tol: float) -> Array:
    pointers, atoms = (np.arange(*limits, dtype=np.int32) for limits in ((0, 257, size), (256,)))
    weights, scale = np.full(len(pointers) - 1, alpha * np.sqrt(size)), 1 / X.shape[1]
    penalty = penalties.WeightedGroupL2(scale, weights, pointers, atoms)
    if l1 > 0:
        penalty = penalties.WeightedL1GroupL2(scale, weights, np.full(256, l1), pointers, atoms)
    solver = solvers.GroupBCD(
        tol=tol * scale, fit_intercept=False, ws_strategy="fixpoint" if l1 else "subdiff"
    )
    datafit = datafits.QuadraticGroup(pointers, atoms)
    datafit, penalty = map(skglm.utils.jit_compilation.compiled_clone, (datafit, penalty))
    return np.array([solver._solve(D.T, x, datafit, penalty)[0] for x in X])


def groups(data: Path) -> None:
    X, D = image_patches(data, 8, 360), patch_atoms(data)
    x, d = for_spams(X, D)
    for size, alpha, l1 in ((4, 0.1, 0.0), (8, 0.05, 0.0), (8, 0.05, 0.05)):
        coder = sc.GroupLasso(np.arange(len(D)) // size, alpha, l1)

        def loss(codes: Array) -> float:
            norms = np.linalg.norm(codes.reshape(len(X), -1, size), axis=2)
            return lasso_objective(X, D, codes, l1) + alpha * np.sqrt(size) * norms.sum() / len(X)

        def fista(n_threads: int, tol: float) -> Array:
            return spams.fistaFlat(
                x,
                d,
                np.zeros((len(D), len(X)), order="F"),
                loss="square",
                regul="sparse-group-lasso-l2" if l1 else "group-lasso-l2",
                size_group=size,
                lambda1=alpha * np.sqrt(size),
                lambda2=l1,
                tol=tol,
                max_it=10_000,
                it0=10,
                compute_gram=True,
                numThreads=n_threads,
            ).T

        least = loss(sc.encode(X, D, coder, dense=True))
        peers = [("fistaFlat", count, partial(fista, count)) for count in THREADS]
        peers.append(("skglm", 1, partial(skglm_groups, X, D, size, alpha, l1)))
        for name, n_threads, peer in peers:
            contest(
                f"Groups of {size}, alpha {alpha}, l1 {l1}",
                name,
                n_threads,
                partial(sc.encode, X, D, coder, dense=True, n_threads=n_threads),
                near_enough(peer, loss, least),
                loss=loss,
            )


def similar_patches(data: Path, n_sets: int, size: int) -> Array:
    """Return sets of patches, each the most alike of a neighbourhood, as denoisers take them."""
    image = np.asarray(Image.open(data / "denoise" / "barbara.png").convert("L"), float)
    windows, sets = sliding_window_view(image, (8, 8)), []
    for top, left in np.random.default_rng(0).integers(0, len(windows) - 20, (n_sets, 2)):
        near = windows[top : top + 20, left : left + 20].reshape(-1, 64)
        near = unit_rows(near - near.mean(axis=1, keepdims=True))
        sets.append(near[np.argsort(-near @ near[210])[:size]])
    return np.concatenate(sets)


def joint(data: Path) -> None:
    D = patch_atoms(data)
    for size, dtype, n_threads in product((4, 16), ("float32", "float64"), THREADS):
        X, atoms = similar_patches(data, 16_000 // size, size).astype(dtype), D.astype(dtype)
        x, d = for_spams(X, atoms)
        labels, starts = np.arange(len(X)) // size, np.arange(0, len(X), size, dtype=np.int32)
        contest(
            f"Simultaneous pursuit of 10 atoms, sets of {size}, {dtype}",
            "somp",
            n_threads,
            lambda: sc.encode(X, atoms, sc.LSOMP(10), joint=labels, n_threads=n_threads),
            lambda: spams.somp(x, d, starts, L=10, eps=0.0, numThreads=n_threads).T,
            loss=lambda codes: lasso_objective(X, D, sparse.csr_array(codes), 0),
            slack=1e-4,  # A near tie can break either way.
        )

    for size in (4, 16):
        X, alpha = similar_patches(data, 60, size), 0.1 * np.sqrt(size)
        x, d = for_spams(X, D)
        labels, starts = np.arange(len(X)) // size, np.arange(0, len(X), size, dtype=np.int32)

        def loss(codes: Array) -> float:
            norms = np.linalg.norm(codes.reshape(-1, size, len(D)), axis=1)
            return lasso_objective(X, D, codes, 0) + alpha * norms.sum() / len(X)

        def block_descent(n_threads: int, tol: float) -> Array:
            start = np.zeros((len(D), len(X)), order="F")
            options = {"itermax": 10_000, "tol": tol, "numThreads": n_threads}
            return spams.l1L2BCD(x, d, start, starts, 2 * alpha / np.sqrt(size), **options).T

        def multi_task(tol: float) -> Array:
            model = MultiTaskLasso(alpha / 64, fit_intercept=False, tol=tol, max_iter=10_000)
            return np.vstack([model.fit(D.T, part.T).coef_ for part in np.split(X, len(starts))])

        ours = partial(sc.encode, X, D, sc.Lasso(alpha), joint=labels, dense=True)
        peers = [("l1L2BCD", count, partial(block_descent, count)) for count in THREADS]
        for name, n_threads, peer in [*peers, ("MultiTaskLasso", 1, multi_task)]:
            contest(
                f"The joint Lasso, sets of {size}",
                name,
                n_threads,
                partial(ours, n_threads=n_threads),
                near_enough(peer, loss, loss(ours())),
                loss=loss,
            )


def mean_angle(atoms: Array, reference: Array) -> float:
    angles = np.degrees(np.arccos((unit_rows(atoms) @ unit_rows(reference).T).clip(-1, 1)))
    return angles[optimize.linear_sum_assignment(angles)].mean()


def archetypes(data: Path) -> None:
    X, reference = samson(data)
    x = for_spams(X)[0]
    for n_threads in THREADS:
        contest(
            "3 archetypes of Samson",
            "archetypalAnalysis",
            n_threads,
            lambda: sc.Archetypes(3, random_state=0, n_threads=n_threads).fit(X).components_,
            lambda: spams.archetypalAnalysis(x, p=3, computeXtX=True, numThreads=n_threads).T,
            loss=lambda D: lasso_objective(X, D, sc.encode(X, D, sc.NNLS(sum_to_one=True)), 0),
        )
    fits = (sc.Archetypes(3, random_state=seed).fit(X) for seed in range(50))
    angles = [mean_angle(fit.components_, reference) for fit in fits]
    report("Degrees from the reference, over 50 seeds", min(angles), max(angles))


def non_negative_inputs(data: Path) -> Iterator[tuple[str, Any, int]]:
    for name, n_atoms in (("ORL", 16), ("ORL", 40), ("YaleB", 25)):
        yield name, sc.datasets.load_mat(data / "faces" / f"{name}_32x32.mat")[0] / 255, n_atoms
    texts = sparse.csr_array(sparse.load_npz(data / "regression" / "sms_tfidf.npz"))
    for n_atoms in (10, 30):
        yield "SMS", texts, n_atoms


def factorisation(data: Path) -> None:
    """The objective is that of a side's atoms with their best codes.

    First each side starts and stops by its defaults. Then we take only the iterations that reach
    the peer's objective: from our own start or, if that leads to a worse minimum, from the peer's.
    """
    warnings.simplefilter("ignore")
    for (name, X, n_atoms), n_threads in product(non_negative_inputs(data), THREADS):
        make = partial(
            sc.DictionaryLearning,
            n_atoms,
            sc.NNLS(),
            None,
            True,
            random_state=0,
            n_threads=n_threads,
        )

        def loss(D: Array) -> float:
            codes = sc.encode(X, D, sc.NNLS(), dense=True)
            return (X * X).sum() - np.vdot(codes, 2 * X @ D.T - codes @ (D @ D.T))

        def peer(max_iter: int = 200) -> Array:
            return NMF(n_atoms, max_iter=max_iter, random_state=0).fit(X).components_

        with threads(n_threads):
            goal = loss(peer())
            starts = {"own start": lambda: "k-means++", "the peer's start": partial(peer, 1)}
            for rule, start in starts.items():  # noqa: B007
                is_reached = (
                    2 * X.shape[0] * make(init=start(), n_iter=100, tol=0).fit(X).history_ <= goal
                )
                if is_reached.any():
                    break
            short = {"n_iter": int(is_reached.argmax()) + 1, "tol": 0}
            *ours, (theirs, _) = race(
                lambda: make().fit(X).components_,
                lambda: make(init=start(), **short).fit(X).components_,
                peer,
                rounds=2,
            )
        require_no_worse(name, loss(ours[1][1]), goal, 0)
        for label, (seconds, atoms) in zip(("defaults", rule), ours, strict=True):
            job, ratio = f"{name}, {n_atoms} parts, {label}", loss(atoms) / goal
            report(job, "NMF", n_threads, 1e3 * seconds, theirs / seconds, f"{ratio:.5f}")


if __name__ == "__main__":
    run_parts(__doc__, nnls, simplex, groups, joint, archetypes, factorisation)
