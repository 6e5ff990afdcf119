"""Graphs over samples, and learning from few labels with them."""

from sparsecode.graph.builders import epsilon_graph, knn_graph, l1_graph, lle_graph
from sparsecode.graph.propagation import GraphPropagation
from sparsecode.graph.sda import SDA

__all__ = ["SDA", "GraphPropagation", "epsilon_graph", "knn_graph", "l1_graph", "lle_graph"]
