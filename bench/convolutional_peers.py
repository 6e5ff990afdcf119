"""Run SPORCO or alphacsc on the problem.npz in a folder, and leave answer.npz there.

It imports nothing of ours, as they need an older Python. See convolutional.py.
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray
GAP = 1e-3


def sporcos_filters() -> dict[str, Any]:
    from sporco import util

    return {"D": np.moveaxis(util.convdicts()["G:12x12x36"], 2, 0)[:, None]}


def sporco_codes(X: Array, D: Array, alpha: float, optimum: float) -> dict[str, Any]:
    """Return the time at which the objective of its sparse iterate is within GAP of the optimum."""
    from sporco.admm import cbpdn

    def solver(n_iter: int, **more: Any) -> Any:
        options = cbpdn.ConvBPDN.Options({"MaxMainIter": n_iter, "RelStopTol": 0, **more})
        return cbpdn.ConvBPDN(np.moveaxis(D[:, 0], 0, 2), X[0, 0], float(alpha), options, dimK=0)

    def is_close(own: Any) -> bool:
        return own.itstat[-1].ObjFun <= optimum * (1 + GAP)

    watched = solver(1000, AuxVarObj=True, Callback=is_close)
    watched.solve()
    assert is_close(watched)
    # It is timed without the cost of watching its objective.
    started = time.perf_counter()
    solver(len(watched.itstat), FastSolve=True).solve()
    return {"seconds": time.perf_counter() - started, "objective": watched.itstat[-1].ObjFun}


def sporco_learns(X: Array, D: Array, alpha: float, n_iter: int) -> dict[str, Any]:
    from sporco.dictlrn import cbpdndl

    learning = cbpdndl.ConvBPDNDictLearn
    options = learning.Options(
        {
            "MaxMainIter": int(n_iter),
            "CBPDN": {"rho": 50 * float(alpha) + 0.5},
            "CCMOD": {"rho": 10.0},
        },
        dmethod="cns",
    )
    started = time.perf_counter()
    start, pictures = np.moveaxis(D[:, 0], 0, 2), np.moveaxis(X[:, 0], 0, 2)
    atoms = learning(start, pictures, float(alpha), options, dmethod="cns").solve()
    return {
        "seconds": time.perf_counter() - started,
        "D": np.moveaxis(atoms.squeeze(), 2, 0)[:, None],
    }


def alphacsc_codes(X: Array, D: Array, alpha: float, optimum: float) -> dict[str, Any]:
    """Return the time at the loosest tolerance that comes within GAP of the optimum."""
    from alphacsc.update_z_multi import update_z_multi
    from alphacsc.utils.convolution import construct_X_multi

    def solve(signals: Array, tol: float) -> Array:
        return update_z_multi(signals, D, float(alpha), solver="lgcd", solver_kwargs={"tol": tol})[
            0
        ]

    solve(X[..., :2000], 1.0)  # compiles
    for tol in alpha * np.geomspace(1, 1e-5, 11):
        started = time.perf_counter()
        codes = solve(X, tol)
        seconds = time.perf_counter() - started
        objective = np.square(X - construct_X_multi(codes, D)).sum() / 2 + alpha * codes.sum()
        if objective <= optimum * (1 + GAP):
            break
    return {"seconds": seconds, "objective": objective}


def alphacsc_learns(X: Array, D: Array, alpha: float, n_iter: int) -> dict[str, Any]:
    from alphacsc import BatchCDL

    def model(count: int) -> Any:
        options = {"rank1": False, "lmbd_max": "fixed", "D_init": "chunk", "verbose": 0}
        return BatchCDL(len(D), D.shape[2], float(alpha), count, random_state=0, **options)

    model(2).fit(X[..., :4000])  # compiles
    started = time.perf_counter()
    atoms = model(int(n_iter)).fit(X).D_hat_
    return {"seconds": time.perf_counter() - started, "D": atoms}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[2])
    np.savez(folder / "answer.npz", **globals()[sys.argv[1]](**np.load(folder / "problem.npz")))
