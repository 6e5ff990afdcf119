"""Models and checkpoints that a release saved give the answers that it gave."""

from pathlib import Path

import numpy as np
import pytest
from released_models import answer, resume_fit, training_data
from sklearn.base import BaseEstimator, clone

import sparsecode as sc

DIRECTORY = Path(__file__).parent / "data"
SAVED = {}
for path in DIRECTORY.glob("format-*/answers.npz"):
    with np.load(path) as file:
        SAVED[path.parent.name] = dict(file)


def parametrize_files(pattern):
    paths = sorted(DIRECTORY.glob(pattern))
    return pytest.mark.parametrize(
        "path", paths, ids=lambda path: f"{path.parent.name}/{path.stem}"
    )


@parametrize_files("format-*/*.model")
def test_it_answers_as_before_and_can_be_refitted(path):
    model, saved = sc.load(path), SAVED[path.parent.name]
    tolerance = 2e-3 if saved[path.stem].dtype == np.float32 or "Image" in path.stem else 1e-7
    np.testing.assert_allclose(answer(model, saved), saved[path.stem], atol=tolerance)
    if hasattr(model, "fit") and not hasattr(model, "describe"):
        assert answer(clone(model).fit(*training_data(model, saved)), saved).any()


@parametrize_files("format-*/ImageClassifier*.model")
def test_an_image_classifier_gives_probabilities_in_the_order_of_its_scores(path):
    saved = SAVED[path.parent.name]
    probabilities = sc.load(path).predict_proba([*saved["images"][9:]])
    np.testing.assert_array_equal(probabilities.argsort(axis=1), saved[path.stem].argsort(axis=1))


def test_format_2_classifier_scales_each_deep_image():
    saved, model = SAVED["format-2"], sc.load(DIRECTORY / "format-2/ImageClassifier-best.model")
    images = [*saved["images"][9:] * np.uint16([[[1]], [[4]], [[100]]])]
    np.testing.assert_allclose(model.decision_function(images), saved["deep images"], atol=2e-3)


@pytest.mark.parametrize("version", SAVED)
@pytest.mark.parametrize("name", ["DictionaryLearning", "SphericalKMeans"])
def test_an_online_fit_goes_on(name, version):
    model = sc.load(DIRECTORY / version / f"{name}.model")
    history = model.history_
    model.partial_fit(SAVED[version]["table"][:40])
    np.testing.assert_array_equal(model.history_[:-1], history)
    assert model.history_[-1] <= history[-1] * (1 + 1e-9)


@parametrize_files("format-2/*.checkpoint")
def test_checkpoint_resumes_as_before(path):
    saved = SAVED["format-2"]
    np.testing.assert_allclose(
        resume_fit(path.name, path.parent, saved), saved[path.name], atol=1e-6
    )


def test_format_2_has_every_public_class():
    modules = sc, sc.vision, sc.graph, sc.regression, sc.convolutional
    classes = [getattr(module, name) for module in modules for name in module.__all__]
    expected = {
        kind.__name__
        for kind in classes
        if isinstance(kind, type) and issubclass(kind, BaseEstimator | sc.Coder)
    }
    assert expected - {"Coder"} <= {name.split("-")[0] for name in SAVED["format-2"]}
