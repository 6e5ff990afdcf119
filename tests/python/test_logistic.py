import awkward_regression as awkward
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.preprocessing import scale

from sparsecode.regression import SparseClassifier, logistic_path

WINES, GRAPES = load_wine(return_X_y=True)
X = scale(WINES)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("y", [GRAPES == 1, GRAPES], ids=["binary", "multinomial"])
def test_the_fit_is_scikit_learns(y, l1_ratio):
    ours = SparseClassifier(0.03, l1_ratio).fit(X, y)
    theirs = LogisticRegression(
        alpha=0.03 * len(y), l1_ratio=l1_ratio, solver="saga", tol=1e-10, max_iter=10**5
    ).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("y", [GRAPES == 1, GRAPES], ids=["binary", "multinomial"])
def test_a_path_starts_at_zero_and_holds_each_alphas_fit(y):
    alphas, coefs, intercepts = logistic_path(X, y, 20)
    assert not coefs[..., 0].any()
    assert logistic_path(X, y, [0.999 * alphas[0]])[1].any()
    for k in (1, 10, 19):
        model = SparseClassifier(alphas[k]).fit(X, y)
        np.testing.assert_allclose(coefs[..., k], model.coef_.squeeze(), atol=1e-4)
        np.testing.assert_allclose(intercepts[..., k], model.intercept_.squeeze(), atol=1e-4)


def test_the_criterion_is_the_log_loss_of_stratified_folds():
    losses = [
        log_loss(
            GRAPES[test], SparseClassifier(0.02).fit(X[train], GRAPES[train]).predict_proba(X[test])
        )
        for train, test in StratifiedKFold(shuffle=True, random_state=0).split(X, GRAPES)
    ]
    model = SparseClassifier(alphas=[0.1, 0.02]).fit(X, GRAPES)
    assert model.criterion_[1] == pytest.approx(np.mean(losses), rel=1e-6)


def test_positive_unpenalized_coefficients_do_not_drift_together():
    """Adding a constant to one feature's coefficients in every class leaves the loss unchanged."""
    model, design, y, weights = awkward.make_case(557, "powers", is_logistic=True)
    assert model.positive
    assert 0 in model.penalty_weights
    model.fit(design, y, weights)
    assert awkward.violation(model, design, y, weights) <= 1e-9


def test_a_wide_sparse_design_with_empty_rows_and_columns():
    design = sparse.random_array((900, 4000), density=0.001, rng=0, format="csr")
    y = np.random.default_rng(0).integers(3, size=900)
    assert min(np.diff(design.indptr).min(), np.diff(design.tocsc().indptr).min()) == 0
    model = SparseClassifier(1e-4, standardize=False).fit(design, y)
    assert awkward.violation(model, design, y) <= 1e-9
    assert np.count_nonzero(model.coef_) > 500


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_iris])
def test_the_default_suits_tables_in_their_own_units(load):
    train, test, known, unknown = train_test_split(*load(return_X_y=True), random_state=0)
    assert SparseClassifier().fit(train, known).score(test, unknown) > 0.93


@pytest.mark.parametrize("alpha", ["cv", 1e-12, 0])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_get_a_finite_fit(n_classes, alpha):
    y = np.arange(60) % n_classes
    design = np.c_[y + 0.1 * X[:60, 0], X[:60, 1:3]]
    model = SparseClassifier(alpha).fit(design, y)
    assert np.isfinite(model.coef_).all()
    assert model.predict_proba(design)[np.arange(60), y].min() > 0.9


@pytest.mark.parametrize("cv", [5, KFold(3)])
@pytest.mark.parametrize("n_rare", [1, 2, 4])
def test_a_class_may_be_rarer_than_the_folds(n_rare, cv):
    names = np.array(["barolo", "grignolino", "barbera"])[GRAPES[: 130 + n_rare]]
    model = SparseClassifier(cv=cv).fit(X[: len(names)], names)
    assert np.isfinite(model.criterion_).all()
    assert model.classes_.tolist() == ["barbera", "barolo", "grignolino"]
    assert model.score(X[: len(names)], names) > 0.95


def test_class_weights_are_sample_weights():
    weighted = SparseClassifier(0.01).fit(X, GRAPES, 1 / np.bincount(GRAPES)[GRAPES])
    balanced = SparseClassifier(0.01, class_weight="balanced").fit(X, GRAPES)
    np.testing.assert_allclose(balanced.coef_, weighted.coef_, atol=1e-6)
    without = SparseClassifier(0.01, class_weight={2: 0}).fit(X, GRAPES)
    assert without.predict_proba(X)[:, 2].max() < 1e-9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SparseClassifier().fit(X, ["red"] * len(X)), "only one class, red"),
        (lambda: SparseClassifier().fit(X, GRAPES, GRAPES == 1), r"leave only one class.*\[1\]"),
        (lambda: SparseClassifier(class_weight={0: -1}).fit(X, GRAPES), "class_weight must be"),
        (lambda: SparseClassifier("bic").fit(X, GRAPES), "alpha must be one of 'cv'"),
        (lambda: SparseClassifier().fit(X, X[:, 0]), "continuous"),
        (lambda: SparseClassifier().fit(X[:2], [0, 1]), "two classes to learn; pass a number"),
        (lambda: logistic_path(X, GRAPES[1:]), "y has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
