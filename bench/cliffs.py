"""Pairs of jobs that should cost about the same, where an algorithm or a limit changes."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from common import (
    embeddings,
    gaussian_rows,
    image_patches,
    lasso_objective,
    race,
    report,
    require_no_worse,
    run_parts,
    threads,
)

import numpy as np
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import KFold

import sparsecode as sc


def compare(name: str, job: Callable[[], Any], neighbor: Callable[[], Any]) -> list[Any]:
    """Report the job's time over its neighbour's, and return their results."""
    runs = race(job, neighbor, rounds=2, patience=5)
    report(name, runs[0][0], runs[1][0], runs[0][0] / runs[1][0])
    return [result for _, result in runs]


def many_atoms(data: Path) -> None:
    for dtype in ("float32", "float64"):
        table = embeddings().astype(dtype)
        for coder in (sc.OMP(16), sc.MP(16), sc.Lasso(0.15)):
            jobs = (partial(sc.encode, table[-4000:], table[:n], coder) for n in (17_500, 16_000))
            compare(f"{coder}, {dtype}: 17,500 atoms and 16,000", *jobs)
    jobs = (partial(sc.graph.l1_graph, table[:n, :64], sc.Lasso(0.1)) for n in (17_500, 16_000))
    compare("The L1-graph: 17,500 samples and 16,000", *jobs)


def signals_that_are_atoms(data: Path) -> None:
    coders = sc.OMP(8), sc.LSOMP(8), sc.OMP(8, positive=True), sc.MP(8), sc.LARS(8), sc.Lasso(0.1)
    for dtype in ("float32", "float64"):
        D, X = np.split(image_patches(data, 16, 2048).astype(dtype), 2)
        for coder in coders:
            jobs = (partial(sc.encode, np.tile(rows, (4, 1)), D, coder) for rows in (D, X))
            compare(f"{coder}, {dtype}: atoms and other signals", *jobs)


def elastic_net(data: Path) -> None:
    D, X, coder = gaussian_rows(8192, 256), gaussian_rows(4, 256, 1), sc.Lasso(0.005, 1.0)
    total = coder.alpha + coder.l2
    path = partial(
        sc.regression.lasso_path, D.T, alphas=[total / 256], l1_ratio=coder.alpha / total
    )
    with threads(1):
        codes, columns = compare(
            "3,000 non-zeros: encode and lasso_path",
            lambda: sc.encode(X, D, coder, n_threads=1),
            lambda: np.hstack([path(x, n_threads=1)[1] for x in X]),
        )
    losses = (lasso_objective(X, D, c, coder.alpha, coder.l2) for c in (codes, columns.T))
    require_no_worse("The elastic net", *losses, 1e-9)

    warnings.simplefilter("ignore")
    for shape in ((200, 5000), (500, 5000), (1000, 5000)):
        rng = np.random.default_rng(0)
        X = rng.standard_normal(shape)
        y = X[:, :20] @ rng.standard_normal(20) + 2 * rng.standard_normal(len(X))
        ours = sc.regression.SparseRegressor("cv", 0.5, cv=KFold(), standardize=False)
        peer = ElasticNetCV(cv=KFold(), n_jobs=-1)
        name = f"Cross-validation, {shape[0]} × {shape[1]}: ours and scikit-learn's"
        compare(name, partial(ours.fit, X, y), partial(peer.fit, X, y))


def learners(data: Path) -> None:
    X, coder = embeddings().astype("f"), sc.OMP(16)
    D = gaussian_rows(8192, X.shape[1]).astype("f")
    learner = sc.MOD(len(D), coder, init=D, n_iter=1)
    # The fit codes twice: once to update, and once to judge the result.
    compare(
        "MOD, 8,192 atoms: a fit of one iteration, and its two codings",
        partial(learner.fit, X),
        lambda: [sc.encode(X, D, coder) for _ in range(2)],
    )

    faces, labels = sc.datasets.load_mat(data / "faces" / "YaleB_32x32.mat")
    model = sc.FDDL(classifier="global", predict_alpha=0.001, mean_weight=0.05, n_iter=5, tol=0)
    chosen = (np.isin(labels, np.unique(labels)[:count]) for count in (36, 9))
    compare("FDDL: 36 classes and 9", *(partial(model.fit, faces[c], labels[c]) for c in chosen))


if __name__ == "__main__":
    run_parts(__doc__, many_atoms, signals_that_are_atoms, elastic_net, learners)
