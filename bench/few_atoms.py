"""The non-negative Lasso over 2 to 16 atoms, and learning so few, beside SPAMS."""

from itertools import product
from pathlib import Path

from common import (
    N_CORES,
    Array,
    bare_product,
    lasso_objective,
    race,
    report,
    require_no_worse,
    run_parts,
    threads,
    unit_rows,
)

import numpy as np
import spams
from coder_peers import for_spams, lasso
from PIL import Image

import sparsecode as sc

SETTINGS = [*product(("float32", "float64"), sorted({1, N_CORES}))]
# Haematoxylin, eosin and DAB, as measured by Ruifrok and Johnston (2001).
STAINS = unit_rows(np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]]))


def optical_densities(data: Path, count: int) -> Array:
    pixels = np.asarray(Image.open(data / "signals" / "stained_tissue.png").convert("RGB"))
    tissue = pixels[pixels.min(axis=2) < 255]  # two thirds of the picture are blank margins
    return np.resize(-np.log(tissue.clip(1) / 255), (count, 3))


def mixtures(count: int, n_atoms: int, n_features: int) -> tuple[Array, Array]:
    """Return noisy mixtures, mostly of a few parts each, and the positive parts."""
    rng = np.random.default_rng(0)
    parts = unit_rows(rng.random((n_atoms, n_features)) ** 2)
    X = rng.dirichlet(np.full(n_atoms, 0.3), count) @ parts
    return X + rng.normal(0, X.std() / 20, X.shape), parts


def race_coders(name: str, signals: Array, atoms: Array, alpha: float) -> None:
    """SPAMS's codes stay sparse, so it is spared the conversion."""
    for dtype, n_threads in SETTINGS:
        X, D = signals.astype(dtype), atoms.astype(dtype)
        contest = lasso(X, D, n_threads, alpha, positive=True)
        with threads(n_threads, 1):
            (ours, codes), (sparse, _), (theirs, result) = race(
                lambda: sc.encode(X, D, contest.coder, dense=True, n_threads=n_threads),
                lambda: sc.encode(X, D, contest.coder, n_threads=n_threads),
                contest.peer,
            )
        with threads(1):
            floor = race(lambda: bare_product(X, D), rounds=2)[0][0] / n_threads
            losses = contest.loss(codes), contest.loss(contest.to_codes(result))
        require_no_worse(name, *losses, contest.slack)
        report(
            name,
            dtype,
            n_threads,
            1e9 * ours / len(X),
            theirs / ours,
            theirs / sparse,
            ours / floor,
        )


def coding(data: Path) -> None:
    report("Input", "Type", "Threads", "Dense, ns", "Times SPAMS", "As CSR", "Over the product")
    for n_atoms in (2, 3):
        race_coders(f"stains 3 × {n_atoms}", optical_densities(data, 10**6), STAINS[:n_atoms], 0.01)
    for n_features, n_atoms in product((8, 32, 200), (4, 8, 16)):
        X, D = mixtures(50_000, n_atoms, n_features)
        race_coders(f"mixtures {n_features} × {n_atoms}", X, D, 0.01)


def learning(data: Path) -> None:
    """Both take 200 batches of 512, and are judged on other signals."""
    report("Input", "Type", "Threads", "ms", "Times trainDL", "Our objective over theirs")
    pixels = np.random.default_rng(0).permutation(optical_densities(data, 200_000))
    coder = sc.Lasso(0.1, positive=True)
    inputs = (
        ("stains", pixels, 2),
        ("stains", pixels, 3),
        ("mixtures", mixtures(200_000, 4, 32)[0], 4),
    )
    for (name, signals, n_atoms), (dtype, n_threads) in product(inputs, SETTINGS):
        X, unseen = np.split(signals.astype(dtype), 2)
        columns = for_spams(X)[0]
        learner = sc.DictionaryLearning(
            n_atoms, coder, 512, True, n_iter=200, tol=0, random_state=0, n_threads=n_threads
        )
        options = {"lambda1": coder.alpha, "posAlpha": True, "posD": True, "verbose": False}
        with threads(n_threads, 1):
            (ours, our_atoms), (theirs, their_atoms) = race(
                lambda: learner.fit(X).components_,
                lambda: (
                    spams.trainDL(
                        columns, K=n_atoms, iter=200, batchsize=512, numThreads=n_threads, **options
                    ).T
                ),
            )
            our_loss, their_loss = (
                lasso_objective(unseen, D, sc.encode(unseen, D, coder), coder.alpha)
                for D in (our_atoms, their_atoms)
            )
        require_no_worse(name, our_loss, their_loss, 1e-3)
        label = f"{name} {X.shape[1]} × {n_atoms}"
        report(label, dtype, n_threads, 1e3 * ours, theirs / ours, our_loss / their_loss)


if __name__ == "__main__":
    run_parts(__doc__, coding, learning)
