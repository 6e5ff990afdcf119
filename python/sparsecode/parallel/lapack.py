"""Linear algebra that Ctrl-C can interrupt, where ``numpy.linalg`` has no equivalent.

The wrappers in ``scipy.linalg`` hold the GIL, so no signal handler runs until they return. These
call the same routines through the function pointers that SciPy exports to Cython, and ctypes
releases the GIL. Routines that work in place take arrays in Fortran order.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
import scipy
from scipy.linalg import cython_blas, cython_lapack

from sparsecode._validation import Array
from sparsecode.parallel.threads import run_interruptibly

_BLAS_CONFIG = scipy.show_config("dicts")["Build Dependencies"]["blas"]
_INDEX_DTYPE = np.dtype(np.int64 if _BLAS_CONFIG["cython blas ilp64"] else np.int32)
# No less than the block size that LAPACK's QR routines choose.
_QR_BLOCK_SIZE = 64

_get_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _find_routine(name: str) -> Any:
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    return ctypes.CFUNCTYPE(None)(_get_capsule_pointer(capsule, _get_capsule_name(capsule)))


def _call_routine(name: str, dtype: np.dtype[Any], *arguments: Any) -> None:
    """Call the float32 or float64 routine ``name``, with every argument passed by reference."""
    scalar_dtypes: dict[type, Any] = {str: "S1", int: _INDEX_DTYPE, float: dtype}
    arrays = [np.asarray(value, scalar_dtypes.get(type(value))) for value in arguments]
    for array in arrays:
        if array.dtype not in scalar_dtypes.values() or not array.flags.f_contiguous:
            raise TypeError(f"{name} needs {dtype} arrays in Fortran order, got {array.dtype}")
    routine = _find_routine({"f": "s", "d": "d"}[dtype.char] + name)
    # Each pointer keeps its array alive, even after an interrupted caller has dropped it.
    run_interruptibly(routine, *(array.ctypes.data_as(ctypes.c_void_p) for array in arrays))


def multiply_matrices(left: Array, right: Array) -> Array:
    return run_interruptibly(np.matmul, left, right)


def add_gram(gram: Array, block: Array, *, transpose: bool) -> None:
    """Add block·blockᵀ, or with ``transpose`` blockᵀ·block, to the upper triangle of ``gram``."""
    inner_size = block.shape[0 if transpose else 1]
    _call_routine(
        "syrk", gram.dtype, "U", "T" if transpose else "N", len(gram), inner_size,
        1.0, np.asfortranarray(block), len(block), 1.0, gram, len(gram),
    )  # fmt: skip


def factor_cholesky(matrix: Array) -> bool:
    """Overwrite the upper triangle of ``matrix`` with its Cholesky factor, if it has one."""
    status = np.zeros(1, _INDEX_DTYPE)
    _call_routine("potrf", matrix.dtype, "U", len(matrix), matrix, len(matrix), status)
    return not status[0]


def solve_triangular(upper: Array, rhs: Array, *, transpose: bool = False) -> Array:
    """Return upper⁻¹·rhs, or with ``transpose`` upper⁻ᵀ·rhs, for a 2-D ``rhs``."""
    dtype = np.result_type(upper, rhs)
    solution = np.array(rhs, dtype, order="F")
    _call_routine(
        "trsm", dtype, "L", "U", "T" if transpose else "N", "N", *solution.shape,
        1.0, np.asfortranarray(upper, dtype), len(upper), solution, len(solution),
    )  # fmt: skip
    return solution


def factor_pivoted_qr(matrix: Array) -> tuple[Array, Array, Array]:
    """Return Q, R and pivots such that ``matrix[:, pivots] = Q @ R``, for a tall ``matrix``."""
    (row_count, column_count), dtype = matrix.shape, matrix.dtype
    factors, scales = np.array(matrix, order="F"), np.empty(column_count, dtype)
    pivots, status = np.zeros(column_count, _INDEX_DTYPE), np.zeros(1, _INDEX_DTYPE)
    scratch = np.empty(2 * column_count + (column_count + 1) * _QR_BLOCK_SIZE, dtype)
    trailing = scales, scratch, len(scratch), status
    _call_routine("geqp3", dtype, *matrix.shape, factors, row_count, pivots, *trailing)
    triangle = np.triu(factors[:column_count])
    _call_routine("orgqr", dtype, *matrix.shape, column_count, factors, row_count, *trailing)
    return factors, triangle, pivots - 1
