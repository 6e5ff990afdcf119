"""Estimators inside scikit-learn's pipelines: output containers, feature names and saving."""

import pydoc
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.isotonic import IsotonicRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from test_estimators import X, Y, output
from test_inputs import ALL, NUMBERS, target_of

import sparsecode as sc
from sparsecode import vision

FRAME = pd.DataFrame(X, range(100, 160), [*"uvwxyz"])
IMAGES = np.random.default_rng(0).random((6, 16, 16), np.float32)
ESTIMATORS = [*{type(estimator): estimator for estimator in ALL}.values()]


def make_encoder(learner=None, **options):
    learner = learner or sc.KMeans(4, n_iter=1)
    return vision.ImageEncoder(vision.Patches(4), learner, n_descriptors=200, **options)


TRANSFORMERS = [
    *((estimator, FRAME) for estimator in ESTIMATORS if hasattr(estimator, "transform")),
    (vision.Whitener("pca", n_components=2), FRAME),
    (sc.convolutional.ConvolutionalLearning(2, 3, n_iter=1), IMAGES[:, :2]),
    (make_encoder(preprocess=[StandardScaler(), vision.Whitener()], signs="split"), IMAGES),
    (make_encoder(vision.Mixture(2), levels=2, fold=True, position_weight=1), IMAGES),
    (make_encoder(fold=True, mirror=True), IMAGES),
    (vision.ImageClassifier(encoder=[make_encoder(), make_encoder(levels=[1])]), IMAGES),
]


def make_seeded(estimator):
    options = {"random_state": 0} if "random_state" in estimator.get_params() else {}
    return clone(estimator).set_params(**options)


def to_dense(values):
    return values.toarray() if issparse(values) else values


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    ("transformer", "samples"), TRANSFORMERS, ids=[type(pair[0]).__name__ for pair in TRANSFORMERS]
)
def test_transformer_returns_the_configured_data_frame(transformer, samples, library):
    frame_class = pytest.importorskip(library).DataFrame
    target = np.arange(len(samples)) % 3
    model = make_seeded(transformer)
    expected = to_dense(model.fit_transform(samples, target))
    with sklearn.config_context(transform_output=library):
        globally_configured = make_seeded(transformer).fit_transform(samples, target)
    for frame in (globally_configured, model.set_output(transform=library).transform(samples)):
        assert isinstance(frame, frame_class)
        assert [*frame.columns] == [*model.get_feature_names_out()]
        np.testing.assert_array_equal(frame.to_numpy(), expected)
        if library == "pandas" and samples is FRAME:
            assert frame.index.equals(FRAME.index)


def test_transformers_that_need_no_fit_return_data_frames():
    for transformer in (vision.ContrastNormalizer(), sc.SparseCoder(np.eye(6))):
        expected = to_dense(transformer.transform(X))
        frame = transformer.set_output(transform="pandas").transform(da.from_array(X, 25))
        np.testing.assert_array_equal(frame.to_numpy(), expected)


def test_images_can_be_passed_by_keyword():
    encoder = make_encoder(random_state=0)
    expected = encoder.fit_transform(IMAGES)
    np.testing.assert_array_equal(encoder.fit_transform(images=IMAGES), expected)
    np.testing.assert_array_equal(encoder.transform(images=IMAGES), expected)
    classifier = vision.ImageClassifier(encoder=encoder).fit(images=IMAGES, labels=[0, 1] * 3)
    assert classifier.transform(images=IMAGES).shape == expected.shape


@pytest.mark.parametrize(
    ("learner", "samples"),
    [
        (sc.KSVD(4, n_iter=1), X),
        (sc.SparsePCA(2, 0.01, n_iter=2), X),
        (sc.convolutional.ConvolutionalLearning(2, 3, n_iter=1), IMAGES[:, :2]),
    ],
    ids=["KSVD", "SparsePCA", "ConvolutionalLearning"],
)
def test_inverse_transform_of_dask_codes_matches_local_codes(learner, samples):
    codes = learner.fit_transform(samples)
    expected = learner.inverse_transform(codes)
    lazy_codes = learner.transform(da.from_array(samples, 4))
    for chunked in (lazy_codes, da.from_array(to_dense(codes), (5, 1))):
        np.testing.assert_allclose(learner.inverse_transform(chunked), expected, atol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_configured_pipeline_can_be_saved(estimator, tmp_path):
    if isinstance(estimator, vision.Mixture):
        estimator = sc.KSVD(3, n_iter=1)
    table = FRAME.assign(category=Y)
    columns = make_column_transformer(
        (SimpleImputer(), [*"uvw"]), (OneHotEncoder(sparse_output=False), ["category"])
    )
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(columns, clone(estimator)).set_output(transform="pandas")
        sc.save(pipeline.fit(table, target_of(estimator)), tmp_path / "model")
        loaded, expected = output(sc.load(tmp_path / "model"), table), output(pipeline, table)
    assert type(loaded) is type(expected)
    np.testing.assert_array_equal(loaded, expected)


def test_metadata_requests_survive_saving(tmp_path):
    weights = 1 + NUMBERS**2
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        regressor = sc.regression.SparseRegressor(0.1).set_fit_request(sample_weight="weights")
        pipeline = make_pipeline(scaler, regressor)
        sc.save(pipeline, tmp_path / "model")
        loaded = clone(sc.load(tmp_path / "model")).fit(X, X[:, 0] ** 3, weights=weights)
        pipeline.fit(X, X[:, 0] ** 3, weights=weights)
    np.testing.assert_array_equal(loaded[-1].coef_, regressor.coef_)


def test_unlabeled_images_are_routed_to_the_image_classifier():
    classifier = vision.ImageClassifier(encoder=make_encoder(), random_state=0)
    labels, unlabeled = [0, 1] * 3, IMAGES**4
    expected = clone(classifier).fit(IMAGES, labels, unlabeled).decision_function(IMAGES)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(classifier.set_fit_request(unlabelled=True))
        scores = pipeline.fit(IMAGES, labels, unlabelled=unlabeled).decision_function(IMAGES)
    np.testing.assert_array_equal(scores, expected)


def test_checkpoint_inside_routed_pipeline_holds_the_fit(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True, transform_output="pandas"):
        learner = sc.KSVD(3, n_iter=2, checkpoint=tmp_path / "model")
        make_pipeline(StandardScaler(), learner.set_transform_request(observed=False)).fit(FRAME)
    np.testing.assert_array_equal(sc.load(tmp_path / "model").components_, learner.components_)


def test_load_restores_state_that_setstate_rebuilds(tmp_path):
    model = IsotonicRegression(out_of_bounds="clip").fit(X[:, 0], X.sum(axis=1))
    sc.save(model, tmp_path / "model")
    np.testing.assert_array_equal(
        sc.load(tmp_path / "model").predict(X[:, 1]), model.predict(X[:, 1])
    )
    model._build_f = sklearn.model_selection.KFold
    sc.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="replaces the method _build_f"):
        sc.load(tmp_path / "model")


@pytest.mark.parametrize(
    "estimator", [*filter(sklearn.base.is_classifier, ESTIMATORS)], ids=lambda e: type(e).__name__
)
def test_string_dtype_labels_can_be_saved(estimator, tmp_path):
    model = clone(estimator).fit(X, Y.astype(np.dtypes.StringDType()))
    sc.save(model, tmp_path / "model")
    predicted = sc.load(tmp_path / "model").predict(X)
    np.testing.assert_array_equal(predicted, model.predict(X), strict=True)


def test_help_omits_plot_without_matplotlib(monkeypatch):
    assert "plot" in dir(sc)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "plot" not in dir(sc)
    assert "SparseCoder" in pydoc.render_doc(sc)
