"""From images, through several encoders, to joined rows of features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from tqdm.auto import tqdm

from sparsecode._validation import Array
from sparsecode.io.images import ImageLike
from sparsecode.vision.describing import Description
from sparsecode.vision.encoder import ImageEncoder
from sparsecode.vision.pipeline import Pipeline
from sparsecode.vision.ridge import BLOCK_VALUES
from sparsecode.vision.streaming import Workers
from sparsecode.vision.survey import shrunk

Described = dict[int, Description]
"""What one encoder's fit has already made of some images, by their numbers."""


@dataclass
class Extractor:
    """Runs fitted encoders over some images. Each is decoded and scaled once for all of them."""

    encoders: Sequence[ImageEncoder]
    images: Sequence[ImageLike]
    max_side: int | None
    workers: Workers
    described: Sequence[Described] = ()

    def fit_encoders(self, numbers: Sequence[int], others: Sequence[ImageLike] | None) -> None:
        """Fit them to the numbered images: ours, whose descriptions are then kept, or others."""
        images, workers = others or self.images, self.workers
        if self.max_side and workers.are_local:  # Decode them once for all the encoders.
            shrink = partial(shrunk, max_side=self.max_side)
            sample = [*workers.map(shrink, images, "Sampling", numbers)]
        else:
            sample = [images[number] for number in numbers]
        is_quiet = not workers.verbose or self.encoders[0].verbose
        ranges = workers.value_ranges or {}
        described = [
            {
                numbers[index]: own
                for index, own in encoder._fit(sample, ranges, self.max_side).items()
            }
            for encoder in tqdm(self.encoders, "Learning", unit="encoder", disable=is_quiet)
        ]
        self.described = () if others else described

    def only(self, kept: Sequence[int]) -> Extractor:
        described = [self.described[number] for number in kept if self.described]
        return replace(self, encoders=[self.encoders[n] for n in kept], described=described)

    def rows(self, first: int = 0) -> Iterator[Array]:
        pipelines = [encoder._pipeline() for encoder in self.encoders]
        function = partial(_features, pipelines, self.max_side)
        return self._map(function, range(first, len(self.images)), "Encoding")

    def views(self, pipelines: Sequence[Pipeline], numbers: range) -> Iterator[list[Array]]:
        return self._map(partial(_views, pipelines, self.max_side), numbers, "Comparing")

    def _map[T](self, function: partial[T], numbers: range, label: str) -> Iterator[T]:
        def take_descriptions(number: int) -> list[Description | None]:
            return [own.pop(number, None) for own in self.described or [{}] * len(self.encoders)]

        return self.workers.map(function, self.images, label, numbers, take_descriptions)


def _views(
    pipelines: Sequence[Pipeline],
    max_side: int | None,
    image: ImageLike,
    descriptions: Sequence[Description | None],
) -> list[Array]:
    small = shrunk(image, max_side)
    return [own.views(small, known) for own, known in zip(pipelines, descriptions, strict=True)]


def _features(
    pipelines: Sequence[Pipeline],
    max_side: int | None,
    image: ImageLike,
    descriptions: Sequence[Description | None],
) -> Array:
    views = _views(pipelines, max_side, image, descriptions)
    return np.concatenate([own.joined(v).ravel() for own, v in zip(pipelines, views, strict=True)])


def in_blocks(rows: Iterator[Array]) -> Iterator[Array]:
    for first in rows:
        yield np.stack([first, *islice(rows, BLOCK_VALUES // len(first))])
