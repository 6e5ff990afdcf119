import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, column_or_1d

from sparsecode._validation import Array, check_choice, check_count, in_memory
from sparsecode.coders import Coder
from sparsecode.estimator.base import DefaultCoderMixin, RandomState, draw_seed, store_parameters
from sparsecode.estimator.inputs import encode_labels
from sparsecode.estimator.transformer import Transformer
from sparsecode.io.images import ImageLike
from sparsecode.io.value_ranges import ValueRanges
from sparsecode.vision.calibration import USUAL_SHARPNESS, calibrate, mean_class_accuracy
from sparsecode.vision.encoder import ImageEncoder, inherit_options, stack_rows
from sparsecode.vision.features import Extractor, in_blocks
from sparsecode.vision.recipes import BEST_SIDE, RECIPES, Recipe
from sparsecode.vision.streaming import Workers, as_image_list
from sparsecode.vision.survey import Survey, survey_images
from sparsecode.vision.training import train, train_channels
from sparsecode.vision.validation import balanced_order, class_scores

_STAGES = ("descriptor", "preprocess", "learner", "coder", "levels")
_NO_METADATA = frozendict(images=UNUSED)


class ImageClassifier(
    DefaultCoderMixin, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, Transformer
):
    """Classify images by encoders and a linear classifier, with calibrated scores.

    Parameters
    ----------
    method : {"llc", "spm", "scspm", "kmeans", "best"}, optional
        A paper's recipe, or our most accurate one, which suits itself to the images. By default
        ``"best"``, or ``"llc"`` if the encoder or one of its stages is replaced.
    n_atoms : int, optional
        The dictionary's size, in place of the recipe's.
    descriptor, preprocess, learner, coder, levels : optional
        Replace that stage of the recipe; see `ImageEncoder`.
    encoder : ImageEncoder or list of them, optional
        Replaces the whole encoder. A list's features are joined.
    classifier : scikit-learn classifier, optional
    random_state : int, optional
    n_threads : int, optional
    verbose : bool

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    encoders_ : list of ImageEncoder
    classifier_ : classifier
    class_counts_ : array of shape (n_classes,)
        The distinct training images of each class. Exact copies count once.
    value_ranges_ : dict
        The values that stand for black and white, for each kind of sample other than plain uint8.
    validation_score_ : float
        The mean class accuracy on left-out training images. It is NaN, and the scores are not
        calibrated, unless two classes have two images each.
    validation_interval_ : (float, float)
        With 95% confidence, what as many new images of the same kind would give.
    """

    # scikit-learn takes any parameter that is not named X or y for metadata.
    __metadata_request__fit = frozendict(images=UNUSED, labels=UNUSED)
    __metadata_request__transform = __metadata_request__decision_function = _NO_METADATA
    __metadata_request__predict = __metadata_request__predict_proba = _NO_METADATA

    # What files saved without these attributes mean.
    max_side_: int | None = None
    value_ranges_: ValueRanges = frozendict()
    fingerprints_: Array = np.empty(0, np.uint64)
    slopes_: Array | None = None
    offsets_: Array | None = None
    sharpness_: float = USUAL_SHARPNESS
    validation_score_: float = math.nan
    validation_interval_: tuple[float, float] = (0.0, 1.0)

    def __init__(
        self,
        method: str | None = None,
        n_atoms: int | None = None,
        *,
        descriptor: Any = None,
        preprocess: Sequence[Any] | None = None,
        learner: Any = None,
        coder: Coder | None = None,
        levels: Sequence[int] | None = None,
        encoder: ImageEncoder | Sequence[ImageEncoder] | None = None,
        classifier: Any = None,
        random_state: RandomState = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        store_parameters(self, locals())

    def _method(self) -> str:
        if self.method is not None:
            return check_choice("method", self.method, RECIPES)
        return "llc" if self._stages() or self.encoder is not None else "best"

    def _stages(self) -> dict[str, Any]:
        return {name: stage for name in _STAGES if (stage := getattr(self, name)) is not None}

    def _recipe(self, method: str, survey: Survey) -> Recipe:
        recipe = RECIPES[method](self.n_atoms, self._stages(), survey)
        classifier = recipe.classifier if self.classifier is None else self.classifier
        if self.encoder is None:
            return Recipe(classifier, recipe.encoders, recipe.channels)
        is_list = isinstance(self.encoder, Sequence)
        return Recipe(classifier, tuple(self.encoder) if is_list else (self.encoder,))

    def _default_coder(self) -> Coder:
        survey = Survey([None], np.zeros(1), BEST_SIDE, has_color=False, has_detail=True)
        encoder = RECIPES[self.method or "llc"](None, self._stages(), survey).encoders[0]
        return encoder.coder or encoder._default_coder()

    def fit(self, images: Any, labels: Any, unlabelled: Any = None) -> Self:
        """Fit to labelled images. The dictionary comes from ``unlabelled`` ones, if given."""
        images, method = as_image_list(images), self._method()
        labels = column_or_1d(in_memory("labels", labels))
        if len(labels) != len(images):
            raise ValueError(f"labels has {len(labels)} entries, for {len(images)} images")
        classes, numbers = encode_labels(labels, "labels")
        if self.n_atoms is not None:
            check_count("n_atoms", self.n_atoms)
        seed, workers = draw_seed(self.random_state), Workers(self.n_threads, self.verbose)
        max_side = BEST_SIDE if method == "best" and self.encoder is None else None

        survey = survey_images(images, max_side, workers)
        order = _distinct_in_fair_order(survey.fingerprints, numbers, seed)
        survey.images, numbers = [survey.images[number] for number in order], numbers[order]
        ranges = dict(survey.value_ranges)
        if unlabelled is not None:
            others = survey_images(as_image_list(unlabelled), max_side, workers)
            unlabelled, ranges = others.images, {**others.value_ranges, **ranges}
        workers.value_ranges = ranges

        recipe = self._recipe(method, survey)
        options = {"random_state": seed, "n_threads": self.n_threads}
        verbose = self.verbose and not recipe.channels
        encoders = [inherit_options(own, **options, verbose=verbose) for own in recipe.encoders]
        extractor = Extractor(encoders, survey.images, max_side, workers)
        classifier = inherit_options(recipe.classifier, **options)
        if recipe.channels:
            extractor, left_out = train_channels(
                recipe.channels, extractor, classifier, numbers, unlabelled, survey.side
            )
        else:
            left_out = train(extractor, classifier, numbers, unlabelled)

        self.classes_, self.class_counts_ = classes, np.bincount(numbers)
        self.encoders_, self.classifier_ = [*extractor.encoders], classifier
        self.max_side_, self.fingerprints_ = max_side, np.unique(survey.fingerprints)
        self.value_ranges_ = ranges
        self._calibrate(*left_out)
        return self

    def _calibrate(self, scores: Array | None, numbers: Array) -> None:
        self.slopes_, self.offsets_, self.sharpness_ = None, None, USUAL_SHARPNESS
        self.validation_score_, self.validation_interval_ = math.nan, (0.0, 1.0)
        if scores is not None and len(np.unique(numbers)) > 1:
            slopes, offsets, self.sharpness_ = calibrate(scores, numbers, self.class_counts_)
            self.slopes_, self.offsets_ = slopes, offsets
            self.validation_score_, self.validation_interval_ = mean_class_accuracy(
                (scores * slopes + offsets).argmax(axis=1), numbers
            )

    def transform(self, images: Any) -> Array:
        """Return the features that the classifier sees, one row an image."""
        return self._transform(as_image_list(images))

    @property
    def _n_features_out(self) -> int:
        return sum(encoder._n_features_out for encoder in self.encoders_)

    def decision_function(self, images: Any) -> Array:
        """Return scores, about 1 inside a class and −1 outside. Of two classes, the second's."""
        scores = self._scores(as_image_list(images))
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict_proba(self, images: Any) -> Array:
        """Return each class's probability, where all classes are taken to be equally common."""
        return self._probabilities(self._scores(as_image_list(images)))

    def predict(self, images: Any) -> Array:
        """Return each image's class."""
        images = as_image_list(images)
        if self.slopes_ is not None:
            return self.classes_[self._scores(images).argmax(axis=1)]
        numbers = [self.classifier_.predict(block) for block in in_blocks(self._rows(images))]
        return self.classes_[np.concatenate(numbers)]

    def _workers(self, damaged: dict[int, Exception] | None = None) -> Workers:
        return Workers(self.n_threads, self.verbose, damaged, self.value_ranges_)

    def _rows(
        self, images: Sequence[ImageLike], damaged: dict[int, Exception] | None = None
    ) -> Iterator[Array]:
        """Yield the features of the images, or of those that are not put in ``damaged``."""
        check_is_fitted(self, "classifier_")
        return Extractor(self.encoders_, images, self.max_side_, self._workers(damaged)).rows()

    def _transform(
        self, images: Sequence[ImageLike], damaged: dict[int, Exception] | None = None
    ) -> Array:
        return stack_rows(self._rows(images, damaged), len(images))

    def _scores(
        self, images: Sequence[ImageLike], damaged: dict[int, Exception] | None = None
    ) -> Array:
        blocks = in_blocks(self._rows(images, damaged))
        parts = [class_scores(self.classifier_, block) for block in blocks]
        scores = np.concatenate(parts or [np.empty((0, len(self.classes_)))])
        if self.slopes_ is None or self.offsets_ is None:
            return scores
        return scores * self.slopes_ + self.offsets_

    def _probabilities(self, scores: Array) -> Array:
        return softmax(self.sharpness_ * scores.astype(float), axis=1)


def _distinct_in_fair_order(fingerprints: Array, labels: Array, seed: int) -> Array:
    """Return which images to train on. A copy of one would vouch for it when it is left out."""
    if np.all(fingerprints == fingerprints[0]):
        raise ValueError("images are all the same picture, so no class can be told from another")
    pairs = np.column_stack([fingerprints, labels.astype(np.uint64)])
    distinct = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
    return distinct[balanced_order(labels[distinct], seed)]
