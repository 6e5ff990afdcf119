"""Data beyond memory, huge dictionaries, and a cluster. It writes 9 GiB to the temporary folder."""

import pickle
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import (
    N_CORES,
    Array,
    image_patches,
    in_fresh_process,
    memory_status,
    race,
    report,
    run_parts,
    timed,
    unit_rows,
)

import numpy as np

import sparsecode as sc
from sparsecode import _core


def with_allocation(function: Callable[[], Any]) -> tuple[float, float, Any]:
    """Return the seconds, the most memory allocated in GiB (mapped files aside), and the result."""
    before, readings, done = memory_status("RssAnon"), [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            readings.append(memory_status("RssAnon") - before)

    watcher = threading.Thread(target=watch)
    watcher.start()
    seconds, result = timed(function)
    done.set()
    watcher.join()
    return seconds, max(readings), result


def mapped_copies(folder: str, block: Array, n_rows: int) -> Array:
    with (Path(folder) / "rows").open("wb") as file:
        for _ in range(n_rows // len(block)):
            block.tofile(file)
    return np.memmap(file.name, block.dtype, "r", shape=(n_rows, block.shape[1]))


def memory_map(data: Path) -> None:
    block = image_patches(data, 16, 52_500).astype("f")
    atoms = block[:128]
    jobs = {
        "encode": lambda X: sc.encode(X, atoms, sc.OMP(4)),
        "KMeans": lambda X: sc.KMeans(128, n_iter=1, init=atoms).fit(X),
        "MOD": lambda X: sc.MOD(128, sc.OMP(4), n_iter=1, init=atoms).fit(X),
        "KSVD in batches": lambda X: sc.KSVD(
            128, sc.OMP(4), "approx", 10_000, n_iter=len(X) // 10_000, tol=0, init=atoms
        ).fit(X),
    }
    with tempfile.TemporaryDirectory() as folder:
        mapped = mapped_copies(folder, block, 100 * len(block))
        tenth = np.array(mapped[: len(mapped) // 10])
        mapped.max()
        for name, job in jobs.items():
            (short, _), (long, _) = race(lambda: job(tenth), lambda: job(mapped), rounds=2)
            _, allocated, result = with_allocation(lambda: job(mapped))
            kept = (
                sum(part.nbytes for part in (result.data, result.indices, result.indptr)) / 2**30
                if name == "encode"
                else 0
            )
            report(
                name,
                f"{mapped.nbytes / 2**30:.1f} GiB mapped",
                f"{long:.1f} s",
                f"{long / short:.2f} times a tenth in memory",
                f"{allocated - kept:.2f} GiB beyond the result",
            )


def past_two_billion(data: Path) -> None:
    block = np.random.default_rng(0).integers(0, 256, (1024, 1024), np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        mapped = mapped_copies(folder, block, 2**21 + 1024)
        seconds, codes = timed(lambda: sc.encode(mapped, block[:16], sc.OMP(2)))
        assert (codes[-1024:] != sc.encode(block, block[:16], sc.OMP(2))).nnz == 0
        report(f"{mapped.size:,} elements", f"{seconds:.1f} s")


def code_over_many_atoms(coder: sc.Coder) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    X, D = (unit_rows(rng.standard_normal((rows, 256), np.float32)) for rows in (200, 65_536))
    seconds, codes = timed(lambda: sc.encode(X, D, coder))
    return seconds / len(X), codes.nnz / len(X)


def many_atoms(data: Path) -> None:
    for coder in (sc.OMP(10), sc.Lasso(0.2)):
        (seconds, n_nonzero), peak = in_fresh_process(code_over_many_atoms, coder)
        report(
            "256 × 65,536",
            type(coder).__name__,
            f"{n_nonzero:.0f} non-zeros",
            f"{1e3 * seconds:.1f} ms a signal",
            f"{peak:.2f} GiB",
        )


def code_over_coherent_atoms(n_threads: int) -> None:
    """Rounding misleads float32 here, so the threads ask for the Gram matrix in double too."""
    D = 1 + np.random.default_rng(0).standard_normal((5000, 32), np.float32) / 1000
    atoms = sc.Dictionary(D)
    sc.encode(D[:100], atoms, sc.MP(1), n_threads=1)  # makes the float32 one
    sc.encode(D[:2048] + D[-2048:], atoms, sc.OMP(8), n_threads=n_threads)


def code_a_few_long_signals(n_threads: int) -> None:
    """Too few to repay the Gram matrix, so its rows are computed one by one."""
    D = np.random.default_rng(0).standard_normal((16_000, 512), np.float32)
    sc.encode(np.tile(D[0] * D[1], (160, 1)), D, sc.Lasso(20.0), n_threads=n_threads)


def many_threads(data: Path) -> None:
    report("Peak memory, GiB", "2 threads", "32 threads", "Ratio")
    for job in (code_over_coherent_atoms, code_a_few_long_signals):
        few, many = (in_fresh_process(job, n_threads)[1] for n_threads in (2, 32))
        report(job.__name__, few, many, many / few)


def cluster(data: Path) -> None:
    import dask.array as da
    from distributed import Client

    X = np.tile(image_patches(data, 11, 100_000).astype("f"), (10, 1))
    learner = sc.MOD(1024, sc.OMP(8), n_iter=15, tol=0, random_state=0)
    local, _ = timed(lambda: learner.fit(X))
    with Client(
        n_workers=N_CORES, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        chunks = da.concatenate(
            [
                da.from_delayed(part, (125_000, 121), X.dtype)
                for part in client.scatter(np.split(X, 8), hash=False)
            ]
        )
        sc.KMeans(2, n_iter=1).fit(chunks)
        started = time.process_time()
        remote, _ = timed(lambda: learner.fit(chunks))
        serial = (time.process_time() - started) / learner.n_iter
    sums = _core.summarise(
        _core.Dictionary32(learner.components_),
        X[:5000],
        type("Method", (), {"_kind": "MOD", "coder": learner.coder}),
        0,
    )
    report(
        f"MOD, {len(X):,} × 121, 1,024 atoms",
        f"threads {local:.1f} s",
        f"workers {remote:.1f} s",
        f"{local / remote:.0%} of the rate",
    )
    report(
        "Each iteration",
        f"{len(pickle.dumps(sums)) / 2**20:.1f} MiB of sums a chunk",
        f"{learner.components_.nbytes / 2**20:.1f} MiB of atoms a worker",
        f"{serial:.2f} s in the client and scheduler",
    )


if __name__ == "__main__":
    run_parts(__doc__, memory_map, past_two_billion, many_atoms, many_threads, cluster)
