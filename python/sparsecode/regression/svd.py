"""Singular values and rank, accurate when the columns are in unequal units too."""

import numpy as np

from sparsecode._validation import Array
from sparsecode.parallel.threads import run_interruptibly

# The usual method errs in proportion to the largest column, which is harmless within this ratio.
_MOST_EVEN_SPREAD = 100


def rank_tolerance(matrix: Array) -> float:
    """Return the share of the largest singular value that rounding could account for."""
    return max(matrix.shape) * float(np.finfo(float).eps)


def column_sizes(matrix: Array) -> Array:
    """Return each column's largest magnitude, which unlike its norm cannot overflow."""
    return np.maximum(matrix.max(axis=0), -matrix.min(axis=0))


def singular_values(matrix: Array) -> Array:
    """Return those that are more than the columns' own rounding."""
    sizes = column_sizes(matrix)
    if np.all((sizes == 0) | (sizes >= sizes.max() / _MOST_EVEN_SPREAD)):
        values = run_interruptibly(np.linalg.svdvals, matrix)
        return values[values > values[0] * rank_tolerance(matrix)]
    # The rank is decided with every column at one size.
    even = matrix / np.where(sizes > 0, sizes, 1)
    _, values, right = run_interruptibly(np.linalg.svd, even, full_matrices=False)
    kept = (values[:, None] * right * sizes)[values > values[0] * rank_tolerance(matrix)]
    # Householder QR keeps each column's relative accuracy, and the largest go first, so that the
    # triangular factor is graded and its small values survive.
    triangle = run_interruptibly(_compute_r_factor, kept[:, np.argsort(-sizes)])
    return run_interruptibly(np.linalg.svdvals, triangle)


def least_squares(matrix: Array, targets: Array) -> tuple[float, int]:
    """Return the least squared error, and the rank."""
    sizes = column_sizes(matrix)
    even = matrix / np.where(sizes > 0, sizes, 1)
    coefs, _, rank, _ = run_interruptibly(np.linalg.lstsq, even, targets, rank_tolerance(even))
    return np.square(targets - even @ coefs).sum(), int(rank)


def compute_pseudoinverse(matrix: Array) -> Array:
    """Return that of a symmetric ``matrix`` with a unit diagonal."""
    return run_interruptibly(np.linalg.pinv, matrix, rtol=1e-12, hermitian=True)


def _compute_r_factor(matrix: Array) -> Array:
    return np.linalg.qr(matrix, mode="r")
