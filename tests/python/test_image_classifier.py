import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import sparsecode as sc
from sparsecode.vision import (
    ContrastNormalizer,
    DenseHOG,
    ImageClassifier,
    ImageEncoder,
    OneVsRest,
    Patches,
    StackedPatches,
    Whitener,
)

FIRST_LAYER = ImageEncoder(
    Patches(4),
    sc.SphericalKMeans(8),
    sc.Threshold(0.1),
    preprocess=[ContrastNormalizer()],
    how="mean",
    signs="split",
)
SECOND_LAYER = ImageEncoder(
    StackedPatches(FIRST_LAYER, 6),
    sc.KMeans(12),
    sc.Triangle(),
    preprocess=[Whitener("pca", 1e-3, 10)],
    levels=[1],
)
MODELS = {
    **{method: ImageClassifier(method, 16) for method in ("spm", "scspm", "llc", "kmeans", "best")},
    "best, on one channel": ImageClassifier("best", 16, descriptor=Patches(4), levels=[2]),
    "no scores": ImageClassifier(n_atoms=16, classifier=KNeighborsClassifier(1)),
    "bag of words": ImageClassifier("spm", 16, levels=[1]),
    "other stages": ImageClassifier(
        descriptor=DenseHOG((12, 16)),
        learner=sc.KSVD(12),
        coder=sc.OMP(2),
        classifier=LinearSVC(C=10),
    ),
    "two layers": ImageClassifier(encoder=[FIRST_LAYER, SECOND_LAYER]),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_pipeline_classifies_and_saves(name, stripes, tmp_path):
    images, labels = stripes
    model = MODELS[name].set_params(random_state=0).fit(images[::2], labels[::2])
    assert model.score(images[1::2], labels[1::2]) == 1
    sc.save(model, tmp_path / "model")
    np.testing.assert_array_equal(
        sc.load(tmp_path / "model").decision_function(images), model.decision_function(images)
    )
    chances = model.predict_proba(images)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(model.classes_[chances.argmax(axis=1)], labels)
    assert model.validation_interval_[0] < model.validation_score_ > 0.9
    odd = [np.zeros((2, 3), np.uint8), np.ones((70, 500, 3)), Image.new("CMYK", (9, 9))]
    assert np.isfinite(model.transform(odd)).all()


def test_files_and_threads_change_nothing(stripes, stripes_folder):
    from_arrays = ImageClassifier(n_atoms=16, random_state=0, n_threads=1).fit(*stripes)
    from_files = ImageClassifier(n_atoms=16, random_state=0, n_threads=3).fit(
        *sc.datasets.load_folder(stripes_folder)
    )
    np.testing.assert_array_equal(
        from_files.transform(stripes[0]), from_arrays.transform(stripes[0])
    )


@pytest.mark.parametrize("zoom", [1, 2])
def test_best_does_not_mirror_classes_that_are_mirror_images(zoom, stripes):
    slants = stripes[0][20:].repeat(zoom, axis=1).repeat(zoom, axis=2)
    images, labels = np.concatenate([slants, slants[:, :, ::-1]]), np.repeat([0, 1], 10)
    model = ImageClassifier("best", 8, random_state=0).fit(images[::2], labels[::2])
    assert not model.encoders_[0].mirror
    assert model.score(images[1::2], labels[1::2]) == 1


def test_the_dictionary_can_come_from_unlabelled_images(stripes, photograph):
    others = [photograph[:99, :99], photograph[200:299, 200:299]]
    atoms = [
        ImageClassifier(n_atoms=16, random_state=0)
        .fit(stripes[0][i::2], stripes[1][i::2], others)
        .encoders_[0]
        .learner_.components_
        for i in (0, 1)
    ]
    np.testing.assert_array_equal(*atoms)


@pytest.mark.parametrize("shape", [(40, 90), (90, 12)])
def test_the_classifier_agrees_with_scikit_learn(shape):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal(shape) + 0.3, rng.integers(0, 3, shape[0])
    np.testing.assert_allclose(
        OneVsRest(0.1).fit(X, y).decision_function(X),
        RidgeClassifier(5).fit(X, y).decision_function(X),
        atol=1e-9,
    )
    svm = LinearSVC(C=0.1, intercept_scaling=100, dual=False, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(
        OneVsRest(0.1, "squared_hinge").fit(X, y).decision_function(X),
        svm.decision_function(X),
        atol=5e-3,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda images, labels: ImageClassifier("vgg").fit(images, labels),
            "method must be one of",
        ),
        (lambda images, labels: ImageClassifier().fit(images, labels[:3]), "labels has 3 entries"),
        (lambda images, labels: ImageClassifier().fit(images[:5], labels[:5]), "only one class"),
        (lambda images, labels: ImageClassifier().fit([], []), "images is empty"),
        (lambda images, labels: ImageEncoder().fit(images[0]), "images has shape"),
        (
            lambda images, labels: ImageEncoder().fit(np.zeros((64, 64, 3))),
            "one image in colour",
        ),
        (
            lambda images, labels: ImageEncoder(StackedPatches(FIRST_LAYER), fold=True).fit(images),
            "fold must be False",
        ),
        (
            lambda images, labels: ImageEncoder().fit([images[0], images[1] * np.nan]),
            r"images\[1\].*NaN",
        ),
    ],
)
def test_bad_input_is_named(call, message, stripes):
    with pytest.raises(ValueError, match=message):
        call(*stripes)
