"""Ridge regression from a Gram matrix, and what it would have said of rows that it had not seen."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from sparsecode._validation import Array
from sparsecode.estimator.geometry import has_unlike_units
from sparsecode.parallel.lapack import (
    add_gram,
    factor_cholesky,
    multiply_matrices,
    solve_triangular,
)
from sparsecode.parallel.threads import map_on_threads

BLOCK_VALUES = 1 << 24
_BAND = 512
# Up to these many features, a singular value decomposition is cheap.
_MOST_FOR_SPECTRUM = 1024
# A Gram matrix is not trusted where a pivot is under this many roundings of its diagonal entry.
_LEAST_PIVOT = 1e3


class IllConditioned(ValueError):
    """A Gram matrix has too few digits for its problem."""


class Cholesky:
    """The factor of a Gram matrix with its penalty, from its lower half, in its memory."""

    def __init__(self, gram: Array) -> None:
        least = _LEAST_PIVOT * np.finfo(gram.dtype).eps * gram.diagonal()
        self._upper = np.asfortranarray(gram.T)
        if not factor_cholesky(self._upper) or not np.all(self._upper.diagonal() ** 2 > least):
            raise IllConditioned("the features are too nearly dependent for this C; lower it")

    def solve(self, sides: Array) -> Array:
        return solve_triangular(self._upper, solve_triangular(self._upper, sides, transpose=True))

    def inverse_between(self, rows: Array) -> Array:
        """Return rows · inverse · rowsᵀ."""
        halves = solve_triangular(self._upper, rows.T, transpose=True)
        return halves.T @ halves


def upper_inverse(system: Array) -> Array:
    """Return the upper half of a positive definite matrix's inverse, in that matrix's memory."""
    potrf, potri = lapack.get_lapack_funcs(["potrf", "potri"], [system])
    return potri(potrf(system.T, overwrite_a=True)[0], overwrite_c=True)[0]


def signs_of(labels: Array, n_classes: int, dtype: Any) -> Array:
    return np.where(labels[:, None] == np.arange(n_classes), 1, -1).astype(dtype)


def left_out_scores(
    signs: Array, residuals: Array, unexplained: Callable[[Array], Array], folds: Array
) -> Array:
    """Return each fold's scores under the fit to all other rows. Rows of fold −1 get none.

    ``unexplained(rows)`` is the identity less the hat matrix, between those rows.
    """
    scores = np.empty((len(folds), signs.shape[1]))
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        scores[rows] = signs[rows] - np.linalg.solve(unexplained(rows), residuals[rows])
    return scores[folds >= 0]


def centre_gram(gram: Array) -> Array:
    """Take the samples' mean out of their Gram matrix, and return its columns' former means."""
    column_means = gram.mean(axis=0)
    gram -= column_means
    gram -= gram.mean(axis=1, keepdims=True)
    return column_means


def left_out_by_gram(gram: Array, labels: Array, folds: Array, penalty: float) -> Array:
    """Return `left_out_scores` for a Gram matrix, which is used up."""
    centre_gram(gram)
    gram.flat[:: len(gram) + 1] += penalty
    upper = penalty * upper_inverse(gram)
    signs = signs_of(labels, labels.max() + 1, gram.dtype)
    residuals = blas.get_blas_funcs("symm", [gram])(1, upper, signs - signs.mean(axis=0))

    def unexplained(rows: Array) -> Array:
        block = upper[np.ix_(rows, rows)]
        return block + np.triu(block, 1).T - 1 / len(upper)

    return left_out_scores(signs, residuals, unexplained, folds)


def scale_factors(variances: Array) -> Array:
    return 1 / np.sqrt(variances + (np.mean(variances) / 100 or 1))


def streamed_moments(
    first: Array, later: Iterator[Array], labels: Array, n_threads: int | None
) -> tuple[Array, Array, Array]:
    """Return the rows' mean, and about it their Gram matrix's lower half and each class's sum."""
    # Sums about a near mean lose no digits.
    centre, size = first.mean(axis=0), first.shape[1]
    gram, sums, done = np.zeros((size, size), first.dtype), np.zeros((labels.max() + 1, size)), 0

    def add_band(block: Array, start: int) -> None:
        stop = start + _BAND
        gram[start:stop, :stop] += block[:, start:stop].T @ block[:, :stop]

    for rows in chain(np.array_split(first, 8), later):
        block = rows - centre
        # BLAS is held to one thread while the later rows are being made.
        map_on_threads(partial(add_band, block), reversed(range(0, size, _BAND)), n_threads)
        for label, row in zip(labels[done:], block, strict=False):
            sums[label] += row
        done += len(block)
    shift = sums.sum(axis=0) / done
    blas.get_blas_funcs("ger", [gram])(-done, shift, shift, a=gram.T, overwrite_a=True)
    sums -= np.outer(np.bincount(labels), shift)
    return (centre + shift).astype(first.dtype), gram, sums.astype(first.dtype)


def _sum_of_products(blocks: Iterator[Array], size: int, dtype: Any, transpose: bool) -> Array:
    """Return Σ blockᵀ·block, or with ``transpose`` Σ block·blockᵀ."""
    gram = np.zeros((size, size), dtype, order="F")
    for block in blocks:
        add_gram(gram, block.T, transpose=transpose)
    for first in range(0, size, _BAND):  # add_gram fills one triangle
        band = slice(first, first + _BAND)
        gram[first:, band] += np.triu(gram[band, first:], 1).T
    return gram.T


class Standardized:
    """Features less their mean, and rescaled if asked. They are formed a block at a time."""

    def __init__(self, features: Array, rescale: bool) -> None:
        self._features, self._is_rescaled = features, rescale
        self.mean = features.mean(axis=0, dtype=float).astype(features.dtype)
        self.factors = np.ones_like(self.mean)
        if rescale:
            variances = sum(
                np.einsum("ij,ij->j", block, block, dtype=float) for block in self._row_blocks()
            ) / len(features)
            self.factors[:] = scale_factors(np.asarray(variances))

    def suits_spectrum(self) -> bool:
        """Whether a singular value decomposition is cheap, or is needed for small features."""
        return len(self.mean) <= _MOST_FOR_SPECTRUM or (
            not self._is_rescaled and has_unlike_units(self._features)
        )

    def in_double(self, rows: Array | slice = slice(None)) -> Array:
        return (self._features[rows] - self.mean.astype(float)) * self.factors

    def block(self, rows: Any, columns: slice = slice(None)) -> Array:
        block = self._features[rows, columns] - self.mean[columns]
        block *= self.factors[columns]
        return block

    def _row_blocks(self) -> Iterator[Array]:
        step = max(1, BLOCK_VALUES // self._features.shape[1])
        for first in range(0, len(self._features), step):
            yield self.block(slice(first, first + step))

    def feature_gram(self) -> Array:
        return _sum_of_products(self._row_blocks(), len(self.mean), self.mean.dtype, False)

    def sample_gram(self, rows: Array | None = None) -> Array:
        size = len(self._features if rows is None else rows)
        step = max(1, BLOCK_VALUES // size)
        chosen = slice(None) if rows is None else rows
        return _sum_of_products(
            (
                self.block(chosen, slice(first, first + step))
                for first in range(0, len(self.mean), step)
            ),
            size,
            self.mean.dtype,
            True,
        )

    def transposed_times(self, weights: Array) -> Array:
        products = multiply_matrices(self._features.T, weights) - np.outer(
            self.mean, weights.sum(axis=0)
        )
        return products * self.factors[:, None]
