"""What every benchmark shares: arguments, fair thread settings, clocks and tables.

Import it before NumPy, as it chooses OpenBLAS's kernel for the peers.
"""

import argparse
import json
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_CPU = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
# The OpenBLAS inside SPAMS is old, and falls back to a slow kernel on CPUs that it does not know.
if "avx2" in _CPU:
    _IS_WIDE = "avx512f" in _CPU and os.environ.get("SPARSECODE_SIMD", "avx512") == "avx512"
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if _IS_WIDE else "Haswell"
    if not _IS_WIDE:
        os.environ["FAISS_OPT_LEVEL"] = "avx2"

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from safetensors.numpy import load_file
from threadpoolctl import threadpool_info, threadpool_limits

from sparsecode import _core

Array = np.ndarray
RESULTS = Path(__file__).parent / "results"
N_CORES = _core.default_threads()
_SPIN_SECONDS = 0.05
TEST_IMAGES = ("house", "peppers", "barbara", "boat")


def parse_arguments(
    description: str | None, parts: Iterable[str], **more: dict[str, Any]
) -> argparse.Namespace:
    names = [*parts]
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of data sets; see docs/benchmarks.md")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    for name, options in more.items():
        parser.add_argument(f"--{name}", **options)
    arguments = parser.parse_args()
    model = next(
        (line.split(": ")[1] for line in _CPU.splitlines() if "model name" in line), "unknown CPU"
    )
    pools = {
        f"{pool['internal_api']} {pool['version']} {pool.get('architecture')}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    print(
        f"{model}, {N_CORES} cores, sparsecode at {_core.simd_level()}; {'; '.join(sorted(pools))}",
        flush=True,
    )
    return arguments


def run_parts(description: str | None, *parts: Callable[[Path], None]) -> None:
    """Be the main program of a benchmark whose parts each print their own rows."""
    arguments = parse_arguments(description, [part.__name__ for part in parts])
    for part in parts:
        if part.__name__ in arguments.only:
            part(arguments.data)


@contextmanager
def threads(count: int, blas: int | None = None) -> Iterator[None]:
    """Set the thread pools. SPAMS is fastest with one BLAS thread beside its own."""
    with threadpool_limits({"openmp": count, "blas": blas or count}):
        yield


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def race(
    *functions: Callable[[], Any], rounds: int = 3, patience: float = np.inf
) -> list[tuple[float, Any]]:
    """Return each function's best time and its result. All are timed equally often, in turns.

    If one takes longer than ``patience`` seconds, each is timed only once.
    """
    best = [timed(function) for function in functions]
    slowest = max(seconds for seconds, _ in best)
    repeats = int(np.clip(_SPIN_SECONDS / slowest, 1, 500))
    for _ in range(0 if slowest > patience else rounds - 1):
        for number, function in enumerate(functions):
            # A short call would share the cores with the last library's spinning threads.
            settled = time.perf_counter() + _SPIN_SECONDS - best[number][0]
            while time.perf_counter() < settled:
                function()
            runs = [best[number], *(timed(function) for _ in range(repeats))]
            best[number] = min(runs, key=lambda run: run[0])
    return best


def require_no_worse(job: object, ours: float, theirs: float, slack: float) -> None:
    """A time counts only if our loss is within that share of the peer's."""
    if not ours <= theirs * (1 + slack) + 1e-7:
        raise AssertionError(f"{job}: our loss is {ours}, and the peer's {theirs}")


def _with_peak_memory(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    result = function(*arguments)
    return result, memory_status("VmHWM")


def memory_status(field: str) -> float:
    """Return one of Linux's figures for this process, in GiB."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 2**20


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return the function's result, and its process's peak memory in GiB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, function, *arguments).result()


def geometric_mean(values: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))


def report(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print(
        "|",
        " | ".join(
            f"{cell:.4g}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells
        ),
        "|",
        flush=True,
    )


def write_json(name: str, rows: Any) -> None:
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(rows, indent=1))


def unit_rows(matrix: Array) -> Array:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def test_image(data: Path, name: str) -> Array:
    return np.asarray(Image.open(data / "denoise" / f"{name}.png").convert("L"), float)


def image_patches(data: Path, size: int, count: int, seed: int = 0) -> Array:
    """Return random patches of scenes, less their means and of unit norm."""
    rng = np.random.default_rng(seed)
    files = rng.permutation(sorted((data / "scene15" / "train").glob("*/*.jpg")))[:200]
    groups = []
    for file in files:
        windows = sliding_window_view(
            np.asarray(Image.open(file).convert("L"), float), (size, size)
        )
        groups.append(
            windows[tuple(rng.integers(0, side, count // 180) for side in windows.shape[:2])]
        )
    patches = rng.permutation(np.concatenate(groups).reshape(-1, size * size))
    patches -= patches.mean(axis=1, keepdims=True)
    return unit_rows(patches[patches.any(axis=1)][:count])


def embeddings() -> Array:
    """Return a language model's 30,522 token vectors, shuffled, centred and of unit norm."""
    file = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    table = load_file(file)["embeddings.word_embeddings.weight"].astype(float)
    return unit_rows(np.random.default_rng(0).permutation(table - table.mean(axis=0)))


def gaussian_rows(count: int, size: int, seed: int = 0) -> Array:
    return unit_rows(np.random.default_rng(seed).standard_normal((count, size)))


def bare_product(X: Array, D: Array) -> None:
    out = np.empty((min(len(X), 2048), len(D)), X.dtype)
    for first in range(0, len(X), len(out)):
        block = X[first : first + len(out)]
        np.matmul(block, D.T, out=out[: len(block)])


def lasso_objective(
    X: Array, D: Array, codes: Any, alpha: float, l2: float = 0.0, observed: Any = 1
) -> float:
    """Return the mean objective, in double."""
    codes = codes.astype(float)
    error = np.square((X - codes @ D.astype(float)) * observed).sum()
    return float(error / 2 + alpha * abs(codes).sum() + l2 / 2 * (codes * codes).sum()) / len(X)
