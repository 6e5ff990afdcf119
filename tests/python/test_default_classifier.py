"""What `ImageClassifier()` chooses, and what it says of itself."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score

import sparsecode as sc
from sparsecode.estimator.selection import assign_folds
from sparsecode.vision import (
    Colors,
    DenseSIFT,
    ImageClassifier,
    ImageEncoder,
    Mixture,
    OneVsRest,
    Patches,
    recipes,
    training,
)
from sparsecode.vision.calibration import calibrate, mean_class_accuracy
from sparsecode.vision.ridge import left_out_by_gram
from sparsecode.vision.survey import Survey
from sparsecode.vision.validation import balanced_order


def default(**options):
    return ImageClassifier(n_atoms=8, random_state=0, **options)


def faint_stripes(counts, seed, contrast=0.03):
    """Gratings under so much noise that their directions are hard to tell."""
    rng, (rows, columns) = np.random.default_rng(seed), np.mgrid[:24, :24]
    labels = np.repeat(range(len(counts)), counts)
    angles = labels[:, None, None] * np.pi / len(counts)
    phases = rng.uniform(0, 6, angles.shape)
    waves = np.sin(0.8 * (rows * np.cos(angles) + columns * np.sin(angles)) + phases)
    return (0.5 + contrast * waves + rng.normal(0, 0.1, waves.shape)).clip(0, 1), labels


def test_the_default_is_best_unless_a_stage_is_replaced(stripes):
    for options, method in (({}, "best"), ({"levels": [1]}, "llc")):
        np.testing.assert_array_equal(
            *(
                default(method=name, **options).fit(*stripes).transform(stripes[0])
                for name in (None, method)
            )
        )


def test_replacing_only_the_classifier_keeps_the_default_features(stripes):
    expected = default().fit(*stripes).transform(stripes[0])
    model = default(classifier=RidgeClassifier()).fit(*stripes)
    assert isinstance(model.classifier_, RidgeClassifier)
    np.testing.assert_array_equal(model.transform(stripes[0]), expected)


def test_classes_that_differ_only_in_colour():
    textures = ndimage.gaussian_filter(np.random.default_rng(0).random((40, 32, 32)), (0, 1, 1))
    labels = np.arange(40) % 2
    images = (
        textures[..., None] * np.array([(0.5, 0.9, 0.3), (0.95, 0.68, 0.25)])[labels, None, None]
    )
    assert default().fit(images[:16], labels[:16]).score(images[16:], labels[16:]) == 1


def test_a_channel_that_does_not_pay_is_dropped(stripes):
    tints = np.random.default_rng(0).uniform(0.3, 1, (30, 1, 1, 3))
    model = default().fit(stripes[0][..., None] / 255 * tints, stripes[1])
    assert not any(isinstance(encoder.descriptor_, Colors) for encoder in model.encoders_)
    assert model.validation_score_ > 0.9


@pytest.mark.parametrize(("method", "contrast"), [("best", 0.03), ("llc", 0.06), ("kmeans", 0.06)])
def test_small_classes_stand_beside_large_ones(method, contrast):
    """Each method gets a contrast at which it is well above chance, and well short of perfect."""
    model = default(method=method).fit(*faint_stripes([60, 60, 8, 5], 0, contrast))
    images, labels = faint_stripes([25] * 4, 1, contrast)
    accuracy = balanced_accuracy_score(labels, model.predict(images))
    bare = balanced_accuracy_score(labels, model.classifier_.predict(model.transform(images)))
    assert accuracy > bare
    assert model.validation_interval_[0] < accuracy < model.validation_interval_[1]


def test_copies_of_an_image_do_not_vouch_for_it():
    images = np.random.default_rng(0).random((24, 24, 24))
    model = default().fit(images.repeat(4, axis=0), np.arange(96) // 4 % 3)
    assert model.class_counts_.tolist() == [8, 8, 8]
    assert model.validation_score_ < 0.7


def test_choosing_channels_does_not_flatter_the_estimate():
    draws = np.random.default_rng(0).random((8, 16, 24, 24, 3))
    scores = [default().fit(images, np.arange(16) % 2).validation_score_ for images in draws]
    assert np.mean(scores) < 0.6


@pytest.mark.parametrize("shape", [(1, 1, 1), (40, 40, 1), (40, 40, 3), (2, 500, 1)])
def test_images_of_one_tone(shape):
    tones = np.array([0.1, 0.8, 0.12, 0.83, 0.15, 0.86])
    images, labels = tones[:, None, None, None] * np.ones(shape), np.arange(6) % 2
    assert ImageClassifier().fit(images, labels).score(images, labels) == 1
    with pytest.raises(ValueError, match="all the same picture"):
        ImageClassifier().fit(0 * images, labels)


@pytest.mark.parametrize("method", ["best", "llc"])
@pytest.mark.parametrize("numbers", [[0, 10, 20], [0, 1, 10, 20], [0, 1, 10, 11, 20]])
def test_a_class_may_have_one_image(numbers, method, stripes):
    images, labels = (part[numbers] for part in stripes)
    model = default(method=method).fit(images, labels)
    assert model.score(images, labels) == 1
    assert np.isnan(model.validation_score_) == (len(numbers) < 5)


@pytest.mark.parametrize("method", ["best", "llc"])
def test_a_fit_describes_each_image_once(method, stripes, monkeypatch):
    calls, describe = [], DenseSIFT.describe
    monkeypatch.setattr(DenseSIFT, "describe", lambda *own: calls.append(1) or describe(*own))
    default(method=method).fit(*stripes)
    assert len(calls) == len(stripes[0])


def test_the_classifier_is_fitted_to_the_features_that_it_will_see(stripes):
    # Large enough to be scaled down first.
    images, labels = stripes[0][::2].repeat(7, axis=1).repeat(7, axis=2), stripes[1][::2]
    model = default().fit(images, labels)
    refitted = OneVsRest(model.classifier_.C_).fit(model.transform(images), labels)
    np.testing.assert_allclose(model.classifier_.coef_, refitted.coef_, atol=1e-4)


@pytest.mark.parametrize("descriptor", [DenseSIFT(step=4), Patches(4, step=2), Colors()])
def test_folding_gives_an_image_and_its_mirror_image_the_same_features(descriptor, photograph):
    image = photograph[150:214, 100:164]
    encoder = ImageEncoder(descriptor, Mixture(4), levels=[1], fold=True, random_state=0)
    one, other = encoder.fit([image]).transform([image, image[:, ::-1]]).reshape(2, 2, -1)
    swapped = other if isinstance(descriptor, Colors) else other[::-1]
    np.testing.assert_allclose(one, swapped, atol=1e-3)


def test_colours_keep_their_hue_and_saturation_in_shade():
    bright, shaded = (Colors().extract(np.full((1, 1, 3), (1, 0.5, 0)) * k)[0][0] for k in (1, 0.5))
    np.testing.assert_allclose(shaded[:2], bright[:2], rtol=0.05)
    assert np.degrees(np.arctan2(bright[1], bright[0])) == pytest.approx(30)


@pytest.mark.parametrize("n_images", [3000, 20_000, 10**7])
@pytest.mark.parametrize("side", [32, 300])
def test_best_sizes_its_features_to_the_memory(side, n_images):
    survey = Survey(range(n_images), np.empty(0), side, has_color=True, has_detail=True)
    size = sum(channel.most_features for channel in recipes.best(None, {}, survey).channels)
    held = size**2 if n_images > size else n_images * (size + n_images)
    assert 2**31 < 4 * held < 5 * 2**30


def test_streaming_changes_nothing(monkeypatch):
    images, labels = faint_stripes([30, 20, 10], 0)
    held = default(method="kmeans", classifier=OneVsRest(0.1, standardize=True))
    streamed = clone(held)
    monkeypatch.setattr(training, "_MOST_LEFT_OUT", 40)
    held.fit(images, labels)
    monkeypatch.setattr(training, "MOST_VALUES", 0)
    monkeypatch.setattr(OneVsRest, "_fit", None)
    streamed.fit(images, labels)
    np.testing.assert_allclose(
        streamed.predict_proba(images), held.predict_proba(images), atol=2e-3
    )


@pytest.mark.parametrize("n_features", [6, 50])
def test_left_out_scores_are_those_of_refitting(n_features):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(range(4), [14, 10, 5, 1]))
    X, folds = rng.normal(size=(30, n_features)) + 2, assign_folds(labels, 4)
    gram = X @ X.T
    model, expected = OneVsRest(C=1 / 6), np.empty((30, 4))
    for fold in range(4):
        out = folds == fold
        expected[out] = model.fit(X[~out], labels[~out]).class_scores(X[out])
    for scores in (model._fit(X, labels, folds), left_out_by_gram(gram, labels, folds, 3)):
        np.testing.assert_allclose(scores, expected[labels != 3], atol=1e-9)


def test_calibration_recovers_the_true_probabilities():
    rng, counts = np.random.default_rng(0), np.array([3000, 800, 200])
    labels = np.repeat(range(3), counts)
    evidence = 1.5 * np.eye(3)[labels] + rng.normal(size=(4000, 3))
    scores = evidence * np.sqrt(counts) / 100 + counts / 2000 - 1
    slopes, offsets, sharpness = calibrate(scores, labels, counts)
    calibrated = scores * slopes + offsets
    errors = softmax(sharpness * calibrated, axis=1) - softmax(1.5 * evidence, axis=1)
    assert np.abs(errors).mean() < 0.02
    assert calibrated[labels == 0].mean(axis=0) == pytest.approx([1, -1, -1], abs=0.15)


def test_the_interval_holds_a_second_sample():
    rng, labels = np.random.default_rng(0), np.repeat(range(3), [60, 20, 8])
    samples = [
        mean_class_accuracy(np.where(rng.random(88) < 0.8, labels, -1), labels) for _ in range(1000)
    ]
    pairs = zip(samples[::2], samples[1::2], strict=True)
    assert 0.92 < np.mean([low <= other <= high for (_, (low, high)), (other, _) in pairs]) < 0.995


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6), st.integers(0, 99))
def test_the_order_starts_fairly_and_no_fold_takes_a_whole_class(counts, seed):
    labels = np.repeat(range(len(counts)), counts)
    order = balanced_order(labels, seed)
    assert sorted(order) == [*range(len(labels))]
    fair = np.minimum(counts, 5)
    assert np.bincount(labels[order][: fair.sum()]).tolist() == fair.tolist()
    folds = assign_folds(labels[order], 5)
    assert all(len({*labels[order][folds != fold]}) == len(counts) for fold in range(5))


def test_thresholded_codes_are_pooled_as_stored_ones_are(photograph):
    image = photograph[150:190, 100:147]
    for how in ("max", "mean"):
        encoder = ImageEncoder(
            Patches(4), sc.KMeans(9), sc.Threshold(0.1), levels=[1, 3, 2, 4], how=how,
            signs="split", norm=None, preprocess=[sc.vision.ContrastNormalizer()],
        ).fit([image])  # fmt: skip
        patches, positions = Patches(4).extract(image)
        patches = encoder.preprocess_[0].transform(patches)
        codes = sc.encode(patches, encoder.learner_.components_, sc.Threshold(0.1)).toarray()
        split = np.hstack([codes.clip(0), (-codes).clip(0)])
        expected = sc.vision.pool(split, positions, image.shape, encoder.levels, how)
        np.testing.assert_allclose(encoder.transform([image])[0], expected, atol=1e-4)


def test_calibration_keeps_levels_that_differ_for_good_reason():
    rng, labels = np.random.default_rng(0), np.repeat(range(3), 1000)
    # The first two classes are alike, so each scores high on the other's images.
    centres = np.array([(0, 0), (1, 0), (6, 6)])
    points = centres[labels] + rng.normal(size=(3000, 2))
    log_likelihoods = -np.square(points[:, None] - centres).sum(axis=2) / 2
    slopes, offsets, _ = calibrate(log_likelihoods, labels, np.bincount(labels))
    calibrated = log_likelihoods * slopes + offsets
    assert np.mean(calibrated.argmax(axis=1) == log_likelihoods.argmax(axis=1)) > 0.98
