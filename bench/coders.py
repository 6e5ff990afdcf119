"""Every coder beside its fastest peer. Prints a table, and writes JSON to results/."""

import os
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from common import (
    N_CORES,
    Array,
    bare_product,
    embeddings,
    gaussian_rows,
    geometric_mean,
    image_patches,
    in_fresh_process,
    parse_arguments,
    race,
    report,
    require_no_worse,
    threads,
    timed,
    unit_rows,
    write_json,
)

import coder_peers as peers
import numpy as np
from scipy.io import loadmat
from scipy.sparse import csr_array

import sparsecode as sc
from sparsecode.encoding import solve

LARGE = 100_000
# A large batch has at least 2,000 signals, except for the peers that would take minutes.
LEAST_LARGE = {"OMP": 200, "Masked": 200, "CD": 200, "LARS": 200, "BP": 32}
# A row this near the bare product has reached the floor, whatever its ratio.
NEAR_FLOOR = 1.3
PEERS = {
    "Lasso": "SPAMS", "LS-OMP": "SPAMS", "Masked": "SPAMS", "LLC": "faiss + NumPy", "VQ": "faiss",
    "OMP": "scikit-learn", "CD": "scikit-learn", "LARS": "scikit-learn",
    "Threshold": "scikit-learn", "BP": "HiGHS",
}  # fmt: skip
# These peers solve one signal at a time, so both sides get one thread.
SERIAL = {"OMP", "CD", "LARS", "BP"}


@dataclass
class Input:
    """Signals and atoms, with a light and a heavy setting for the Lasso and for the pursuits."""

    name: str
    X: Array
    D: Array
    alphas: tuple[float, float]
    counts: tuple[int, int]


def learnt_patches(data: Path, size: int, n_atoms: int, *settings: Any) -> Input:
    X = image_patches(data, size, LARGE)
    learner = sc.DictionaryLearning(n_atoms, sc.Lasso(0.15), n_iter=60, random_state=0).fit(
        image_patches(data, size, 30_000, 1)
    )
    return Input("patches", X, unit_rows(learner.components_), *settings)


def learnt_embeddings(n_atoms: int, *settings: Any) -> Input:
    seen, unseen = np.split(embeddings(), [20_000])
    learner = sc.KSVD(n_atoms, sc.OMP(8), "approx", n_iter=3, random_state=0).fit(seen.astype("f"))
    return Input("embeddings", unseen, unit_rows(learner.components_.astype(float)), *settings)


def inputs(data: Path) -> Iterator[Input]:
    yield learnt_patches(data, 6, 100, (0.15, 0.03), (4, 12))
    yield learnt_patches(data, 8, 256, (0.15, 0.05), (8, 16))
    yield learnt_patches(data, 11, 500, (0.15, 0.05), (6, 20))
    yield learnt_patches(data, 16, 1024, (0.1, 0.04), (12, 32))

    images = sc.datasets.load_folder(data / "scene15" / "test")[0][::24]
    sift = np.concatenate([sc.vision.DenseSIFT(root=False).extract(image)[0] for image in images])
    sift = unit_rows(
        np.random.default_rng(0).permutation(sift[sift.any(axis=1)])[:LARGE].astype(float)
    )
    for name, file in (
        ("SIFT, ScSPM", "reg_sc_b1024_20090927T235404"),
        ("SIFT, LLC", "Caltech101_SIFT_Kmeans_1024"),
    ):
        yield Input(
            name,
            sift,
            unit_rows(loadmat(data / "dictionaries" / f"{file}.mat")["B"].T),
            (0.15, 0.02),
            (5, 20),
        )

    faces = unit_rows(sc.datasets.load_mat(data / "faces" / "YaleB_32x32.mat")[0].astype(float))
    yield Input("faces", np.tile(faces[1::2], (16, 1)), faces[::2], (0.05, 0.005), (10, 30))
    yield Input(
        "Gaussian", gaussian_rows(LARGE, 100), gaussian_rows(8192, 100, 1), (0.25, 0.15), (5, 16)
    )
    yield learnt_embeddings(4096, (0.1, 0.05), (32, 64))


def contests(case: Input) -> Iterator[tuple[str, str, Callable[..., peers.Contest]]]:
    (light, heavy), (few, many) = case.alphas, case.counts
    codes = sc.encode(case.X[:200], case.D, sc.LSOMP(few))
    bound = float(np.median(np.square(case.X[:200] - codes @ case.D).sum(axis=1)))
    yield "Lasso", f"alpha {light}", partial(peers.lasso, alpha=light)
    yield "Lasso", f"alpha {heavy}", partial(peers.lasso, alpha=heavy)
    yield "Lasso", "elastic net", partial(peers.lasso, alpha=light, l2=0.05)
    yield "Lasso", "non-negative", partial(peers.lasso, alpha=heavy, positive=True)
    yield "LS-OMP", f"{few}", partial(peers.ls_omp, coder=sc.LSOMP(few))
    yield "LS-OMP", f"{many}", partial(peers.ls_omp, coder=sc.LSOMP(many))
    yield "LS-OMP", "by error", partial(peers.ls_omp, coder=sc.LSOMP(max_squared_error=bound))
    yield "OMP", f"{many}", partial(peers.omp, n_nonzero=many)
    yield "Masked", "LS-OMP", partial(peers.masked_ls_omp, n_nonzero=few)
    yield "Masked", "Lasso", partial(peers.masked_lasso, alpha=light / 2)
    yield "LLC", "5 neighbours", peers.llc
    yield "VQ", "", peers.vq
    yield "Threshold", "0.25", partial(peers.threshold, alpha=0.25)
    if len(case.D) <= 1024:
        yield "CD", f"alpha {light}", partial(peers.coordinate_descent, alpha=light)
        yield "LARS", f"{few}", partial(peers.lars, n_nonzero=few)
    if case.D.size <= 500 * 121:
        yield "BP", "exact fit", peers.basis_pursuit


def large_batch(
    group: str,
    make: Callable[..., peers.Contest],
    X: Array,
    D: Array,
    n_threads: int,
    seconds: float,
) -> int:
    """Return how many signals the peer codes in about that time."""
    least = LEAST_LARGE.get(group, 2000)
    probe = max(1, least // 10)
    spent = timed(make(X[:probe], D, n_threads).peer)[0]
    if spent * least / probe < seconds:
        probe, spent = least, timed(make(X[:least], D, n_threads).peer)[0]
    return int(np.clip(probe * seconds / spent, least, len(X)))


def measure(
    group: str, make: Callable[..., peers.Contest], X: Array, D: Array, n_threads: int
) -> dict[str, Any]:
    contest = make(X, D, n_threads)
    with threads(n_threads, 1 if PEERS[group] == "SPAMS" else None):
        (ours, codes), (theirs, result) = race(
            lambda: sc.encode(X, D, contest.coder, observed=contest.observed, n_threads=n_threads),
            contest.peer,
            patience=1.0,
        )
    with threads(n_threads):
        floor = race(lambda: bare_product(X, D), rounds=2)[0][0]
    with threads(1):
        our_loss, their_loss = contest.loss(codes), contest.loss(contest.to_codes(result))
    # Among a few signals, one pursuit that parts from the peer's can outweigh the rest.
    slack = contest.slack if contest.slack < 2e-3 else max(contest.slack, 1 / len(X))
    require_no_worse(contest.coder, our_loss, their_loss, slack)
    times = {
        name: 1e6 * seconds / len(X)
        for name, seconds in (("ours", ours), ("peer", theirs), ("floor", floor))
    }
    return {
        "signals": len(X),
        "non-zeros": codes.nnz / len(X),
        **times,
        "ratio": theirs / ours,
        "peer's loss": their_loss / (our_loss or 1),
    }


def all_rows(arguments: Any) -> Iterator[dict[str, Any]]:
    for shift, case in enumerate(inputs(arguments.data)):
        for number, (group, setting, make) in enumerate(contests(case)):
            if group not in arguments.only:
                continue
            # Precisions and thread counts take turns, so each input meets every combination.
            turn = number + shift
            runs = [
                ("large", "f", turn),
                ("large", "d", turn + 1),
                (100, "fd"[turn % 2], turn // 2),
                (1, "df"[turn % 2], 0),
            ]
            for batch, dtype, parity in runs:
                n_threads = N_CORES if parity % 2 and group not in SERIAL else 1
                if group in ("LLC", "VQ"):
                    dtype = "f"  # faiss has no other
                if group == "BP":
                    dtype = "d"  # nor has HiGHS
                X, D = case.X.astype(dtype), np.ascontiguousarray(case.D, dtype)
                with threads(n_threads, 1):
                    size = (
                        large_batch(group, make, X, D, n_threads, arguments.seconds)
                        if batch == "large"
                        else batch
                    )
                if group != "BP" or batch != 100:
                    labels = {
                        "coder": group,
                        "setting": setting,
                        "input": f"{case.name} {D.shape[1]} × {len(D)}",
                        "type": D.dtype.name,
                        "threads": n_threads,
                        "batch": batch,
                    }
                    yield labels | measure(group, make, X[:size], D, n_threads)


def summarise(rows: list[dict[str, Any]]) -> None:
    report("Coder", "Peer", "Large", "Worst", "Worst off the floor", "On the floor", "100", "1")
    for group in dict.fromkeys(row["coder"] for row in rows):
        large, *small = (
            [row for row in rows if row["coder"] == group and row["batch"] == batch]
            for batch in ("large", 100, 1)
        )
        ratios = [row["ratio"] for row in large]
        above = [row["ratio"] for row in large if row["ours"] > NEAR_FLOOR * row["floor"]]
        report(
            group,
            PEERS[group],
            geometric_mean(ratios),
            min(ratios),
            min(above, default=""),
            f"{len(large) - len(above)} of {len(large)}",
            *(geometric_mean([row["ratio"] for row in own]) if own else "" for own in small),
        )


def serial_share(X: Array, D: Array, coder: sc.Coder) -> float:
    """Return the time that a second thread sleeps through, over the time that both work."""
    shares = []
    for _ in range(3):
        started = time.process_time()
        seconds, _ = timed(lambda: sc.encode(X, D, coder, n_threads=2))
        shares.append(2 * seconds / (time.process_time() - started) - 1)
    return float(np.median(shares))


def overheads(data: Path) -> None:
    """One signal's cost, the gain from threads, and how many signals take the careful route."""
    for size, n_atoms, count in ((8, 256, 8), (16, 1024, 32)):
        case = learnt_patches(data, size, n_atoms, (), ())
        X, D = case.X.astype("f"), case.D.astype("f")
        for coder in (
            sc.LSOMP(count),
            sc.OMP(max_squared_error=0.1),
            sc.Lasso(0.1),
            sc.VQ(),
        ):
            (one, (_, n_careful)), (many, _) = race(
                *(partial(solve, X, D, coder, n_threads=n) for n in (1, N_CORES)), patience=1.0
            )
            with mock.patch.dict(os.environ, OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1"):
                serial, _ = in_fresh_process(serial_share, X, D, coder)
            report(
                f"{size**2} × {n_atoms}",
                coder,
                f"{N_CORES} threads: {one / many:.2f} times one",
                f"serial: {serial:.1%}",
                f"careful: {n_careful} of {len(X)}",
            )
        if size == 8:
            prepared, coder = sc.Dictionary(D), sc.OMP(8)
            code = sc.encode(X[:100], prepared, coder)[[0]]
            calls = (
                (lambda: sc.encode(X[0], prepared, coder)),
                lambda: csr_array((code.data, code.indices, code.indptr), shape=code.shape),
            )
            whole, wrapping = (
                min(timeit.repeat(call, number=1000, repeat=9)) * 1e3 for call in calls
            )
            report(
                "One signal",
                f"{whole:.1f} µs",
                f"the csr_array alone: {wrapping:.1f} µs",
                whole / wrapping,
            )


def main() -> None:
    seconds = {
        "type": float,
        "default": 0.25,
        "help": "a large batch is what the peer codes in this time, up to 100,000",
    }
    arguments = parse_arguments(__doc__, [*PEERS, "overheads"], seconds=seconds)
    if "overheads" in arguments.only:
        overheads(arguments.data)
    rows = []
    for row in all_rows(arguments) if PEERS.keys() & arguments.only else ():
        if not rows:
            report(*(f"{name}, µs" if name in ("ours", "peer", "floor") else name for name in row))
        report(*row.values())
        rows.append(row)
    if rows:
        write_json("coders", rows)
        summarise(rows)


if __name__ == "__main__":
    main()
