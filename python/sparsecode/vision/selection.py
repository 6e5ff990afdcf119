"""Choosing each channel's weight and pyramid, and whether to mirror, from training images alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from sparsecode._validation import Array
from sparsecode.estimator.selection import assign_folds
from sparsecode.vision.calibration import smoothed_class_accuracy
from sparsecode.vision.pipeline import Pipeline
from sparsecode.vision.recipes import Channel
from sparsecode.vision.ridge import Standardized, left_out_by_gram
from sparsecode.vision.validation import RIDGE_FOLDS

_WEIGHTS = (0, 0.1, 0.25, 0.5, 1)
# The ridge penalty, as a share of an image's mean squared norm.
_PENALTY_SHARE = 0.1
# In accuracy, what a channel must earn for its time.
_PRICE = 0.001
# A change that gains less is chance.
_LEAST_IMAGES_GAINED = 0.25
_N_CHOICES = 5
# A part of each cell tells the candidates apart as well as the whole does.
_VALUES_A_CELL = 3000


class Choice(NamedTuple):
    """A channel's part in the features. Its cells are the first of its finest pyramid's."""

    n_levels: int
    weight: float


class Candidates:
    """One channel's Gram matrices over some images, for each pyramid, mirrored or not."""

    def __init__(self, channel: Channel, pipeline: Pipeline, views: Array) -> None:
        """``views`` is (images, 2, cells, values), for all the levels of the pipeline."""
        self._channel = channel
        step = max(1, views.shape[3] // _VALUES_A_CELL) | 1
        ends = np.cumsum(np.square(pipeline.levels))
        self._grams: dict[tuple[bool, int], Array] = {}
        self._sizes: dict[tuple[bool, int], float] = {}
        for mirror in (True, False):
            joined = replace(pipeline, mirror=mirror).joined(views[..., ::step])
            gram = np.zeros((len(views), len(views)), np.float32)
            for n_levels, cells in enumerate(np.split(joined, ends[:-1], axis=2), 1):
                n_features = joined.shape[1] * ends[n_levels - 1] * views.shape[3]
                if n_levels > channel.fewest_levels and n_features > channel.most_features:
                    break
                gram = gram + Standardized(cells.reshape(len(cells), -1), False).sample_gram()
                size = float(np.trace(gram)) / len(gram) or 1.0
                self._grams[mirror, n_levels] = gram / np.float32(size)
                self._sizes[mirror, n_levels] = size * step

    def level_counts(self, mirror: bool) -> list[int]:
        counts = [n_levels for is_mirrored, n_levels in self._grams if is_mirrored == mirror]
        return counts[self._channel.fewest_levels - 1 :]

    def usual(self, mirror: bool) -> Choice:
        n_levels = min(self._channel.n_levels, max(self.level_counts(mirror)))
        return Choice(n_levels, self._channel.weight)

    def gram(self, mirror: bool, choice: Choice) -> Array:
        return np.float32(choice.weight) * self._grams[mirror, choice.n_levels]

    def factor(self, mirror: bool, choice: Choice) -> float:
        """Return what the features are multiplied by, to have that Gram matrix."""
        return float(np.sqrt(choice.weight / self._sizes[mirror, choice.n_levels]))


class Selection:
    """The channels' candidates over some labelled images."""

    def __init__(self, channels: Sequence[Candidates], labels: Array) -> None:
        self._channels, self._labels = channels, np.unique(labels, return_inverse=True)[1]
        self.n_images = len(labels)

    def choose(self, rows: Array | None = None) -> tuple[bool, list[Choice]]:
        """Start from the usual choices, and change one at a time while left-out images gain."""
        channels = self._channels
        labels = self._labels if rows is None else self._labels[rows]
        counts, folds = np.bincount(labels), assign_folds(labels, RIDGE_FOLDS)
        usual = {mirror: [own.usual(mirror) for own in channels] for mirror in (True, False)}
        if np.sum(counts > 1) < 2:
            return False, usual[False]

        def merit(mirror: bool, choices: Sequence[Choice]) -> float:
            if not (n_used := sum(choice.weight > 0 for choice in choices)):
                return -np.inf
            gram = self._gram(mirror, choices)
            gram = gram if rows is None else gram[np.ix_(rows, rows)]
            penalty = _PENALTY_SHARE * sum(choice.weight for choice in choices)
            scores = left_out_by_gram(gram, labels, folds, penalty)
            return smoothed_class_accuracy(scores, labels[folds >= 0], counts) - _PRICE * n_used

        best, mirror = max((merit(mirror, choices), mirror) for mirror, choices in usual.items())
        choices = usual[mirror]
        for is_pyramid, number in product((True, False), reversed(range(len(channels)))):
            (n_levels, weight), before = choices[number], best
            if is_pyramid:
                changes = {Choice(count, weight) for count in channels[number].level_counts(mirror)}
            else:
                changes = {Choice(n_levels, other) for other in _WEIGHTS}
            for change in sorted(changes - {choices[number]}):
                trial = [*choices[:number], change, *choices[number + 1 :]]
                # Dropping a channel saves time, so that needs no proof.
                least_gain = _LEAST_IMAGES_GAINED / len(labels) if change.weight else 0
                if (trial_merit := merit(mirror, trial)) > max(best, before + least_gain):
                    best, choices = trial_merit, trial
        return mirror, choices

    def left_out_scores(self, penalty: float) -> Array:
        """Return ridge scores of images that neither the choice nor the fit has seen."""
        folds = assign_folds(self._labels, RIDGE_FOLDS)
        parts = np.where(folds >= 0, folds % _N_CHOICES, -1)
        scores = np.empty((np.count_nonzero(folds >= 0), self._labels.max() + 1))
        for part in range(parts.max() + 1):
            gram = self._gram(*self.choose(np.flatnonzero(parts != part)))
            is_own = parts[folds >= 0] == part
            scores[is_own] = left_out_by_gram(gram, self._labels, folds, penalty)[is_own]
        return scores

    def _gram(self, mirror: bool, choices: Sequence[Choice]) -> Array:
        pairs = zip(self._channels, choices, strict=True)
        return reduce(np.add, (own.gram(mirror, choice) for own, choice in pairs if choice.weight))
