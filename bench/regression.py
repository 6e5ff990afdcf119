"""Sparse linear models beside skglm, celer, adelie, scikit-learn and abess.

adelie and abess run in the Python that OLDER_PYTHON names, and are left out without one.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import N_CORES, Array, in_fresh_process, memory_status, race, report, run_parts

import numpy as np
from regression_peers import Job, load_job
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize

from sparsecode import regression

# A peer is stopped once it has taken this many times as long as we did.
PATIENCE = 6
FOLDS = KFold(5, shuffle=True, random_state=0)


def correlated_table(n_samples: int, n_features: int) -> Array:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_samples, n_features)) + 0.5 * rng.standard_normal((n_samples, 1))
    return np.asfortranarray(X - X.mean(axis=0))


def word_table(n_samples: int, n_features: int) -> Any:
    """Return tf-idf rows of 100 words each, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    words = (100 * (1 + n_features / 100) ** rng.random(100 * n_samples) - 100).astype(np.int32)
    rows = np.arange(n_samples, dtype=np.int32).repeat(100)
    X = sparse.csc_array((np.ones(len(words)), (rows, words)), shape=(n_samples, n_features))
    counts = np.diff(X.indptr)
    X.data *= np.log(n_samples / counts.clip(1)).repeat(counts)
    return sparse.csc_array(normalize(X))


def planted(X: Any, features: Array, n_targets: int = 1) -> Array:
    """Return centred targets, whose noise is a third of their signal."""
    rng = np.random.default_rng(1)
    y = X[:, features] @ rng.standard_normal((len(features), n_targets))
    y += rng.normal(0, y.std() / 3, y.shape)
    return np.squeeze(y - y.mean(axis=0))


def along_path(job: Job) -> Job:
    """Take 100 alphas, down to a hundredth of the largest, or on a tall table a thousandth."""
    products = job.X.T @ (job.y - 0.5 * (job.kind == "logistic"))
    norms = np.linalg.norm(products.reshape(job.X.shape[1] // job.group_size, -1), axis=1)
    depth = 1e-2 if job.X.shape[0] < job.X.shape[1] else 1e-3
    top = norms.max() / math.sqrt(job.group_size) / len(job.y)
    return job._replace(alphas=top * np.geomspace(1, depth, 100), n_threads=N_CORES)


def solve(job: Job, how: str) -> Any:
    """Return a row of coefficients for each alpha."""
    labels = np.arange(job.X.shape[1]) // job.group_size if job.group_size > 1 else None
    options = {"feature_groups": labels, "n_threads": job.n_threads}
    is_logistic = job.kind == "logistic"
    if how != "path":
        kind = regression.SparseClassifier if is_logistic else regression.SparseRegressor
        alpha = "cv" if how == "CV" else job.alphas[0]
        model = kind(alpha, alphas=job.alphas, cv=FOLDS, fit_intercept=False, **options)
        return model.fit(job.X, job.y).coef_.reshape(1, -1)
    if is_logistic:
        return regression.logistic_path(
            job.X, job.y, job.alphas, fit_intercept=False, dense=False, **options
        )[1].T
    coefs = regression.lasso_path(job.X, job.y, job.alphas, dense=False, **options)[1]
    return coefs.reshape((-1, len(job.alphas))).T


def added_memory(folder: Path, how: str) -> float:
    """Return a fit's peak beyond what the process held before it, over the size of the design."""
    job = load_job(folder)
    solve(job._replace(X=job.X[:100, :20], y=job.y[:100]), how)
    Path("/proc/self/clear_refs").write_text("5")
    before = memory_status("VmRSS")
    solve(job, how)
    size = job.X.data.nbytes + job.X.indices.nbytes if sparse.issparse(job.X) else job.X.nbytes
    return (memory_status("VmHWM") - before) * 2**30 / size


def ask(peer: str, folders: list[Path]) -> list[Any]:
    python = os.environ["OLDER_PYTHON"] if peer in ("adelie", "abess") else sys.executable
    subprocess.run(
        [python, Path(__file__).with_name("regression_peers.py"), peer, *folders], check=True
    )
    return [json.loads((folder / f"{peer}.json").read_text()) for folder in folders]


def set_up(job: Job, how: str, folder: Path) -> float:
    """Leave a job for the peers, and return our time."""
    [(seconds, coefs)] = race(lambda: solve(job, how), patience=2)
    job.save(folder)
    ours = {"optima": job.objectives(coefs).tolist(), "limit": PATIENCE * seconds}
    (folder / "ours.json").write_text(json.dumps(ours))
    return seconds


def compare(jobs: Iterator[tuple[str, Job]], hows: tuple[str, ...]) -> None:
    """For CV, a peer is charged six paths on one fold, as if they shared the cores perfectly."""
    with tempfile.TemporaryDirectory() as temporary:
        rows = []
        for name, job in jobs:
            train = next(FOLDS.split(job.y))[0]
            fold = job.X[train] if sparse.issparse(job.X) else np.asfortranarray(job.X[train])
            cases = {
                "one fit": job._replace(alphas=job.alphas[[65]]),
                "path": job,
                "CV": job._replace(X=fold, y=job.y[train], n_threads=1),
            }
            for how in hows:
                folder = Path(temporary) / str(len(rows))
                seconds = set_up(cases[how], "path" if how == "CV" else how, folder)
                if how == "CV":
                    [(seconds, _)] = race(lambda: solve(job, how), patience=2)
                whole = folder.with_name(str(len(rows) - 1)) if how == "CV" else folder
                memory = in_fresh_process(added_memory, whole, how)[0]
                rows.append((name, job.kind, how, folder, seconds, memory))
        peers = ["sklearn", "skglm", "celer", *["adelie"] * ("OLDER_PYTHON" in os.environ)]
        times: dict[Path, dict[str, float]] = {row[3]: {} for row in rows}
        for peer in peers:
            folders = [row[3] for row in rows if (peer, row[1]) != ("sklearn", "groups")]
            for folder, seconds in zip(folders, ask(peer, folders), strict=True):
                times[folder][peer] = seconds
    for name, kind, how, folder, seconds, memory in rows:
        factor = (6 / N_CORES if how == "CV" else 1) / seconds
        ratios = (
            f"{peer} {theirs * factor:.1f}" if theirs < math.inf else f"{peer} stopped"
            for peer, theirs in times[folder].items()
        )
        report(name, kind, how, seconds, *ratios, f"memory {memory:.1f}")


def both_losses(name: str, X: Any, y: Array) -> Iterator[tuple[str, Job]]:
    yield name, along_path(Job("lasso", X, y, np.empty(0)))
    yield name, along_path(Job("logistic", X, (y > 0).astype(float), np.empty(0)))


def sms(data: Path) -> None:
    X = sparse.csc_array(sparse.load_npz(data / "regression" / "sms_tfidf.npz"))
    is_spam = np.load(data / "regression" / "sms_is_spam.npy")
    compare(both_losses("SMS", X, is_spam - is_spam.mean()), ("one fit", "path", "CV"))


def words(data: Path) -> None:
    X = word_table(100_000, 1_000_000)
    y = planted(X, np.random.default_rng(2).choice(20_000, 1000, replace=False))
    compare(both_losses("100,000 × 1,000,000", X, y), ("one fit", "path", "CV"))


def dense(data: Path) -> None:
    tables = (correlated_table(*shape) for shape in ((500, 5000), (5000, 500)))
    compare(
        (job for X in tables for job in both_losses(str(X.shape), X, planted(X, np.arange(20)))),
        ("one fit", "path", "CV"),
    )


def groups(data: Path) -> None:
    def jobs() -> Iterator[tuple[str, Job]]:
        for X in (correlated_table(500, 5000), correlated_table(5000, 500)):
            yield (
                str(X.shape),
                along_path(Job("groups", X, planted(X, np.arange(50)), np.empty(0), 10)),
            )
            yield (
                str(X.shape),
                along_path(Job("targets", X, planted(X, np.arange(20), 10), np.empty(0))),
            )

    compare(jobs(), ("path",))


def squared_error(X: Array, y: Array, features: Any) -> float:
    return float(np.linalg.lstsq(X[:, features], y)[1][0])


def subsets(data: Path) -> None:
    X = correlated_table(1000, 5000)
    for size in (10, 50):
        y = planted(X, np.arange(size))
        with tempfile.TemporaryDirectory() as temporary:
            Job("subsets", X, y, np.empty(0), size, N_CORES).save(folder := Path(temporary) / "job")
            [theirs] = ask("abess", [folder]) if "OLDER_PYTHON" in os.environ else [{}]
        for how, (peer_seconds, features) in theirs.items():
            model = regression.SubsetRegressor(size if how == "given" else "bic")
            [(seconds, _)] = race(lambda: model.fit(X, y))
            # The errors are compared at the peer's size.
            same = regression.SubsetRegressor(len(features)).fit(X, y).support_
            share = squared_error(X, y, same) / squared_error(X, y, features)
            report(
                f"{size} planted, size {how}",
                seconds,
                f"abess {peer_seconds / seconds:.1f}",
                f"sizes {model.n_nonzero_} and {len(features)}",
                f"error {share:.4f} of abess's",
            )


def proofs(data: Path) -> None:
    X = correlated_table(500, 30)
    noise = np.random.default_rng(2).standard_normal(500)
    targets = {
        "8 planted": planted(X, np.arange(8)),
        "30 planted": planted(X, np.arange(30)),
        "noise": noise,
        "30 equal effects": X.sum(axis=1) + noise,
    }
    for name, y in targets.items():
        models = [regression.SubsetRegressor(size) for size in ("bic", "cv", 5, 15)]
        runs = race(*(lambda model=model: model.fit(X, y) for model in models), patience=1)
        assert all(model.is_exact_ for model in models)
        report(name, *(f"{model.n_nonzero}: {seconds:.3f} s" for seconds, model in runs))


if __name__ == "__main__":
    run_parts(__doc__, sms, words, dense, groups, subsets, proofs)
