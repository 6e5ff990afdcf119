"""Small inputs on which other solvers fail, with answers worked out in exact arithmetic."""

import json
from pathlib import Path

import numpy as np
import pytest
import references as ref

import sparsecode as sc

CASES = json.loads((Path(__file__).parent / "data" / "hard-cases.json").read_text())


def cases(*problems):
    chosen = [case for case in CASES if case["problem"] in problems]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["name"])


def solve(case, coder):
    """Yield each signal with the atoms, its code, the relative slack and the slack on a norm."""
    X, D = np.array(case["X"], case["X_dtype"]), np.array(case["D"], case["D_dtype"])
    codes = sc.encode(X, D, coder).toarray()
    slack = 1e-3 if "float32" in (case["X_dtype"], case["D_dtype"]) else 1e-6
    for x, code in zip(X.astype(float), codes, strict=True):
        yield (
            x,
            D.astype(float),
            code,
            slack,
            64 * float(np.finfo(codes.dtype).eps) * np.linalg.norm(x),
        )


@cases("omp")
def test_omp(case):
    results = solve(case, sc.OMP(**case["params"]))
    for i, (x, D, code, slack, floor) in enumerate(results):
        least = case["expected"]["residual_norm"][i]
        assert np.sqrt(ref.squared_error(x, D, code)) <= least * (1 + slack) + floor
        assert np.count_nonzero(code) <= case["expected"]["max_support"][i]


@pytest.mark.parametrize("solver", ["auto", "lars", "cd", "fista"])
@cases("lasso", "lasso_positive", "elastic_net")
def test_lasso(case, solver):
    positive = case["problem"] == "lasso_positive"
    results = solve(case, sc.Lasso(**case["params"], positive=positive, solver=solver))
    for i, (x, D, code, slack, floor) in enumerate(results):
        least = case["expected"]["objective"][i]
        assert ref.lasso_objective(x, D, code, **case["params"]) <= least * (1 + slack) + floor**2
        assert not positive or code.min() >= 0


@cases("llc")
def test_llc(case):
    count = case["params"]["n_neighbors"]
    for i, (x, D, code, slack, floor) in enumerate(solve(case, sc.LLC(count))):
        neighbors = np.argsort(np.linalg.norm(D - x, axis=1), kind="stable")[:count]
        weights = code[neighbors].astype(float)
        assert weights.sum() == pytest.approx(1, abs=slack)
        objective = weights @ ref.llc_matrix(x, D[neighbors], 1e-4) @ weights
        assert objective <= case["expected"]["objective"][i] * (1 + slack) + floor**2
