from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sparsecode._labels import align_axis, format_labels
from sparsecode._validation import Array, as_real_array, check_choice, check_flag
from sparsecode.estimator.base import store_parameters, with_no_label
from sparsecode.estimator.inputs import checked_samples
from sparsecode.graph.builders import align_graph
from sparsecode.graph.choice import Rule, resolve_graph, should_balance, solutions
from sparsecode.graph.harmonic import as_shares, likeliest
from sparsecode.graph.labels import partly_labelled


class GraphPropagation(ClassifierMixin, BaseEstimator):
    """Spread labels over a graph, by the harmonic solution (Zhu, Ghahramani and Lafferty, 2003).

    Parameters
    ----------
    graph : {"auto", "l1", "gaussian", "knn", "lle"} or matrix of shape (n_samples, n_samples)
        ``"gaussian"`` links each sample to its ten nearest, by weights that fall with distance.
        ``"auto"`` chooses from the data between ``"l1"`` and that, on the features as they are or
        standardised. With a matrix, ``predict`` links new samples by the default L1 rule.
    class_prior : array of shape (n_classes,) or "labelled", optional
        Scale the classes' masses to these proportions, or to those of the labelled samples. That
        helps where they are right, and misleads where they are not.
    balance : bool, optional
        Without a ``class_prior``, take each class's mean out of the solution, as far as that is
        flat. Otherwise one class takes all where labels are few. By default, chosen from the data.
    n_threads : int, optional

    Attributes
    ----------
    transduction_ : array of shape (n_samples,)
        Each fitted sample's class. One that reaches no label stays −1.
    label_distributions_ : array of shape (n_samples, n_classes)
        Rows sum to 1, or to 0 for a sample that reaches no label.
    graph_ : csr_array
    graph_name_ : str
        The rule that links new samples.
    balance_ : bool
    """

    # What files saved without these attributes mean.
    balance: bool | None = False
    scale_: Array | None = None
    n_candidates_: int | None = None

    def __init__(
        self,
        graph: Any = "auto",
        class_prior: ArrayLike | str | None = None,
        *,
        balance: bool | None = None,
        n_threads: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Label the samples whose ``y`` is −1, or is missing."""
        samples, self.classes_, numbers = partly_labelled(self, X, y)
        known = numbers >= 0
        labelled = numbers[known, None] == np.arange(len(self.classes_))
        prior = self._prior(labelled)
        balance = None if self.balance is None else check_flag("balance", self.balance)
        graph, rule = resolve_graph(align_graph(self.graph, X), samples, numbers, self.n_threads)

        both = solutions(graph, numbers, len(self.classes_))
        if prior is not None:
            balance = False
        elif balance is None:
            balance = should_balance(graph, both, rule.scaled(samples), numbers, self.n_threads)
        distributions = both[int(balance)].copy()
        distributions[known] = labelled
        if prior is not None:
            distributions[~known] = as_shares(as_shares(distributions[~known].T).T * prior)

        self.X_, self.graph_, self.balance_ = samples.copy(), graph.over_samples(), balance
        self.graph_name_, self.scale_, self.n_candidates_ = rule.name, rule.scale, rule.n_candidates
        self.label_distributions_ = distributions
        self.transduction_ = with_no_label(self.classes_, likeliest(distributions))
        return self

    def _prior(self, labelled: Array) -> Array | None:
        if self.class_prior is None:
            return None
        if isinstance(self.class_prior, str):
            check_choice("class_prior", self.class_prior, ["labelled"])
            return labelled.mean(axis=0)
        classes = format_labels(self.classes_.tolist())
        prior = align_axis("class_prior", self.class_prior, 0, "the classes", classes)
        prior = as_real_array("class_prior", prior)
        if (
            prior.shape != self.classes_.shape
            or not np.all(np.isfinite(prior) & (prior >= 0))
            or not prior.any()
        ):
            raise ValueError(
                "class_prior must hold one non-negative share for each of the "
                f"{len(self.classes_)} classes, got {self.class_prior}"
            )
        return prior

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the mean distribution of the fitted samples that each new one links to."""
        check_is_fitted(self)
        signals = checked_samples(self, X, reset=False, dtype=[np.float64, np.float32])
        name = self.graph if isinstance(self.graph, str) else "l1"
        rule = Rule(self.graph_name_ if name == "auto" else name, self.scale_, self.n_candidates_)
        return as_shares(rule.links(signals, self.X_, self.n_threads) @ self.label_distributions_)

    def predict(self, X: ArrayLike) -> Array:
        """Return each new sample's class, or −1 if it reaches no label."""
        numbers = likeliest(self.predict_proba(X))
        return with_no_label(self.classes_, numbers)
