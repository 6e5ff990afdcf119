"""Black and white are chosen once for a data set, and stored in the model."""

from pathlib import Path

import numpy as np
import pytest

import sparsecode as sc
from sparsecode import vision
from sparsecode.io.image_files import Page
from sparsecode.io.value_ranges import choose_value_ranges, measure_levels


def make_textures(seed):
    """Return 24 uint8 images of stripes in three directions, and their labels."""
    rng, labels = np.random.default_rng(seed), np.arange(24) % 3
    rows, columns = np.mgrid[:32, :32]
    phases = np.array([rows, columns, rows + columns])[labels] + rng.uniform(0, 9, (24, 1, 1))
    return rng.normal(128 + 60 * np.sin(phases), 15).clip(0, 255).astype(np.uint8), labels


def make_encoder():
    return vision.ImageEncoder(learner=sc.KMeans(8), levels=[1], random_state=0)


def choose_ranges(images):
    return choose_value_ranges(measure_levels(Page(image)) for image in images)


@pytest.mark.parametrize(
    ("convert", "expected"),
    [
        (lambda x: x, {}),
        (lambda x: x / 255, {"float": (0, 1)}),
        (lambda x: x * 1.0, {"float": (0, 255)}),
        (lambda x: x * np.uint16(16), {"integer": (0, 4095)}),
        (lambda x: x * np.uint16(257), {"integer": (0, 65_535)}),
        (lambda x: x.astype(int), {"integer": (0, 255)}),
    ],
)
def test_conventional_range_is_found_despite_outliers(convert, expected):
    images = convert(make_textures(0)[0])
    extreme = 1e9 if images.dtype.kind == "f" else np.iinfo(images.dtype).max
    images[:, 3, 4] = images[5] = extreme
    assert choose_ranges(images) == expected


def test_sparse_images_use_their_extremes():
    assert choose_ranges([np.diag([0.0] * 99 + [0.01])] * 3) == {"float": (0, 0.01)}


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x * 1e-9,
        lambda x: 280 + x / 20,
        lambda x: x * np.int16(12) - 1024,
        lambda x: x * np.int64(10**6),
        lambda x: x // 16,
    ],
    ids=["tiny", "offset", "signed", "wide", "dark"],
)
@pytest.mark.parametrize("method", ["best", "llc"])
def test_classifier_trains_on_any_range(method, convert, tmp_path):
    (train, labels), (test, expected) = make_textures(0), make_textures(1)
    model = vision.ImageClassifier(method, 8, random_state=0).fit(convert(train), labels)
    sc.save(model, tmp_path / "model")
    assert sc.load(tmp_path / "model").score(convert(test), expected) == 1


def test_hot_pixel_does_not_change_scale():
    (train, labels), (test, _) = make_textures(0), make_textures(1)
    model = vision.ImageClassifier(n_atoms=8, random_state=0).fit(train * np.uint16(4), labels)
    clean = test * np.uint16(4)
    corrupt = clean.copy()
    corrupt[:, 5, 5] = 65_535
    np.testing.assert_allclose(
        model.decision_function(corrupt), model.decision_function(clean), atol=0.3
    )


def test_dark_frame_stays_dark():
    images = make_textures(0)[0] * np.uint16(16)
    encoder, dark = make_encoder().fit(images), images // 32
    np.testing.assert_allclose(encoder.transform(dark), encoder.transform(dark / 4095), atol=1e-5)


@pytest.mark.parametrize("name", ["ImageEncoder", "ImageClassifier-llc"])
def test_format_1_model_takes_65535_for_white(name):
    model = sc.load(Path(__file__).parent / "data" / "format-1" / f"{name}.model")
    deep = make_textures(0)[0] * np.uint16(4)
    np.testing.assert_allclose(model.transform(deep), model.transform(deep / 65_535), atol=1e-5)
