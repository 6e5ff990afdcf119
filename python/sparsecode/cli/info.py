from argparse import Namespace
from pathlib import Path

from sparsecode import _core


def info(arguments: Namespace) -> None:
    if arguments.cmake_dir:
        print(Path(_core.__file__).parent / "lib" / "cmake" / "sparsecode")
    else:
        threads = _core.default_threads() if _core.has_threads() else "1 (built without OpenMP)"
        print(f"sparsecode {_core.version()}\nSIMD level: {_core.simd_level()}\nthreads: {threads}")
