"""Each estimator's defaults beside trivial baselines, on unlike data. A miss is marked."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from common import Array, report, run_parts

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import cluster, datasets, decomposition
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsecode as sc
from sparsecode import graph, vision

N_SPLITS = 5
# A method takes all the samples and labels that are −1 where hidden, and labels every sample.
Method = Callable[[Array, Array], Array]


def labelled_sets(data: Path) -> Iterator[tuple[str, Array, Array]]:
    """Yield narrow tables, curved classes, pixels and spectra."""
    yield "Iris", *datasets.load_iris(return_X_y=True)
    yield "Breast cancer", *datasets.load_breast_cancer(return_X_y=True)
    yield "Two moons", *datasets.make_moons(500, noise=0.12, random_state=0)
    yield "Digits", *datasets.load_digits(return_X_y=True)
    with np.load(data / "usps.npz") as usps:
        yield "USPS", usps["X_test"], usps["y_test"].astype(int)
    yield "ORL", *faces(data, "ORL")

    yield "Wine", *datasets.load_wine(return_X_y=True)
    yield "Yale", *faces(data, "Yale")
    with np.load(data / "signals" / "samson.npz") as scene:
        yield "Samson", scene["X"][::9], scene["abundances"][::9].argmax(axis=1)
    table = np.genfromtxt(data / "regression" / "housing.csv", delimiter=",", skip_header=1)[::20]
    table = table[np.isfinite(table[:, :9]).all(axis=1)]
    yield "Housing", table[:, :8], np.digitize(table[:, 8], [150_000, 300_000])


def faces(data: Path, name: str) -> tuple[Array, Array]:
    pixels, labels = sc.datasets.load_mat(data / "faces" / f"{name}_32x32.mat")
    return pixels.astype(float), labels.astype(int)


def supervised(model: Any) -> Method:
    return lambda X, y: model.fit(X[y >= 0], y[y >= 0]).predict(X)


nearest_neighbour = supervised(KNeighborsClassifier(1))


def least_squares(X: Array, y: Array) -> Array:
    classes, known = np.unique(y[y >= 0]), y >= 0
    return classes[LinearRegression().fit(X[known], y[known, None] == classes).predict(X).argmax(1)]


def accuracy(method: Method, X: Array, y: Array, n_labels: float) -> float:
    """Return the mean percentage right among the samples whose labels are hidden."""
    scores = []
    for seed in range(N_SPLITS):
        given, hidden = sc.datasets.split_per_class(y, n_labels, seed)
        few = np.full(len(y), -1)
        few[given] = y[given]
        scores.append(np.mean(method(X, few)[hidden] == y[hidden]))
    return 100 * float(np.mean(scores))


def marked(score: float, baseline: float) -> str:
    return f"**{score:.1f}**" if score < baseline - 1 else f"{score:.1f}"


def compare(data: Path, n_labels: float, methods: dict[str, tuple[Method, Method]]) -> None:
    """Print a table of methods, each marked where it is over a point behind its own baseline."""
    print(f"Labels a class: {n_labels}")
    report("Data", "Nearest neighbour", "Least squares", *methods)
    for name, X, y in labelled_sets(data):
        baselines = {
            way: accuracy(way, X, y, n_labels) for way in (nearest_neighbour, least_squares)
        }
        cells = [f"{score:.1f}" for score in baselines.values()]
        for method, baseline in methods.values():
            score = accuracy(method, X, y, n_labels)
            cells.append(marked(score, baselines[baseline]))
        report(name, *cells)


def classifiers(data: Path) -> None:
    methods = {
        "SRC": (supervised(sc.SRC()), nearest_neighbour),
        "FDDL": (supervised(sc.FDDL(random_state=0)), nearest_neighbour),
        "OneVsRest": (supervised(vision.OneVsRest()), least_squares),
    }
    for n_labels in (5, 0.5):
        compare(data, n_labels, methods)


def semi_supervised(data: Path) -> None:
    def propagation(X: Array, y: Array) -> Array:
        return graph.GraphPropagation().fit(X, y).transduction_

    def sda(X: Array, y: Array) -> Array:
        return nearest_neighbour(graph.SDA().fit_transform(X, y), y)

    methods = {
        "GraphPropagation": (propagation, nearest_neighbour),
        "SDA": (sda, nearest_neighbour),
    }
    for n_labels in (1, 5, 0.5):
        compare(data, n_labels, methods)


def learners(data: Path) -> None:
    """Print the share of unseen rows' variance that 16 atoms rebuild, beside k-means or PCA."""
    kinds = (sc.KMeans, sc.SphericalKMeans, sc.KSVD, sc.MOD, sc.DictionaryLearning)
    report("Data", "k-means", *(kind.__name__ for kind in kinds), "PCA", "SparsePCA")
    for name, X, _ in labelled_sets(data):
        scores = []
        for seed, (train, test) in enumerate(
            ShuffleSplit(N_SPLITS, test_size=0.3, random_state=0).split(X)
        ):
            seen, unseen, count = X[train], X[test], min(16, X.shape[1] // 2)
            peer = cluster.KMeans(16, random_state=seed).fit(seen)
            models = [kind(16, random_state=seed) for kind in kinds]
            models += [decomposition.PCA(count), sc.SparsePCA(count)]
            rebuilt = [
                model.fit(seen).inverse_transform(model.transform(unseen)) for model in models
            ]
            errors = [
                np.mean((unseen - rows) ** 2)
                for rows in (peer.cluster_centers_[peer.predict(unseen)], *rebuilt)
            ]
            scores.append(100 - 100 * np.array(errors) / unseen.var(axis=0).mean())
        means = np.mean(scores, axis=0)
        report(
            name, *map(marked, means, [means[0]] * (len(kinds) + 1) + [means[-2]] * 2, strict=False)
        )


def regressor(data: Path) -> None:
    """Held-out R² on tables in their own units."""
    folder = data / "regression"
    housing = pd.get_dummies(pd.read_csv(folder / "housing.csv").dropna(), dtype=float)
    prostate = pd.read_table(folder / "prostate.data", index_col=0).drop(columns="train")
    tables = {
        "Housing": (housing, "median_house_value"),
        "Prostate": (prostate, "lpsa"),
        "Diabetes": (pd.read_table(folder / "diabetes.data"), "Y"),
        "Wine": (datasets.load_wine(as_frame=True).data, "alcohol"),
        "Breast cancer": (datasets.load_breast_cancer(as_frame=True).data, "mean concavity"),
    }
    models = {
        "Least squares": make_pipeline(StandardScaler(), LinearRegression()),
        "Default": sc.regression.SparseRegressor(),
        "l1_ratio=0.5": sc.regression.SparseRegressor(l1_ratio=0.5),
        "l1_ratio=0": sc.regression.SparseRegressor(l1_ratio=0),
        "bic": sc.regression.SparseRegressor("bic"),
        "Subset": sc.regression.SubsetRegressor(),
    }
    folds = RepeatedKFold(n_splits=5, n_repeats=10, random_state=0)
    report("Table", *models)
    for name, (table, target) in tables.items():
        X, y = table.drop(columns=target).to_numpy(), table[target].to_numpy()
        scores = (cross_val_score(model, X, y, cv=folds).mean() for model in models.values())
        report(name, *(f"{score:.3f}" for score in scores))


def logistic(data: Path) -> None:
    """Held-out accuracy, and the share of the features that is used."""
    folder = data / "regression"
    digits = np.load(data / "usps.npz")
    housing = pd.get_dummies(pd.read_csv(folder / "housing.csv").dropna(), dtype=float)
    tables = {
        "Breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "Wine": datasets.load_wine(return_X_y=True),
        "USPS": (digits["X_test"], digits["y_test"]),
        "Housing": (housing, pd.qcut(housing.pop("median_house_value"), 3, labels=False)),
        "SMS": (sparse.load_npz(folder / "sms_tfidf.npz"), np.load(folder / "sms_is_spam.npy")),
    }
    report("Table", "Scaled logistic regression", "Default", "Features used", "Seconds")
    for name, (X, y) in tables.items():
        scaler = StandardScaler(with_mean=not sparse.issparse(X))
        plain = make_pipeline(scaler, LogisticRegression(max_iter=10**4))
        folds = StratifiedKFold(shuffle=True, random_state=0)
        ours = cross_validate(
            sc.regression.SparseClassifier(), X, y, cv=folds, return_estimator=True
        )
        used = np.mean([model.coef_.any(axis=0).mean() for model in ours["estimator"]])
        shares = cross_val_score(plain, X, y, cv=folds).mean(), ours["test_score"].mean(), used
        report(name, *(f"{100 * share:.1f}" for share in shares), ours["fit_time"].mean())


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The number of unique classes")  # at one label a class
    run_parts(__doc__, classifiers, semi_supervised, learners, regressor, logistic)
