"""Each method's stages, as published, and the channels that "best" chooses among."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecode.coders import LLC, VQ, Lasso, Threshold
from sparsecode.learners import DictionaryLearning, KMeans, SphericalKMeans
from sparsecode.vision.descriptors import Colors, DenseSIFT, Patches
from sparsecode.vision.encoder import ImageEncoder
from sparsecode.vision.linear import MOST_FOR_SVM, OneVsRest
from sparsecode.vision.mixture import Mixture
from sparsecode.vision.preprocessing import ContrastNormalizer, Whitener
from sparsecode.vision.survey import Survey

BEST_SIDE = 300
# How many numbers the features and their Gram matrix may hold. The rest of 8 GiB is for images.
MOST_VALUES = 1_200_000_000
# So many features have a Gram matrix that fits, however many images pass through it.
MOST_STREAMED_FEATURES = 28_000
# Below this many pixels a side, gradient histograms have too little to work on.
_SMALL_SIDE = 64
_FEWEST_ATOMS = 4


@dataclass
class Channel:
    """An encoder whose weight, mirroring and number of levels are left to `selection`."""

    encoder: ImageEncoder
    values_an_atom: int
    """In each cell."""
    share: float
    """Of the memory, beside the other channels'."""
    weight: float
    n_levels: int
    """This and the weight are where the choice starts."""
    fewest_levels: int = 1
    most_features: float = np.inf

    def fit_within(self, most_features: float, most_atoms: int | None) -> None:
        """Shrink the dictionary, if need be, until the usual pyramid has so many features."""
        n_cells = sum(side**2 for side in self.encoder.levels[: self.n_levels])
        room = max(_FEWEST_ATOMS, int(most_features) // (self.values_an_atom * n_cells))
        learner = self.encoder.learner
        learner.n_atoms = min(learner.n_atoms, room, most_atoms or room)
        self.most_features = most_features


@dataclass
class Recipe:
    classifier: Any
    encoders: tuple[ImageEncoder, ...]
    channels: tuple[Channel, ...] = ()
    """One for each encoder, if they are to be chosen among."""


def _replaced(encoder: ImageEncoder, stages: dict[str, Any]) -> ImageEncoder:
    """Put a user's stages in, and drop the settings that only made sense beside the old ones."""
    if "levels" in stages and not np.array_equal(stages["levels"], encoder.levels):
        encoder.level_weights = None
    if isinstance(stages.get("learner"), Mixture):
        encoder.coder = None
    if "descriptor" in stages:
        encoder.fold = False
    return encoder.set_params(**stages)


def _svm(survey: Survey, C: float, **options: Any) -> OneVsRest:
    return OneVsRest(
        C, "squared_hinge" if len(survey.images) <= MOST_FOR_SVM else "squared", **options
    )


def _on_sift(learner: Any, coder: Any = None, step: int = 7, **options: Any) -> ImageEncoder:
    return ImageEncoder(DenseSIFT(step=step), learner, coder, min_side=_SMALL_SIDE, **options)


def spm(n_atoms: int | None, stages: dict[str, Any], survey: Survey) -> Recipe:
    """Spatial pyramid matching (Lazebnik, Schmid and Ponce, 2006)."""
    words = KMeans(n_atoms or 400, n_iter=15, init="samples")
    encoder = _on_sift(words, how="sum", level_weights=(0.25, 0.25, 0.5), norm="l1")
    return Recipe(_svm(survey, 10, kernel="intersection"), (_replaced(encoder, stages),))


def scspm(n_atoms: int | None, stages: dict[str, Any], survey: Survey) -> Recipe:
    """Sparse codes with max pooling (Yang, Yu, Gong and Huang, 2009)."""
    learner = DictionaryLearning(n_atoms or 1024, Lasso(0.15), batch_size=1024, n_iter=100)
    return Recipe(_svm(survey, 5), (_replaced(_on_sift(learner, step=8, signs="abs"), stages),))


def llc(n_atoms: int | None, stages: dict[str, Any], survey: Survey) -> Recipe:
    """Locality-constrained linear coding (Wang and others, 2010)."""
    words = KMeans(n_atoms or 1024, n_iter=10, init="samples")
    return Recipe(_svm(survey, 10), (_replaced(_on_sift(words, LLC(5, reg=1e-2)), stages),))


def kmeans(n_atoms: int | None, stages: dict[str, Any], survey: Survey) -> Recipe:
    """Whitened patches, spherical k-means and the soft threshold (Coates and Ng, 2012)."""
    encoder = ImageEncoder(
        Patches(size=max(1, min(6, survey.side // 2))),
        SphericalKMeans(n_atoms or 1600, n_iter=10, init="random"),
        Threshold(0.25),
        preprocess=(ContrastNormalizer(), Whitener()),
        levels=(2,),
        how="mean",
        signs="split",
        norm=None,
        max_side=_SMALL_SIDE,
        n_descriptors=400_000,
    )
    return Recipe(OneVsRest(standardize=True), (_replaced(encoder, stages),))


def best(n_atoms: int | None, stages: dict[str, Any], survey: Survey) -> Recipe:
    """Channels of gradients at two scales, patch atoms, texture and colour.

    ``n_atoms`` and the stages are those of one main channel. With stages, it is the only one.
    """
    side = min(survey.side, BEST_SIDE)
    details = Channel(_details(side), values_an_atom=100, share=5, weight=0.5, n_levels=2)
    atoms = Channel(_patch_atoms(), values_an_atom=2, share=2, weight=0.5, n_levels=3)
    histogram = Channel(
        _color_histogram(survey), values_an_atom=1, share=0.1, weight=0.25, n_levels=1
    )
    main = details if side >= _SMALL_SIDE else atoms
    channels = [
        *([details] if main is details else []),
        Channel(_shapes(), values_an_atom=84, share=6, weight=1, n_levels=2),
        atoms,
        Channel(_texture(side), values_an_atom=44, share=1.5, weight=0.5, n_levels=1),
        histogram,
    ]
    if survey.has_color:
        channels.append(
            Channel(_color_patches(), values_an_atom=52, share=1, weight=0.25, n_levels=2)
        )
    channels = [main] if stages else channels if survey.has_detail else [histogram]

    n_images = len(survey.images)
    budget = max(MOST_STREAMED_FEATURES, MOST_VALUES // n_images - n_images)
    for channel in channels:
        channel.fit_within(budget * channel.share / sum(own.share for own in channels), n_atoms)
    main.encoder.learner.n_atoms = n_atoms or main.encoder.learner.n_atoms
    _replaced(main.encoder, stages)
    if "levels" in stages:
        main.encoder.levels = tuple(np.atleast_1d(stages["levels"]).tolist())
        main.n_levels = main.fewest_levels = len(main.encoder.levels)
    return Recipe(OneVsRest(), tuple(own.encoder for own in channels), tuple(channels))


def _fisher_vectors(
    descriptor: Any, n_atoms: int, *preprocess: Any, **options: Any
) -> ImageEncoder:
    return ImageEncoder(
        descriptor,
        Mixture(n_atoms, n_iter=6),
        preprocess=preprocess,
        power=0.5,
        norm="cells",
        fold=True,
        **options,
    )


def _principal_axes(count: int) -> Whitener:
    """Beside so large an epsilon the variances are small, so they keep their proportions."""
    return Whitener("pca", epsilon=1, n_components=count)


def _details(side: int) -> ImageEncoder:
    return _fisher_vectors(
        DenseSIFT(patch_size=(8, 16, 32), step=max(3, min(8, round(side / 32)))),
        96,
        _principal_axes(48),
        levels=(1, 2, 3),
        position_weight=0.5,
        min_side=_SMALL_SIDE,
    )


def _shapes() -> ImageEncoder:
    """Gradients over an eighth to a third of the image, whatever its size."""
    return _fisher_vectors(
        DenseSIFT(patch_size=(16, 24, 40), step=4),
        64,
        _principal_axes(40),
        levels=(1, 2, 3),
        position_weight=1,
        min_side=128,
        max_side=128,
    )


def _patch_atoms() -> ImageEncoder:
    """How well each atom matches anywhere in a cell. It finds the parts of objects."""
    return ImageEncoder(
        Patches(6),
        SphericalKMeans(320, n_iter=8, init="random"),
        Threshold(0.25),
        preprocess=(ContrastNormalizer(), Whitener()),
        signs="split",
        norm=None,
        fold=True,
        min_side=24,
        max_side=72,
    )


def _texture(side: int) -> ImageEncoder:
    return _fisher_vectors(
        Patches(5, step=max(1, round(side / 64))),
        64,
        ContrastNormalizer(),
        Whitener("pca", n_components=20),
        levels=(1, 2),
        position_weight=2,
        min_side=24,
        n_descriptors=60_000,
    )


def _color_patches() -> ImageEncoder:
    return _fisher_vectors(
        Patches(4, step=2),
        32,
        _principal_axes(24),
        levels=(1, 2),
        position_weight=0.5,
        min_side=32,
        max_side=75,
        n_descriptors=40_000,
    )


def _color_histogram(survey: Survey) -> ImageEncoder:
    return ImageEncoder(
        Colors(),
        KMeans(192 if survey.has_color else 24, n_iter=10),
        VQ(),
        levels=(1,),
        how="mean",
        power=0.5,
        norm=None,
        fold=True,
        min_side=16,
        max_side=40,
        n_descriptors=40_000,
    )


RECIPES = {recipe.__name__: recipe for recipe in (spm, scspm, llc, kmeans, best)}
