"""Plots, drawn to a file."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import sparsecode as sc
from sparsecode import graph

from .shared import Calls, job, samples


def drawn(plot: Callable[..., Any], *arguments: Any) -> Calls:
    def draw() -> Any:
        ax = plot(*arguments, ax=Figure().subplots())
        ax.figure.savefig(io.BytesIO())
        return ax

    return Calls(draw, None, lambda ax: ax.has_data())


@job(16, 1000)
def plot_atoms(count: int) -> Calls:
    return drawn(sc.plot.atoms, samples(count, 81)[0])


@job(10, 1000)
def plot_history(count: int) -> Calls:
    return drawn(sc.plot.history, np.geomspace(1, 0.1, count))


@job(10, 100)
def plot_path(count: int) -> Calls:
    return drawn(sc.plot.path, np.geomspace(1, 0.1, 70), samples(count)[0])


@job(3, 30)
def plot_confusion(count: int) -> Calls:
    return drawn(sc.plot.confusion, *np.random.default_rng(0).integers(0, count, (2, 10_000)))


@job(50, 500)
def plot_graph(count: int) -> Calls:
    return drawn(sc.plot.graph, graph.knn_graph(samples(count)[0]))
