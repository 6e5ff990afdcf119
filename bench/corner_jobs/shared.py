"""A job takes a size, and returns our call, any peer's, and a test of their results."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from common import Array, unit_rows

import numpy as np
from scipy.sparse import issparse


class Calls(NamedTuple):
    ours: Callable[[], Any]
    peer: Callable[[], Any] | None
    #: Takes our result, and then the peer's.
    is_right: Callable[..., Any]


JOBS: dict[str, tuple[Callable[[int], Calls], tuple[int, ...]]] = {}
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


def job(small: int, large: int) -> Callable[[Callable[[int], Calls]], None]:
    def register(make: Callable[[int], Calls]) -> None:
        JOBS[make.__name__] = make, (small, large, 10 * large)

    return register


def samples(count: int, size: int = 70, seed: int = 0) -> tuple[Array, Array]:
    """Return unit rows near ten subspaces, and the number of each one's subspace."""
    bases = np.random.default_rng(0).standard_normal((10, 5, size))
    rng, labels = np.random.default_rng(seed), np.arange(count) % 10
    rows = rng.normal(0, 0.5, (count, size))
    for label, basis in enumerate(bases):
        rows[label::10] += rng.standard_normal((len(rows[label::10]), 5)) @ basis
    return unit_rows(rows), labels


def are_close(ours: Any, theirs: Any, tolerance: float = 1e-6) -> bool:
    """Within that share of the largest value."""
    ours, theirs = (
        part.toarray() if issparse(part) else np.asarray(part) for part in (ours, theirs)
    )
    return ours.shape == theirs.shape and abs(ours - theirs).max() <= tolerance * abs(theirs).max()


def pixels(*shape: int) -> Array:
    return np.random.default_rng(0).integers(0, 10, shape, np.uint8)
