"""The learners beside their peers, on the same budget. Our objective must be no worse."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from common import (
    N_CORES,
    Array,
    embeddings,
    image_patches,
    lasso_objective,
    race,
    report,
    require_no_worse,
    run_parts,
    threads,
    timed,
    unit_rows,
)

import faiss
import numpy as np
import spams
from coder_peers import faiss_neighbors, for_spams, from_spams
from ksvd import ApproximateKSVD
from sklearn import decomposition
lazy from superkmeans import SuperKMeans

import sparsecode as sc

SHAPES = ((8, 256, 8), (16, 1024, 16))


def planted(data: Path) -> None:
    for n_features, n_atoms, n_signals, n_nonzero in (
        (20, 50, 1500, 3),
        (32, 100, 4000, 4),
        (64, 256, 12000, 5),
    ):
        shares = []
        for seed in range(100, 110):
            rng = np.random.default_rng(seed)
            atoms, codes = (
                unit_rows(rng.standard_normal((n_atoms, n_features))),
                np.zeros((n_signals, n_atoms)),
            )
            np.put_along_axis(
                codes,
                rng.random(codes.shape).argsort(axis=1)[:, :n_nonzero],
                rng.standard_normal((n_signals, n_nonzero)),
                1,
            )
            X = codes @ atoms
            X += rng.normal(0, X.std() / 10, X.shape)
            learnt = (
                sc.KSVD(n_atoms, sc.OMP(n_nonzero), n_iter=80, random_state=seed).fit(X).components_
            )
            shares.append(np.mean(np.abs(atoms @ learnt.T).max(axis=1) > 0.99))
        report("K-SVD finds planted atoms", f"{n_features} × {n_atoms}", f"{np.mean(shares):.1%}")


def numpy_ksvd_iteration(X: Array, start: Array, n_nonzero: int, update: str) -> Array:
    atoms = start.copy()
    with threads(N_CORES, 1):
        codes = from_spams(
            spams.omp(*for_spams(X, atoms), L=n_nonzero, eps=0.0, lambda1=0.0, numThreads=N_CORES)
        )
        residuals, by_atom = X - codes @ atoms, codes.tocsc()
        for j, span in enumerate(map(slice, by_atom.indptr[:-1], by_atom.indptr[1:], strict=True)):
            users, values = by_atom.indices[span], by_atom.data[span]
            if len(users):
                error = residuals[users] + np.outer(values, atoms[j])
                atom = (
                    np.linalg.eigh(error.T @ error)[1][:, -1] if update == "svd" else values @ error
                )
                atoms[j] = atom / np.linalg.norm(atom)
                residuals[users] = error - np.outer(error @ atoms[j], atoms[j])
    return atoms


def package_ksvd_iteration(X: Array, start: Array, n_nonzero: int) -> Array:
    package = ApproximateKSVD(len(start), transform_n_nonzero_coefs=n_nonzero)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return package._update_dict(X, start.copy(), package._transform(start, X))[0]


def iterated(iteration: Callable[[Array], Array], atoms: Array, n_iter: int) -> Array:
    for _ in range(n_iter):
        atoms = iteration(atoms)
    return atoms


def error_of(X: Array, atoms: Array, coder: sc.Coder) -> float:
    return lasso_objective(X, atoms, sc.encode(X, atoms, coder), 0)


def ksvd(data: Path) -> None:
    """Our fit codes once more than the peers do, to judge its last atoms."""
    report("Job", "Peer", "Ours, s", "Theirs, s", "Ratio", "Our error over theirs")
    for size, n_atoms, n_nonzero in SHAPES:
        X = image_patches(data, size, 20_000)
        start = sc.KSVD(n_atoms, sc.OMP(n_nonzero), n_iter=2, random_state=0).fit(X).components_
        on_spams = partial(numpy_ksvd_iteration, X, n_nonzero=n_nonzero)
        package = partial(package_ksvd_iteration, X, n_nonzero=n_nonzero)
        for name, update, coder, iteration in (
            ("NumPy over SPAMS", "svd", sc.LSOMP, partial(on_spams, update="svd")),
            ("NumPy over SPAMS", "approx", sc.LSOMP, partial(on_spams, update="approx")),
            ("the ksvd package", "approx", sc.OMP, package),
        ):
            learner = sc.KSVD(n_atoms, coder(n_nonzero), update, n_iter=3, tol=0, init=start)
            (ours, our_atoms), (theirs, their_atoms) = race(
                lambda: learner.fit(X).components_,
                partial(iterated, iteration, start, learner.n_iter),
                rounds=2,
                patience=5,
            )
            errors = [error_of(X, D, learner.coder) for D in (our_atoms, their_atoms)]
            require_no_worse(name, *errors, 0.01)
            job = f"K-SVD, {size**2} × {n_atoms}, {update}"
            report(job, name, ours, theirs, theirs / ours, errors[0] / errors[1])


def batched_ksvd(data: Path) -> None:
    """Each fit's budget is a number of passes over the data."""
    report("Passes", "All at once, s", "Error on unseen rows", "In batches, s", "Error")
    X, unseen = np.split(embeddings().astype("f"), [28_000])
    make = partial(sc.KSVD, 8192, sc.OMP(16), "approx", tol=0, random_state=0)
    for passes, batched_passes in ((5, 1), (20, 3)):
        learners = make(n_iter=passes), make(batch_size=4000, n_iter=7 * batched_passes)
        whole, batched = (
            (seconds, 2 * error_of(unseen, fit.components_, fit.coder_))
            for seconds, fit in race(*(partial(learner.fit, X) for learner in learners), rounds=1)
        )
        require_no_worse("Batched K-SVD", batched[1], whole[1], 0)
        report(f"{passes} and {batched_passes}", *whole, *batched)


def spams_online(columns: Array, n_atoms: int, n_batches: int, n_threads: int) -> Array:
    options = {"lambda1": 0.15, "batchsize": 512, "verbose": False}
    return spams.trainDL(columns, K=n_atoms, iter=n_batches, numThreads=n_threads, **options).T


def sklearn_online(X: Array, n_atoms: int, n_batches: int) -> Array:
    model = decomposition.MiniBatchDictionaryLearning(
        n_atoms, alpha=0.15, batch_size=512, max_iter=1, fit_algorithm="cd", random_state=0
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(X[: 512 * n_batches]).components_


def online(data: Path) -> None:
    """Each side takes the same number of batches of 512, and is judged on unseen patches."""
    report("Job", "Peer", "Type", "Threads", "Ours, s", "Ratio", "Our objective over theirs")
    coder = sc.Lasso(0.15)
    for (size, n_atoms, _), dtype in product(SHAPES, ("float32", "float64")):
        X = image_patches(data, size, 100_000).astype(dtype)
        unseen, columns = image_patches(data, size, 3000, seed=1), for_spams(X)[0]
        contests = [
            ("trainDL", 100, n, partial(spams_online, columns, n_atoms, 100, n))
            for n in sorted({1, N_CORES})
        ]
        n_few = 24 if size == 8 else 4  # more would take minutes
        contests.append(("scikit-learn", n_few, 1, partial(sklearn_online, X, n_atoms, n_few)))
        for name, n_batches, n_threads, peer in contests:
            learner = sc.DictionaryLearning(
                n_atoms, coder, n_iter=n_batches, tol=0, random_state=0, n_threads=n_threads
            )
            with threads(n_threads, 1):
                (ours, our_atoms), (theirs, their_atoms) = race(
                    lambda: learner.fit(X).components_, peer, patience=2
                )
            our_loss, their_loss = (
                lasso_objective(unseen, D, sc.encode(unseen, D, coder), coder.alpha)
                for D in (our_atoms, their_atoms)
            )
            job = f"{n_batches} batches, {size**2} × {n_atoms}"
            require_no_worse(job, our_loss, their_loss, 0)
            report(job, name, dtype, n_threads, ours, theirs / ours, our_loss / their_loss)


def faiss_centroids(X: Array, n_atoms: int, spherical: bool = False) -> Array:
    limits = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}
    peer = faiss.Kmeans(X.shape[1], n_atoms, niter=10, spherical=spherical, **limits)
    peer.train(X)
    return peer.centroids


def superkmeans_centroids(X: Array, n_atoms: int, n_threads: int) -> Array:
    everything = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
    return SuperKMeans(
        n_atoms, X.shape[1], False, early_termination=False, n_threads=n_threads, **everything
    ).train(X)


def kmeans(data: Path) -> None:
    """Ten iterations from random samples, as the peers start. They have only float32."""
    report("Input", "Threads", "Ours, s", "Times faiss", "superkmeans", "Our error over the least")
    patches, tokens = image_patches(data, 16, 100_000).astype("f"), embeddings().astype("f")
    inputs = ("patches", patches, 1024), ("embeddings", tokens, 1024), ("embeddings", tokens, 4096)
    options = {"n_iter": 10, "tol": 0, "init": "samples", "random_state": 0}
    for (name, X, n_atoms), n_threads in product(inputs, sorted({1, N_CORES})):
        with threads(n_threads):
            runs = race(
                lambda: sc.KMeans(n_atoms, n_threads=n_threads, **options).fit(X).components_,
                partial(faiss_centroids, X, n_atoms),
                partial(superkmeans_centroids, X, n_atoms, n_threads),
                rounds=2,
                patience=4,
            )
        ours, *theirs = (seconds for seconds, _ in runs)
        error, *errors = (error_of(X, D, sc.VQ()) for _, D in runs)
        require_no_worse(name, error, min(errors), 0.005)
        shape = f"{name} {X.shape[1]} × {n_atoms}"
        report(shape, n_threads, ours, *np.divide(theirs, ours), error / min(errors))

    (ours, our_atoms), (theirs, their_atoms) = race(
        lambda: sc.SphericalKMeans(1024, **options).fit(patches).components_,
        partial(faiss_centroids, patches, 1024, spherical=True),
        rounds=2,
    )
    errors = [error_of(patches, D, sc.OMP(1)) for D in (our_atoms, their_atoms)]
    require_no_worse("Spherical k-means", *errors, 0.005)
    report("patches, spherical", N_CORES, ours, theirs / ours, "", errors[0] / errors[1])


def vq(data: Path) -> None:
    """The search alone, among centroids that were learnt from other rows."""
    report("Input", "Threads", "Ours, s", "Times faiss", "superkmeans")
    patches, tokens = image_patches(data, 16, 40_000).astype("f"), embeddings().astype("f")
    for name, rows, n_atoms in (
        ("patches", patches, 1024),
        ("embeddings", tokens, 1024),
        ("embeddings", tokens, 4096),
    ):
        seen, X = np.array_split(rows, 2)
        D = sc.KMeans(n_atoms, n_iter=3, init="samples", random_state=0).fit(seen).components_
        for n_threads in sorted({1, N_CORES}):
            peer = SuperKMeans(n_atoms, X.shape[1], False, n_threads=n_threads)
            with threads(n_threads):
                runs = race(
                    lambda: sc.encode(X, D, sc.VQ(), n_threads=n_threads).indices,
                    lambda: faiss_neighbors(X, D, 1).ravel(),
                    lambda: peer.assign(X, D),
                )
            ours, *theirs = (seconds for seconds, _ in runs)
            error, *errors = (np.square(X - D[found], dtype=float).sum() for _, found in runs)
            require_no_worse(name, error, min(errors), 1e-6)
            report(f"{name} {X.shape[1]} × {n_atoms}", n_threads, ours, *np.divide(theirs, ours))


def sparse_pca(data: Path) -> None:
    faces = sc.datasets.load_mat(data / "faces" / "ORL_32x32.mat")[0] / 255
    for name, X, count, alpha in (
        ("faces", faces, 15, 0.5),
        ("patches", image_patches(data, 12, 5000), 20, 0.5),
    ):
        theirs, peer = timed(
            lambda: decomposition.SparsePCA(count, alpha=alpha, method="cd", random_state=0).fit(X)
        )
        ours, learner = timed(lambda: sc.SparsePCA(count, alpha).fit(X))
        report(
            f"Sparse PCA, {name} {X.shape[0]} × {X.shape[1]}",
            "scikit-learn",
            ours,
            theirs,
            theirs / ours,
            f"our objective over theirs: {learner.history_[-1] / peer.error_[-1]:.6f}",
        )


if __name__ == "__main__":
    run_parts(__doc__, planted, ksvd, batched_ksvd, online, kmeans, vq, sparse_pca)
