from itertools import product
from typing import Any, Self

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from scipy.sparse import csgraph
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sparsecode._validation import Array, check_count, check_number
from sparsecode.estimator.base import store_parameters
from sparsecode.estimator.inputs import checked_samples
from sparsecode.estimator.selection import left_out_folds
from sparsecode.estimator.transformer import Transformer
from sparsecode.graph.builders import Graph, align_graph
from sparsecode.graph.choice import node_labels, resolve_graph, should_balance, solutions
from sparsecode.graph.harmonic import likeliest
from sparsecode.graph.labels import partly_labelled
from sparsecode.graph.neighbors import nearest_labels
from sparsecode.parallel.lapack import multiply_matrices
from sparsecode.parallel.threads import run_interruptibly

# Ties go to the first, so each starts with the strongest.
_ALPHAS = (10.0, 1.0, 0.1, 0.01)
_BETAS = (10.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-7, 1e-10)
# With features to spare, a heavier alpha or a lighter beta learns the graph's errors by heart.
_ALPHAS_IF_WIDE, _BETAS_IF_WIDE = _ALPHAS[2:], _BETAS[:-2]
_N_FOLDS = 3


class SDA(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Semi-supervised discriminant analysis (Cai, He and Han, 2007).

    Finds the leading generalised eigenvectors of S_between against S_total + alpha·XᵀLX + beta·I.
    The scatters are the labelled samples', L is the Laplacian of the graph over all, and each of
    those terms is scaled to a trace of 1.

    Parameters
    ----------
    graph : {"auto", "l1", "gaussian", "knn", "lle"} or matrix of shape (n_samples, n_samples)
        As in `GraphPropagation`.
    n_components : int, optional
        By default, and at most, one fewer than the classes.
    alpha, beta : float, optional
        By default, those with which the nearest labelled sample best predicts the labels that
        the graph spreads, or left-out labels where most samples have one.
    n_threads : int, optional

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
    mean_ : array of shape (n_features,)
    alpha_, beta_ : float
    """

    def __init__(
        self,
        graph: Any = "auto",
        n_components: int | None = None,
        *,
        alpha: float | None = None,
        beta: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the projection. ``y`` is −1, or is missing, for unlabelled samples."""
        samples, self.classes_, numbers = partly_labelled(self, X, y)
        most = min(len(self.classes_) - 1, samples.shape[1])
        count = (
            most if self.n_components is None else check_count("n_components", self.n_components)
        )
        if count > most:
            raise ValueError(
                f"n_components is {count}, but these classes and features give at most {most}"
            )
        settings = self._candidate_settings(is_wide=samples.shape[1] > 2 * len(samples))
        graph, rule = resolve_graph(align_graph(self.graph, X), samples, numbers, self.n_threads)

        self.mean_ = samples[numbers >= 0].mean(axis=0, dtype=float)
        centred = samples - self.mean_
        # The solution lies in the samples' span, which for images is the smaller space.
        basis = (
            run_interruptibly(np.linalg.qr, centred.T)[0]
            if len(centred) < centred.shape[1]
            else None
        )
        centred = centred if basis is None else multiply_matrices(centred, basis)

        nodes = centred[graph.rows]
        roughness = _unit_trace(
            multiply_matrices(nodes.T, csgraph.laplacian(graph.weights) @ nodes)
        )

        if len(settings) > 1:
            trials = self._trials(graph, rule.scaled(samples), numbers)
            settings = [self._best_setting(settings, trials, nodes, roughness, count)]
        self.alpha_, self.beta_ = settings[0]
        directions = _Eigenproblem(centred, numbers, roughness).directions(*settings[0], count)
        self.components_ = (directions if basis is None else basis @ directions).T
        self._n_features_out = count
        return self

    def _candidate_settings(self, is_wide: bool) -> list[tuple[float, float]]:
        alphas, betas = (_ALPHAS_IF_WIDE, _BETAS_IF_WIDE) if is_wide else (_ALPHAS, _BETAS)
        return [
            *product(
                alphas if self.alpha is None else [check_number("alpha", self.alpha)],
                betas if self.beta is None else [check_number("beta", self.beta, positive=True)],
            )
        ]

    def _trials(self, graph: Graph, scaled: Array, numbers: Array) -> list[tuple[Array, Array]]:
        """Return pairs of the nodes' labels: those to fit to, and those to predict, or else −1."""
        labels = node_labels(graph, numbers)
        if np.mean(labels >= 0) > 0.5:
            folds = left_out_folds(labels, _N_FOLDS)
            return [(np.where(fold, -1, labels), np.where(fold, labels, -1)) for fold in folds]
        both = solutions(graph, numbers, len(self.classes_))
        spread = both[int(should_balance(graph, both, scaled, numbers, self.n_threads))]
        return [(labels, np.where(labels < 0, likeliest(spread[graph.rows]), -1))]

    def _best_setting(
        self,
        settings: list[tuple[float, float]],
        trials: list[tuple[Array, Array]],
        nodes: Array,
        roughness: Array,
        count: int,
    ) -> tuple[float, float]:
        hits = np.zeros(len(settings))
        for given, wanted in trials:
            problem = _Eigenproblem(nodes, given, roughness)
            for place, setting in enumerate(settings):
                projected = multiply_matrices(nodes, problem.directions(*setting, count))
                hits[place] += np.sum(nearest_labels(projected, given, self.n_threads) == wanted)
        return settings[hits.argmax()]

    def transform(self, X: ArrayLike) -> Array:
        """Project the rows of ``X``."""
        check_is_fitted(self)
        return (checked_samples(self, X, reset=False) - self.mean_) @ self.components_.T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class _Eigenproblem:
    """The scatters of the labelled samples, to be solved at any alpha and beta."""

    def __init__(self, samples: Array, numbers: Array, roughness: Array) -> None:
        known = numbers >= 0
        centred = samples[known] - samples[known].mean(axis=0)
        membership = numbers[known] == np.unique(numbers[known])[:, None]
        self._means = membership @ centred / np.sqrt(membership.sum(axis=1, keepdims=True))
        self._total = _unit_trace(multiply_matrices(centred.T, centred))
        self._roughness = roughness

    def directions(self, alpha: float, beta: float, count: int) -> Array:
        """Return the leading generalised eigenvectors, as columns."""
        spread = self._total + alpha * self._roughness
        spread.flat[:: len(spread) + 1] += beta
        # S_between is meansᵀ·means, so the problem is as small as the number of classes.
        factor = run_interruptibly(np.linalg.cholesky, spread)
        whitened = scipy.linalg.solve_triangular(factor, self._means.T, lower=True)
        leading = scipy.linalg.svd(whitened, full_matrices=False)[0][:, :count]
        return scipy.linalg.solve_triangular(factor, leading, lower=True, trans="T")


def _unit_trace(matrix: Array) -> Array:
    return matrix / (np.trace(matrix) or 1)
