"""Regression."""

from typing import Any

from common import Array

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import KFold

from sparsecode import regression

from .shared import Calls, are_close, job, samples


def table(count: int, seed: int = 0) -> tuple[Array, Array]:
    X = samples(count, 60, seed)[0]
    return X[:, 1:].copy(), X[:, 0].copy()


@job(100, 10_000)
def exact_paths(count: int) -> Calls:
    X, y = table(count)
    return Calls(
        lambda: (regression.lasso_path(X, y), regression.lars_path(X, y)),
        lambda: [linear_model.lars_path(X, y, method=m, Gram="auto") for m in ("lasso", "lar")],
        # The first knots: scikit-learn leaves the path where a coefficient crosses zero.
        lambda a, b: all(
            are_close(own[1][:, :9], its[2][:, :9]) for own, its in zip(a, b, strict=True)
        ),
    )


@job(100, 10_000)
def elastic_net_path(count: int) -> Calls:
    X, y = table(count)
    return Calls(
        lambda: regression.lasso_path(X, y, l1_ratio=0.5),
        lambda: linear_model.enet_path(X, y, l1_ratio=0.5),
        lambda a, b: are_close(a[1], b[1], 0.05),  # the peer stops short
    )


def regressors(count: int, ours: Any, peer: Any) -> Calls:
    X, y = table(count)
    unseen = table(5000, seed=1)
    return Calls(
        lambda: ours.fit(X, y),
        lambda: peer.fit(X, y),
        lambda a, b: a.score(*unseen) >= b.score(*unseen) - 0.05,
    )


@job(100, 10_000)
def regressor_at_one_alpha(count: int) -> Calls:
    peer = linear_model.Lasso(1e-4, precompute=True)
    return regressors(count, regression.SparseRegressor(1e-4), peer)


@job(100, 10_000)
def regressor_by_bic(count: int) -> Calls:
    ours = regression.SparseRegressor("bic", standardize=False)
    return regressors(count, ours, linear_model.LassoLarsIC("bic"))


@job(100, 10_000)
def ridge_by_cross_validation(count: int) -> Calls:
    peer = linear_model.RidgeCV(np.geomspace(1e-3, 1e3, 100))
    ours = regression.SparseRegressor("cv", 0, cv=KFold(), standardize=False)
    return regressors(count, ours, peer)
