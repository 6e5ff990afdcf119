"""Coding as a scikit-learn transformer, and what all estimators share."""

from sparsecode.estimator.base import SparseCoder

__all__ = ["SparseCoder"]
