"""Choosing a graph, and whether to balance the classes on it, from partly labelled samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sparsecode._validation import Array, check_choice
from sparsecode.estimator.geometry import feature_scales, is_low_dimensional
from sparsecode.estimator.selection import first_unless_beaten, left_out_folds, stratified_subset
from sparsecode.graph.builders import LINKS, Graph, given_graph, named_graph
from sparsecode.graph.harmonic import balanced, harmonic_solution, likeliest
from sparsecode.graph.neighbors import nearest_labels

_MOST_SAMPLES_IN_TRIALS = 5000
# Past this many samples, coding each over all the others is slower than finding its candidates.
_MOST_FOR_FULL_CODES = 10_000
_N_CANDIDATES = 200
_N_FOLDS = 3
# The L1-graph is preferred if its own labelling cuts under this share of what the other's does.
_CLEANER_CUT = 0.9


@dataclass
class Rule:
    """How samples are linked: by a named graph, perhaps after dividing each feature."""

    name: str
    scale: Array | None = None
    n_candidates: int | None = None

    def scaled(self, samples: Array) -> Array:
        return samples if self.scale is None else (samples / self.scale).astype(samples.dtype)

    def graph(self, samples: Array, n_threads: int | None) -> Graph:
        return named_graph(self.name, self.scaled(samples), n_threads, **self._options())

    def links(self, signals: Array, samples: Array, n_threads: int | None) -> csr_array:
        return LINKS[self.name](
            self.scaled(signals), self.scaled(samples), n_threads=n_threads, **self._options()
        )

    def _options(self) -> dict[str, int | None]:
        return {"n_candidates": self.n_candidates} if self.name == "l1" else {}


def resolve_graph(
    graph: Any, samples: Array, numbers: Array, n_threads: int | None
) -> tuple[Graph, Rule]:
    """Return the graph that an estimator's option stands for, and the rule for new samples."""
    n_candidates = _N_CANDIDATES if len(samples) > _MOST_FOR_FULL_CODES else None
    if not isinstance(graph, str):
        return given_graph(graph, samples), Rule("l1", n_candidates=n_candidates)
    if check_choice("graph", graph, ["auto", *LINKS]) != "auto":
        rule = Rule(graph)
    elif len(samples) <= _MOST_SAMPLES_IN_TRIALS:
        return _best_graph(samples, numbers, n_threads)
    else:
        known, unknown = np.flatnonzero(numbers >= 0), np.flatnonzero(numbers < 0)
        parts = [
            rows[stratified_subset(numbers[rows], _MOST_SAMPLES_IN_TRIALS // 2)]
            for rows in (known, unknown)
        ]
        subset = np.concatenate(parts)
        rule = _best_graph(samples[subset], numbers[subset], n_threads)[1]
    rule.n_candidates = n_candidates
    return rule.graph(samples, n_threads), rule


def node_labels(graph: Graph, numbers: Array) -> Array:
    """Return each node's commonest label among its samples, or −1."""
    votes = np.zeros((len(graph.rows), numbers.max() + 1), int)
    np.add.at(votes, (graph.nodes[numbers >= 0], numbers[numbers >= 0]), 1)
    return likeliest(votes)


def solutions(graph: Graph, numbers: Array, n_classes: int) -> Array:
    """Return each sample's distribution over the classes: first plain, and then balanced."""
    labels = node_labels(graph, numbers)
    plain = harmonic_solution(graph.weights, labels, n_classes)
    return np.stack([plain[graph.nodes], balanced(plain, graph.weights, labels)[graph.nodes]])


def should_balance(
    graph: Graph, both: Array, scaled: Array, numbers: Array, n_threads: int | None
) -> bool:
    """Choose between the two `solutions` on a graph of the scaled samples."""
    expected = True
    if is_low_dimensional(scaled):
        # Here walks are short and the nearest label is a fair guide, even to unequal classes.
        nearest = nearest_labels(scaled, numbers, n_threads)
        plain, corrected = (np.mean(likeliest(solution) == nearest) for solution in both)
        expected = bool(corrected >= plain)
    hits = _left_out_hits(graph, numbers)
    return expected != bool(
        first_unless_beaten(hits[::-1] if expected else hits, standard_errors=1)
    )


def _best_graph(samples: Array, numbers: Array, n_threads: int | None) -> tuple[Graph, Rule]:
    rules = [*(Rule("gaussian", scale) for scale in feature_scales(samples)), Rule("l1")]
    graphs = [rule.graph(samples, n_threads) for rule in rules]
    # In a few dimensions every sample is a sum of a few others, whatever their classes.
    if not is_low_dimensional(samples) and _l1_cuts_cleaner(graphs[-1], graphs[0], numbers):
        rules, graphs = rules[-1:] + rules[:-1], graphs[-1:] + graphs[:-1]
    hits = [max(_left_out_hits(graph, numbers), key=np.sum) for graph in graphs]
    best = first_unless_beaten(hits, standard_errors=2)
    return graphs[best], rules[best]


def _l1_cuts_cleaner(l1: Graph, neighbors: Graph, numbers: Array) -> bool:
    """Whether the L1-graph sees classes that the neighbours miss. One label a class can tell.

    Where both graphs see the same classes, either's labelling cuts few of the L1-graph's links.
    """
    links = l1.weights.tocoo()
    cuts = []
    for graph in (l1, neighbors):
        labels = likeliest(solutions(graph, numbers, numbers.max() + 1)[1])[l1.rows]
        cuts.append(links.data[labels[links.row] != labels[links.col]].sum())
    return bool(cuts[0] < _CLEANER_CUT * cuts[1])


def _left_out_hits(graph: Graph, numbers: Array) -> Array:
    """Return which labels each of the two `solutions` recovers when they are left out."""
    labels = node_labels(graph, numbers)[graph.nodes]
    hits = np.zeros((2, len(numbers)), bool)
    # Copies leave together, or they would vouch for each other.
    for fold in left_out_folds(labels[graph.rows], _N_FOLDS):
        both = solutions(graph, np.where(fold[graph.nodes], -1, labels), numbers.max() + 1)
        rows = graph.rows[fold]
        hits[:, rows] = [likeliest(solution[rows]) == labels[rows] for solution in both]
    return hits
