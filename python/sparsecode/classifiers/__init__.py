"""Classifiers that choose the class whose atoms rebuild a sample best."""

from sparsecode.classifiers.fddl import FDDL
from sparsecode.classifiers.src import SRC

__all__ = ["FDDL", "SRC"]
