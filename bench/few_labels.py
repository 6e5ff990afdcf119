"""SRC, FDDL and graphs: the papers' protocols, and speed beside the peers."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import (
    N_CORES,
    Array,
    lasso_objective,
    race,
    report,
    run_parts,
    threads,
    unit_rows,
)

import numpy as np
import spams
from coder_peers import for_spams, from_spams
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import LabelSpreading

import sparsecode as sc
from sparsecode import graph
from sparsecode.encoding import solve


def faces(data: Path, name: str) -> tuple[Array, Array]:
    pixels, labels = sc.datasets.load_mat(data / "faces" / f"{name}_32x32.mat")
    return pixels.astype(float), labels


def splits(labels: Array, n_train: float, count: int = 5) -> Iterator[tuple[Array, Array]]:
    return (sc.datasets.split_per_class(labels, n_train, seed) for seed in range(count))


def show(name: str, accuracies: Any) -> None:
    report(
        name,
        f"{np.mean(accuracies):.1%} ± {100 * np.std(accuracies):.1f}",
        f"{len(accuracies)} splits",
    )


def src(data: Path) -> None:
    X, y = faces(data, "YaleB")
    show("SRC, Yale B", [sc.SRC().fit(X[a], y[a]).score(X[b], y[b]) for a, b in splits(y, 0.5)])
    rng = np.random.default_rng(0)
    corrupted = np.where(
        rng.random(X.shape) < 0.5, rng.uniform(0, X.max(axis=1, keepdims=True), X.shape), X
    )
    show(
        "SRC with occlusion, half corrupted",
        [
            sc.SRC(occlusion=True).fit(X[a], y[a]).score(corrupted[b], y[b])
            for a, b in splits(y, 0.5)
        ],
    )


def fddl(data: Path) -> None:
    X, y = faces(data, "YaleB")
    X, scores = unit_rows(X), []
    for a, b in splits(y, 20):
        Z = X @ np.linalg.svd(X[a] - X[a].mean(axis=0), full_matrices=False)[2][:300].T
        scores.append(
            [
                model.fit(Z[a], y[a]).score(Z[b], y[b])
                for model in (sc.FDDL(random_state=0), sc.SRC())
            ]
        )
    for name, own in zip(("FDDL", "SRC"), np.transpose(scores), strict=True):
        show(f"{name}, Yale B, 20 a class, PCA to 300", own)


def hidden(labels: Array, known: Array) -> Array:
    return np.where(np.isin(np.arange(len(labels)), known), labels, -1)


def propagation(data: Path) -> None:
    with np.load(data / "usps.npz") as usps:
        digits = usps["X_test"], usps["y_test"].astype(int)
    for name, (X, y), counts, n_splits in (
        ("ORL", faces(data, "ORL"), (1, 3), 20),
        ("Yale B", faces(data, "YaleB"), (5,), 5),
        ("USPS digits", digits, (3,), 10),
    ):
        X = unit_rows(X)
        graphs = {
            "L1": graph.l1_graph(X),
            "kNN": graph.knn_graph(X, 3 if name != "USPS digits" else 5),
        }
        if name == "Yale B":
            graphs["L1 with occlusion"] = graph.l1_graph(X, occlusion=True)
        models = {
            kind: graph.GraphPropagation(weights, "labelled") for kind, weights in graphs.items()
        }
        others = {"default": graph.GraphPropagation(), "LabelSpreading": LabelSpreading("knn")}
        for count in counts:
            for kind, model in (models | others).items():
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    show(
                        f"{name}, {count} a class, {kind}",
                        [
                            np.mean(model.fit(X, hidden(y, a)).transduction_[b] == y[b])
                            for a, b in splits(y, count, n_splits)
                        ],
                    )


def sda(data: Path) -> None:
    X, y = faces(data, "ORL")
    X = unit_rows(X)
    projected = [(graph.SDA().fit_transform(X, hidden(y, a)), a, b) for a, b in splits(y, 2, 10)]
    show(
        "SDA, ORL, 2 a class",
        [KNeighborsClassifier(1).fit(Z[a], y[a]).score(Z[b], y[b]) for Z, a, b in projected],
    )


def speed(data: Path) -> None:
    X, y = faces(data, "YaleB")
    X, (a, b) = unit_rows(X), next(splits(y, 0.5))

    def spams_src() -> Any:
        codes = from_spams(spams.lasso(*for_spams(X[b], X[a]), lambda1=0.001, numThreads=N_CORES))
        residuals = [
            np.linalg.norm(X[b] - codes[:, y[a] == label] @ X[a][y[a] == label], axis=1)
            for label in np.unique(y)
        ]
        return codes, np.unique(y)[np.argmin(residuals, axis=0)]

    def spams_graph() -> Any:
        """One call for all samples, with each one's own atom priced out."""
        weights = np.asfortranarray(1 + 1e6 * np.eye(len(X)))
        return from_spams(
            spams.lassoWeighted(
                *for_spams(X, X), weights, lambda1=0.01, pos=True, numThreads=N_CORES
            )
        )

    with threads(N_CORES, 1):
        (ours, predicted), (theirs, (codes, expected)) = race(
            lambda: sc.SRC(sc.Lasso(0.001)).fit(X[a], y[a]).predict(X[b]), spams_src, rounds=1
        )
        excess = lasso_objective(
            X[b], X[a], sc.encode(X[b], X[a], sc.Lasso(0.001)), 0.001
        ) / lasso_objective(X[b], X[a], codes, 0.001)
        report(
            "SRC",
            ours,
            theirs,
            theirs / ours,
            f"our objective over SPAMS's: {excess:.8f}; {np.mean(predicted == expected):.1%} "
            "the same classes",
        )
        (ours, _), (theirs, codes) = race(lambda: graph.l1_graph(X), spams_graph, rounds=1)
        own = solve(X, X, sc.Lasso(0.01, positive=True), excluded=np.arange(len(X)))[0]
        report(
            "L1-graph",
            ours,
            theirs,
            theirs / ours,
            "our objective over SPAMS's: "
            f"{lasso_objective(X, X, own, 0.01) / lasso_objective(X, X, codes, 0.01):.8f}",
        )


if __name__ == "__main__":
    run_parts(__doc__, src, fddl, propagation, sda, speed)
