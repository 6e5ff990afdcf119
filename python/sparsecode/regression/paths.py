"""Regularisation paths, in scikit-learn's scaling."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from sparsecode._labels import align_features
from sparsecode._validation import (
    Array,
    as_matrix,
    as_real_array,
    check_flag,
    check_number,
    in_memory,
)
from sparsecode.estimator.inputs import encode_labels
from sparsecode.regression.grids import given_alphas, path_grid
from sparsecode.regression.problem import LARGE_SIZE, Fits, LinearProblem


def lasso_path(
    X: ArrayLike,
    y: ArrayLike,
    alphas: ArrayLike | None = None,
    l1_ratio: float = 1.0,
    *,
    positive: bool = False,
    penalty_weights: ArrayLike | None = None,
    feature_groups: ArrayLike | None = None,
    dense: bool = True,
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Solve the Lasso or the elastic net, exactly and with no intercept, along a path.

    The objective is ‖y − Xw‖²/2n + alpha·l1_ratio·‖w‖₁ + ½·alpha·(1 − l1_ratio)·‖w‖².

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,), or (n_samples, n_targets)
    alphas : array or int, optional
        The penalties, or how many to space geometrically from the largest useful one down to a
        thousandth of it. By default the exact knots of a plain Lasso. Any other penalty gets 100,
        as does a sparse ``X`` of over 1,000 rows and columns. ``l1_ratio=0`` needs an array.
    l1_ratio : float
    positive, penalty_weights, feature_groups
        As in `SparseRegressor`.
    dense : bool
        If False, ``coefs`` is a SciPy sparse array.
    n_threads : int, optional

    Returns
    -------
    alphas : array of shape (n_alphas,)
        Descending, as in scikit-learn.
    coefs : array of shape (n_features, n_alphas), or (n_targets, n_features, n_alphas)
    """
    targets = as_real_array("y", y)
    problem = LinearProblem(
        _checked_table(X, targets, most_axes=2),
        targets,
        fit_intercept=False,
        positive=positive,
        penalty_weights=align_features("penalty_weights", penalty_weights, X),
        feature_groups=align_features("feature_groups", feature_groups, X),
        n_threads=n_threads,
    )
    is_exact = alphas is None and l1_ratio == 1 and problem.has_knots
    fits = problem.knots() if is_exact else _along_grid(problem, alphas, l1_ratio)
    return fits.alphas, _by_alpha(fits, (*targets.shape[1:], problem.n_features), dense)


def logistic_path(
    X: ArrayLike,
    y: ArrayLike,
    alphas: ArrayLike | None = None,
    l1_ratio: float = 1.0,
    *,
    fit_intercept: bool = True,
    positive: bool = False,
    penalty_weights: ArrayLike | None = None,
    feature_groups: ArrayLike | None = None,
    dense: bool = True,
    n_threads: int | None = None,
) -> tuple[Array, Array, Array]:
    """Fit `SparseClassifier` along a path. The options are as there and in `lasso_path`.

    Returns
    -------
    alphas : array of shape (n_alphas,)
    coefs : array of shape (n_features, n_alphas), or (n_classes, n_features, n_alphas) past two
    intercepts : array of shape (n_alphas,), or (n_classes, n_alphas)
        The classes are sorted. Of two, these are for the second.
    """
    labels = np.asarray(in_memory("y", y))
    problem = LinearProblem(
        _checked_table(X, labels),
        encode_labels(labels)[1],
        is_logistic=True,
        fit_intercept=fit_intercept,
        positive=positive,
        penalty_weights=align_features("penalty_weights", penalty_weights, X),
        feature_groups=align_features("feature_groups", feature_groups, X),
        n_threads=n_threads,
    )
    fits = _along_grid(problem, alphas, l1_ratio)
    classes = (problem.n_outputs,) if problem.n_outputs > 1 else ()
    coefs = _by_alpha(fits, (*classes, problem.n_features), dense)
    return fits.alphas, coefs, fits.intercepts.T.reshape(*classes, -1)


def lars_path(X: ArrayLike, y: ArrayLike, *, n_threads: int | None = None) -> tuple[Array, Array]:
    """Return the knots of plain least-angle regression, as `lasso_path` does."""
    target = as_real_array("y", y)
    table = _checked_table(X, target)
    problem = LinearProblem(table, target, fit_intercept=False, n_threads=n_threads)
    if not problem.has_knots:
        raise ValueError(
            f"X has shape {table.shape}; a sparse one may have over {LARGE_SIZE} rows or columns, "
            "but not both, or its knots would be too many; use lasso_path"
        )
    fits = problem.knots(drops=False)
    return fits.alphas, fits.coefs.toarray().T


def _checked_table(X: Any, y: Array, most_axes: int = 1) -> Any:
    table = X if issparse(X) and X.ndim == 2 else as_matrix("X", X, "n_samples")
    if not 1 <= y.ndim <= most_axes or len(y) != table.shape[0]:
        raise ValueError(
            f"y has shape {y.shape}; it must have one value for each of X's {table.shape[0]} rows"
        )
    return table


def _along_grid(problem: LinearProblem, alphas: ArrayLike | None, l1_ratio: float) -> Fits:
    l1_ratio = check_number("l1_ratio", l1_ratio, most=1)
    grid = given_alphas(alphas)
    if grid is None and l1_ratio == 0:
        raise ValueError(
            "alphas must be given with l1_ratio=0, as no penalty makes a ridge solution zero"
        )
    return problem.path(path_grid(problem, l1_ratio, alphas) if grid is None else grid, l1_ratio)


def _by_alpha(fits: Fits, shape: tuple[int, ...], dense: bool) -> Any:
    if check_flag("dense", dense):
        return fits.coefs.toarray().T.reshape(*shape, -1)
    return fits.coefs.T if len(shape) == 1 else fits.coefs.T.tocoo().reshape((*shape, -1))
