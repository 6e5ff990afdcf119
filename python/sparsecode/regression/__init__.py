"""Sparse linear models: regularisation paths, regression, classification and best subsets."""

from sparsecode.regression.classifier import SparseClassifier
from sparsecode.regression.paths import lars_path, lasso_path, logistic_path
from sparsecode.regression.regressor import SparseRegressor
from sparsecode.regression.subsets import SubsetRegressor

__all__ = [
    "SparseClassifier",
    "SparseRegressor",
    "SubsetRegressor",
    "lars_path",
    "lasso_path",
    "logistic_path",
]
