"""Each coder and learner along each axis, by factors of two. A cell is the time over the last's."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from common import Array, gaussian_rows, race, report, run_parts

import numpy as np

import sparsecode as sc

# A sweep ends once one call takes this long.
MOST_SECONDS = 0.7


@dataclass(frozen=True)
class Size:
    samples: int = 1024
    features: int = 64
    atoms: int = 256
    nonzeros: int = 8


AXES = {
    "samples": 2 ** np.arange(0, 18),
    "features": 2 ** np.arange(4, 13),
    "atoms": 2 ** np.arange(1, 16),
    "nonzeros": 2 ** np.arange(0, 7),
}
# From a count of non-zeros, and the alpha that gives about as many.
CODERS: dict[str, Callable[[int, float], sc.Coder]] = {
    "Lasso": lambda _, alpha: sc.Lasso(alpha),
    "Elastic net": lambda _, alpha: sc.Lasso(alpha, 0.1),
    "CD": lambda _, alpha: sc.Lasso(alpha, solver="cd"),
    "FISTA": lambda _, alpha: sc.Lasso(alpha, solver="fista"),
    "OMP": lambda count, _: sc.OMP(count),
    "Positive OMP": lambda count, _: sc.OMP(count, positive=True),
    "LS-OMP": lambda count, _: sc.LSOMP(count),
    "MP": lambda count, _: sc.MP(count),
    "LARS": lambda count, _: sc.LARS(count),
    "VQ": lambda count, _: sc.VQ(max(1, count // 8)),
    "LLC": lambda count, _: sc.LLC(count),
    "Threshold": lambda _, alpha: sc.Threshold(alpha),
    "Triangle": lambda *_: sc.Triangle(),
    "Ridge": lambda *_: sc.Ridge(),
}
# These take milliseconds a signal.
SLOW_CODERS: dict[str, Callable[[int, float], sc.Coder]] = {
    "Basis pursuit": lambda *_: sc.BasisPursuit(0.01),
    "FOCUSS": lambda *_: sc.FOCUSS(0.5, 0.01),
    "Exact LLC": lambda *_: sc.ExactLLC(0.1, 1.0),
}
LEARNERS: dict[str, Callable[[int, int, float], Any]] = {
    "K-SVD": lambda n_atoms, count, _: sc.KSVD(n_atoms, sc.OMP(count)),
    "Batched K-SVD": lambda n_atoms, count, _: sc.KSVD(n_atoms, sc.OMP(count), batch_size=512),
    "MOD": lambda n_atoms, count, _: sc.MOD(n_atoms, sc.OMP(count)),
    "Online": lambda n_atoms, _, alpha: sc.DictionaryLearning(n_atoms, sc.Lasso(alpha)),
    "k-means": lambda n_atoms, *_: sc.KMeans(n_atoms),
    "Spherical": lambda n_atoms, *_: sc.SphericalKMeans(n_atoms),
}


def problem(size: Size, dtype: str) -> tuple[Array, Array, int, float]:
    X, D = gaussian_rows(size.samples, size.features), gaussian_rows(size.atoms, size.features, 1)
    count = max(1, min(size.nonzeros, size.atoms // 2))
    probes = gaussian_rows(8, size.features)
    correlations = (probes - sc.encode(probes, D, sc.LARS(count)) @ D) @ D.T
    return X.astype(dtype), D.astype(dtype), count, float(np.abs(correlations).max(axis=1).mean())


def sweep(name: str, call: Callable[..., Callable[[], Any]], usual: Size) -> None:
    warnings.simplefilter("ignore")
    for dtype in ("float32", "float64"):
        for axis, values in AXES.items():
            times: list[float] = []
            for value in values.tolist():
                function = call(*problem(replace(usual, **{axis: value}), dtype))
                times.append(race(function, rounds=2, patience=0.1)[0][0])
                if times[-1] > MOST_SECONDS:
                    break
            steps = zip(values[1:], np.divide(times[1:], times[:-1]), strict=False)
            cells = " ".join(f"{value}: {step:.1f}" for value, step in steps)
            report(name, dtype, axis, f"{1e3 * times[0]:.3g} ms at {values[0]}", cells)


def coders(data: Path) -> None:
    for name, make in (CODERS | SLOW_CODERS).items():
        sweep(
            name,
            lambda X, D, *sparsity: partial(sc.encode, X, D, make(*sparsity), n_threads=1),
            Size(samples=8) if name in SLOW_CODERS else Size(),
        )


def learners(data: Path) -> None:
    options = {"n_iter": 3, "tol": 0, "random_state": 0, "n_threads": 1}
    for name, make in LEARNERS.items():
        sweep(
            name,
            lambda X, D, *sparsity: partial(make(len(D), *sparsity).set_params(**options).fit, X),
            Size(samples=4096),
        )


if __name__ == "__main__":
    run_parts(__doc__, coders, learners)
