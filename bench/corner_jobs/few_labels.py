"""Graphs, and classifiers for few labels."""

from typing import Any

from common import Array

import numpy as np
import scipy.io
import scipy.linalg
import scipy.special
import scipy.stats
from scipy.sparse import csgraph
from sklearn import neighbors, semi_supervised
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph

import sparsecode as sc
from sparsecode import graph

from .shared import Calls, job, samples


def symmetric(links: Any) -> Any:
    return (links + links.T) / 2


def have_same_links(ours: Any, theirs: Any) -> bool:
    return ((ours != 0) != (theirs != 0)).nnz == 0


@job(100, 2000)
def knn_graph(count: int) -> Calls:
    X = samples(count)[0]
    return Calls(
        lambda: graph.knn_graph(X),
        lambda: symmetric(neighbors.kneighbors_graph(X, 5)),
        have_same_links,
    )


@job(100, 2000)
def epsilon_graph(count: int) -> Calls:
    X = samples(count)[0]
    return Calls(
        lambda: graph.epsilon_graph(X, 0.5),
        lambda: neighbors.radius_neighbors_graph(X, 0.5),
        have_same_links,
    )


@job(100, 2000)
def lle_graph(count: int) -> Calls:
    X = samples(count)[0]
    return Calls(
        lambda: graph.lle_graph(X),
        lambda: symmetric(abs(barycenter_kneighbors_graph(X, 5))),
        have_same_links,
    )


@job(200, 2000)
def l1_graph_of_candidates(count: int) -> Calls:
    X, y = samples(count)

    def joins_classes(links: Any) -> bool:
        links = links.tocoo()
        return links.data[y[links.row] == y[links.col]].sum() > 0.8 * links.sum()

    return Calls(lambda: graph.l1_graph(X, n_candidates=50), None, joins_classes)


def few_labels(count: int) -> tuple[Array, Array]:
    X, y = samples(count)
    return X, np.where(np.arange(count) < 30, y, -1)


@job(100, 2000)
def propagation(count: int) -> Calls:
    """The peer iterates to a change of 0.001, short of our exact answer."""
    X, y = few_labels(count)
    peer = semi_supervised.LabelPropagation("knn", n_neighbors=5)
    truth = samples(count)[1]
    return Calls(
        lambda: graph.GraphPropagation("knn", balance=False).fit(X, y).transduction_,
        lambda: peer.fit(X, y).transduction_,
        lambda a, b: np.mean(a == truth) >= np.mean(b == truth) - 0.05,
    )


@job(100, 2000)
def sda(count: int) -> Calls:
    X, y = few_labels(count)

    def peer() -> Any:
        laplacian = csgraph.laplacian(symmetric(neighbors.kneighbors_graph(X, 5)))
        means = np.array([X[y == label].mean(axis=0) for label in range(10)])
        return scipy.linalg.eigh(np.cov(means.T), np.cov(X[y >= 0].T) + X.T @ (laplacian @ X))

    def accuracy(projected: Array) -> float:
        nearest = neighbors.KNeighborsClassifier(1).fit(projected[y >= 0], y[y >= 0])
        return nearest.score(projected, samples(count)[1])

    return Calls(
        lambda: graph.SDA("knn", alpha=0.1, beta=1e-5).fit(X, y),
        peer,
        lambda a, b: accuracy(a.transform(X)) >= accuracy(X @ b[1][:, -9:]) - 0.05,
    )


@job(50, 500)
def fddl(count: int) -> Calls:
    X, y = samples(count)
    rule = {"classifier": "global", "predict_alpha": 0.001, "mean_weight": 0.05}
    return Calls(
        lambda: sc.FDDL(5, n_iter=5, tol=0, **rule).fit(X, y).predict(X),
        None,
        lambda found: np.mean(found == y) > 0.95,
    )
