"""Choosing among a few settings by their accuracy on left-out training samples."""

from collections.abc import Iterator, Sequence

import numpy as np

from sparsecode._validation import Array


def ranks_within_class(numbers: Array) -> Array:
    """Return how many earlier samples have each sample's number."""
    order = np.argsort(numbers, kind="stable")
    ranks = np.empty(len(numbers), int)
    ranks[order] = np.arange(len(numbers)) - np.searchsorted(numbers[order], numbers[order])
    return ranks


def stratified_subset(numbers: Array, size: int) -> Array:
    """Return about so many rows, in order: the same share of each class, and one at least."""
    if len(numbers) <= size:
        return np.arange(len(numbers))
    return np.flatnonzero(ranks_within_class(numbers) * size % len(numbers) < size)


def assign_folds(numbers: Array, n_folds: int) -> Array:
    """Deal each class to the folds. The unlabelled, −1, and a class of one stay in, and get −1.

    Leaving out one sample alone would make its class the smallest, and so tell against it.
    """
    can_leave = (numbers >= 0) & (np.bincount(numbers + 1)[numbers + 1] > 1)
    return np.where(can_leave, ranks_within_class(numbers) % n_folds, -1)


def left_out_folds(numbers: Array, n_folds: int) -> Iterator[Array]:
    """Yield each fold as a mask."""
    folds = assign_folds(numbers, n_folds)
    can_leave = folds >= 0
    for fold in np.unique(folds[can_leave]):
        yield can_leave & (folds == fold)


def first_unless_beaten(hits: Sequence[Array] | Array, standard_errors: float = 1.5) -> int:
    """Return the most accurate setting of those that clearly beat the first, or else 0.

    Each row says which left-out samples one setting got right. The first is the one expected to be
    best, and on a handful of samples another may lead by chance, so the lead must pass a sign test.
    """
    differences = np.asarray(hits, int) - hits[0]
    leads = differences.sum(axis=1)
    is_clear = leads > standard_errors * np.sqrt(np.abs(differences).sum(axis=1))
    return int(np.argmax(leads * is_clear))
