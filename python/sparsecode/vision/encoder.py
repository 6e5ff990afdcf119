"""The one pipeline from an image to a feature vector."""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, clone
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from sparsecode._validation import (
    Array,
    check_choice,
    check_count,
    check_counts,
    check_flag,
    check_number,
)
from sparsecode.coders import LLC, Coder, check_coder
from sparsecode.estimator.base import DefaultCoderMixin, RandomState, draw_seed, store_parameters
from sparsecode.estimator.transformer import Transformer
from sparsecode.io.images import ImageLike
from sparsecode.io.value_ranges import ValueRanges, choose_value_ranges
from sparsecode.learners import KMeans
from sparsecode.parallel.threads import run_on_one_core
from sparsecode.vision.describing import Describer, Description, find_handedness, fold
from sparsecode.vision.descriptors import DenseSIFT
from sparsecode.vision.mixture import Mixture
from sparsecode.vision.pipeline import Pipeline, apply_stage, with_positions
from sparsecode.vision.pooling import HOWS
from sparsecode.vision.streaming import Workers, as_image_list, evenly_spaced, read_levels
from sparsecode.vision.survey import has_color, shrunk

_DESCRIPTORS_AN_IMAGE = 200
# Black and white come from this many images, spread over the whole set.
_MAX_MEASURED_IMAGES = 500
# Bytes of descriptions that a fit keeps, so that their images need not be described again.
_MOST_KEPT = 600 << 20


def inherit_options(stage: Any, **options: Any) -> Any:
    """Return an unfitted copy of a stage, with those options that it has and has left unset."""
    stage = clone(stage)
    own = stage.get_params(deep=False)
    return stage.set_params(
        **{
            name: value
            for name, value in options.items()
            if name in own and (own[name] is None or own[name] is False)
        }
    )


class ImageEncoder(DefaultCoderMixin, ClassNamePrefixFeaturesOutMixin, Transformer):
    """Turn images into feature vectors: describe, preprocess, code, pool and normalise.

    Images are streamed, on threads or on the workers of the active Dask client. ``fit`` needs no
    labels, so the dictionary can come from other images.

    Parameters
    ----------
    descriptor : descriptor, default ``DenseSIFT()``
    learner : learner, default ``KMeans(1024)``
        A `SparseCoder` gives fixed atoms, and a `Mixture` pools residuals in place of codes.
    coder : Coder, optional
        By default the learner's own, or ``LLC()`` with the default learner.
    preprocess : sequence of transformers
        Applied to the descriptors, such as `ContrastNormalizer` and `Whitener`.
    levels, how
        As in `pool`.
    signs : {"keep", "abs", "split"}
        Pool the codes, their magnitudes, or their positive and negative parts apart.
    power : float
        Raise the pooled values' magnitudes to this power.
    level_weights : sequence of float, optional
    norm : {"l2", "l1", "cells", None}
        Scale the vector, or each cell of it, to unit norm.
    position_weight : float
        If not zero, append each descriptor's position, from −½ to ½, times this.
    mirror : bool
        Average the features of the image and of its mirror image.
    fold : bool
        Turn every patch to face right, and pool those that faced left apart. The atoms then do the
        work of twice as many, and ``mirror`` costs nothing. Not for descriptors of your own.
    min_side, max_side : int or None
        Images are scaled so that their longest side is within these.
    n_descriptors : int
        About how many descriptors the stages are fitted to.
    random_state : int, optional
    n_threads : int, optional
    verbose : bool

    Attributes
    ----------
    descriptor_, preprocess_, learner_, coder_
        The fitted stages.
    value_ranges_ : dict
        The values that stand for black and white, for each kind of sample other than plain uint8.
    """

    # scikit-learn takes any parameter that is not named X or y for metadata.
    __metadata_request__fit = __metadata_request__transform = frozendict(images=UNUSED)

    # What files saved without these attributes mean.
    fold: bool = False
    handedness_: Array | None = None
    value_ranges_: ValueRanges = frozendict()

    def __init__(
        self,
        descriptor: Any = None,
        learner: Any = None,
        coder: Coder | None = None,
        *,
        preprocess: Sequence[Any] = (),
        levels: Sequence[int] = (1, 2, 4),
        how: str = "max",
        signs: str = "keep",
        power: float = 1.0,
        level_weights: Sequence[float] | None = None,
        norm: str | None = "l2",
        position_weight: float = 0.0,
        mirror: bool = False,
        fold: bool = False,
        min_side: int | None = None,
        max_side: int | None = 300,
        n_descriptors: int = 100_000,
        random_state: RandomState = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def _default_coder(self) -> Coder:
        return getattr(self.learner, "_chosen_coder", LLC)()

    def fit(self, images: Any, y: Any = None) -> Self:
        """Fit the stages to descriptors drawn from the images."""
        images = as_image_list(images)
        indices = evenly_spaced(len(images), _MAX_MEASURED_IMAGES)
        levels = Workers(self.n_threads, self.verbose).map(read_levels, images, "Reading", indices)
        self._fit(images, choose_value_ranges(levels))
        return self

    def _fit(
        self, images: Sequence[ImageLike], ranges: ValueRanges, first_side: int | None = None
    ) -> dict[int, Description]:
        """Fit to the images, once `shrunk`, and return some of their descriptions by number."""
        self._check_options()
        seed = draw_seed(self.random_state)
        options = {"random_state": seed, "n_threads": self.n_threads, "verbose": self.verbose}
        self.__dict__.pop("learner_", None)
        self.value_ranges_ = dict(ranges)
        self.descriptor_ = (
            DenseSIFT() if self.descriptor is None else clone(self.descriptor, safe=False)
        )
        if hasattr(self.descriptor_, "fit"):
            self.descriptor_ = inherit_options(self.descriptor_, **options).fit(images)

        sample, described = self._sample(images, first_side, seed)
        self.preprocess_ = [inherit_options(stage, **options) for stage in self.preprocess]
        # BLAS rounds by its number of threads, and the learner would magnify that.
        sample = run_on_one_core(self._fit_preprocessing, sample)
        learner = KMeans(1024, n_iter=10, init="samples") if self.learner is None else self.learner
        self.learner_ = inherit_options(learner, **options).fit(
            with_positions(sample.descriptors, sample.positions, self.position_weight)
        )
        uses_own = self.coder is None and self.learner is not None
        self.coder_: Any = (
            getattr(self.learner_, "coder_", None) if uses_own else self._chosen_coder()
        )
        return described

    def _fit_preprocessing(self, sample: Description) -> Description:
        self.handedness_ = None
        if self.fold:
            if (order := self._describer().mirror_order()) is None:
                raise ValueError(f"fold must be False with {self.descriptor_!r}; try mirror")
            self.handedness_ = find_handedness(sample.descriptors, order)
            sample = fold(sample, self.handedness_, order)[0]
        descriptors = sample.descriptors
        for stage in self.preprocess_:
            descriptors = apply_stage(stage.fit(descriptors), descriptors)
        return sample._replace(descriptors=descriptors)

    def transform(self, images: Any) -> Array:
        """Return one float32 row for each image."""
        images = as_image_list(images)
        rows = self._workers().map(self._pipeline().features, images, "Encoding")
        return stack_rows(rows, len(images))

    def fit_transform(self, images: Any, y: Any = None) -> Array:
        """Fit the stages to the images, and return their rows."""
        return self.fit(images).transform(images)

    @property
    def _n_features_out(self) -> int:
        return self._pipeline().count_features()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def _workers(self) -> Workers:
        return Workers(self.n_threads, self.verbose, value_ranges=self.value_ranges_)

    def _describer(self) -> Describer:
        return Describer(self.descriptor_, self.n_channels_, self.min_side, self.max_side)

    def _pipeline(self) -> Pipeline:
        check_is_fitted(self, "learner_")
        self._check_options()
        return Pipeline(
            self._describer(),
            self.handedness_,
            self.preprocess_,
            self.learner_,
            self.coder_,
            levels=self.levels,
            how=self.how,
            signs=self.signs,
            power=self.power,
            level_weights=self.level_weights,
            norm=self.norm,
            position_weight=self.position_weight,
            mirror=self.mirror,
        )

    def _check_options(self) -> None:
        levels = check_counts("levels", self.levels)
        if self.level_weights is not None and len(self.level_weights) != len(levels):
            raise ValueError(
                f"level_weights must have one weight for each of the levels {levels}, got "
                f"{self.level_weights}"
            )
        check_choice("how", self.how, HOWS)
        check_choice("signs", self.signs, ["keep", "abs", "split"])
        check_number("power", self.power, positive=True)
        check_number("position_weight", self.position_weight)
        check_flag("fold", self.fold)
        if self.norm is not None:
            check_choice("norm", self.norm, ["l2", "l1", "cells"])
        if self.coder is not None:
            check_coder(self.coder)
            if isinstance(self.learner, Mixture):
                raise ValueError(
                    "coder must be None with a Mixture, which shares descriptors itself; got "
                    f"{self.coder}"
                )
        for name in ("min_side", "max_side"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))

    def _sample(
        self, images: Sequence[ImageLike], first_side: int | None, seed: int
    ) -> tuple[Description, dict[int, Description]]:
        """Return some descriptors, as if of one image of side 1, and the descriptions made."""
        wanted = check_count("n_descriptors", self.n_descriptors)
        workers = self._workers()
        numbers = evenly_spaced(len(images), math.ceil(wanted / _DESCRIPTORS_AN_IMAGE))
        uses_color = getattr(self.descriptor_, "uses_color", False)
        is_color = uses_color and any([*workers.map(has_color, images, "Looking", numbers)])
        self.n_channels_ = 3 if is_color else 1

        # Small images have few descriptors, so more of them may be needed.
        describe = partial(_describe_shrunk, self._describer(), first_side)
        (first,) = workers.map(describe, images, "Sampling", [0])
        n_each = min(len(first.descriptors), _DESCRIPTORS_AN_IMAGE)
        numbers = evenly_spaced(len(images), math.ceil(wanted / n_each))
        draw = partial(_draw, math.ceil(wanted / len(numbers)), seed)
        sample = partial(_sample_image, describe, draw, workers.are_local)
        others = workers.map(sample, images, "Sampling", numbers[1:])
        described, drawn, room = {}, [], _MOST_KEPT if workers.are_local else 0
        for number, (part, whole) in zip(
            numbers, chain([(draw(first), first)], others), strict=True
        ):
            drawn.append(part)
            if whole is not None and (room := room - whole.descriptors.nbytes) >= 0:
                described[number] = whole
        descriptors, places = map(np.concatenate, zip(*drawn, strict=True))
        return Description(descriptors, places, (1, 1)), described


def _describe_shrunk(describer: Describer, side: int | None, image: ImageLike) -> Description:
    return describer(shrunk(image, side))


def _sample_image(
    describe: Callable[[ImageLike], Description],
    draw: Callable[[Description], tuple[Array, Array]],
    keep: bool,
    image: ImageLike,
) -> tuple[tuple[Array, Array], Description | None]:
    description = describe(image)
    return draw(description), description if keep else None


def _draw(count: int, seed: int, description: Description) -> tuple[Array, Array]:
    """Return some descriptors and their places, whatever the image's own place in the list."""
    descriptors, positions, shape = description
    rng = np.random.default_rng([seed, zlib.crc32(descriptors[len(descriptors) // 2].tobytes())])
    drawn = rng.permutation(len(descriptors))[:count]
    return descriptors[drawn], positions[drawn] / shape


def stack_rows(rows: Iterable[Array], most: int) -> Array:
    """Return up to so many arrays as one, without ever holding them twice."""
    stacked, count = np.empty(0, np.float32), 0
    for count, row in enumerate(rows, 1):
        if count == 1:
            stacked = np.empty((most, *row.shape), np.float32)
        stacked[count - 1] = row
    return stacked[:count]
