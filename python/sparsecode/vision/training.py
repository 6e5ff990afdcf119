"""A fit, in order: the encoders, the choice among them, the features, and the classifier.

The images come in an order whose every start holds the classes fairly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from sparsecode._validation import Array
from sparsecode.estimator.selection import assign_folds
from sparsecode.io.images import ImageLike
from sparsecode.vision.encoder import ImageEncoder, stack_rows
from sparsecode.vision.features import Extractor, in_blocks
from sparsecode.vision.linear import OneVsRest
from sparsecode.vision.pipeline import Pipeline
from sparsecode.vision.recipes import MOST_STREAMED_FEATURES, MOST_VALUES, Channel
from sparsecode.vision.selection import Candidates, Selection
from sparsecode.vision.streaming import evenly_spaced
from sparsecode.vision.validation import RIDGE_FOLDS, left_out_by_refitting

_MOST_LEFT_OUT = 4000
# Channels are compared on a quarter of the images, or so many a class, within these bounds.
_COMPARED_A_CLASS, _FEWEST_COMPARED, _MOST_COMPARED = 20, 600, 2000
_MOST_CANDIDATE_BYTES = 2 << 30
# The channels' dictionaries come from images whose sides add up to about this, within the bounds.
_SAMPLED_SIDES, _FEWEST_SAMPLED, _MOST_SAMPLED = 45_000, 150, 500
# Up to so many images, the choice of channels would flatter the scores of those that made it.
_MOST_FLATTERED = 400

LeftOut = tuple[Array | None, Array]
"""The scores of images that were left out in turn, if any could be, and their labels."""


def train(
    extractor: Extractor, classifier: Any, labels: Array, unlabelled: Sequence[ImageLike] | None
) -> LeftOut:
    """Fit the encoders, and then the classifier."""
    extractor.fit_encoders(range(len(unlabelled or labels)), unlabelled)
    return _fit_classifier(classifier, extractor.rows(), labels)


def train_channels(
    channels: Sequence[Channel],
    extractor: Extractor,
    classifier: Any,
    labels: Array,
    unlabelled: Sequence[ImageLike] | None,
    side: int,
) -> tuple[Extractor, LeftOut]:
    """Do `train` with a choice among the encoders. Also return the extractor of those chosen."""
    wanted = max(_COMPARED_A_CLASS * (labels.max() + 1), len(labels) // 4)
    compared = labels[: np.clip(wanted, _FEWEST_COMPARED, _MOST_COMPARED)]
    n_sampled = np.clip(_SAMPLED_SIDES // side, _FEWEST_SAMPLED, _MOST_SAMPLED)
    extractor.fit_encoders(evenly_spaced(len(unlabelled or compared), n_sampled), unlabelled)
    selection, extractor, rows = _select_channels(channels, extractor, compared)
    scores, own_labels = _fit_classifier(classifier, rows, labels)
    is_ridge = isinstance(classifier, OneVsRest) and classifier._is_linear_ridge()
    if (
        is_ridge
        and not classifier.standardize
        and selection.n_images == len(labels) <= _MOST_FLATTERED
    ):
        scores = selection.left_out_scores(1 / (2 * classifier.C_))
    return extractor, (scores, own_labels)


def _select_channels(
    channels: Sequence[Channel], extractor: Extractor, labels: Array
) -> tuple[Selection, Extractor, Iterator[Array]]:
    """Choose by the first images, as many as have labels and fit in memory.

    Also returns the extractor of the channels that pay, and all the images' rows. Those of the
    first images are cut from what was compared.
    """
    pipelines = [replace(encoder._pipeline(), mirror=True) for encoder in extractor.encoders]
    (first,) = extractor.views(pipelines, range(1))
    count = int(np.clip(_MOST_CANDIDATE_BYTES // sum(own.nbytes for own in first), 1, len(labels)))
    views = [np.empty((count, *own.shape), np.float32) for own in first]
    for number, parts in enumerate(chain([first], extractor.views(pipelines, range(1, count)))):
        for stacked, part in zip(views, parts, strict=True):
            stacked[number] = part

    candidates = [*map(Candidates, channels, pipelines, views, strict=True)]
    selection = Selection(candidates, labels[:count])
    mirror, choices = selection.choose()
    kept = [number for number, choice in enumerate(choices) if choice.weight]
    for number in kept:
        encoder, choice = extractor.encoders[number], choices[number]
        factor = candidates[number].factor(mirror, choice)
        encoder.set_params(
            levels=tuple(encoder.levels[: choice.n_levels]),
            level_weights=(factor,) * choice.n_levels,
            mirror=mirror,
        )
    chosen = extractor.only(kept)
    compared_rows = _cut_rows(chosen.encoders, [views[number] for number in kept])
    return selection, chosen, chain(compared_rows, chosen.rows(count))


def _cut_rows(encoders: Sequence[ImageEncoder], views: Sequence[Array]) -> Iterator[Array]:
    pipelines = [encoder._pipeline() for encoder in encoders]
    for parts in zip(*views, strict=True):
        yield np.concatenate([*map(Pipeline.cut, pipelines, parts, strict=True)])


def _fit_classifier(classifier: Any, rows: Iterator[Array], labels: Array) -> LeftOut:
    """Fit it, and return the scores and the labels of the images that were left out in turn."""
    first = next(rows)
    rows, size = chain([first], rows), len(first)
    folds = assign_folds(labels[:_MOST_LEFT_OUT], RIDGE_FOLDS)
    own_labels = labels[: len(folds)][folds >= 0]
    is_own = isinstance(classifier, OneVsRest)
    is_too_large = len(labels) * (size + min(size, len(labels))) > MOST_VALUES
    if is_too_large and is_own and classifier._is_linear_ridge() and size <= MOST_STREAMED_FEATURES:
        kept = stack_rows(islice(rows, len(folds)), len(folds))
        return classifier._fit_streamed(kept, in_blocks(rows), labels, folds), own_labels

    features = stack_rows(rows, len(labels))
    scores = classifier._fit(features, labels, folds) if is_own else None
    if not is_own:
        classifier.fit(features, labels)
    if scores is None:
        scores = left_out_by_refitting(classifier, features, labels, len(folds))
    return scores, own_labels
