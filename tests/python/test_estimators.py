"""scikit-learn's conventions, and saving."""

import numpy as np
import pytest
import references as ref
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsecode as sc

X, D = ref.gaussian(60, 9, 6)
Y = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
ESTIMATORS = [
    sc.KSVD(3, n_iter=3),
    sc.KSVD(3, batch_size=8, n_iter=3),
    sc.MOD(3, n_iter=3),
    sc.DictionaryLearning(3, n_iter=5),
    sc.DictionaryLearning(3, batch_size=None, n_iter=3),
    sc.SphericalKMeans(3),
    sc.KMeans(3),
    sc.Archetypes(3, n_iter=3),
    sc.DictionaryLearning(3, sc.NNLS(), None, n_iter=3),
    sc.SparsePCA(2, 0.01, n_iter=5),
    sc.SRC(),
    sc.FDDL(n_iter=2),
    sc.graph.GraphPropagation(),
    sc.graph.SDA(),
    sc.regression.SparseRegressor(),
    sc.regression.SparseRegressor(0.01, 0.5),
    sc.regression.SparseClassifier(),
    sc.regression.SparseClassifier(0.01, 0.5, standardize=True),
    sc.regression.SubsetRegressor(),
    sc.vision.Whitener(),
    sc.vision.ContrastNormalizer(),
    sc.vision.OneVsRest(),
]


def exemptions(estimator):
    return (
        {"check_classifiers_classes": "−1 is no class"}
        if isinstance(estimator, sc.graph.GraphPropagation)
        else {}
    )


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exemptions)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_coder_is_tuned_by_grid_search():
    pipeline = make_pipeline(sc.SparseCoder(np.eye(6), sc.Lasso()), LinearSVC())
    search = GridSearchCV(pipeline, {"sparsecoder__coder__alpha": [0.9, 0.01]}, cv=3).fit(X, Y)
    assert search.best_params_ == {"sparsecoder__coder__alpha": 0.01}


def test_nested_parameters_start_from_the_default_coder():
    assert sc.KSVD(4).set_params(coder__n_nonzero=2).coder == sc.OMP(2)
    assert sc.SRC().set_params(coder__l2=0.5).coder == sc.Lasso(0.001, 0.5)
    assert sc.SRC().set_params(coder__tol=0.1, occlusion=True).coder == sc.BasisPursuit(tol=0.1)
    assert sc.vision.ImageClassifier("scspm").set_params(coder__l2=0.1).coder == sc.Lasso(0.15, 0.1)
    assert sc.DictionaryLearning(4, n_iter=1).set_params(coder__positive=True).fit(
        10 * X
    ).coder_.alpha == pytest.approx(3)
    with pytest.raises(ValueError, match="OMP has no parameter 'alpha'"):
        sc.KSVD(4).set_params(coder__alpha=1)


def output(model, signals):
    result = model.predict(signals) if hasattr(model, "predict") else model.transform(signals)
    return result.toarray() if hasattr(result, "toarray") else result


@pytest.mark.parametrize(
    "estimator",
    [
        *ESTIMATORS,
        sc.SparseCoder(sc.Dictionary(D), sc.Lasso(np.full(9, 0.1))),
        sc.KSVD(3, random_state=np.random.RandomState(0), callback=print),
    ],
    ids=lambda e: type(e).__name__,
)
def test_a_saved_model_gives_the_same_output(estimator, tmp_path):
    model = clone(estimator).fit(X, X[:, 0] if is_regressor(estimator) else Y.astype(object))
    sc.save(model, tmp_path / "model")
    loaded = sc.load(tmp_path / "model")
    assert vars(loaded).keys() == vars(model).keys()
    np.testing.assert_array_equal(output(loaded, X), output(model, X), strict=True)


def test_a_saved_online_fit_goes_on(tmp_path):
    learner = sc.DictionaryLearning(5, random_state=0).partial_fit(X[:30])
    sc.save(learner, tmp_path / "model")
    np.testing.assert_array_equal(
        sc.load(tmp_path / "model").partial_fit(X[30:]).components_,
        learner.partial_fit(X[30:]).components_,
    )


def test_a_failed_save_leaves_the_old_model_whole(tmp_path, monkeypatch):
    sc.save(sc.OMP(3), tmp_path / "model")

    def fill_the_disk(*_, **__):
        raise OSError("no space left")

    monkeypatch.setattr(np, "save", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        sc.save(sc.Dictionary(D), tmp_path / "model")
    with pytest.raises(TypeError, match="cannot save a model that holds a set"):
        sc.save(LogisticRegression(class_weight={1}), tmp_path / "model")
    assert sc.load(tmp_path / "model") == sc.OMP(3)
    assert [file.name for file in tmp_path.iterdir()] == ["model"]
