"""The C++ core. Arguments are positional, and arrays must have a native real type."""

from typing import Any, final

from numpy.typing import NDArray

_Array = NDArray[Any]
# Values, indices, indptr, the count of each status, and how many took the careful route.
_Codes = tuple[_Array, _Array, _Array, list[int], int]
_Fields = dict[str, Any]
# Sums, weights, and the count of each status among the coded patches.
_Overlay = tuple[_Array, _Array, list[int]]

class _Dictionary:
    def __init__(self, atoms: _Array, /) -> None: ...
    def encode(
        self,
        signals: _Array,
        coder: object,
        observed: _Array | None,
        excluded: _Array | None,
        candidates: _Array | None,
        identity_block: bool,
        n_threads: int,
        max_int32: int,
        /,
    ) -> _Codes: ...

@final
class Dictionary32(_Dictionary): ...

@final
class Dictionary64(_Dictionary): ...

def version() -> str: ...
def simd_level() -> str: ...
def default_threads() -> int: ...
def learn32(signals: _Array, learner: object, start: _Fields, plan: object, /) -> _Fields: ...
def learn64(signals: _Array, learner: object, start: _Fields, plan: object, /) -> _Fields: ...
def summarise(
    dictionary: _Dictionary, signals: _Array, learner: object, n_threads: int, /
) -> _Fields: ...
def add_sums(first: _Fields, second: _Fields, n_atoms: int, /) -> _Fields: ...
def starting_rows(n_samples: int, n_atoms: int, seed: int, /) -> _Array: ...
def exact_path(
    signal: _Array, dictionary: Dictionary64, drops: bool, n_threads: int, /
) -> tuple[_Array, _Codes]: ...
def grid_path(
    signal: _Array, dictionary: Dictionary64, alphas: _Array, l2s: _Array, n_threads: int, /
) -> _Codes: ...
def overlay_patches(
    plane: _Array,
    observed: _Array | None,
    dictionary: _Dictionary,
    coder: object,
    step: int,
    n_threads: int,
    /,
) -> _Overlay: ...
def overlay_groups32(
    noisy: list[_Array], pilot: list[_Array], settings: object, sigma: float, n_threads: int, /
) -> _Overlay: ...
def overlay_groups64(
    noisy: list[_Array], pilot: list[_Array], settings: object, sigma: float, n_threads: int, /
) -> _Overlay: ...
def describe(
    image: _Array, tops: _Array, lefts: _Array, patch_size: int, is_sift: bool, root: bool, /
) -> _Array: ...
def pool_thresholded(
    descriptors: _Array,
    dictionary: _Dictionary,
    alpha: float,
    cells: _Array,
    n_cells: int,
    is_max: bool,
    /,
) -> _Array: ...
def pool_moments(
    descriptors: _Array, components: Dictionary32, n_best: int, cells: _Array, n_cells: int, /
) -> _Array: ...
def histogram_intersections(a: _Array, b: _Array, n_threads: int, /) -> _Array: ...
