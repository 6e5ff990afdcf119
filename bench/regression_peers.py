"""Time one peer on the jobs in a folder, and leave its seconds there. See regression.py.

It imports nothing of ours, as adelie and abess need an older Python.
"""

import importlib
import json
import math
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

Array = np.ndarray
# How far above the optimum a peer may stop, as a share of the objective with no features.
GAP = 1e-6
N_RUNS = 3


class Job(NamedTuple):
    """Fits with no intercept. ``kind`` is lasso, logistic, groups or targets."""

    kind: str
    X: Any
    y: Array
    alphas: Array
    group_size: int = 1
    n_threads: int = 1

    def save(self, folder: Path) -> None:
        folder.mkdir()
        if sparse.issparse(self.X):
            sparse.save_npz(folder / "X.npz", sparse.csc_matrix(self.X), compressed=False)
        np.savez(
            folder / "job.npz",
            **self._replace(X=0 if sparse.issparse(self.X) else self.X)._asdict(),
        )

    def objectives(self, coefs: Any) -> Array:
        """Of one row of coefficients for each alpha, as shares of the objective at zero."""
        coefs, found = sparse.csr_matrix(coefs), []
        for row, alpha in enumerate(self.alphas):
            w = coefs[row].toarray().reshape(-1, self.X.shape[1]).T
            scores = (self.X @ w).reshape(self.y.shape)
            norms = np.linalg.norm(w.reshape(-1, self.group_size * w.shape[1]), axis=1)
            penalty = alpha * math.sqrt(self.group_size) * norms.sum()
            found.append((self._loss(scores) + penalty) / self._loss(0 * scores))
        return np.array(found)

    def _loss(self, scores: Array) -> float:
        if self.kind == "logistic":
            return np.mean(np.logaddexp(0, scores) - self.y * scores)
        return np.square(self.y - scores).sum() / 2 / len(scores)


def load_job(folder: Path) -> Job:
    fields = {name: array[()] for name, array in np.load(folder / "job.npz").items()}
    job = Job(**fields)._replace(
        group_size=int(fields["group_size"]), n_threads=int(fields["n_threads"])
    )
    return job._replace(X=sparse.load_npz(folder / "X.npz")) if job.X.ndim == 0 else job


def warm_path(model: Any, settings: list[dict[str, float]], X: Any, y: Array) -> list[Array]:
    return [model.set_params(**own).fit(X, y).coef_.ravel().copy() for own in settings]


def by_sklearn(job: Job, tol: float) -> Any:
    models = importlib.import_module("sklearn.linear_model")
    if job.kind == "logistic":
        model = models.LogisticRegression(
            l1_ratio=1, solver="liblinear", tol=tol, fit_intercept=False, max_iter=10**4
        )
        return warm_path(
            model, [{"alpha": len(job.y) * alpha} for alpha in job.alphas], job.X, job.y
        )
    gram = "auto" if len(job.alphas) > 1 else False
    coefs = models.lasso_path(
        job.X, job.y, alphas=job.alphas, tol=tol, max_iter=10**5, precompute=gram, copy_X=False
    )[1]
    return coefs.reshape(-1, len(job.alphas)).T


def by_skglm(job: Job, tol: float) -> Any:
    skglm = importlib.import_module("skglm")
    options = {"tol": tol * job.alphas[-1] * 100, "fit_intercept": False, "max_iter": 200}
    if job.kind == "lasso" and len(job.alphas) > 1:
        return skglm.Lasso(**options).path(job.X, job.y, job.alphas, return_n_iter=False)[1].T
    if job.kind == "groups":
        weights = np.full(job.X.shape[1] // job.group_size, math.sqrt(job.group_size))
        options |= {"groups": job.group_size, "weights": weights}
    model = {
        "lasso": skglm.Lasso,
        "logistic": skglm.SparseLogisticRegression,
        "groups": skglm.GroupLasso,
        "targets": skglm.MultiTaskLasso,
    }[job.kind](warm_start=True, **options)
    return warm_path(model, [{"alpha": alpha} for alpha in job.alphas], job.X, job.y)


def by_celer(job: Job, tol: float) -> Any:
    celer = importlib.import_module("celer.homotopy")
    options = {"tol": tol, "max_iter": 100}
    if job.kind == "targets":
        coefs = celer.mtl_path(job.X, job.y, alphas=job.alphas, **options)[1]
    elif job.kind == "groups":
        alphas = job.alphas * math.sqrt(job.group_size)
        coefs = celer.celer_path(
            job.X, job.y, "grouplasso", alphas=alphas, groups=job.group_size, **options
        )[1]
    elif job.kind == "logistic":
        alphas = job.alphas * len(job.y)
        coefs = celer.celer_path(
            job.X, 2 * job.y - 1, "logreg", alphas=alphas, use_PN=True, **options
        )[1]
    else:
        coefs = celer.celer_path(job.X, job.y, "lasso", alphas=job.alphas, **options)[1]
    return coefs.reshape(-1, len(job.alphas)).T


def by_adelie(job: Job, tol: float) -> Any:
    adelie = importlib.import_module("adelie")
    n_features, n_targets = job.X.shape[1], job.y.size // len(job.y)
    loss = {"logistic": adelie.glm.binomial, "targets": adelie.glm.multigaussian}
    wrap = adelie.matrix.sparse if sparse.issparse(job.X) else adelie.matrix.dense
    coefs = adelie.grpnet(
        wrap(job.X, n_threads=job.n_threads),
        loss.get(job.kind, adelie.glm.gaussian)(job.y),
        groups=np.arange(0, n_features, job.group_size),
        # It averages the loss over the targets, and weighs each feature by the root of their count.
        lmda_path=job.alphas / n_targets**1.5,
        intercept=False,
        tol=tol / 1000,
        irls_tol=tol / 1000,
        max_iters=10**7,
        n_threads=job.n_threads,
        early_exit=False,
        progress_bar=False,
    ).betas
    if n_targets == 1:
        return coefs
    return coefs[:, np.arange(coefs.shape[1]).reshape(n_features, -1).T.ravel()]


SOLVERS = {"sklearn": by_sklearn, "skglm": by_skglm, "celer": by_celer, "adelie": by_adelie}


def within(seconds: float, function: Callable[[], Any]) -> Any:
    """Return the result from a forked process, or None if that takes too long."""
    reader, writer = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=lambda: writer.send(function()))
    child.start()
    writer.close()
    try:
        return reader.recv() if reader.poll(seconds) else None
    finally:
        child.kill()


def run(solve: Callable[[Job, float], Any], job: Job, tol: float, optima: Array) -> float:
    """Return the best time, or infinity if the answer is not close enough."""
    times = []
    while len(times) < N_RUNS and sum(times) < 2:
        started = time.perf_counter()
        coefs = solve(job, tol)
        times.append(time.perf_counter() - started)
        if len(times) == 1:
            excess = job.objectives(coefs) - optima
            assert excess.min() > -1e-9, "the peer's objective is lower than ours"
            if excess.max() > GAP:
                return math.inf
    return min(times)


def loosest_time(
    solve: Callable[[Job, float], Any], job: Job, optima: Array, limit: float
) -> float:
    """Return the time at the loosest tolerance that meets GAP, or infinity past the limit."""
    small = job._replace(
        X=job.X[:50, :20].copy() if sparse.issparse(job.X) else np.asfortranarray(job.X[:50, :20]),
        y=job.y[:50],
        alphas=job.alphas[:2],
        n_threads=1,
    )
    solve(small, 1e-2)  # compiles
    started = time.perf_counter()
    job.objectives(sparse.csr_matrix((len(job.alphas), job.X.shape[1] * job.y.size // len(job.y))))
    allowance = limit + 3 + 3 * (time.perf_counter() - started)
    for tol in np.geomspace(1e-2, 1e-10, 9):
        with threadpool_limits(job.n_threads):
            seconds = within(allowance, lambda: run(solve, job, tol, optima))
        if seconds is None or seconds < math.inf:
            return seconds or math.inf
    return math.inf


def best_subsets(folder: Path) -> dict[str, Any]:
    """Return abess's time and coefficients, at one size and by its own criterion."""
    job, found = load_job(folder), {}
    for name, sizes in (("given", [job.group_size]), ("chosen", None)):
        model = importlib.import_module("abess").LinearRegression(
            support_size=sizes, thread=job.n_threads
        )
        times = []
        for _ in range(N_RUNS):
            started = time.perf_counter()
            model.fit(job.X, job.y)
            times.append(time.perf_counter() - started)
        found[name] = [min(times), np.flatnonzero(model.coef_).tolist()]
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, *folders = sys.argv[1:]
    for folder in map(Path, folders):
        if peer == "abess":
            result: Any = best_subsets(folder)
        else:
            ours = json.loads((folder / "ours.json").read_text())
            result = loosest_time(
                SOLVERS[peer], load_job(folder), np.array(ours["optima"]), ours["limit"]
            )
        (folder / f"{peer}.json").write_text(json.dumps(result))
