"""The classifiers' and the graphs' defaults, on data unlike faces, beside the nearest neighbour."""

import numpy as np
import pytest
from scipy.sparse import csgraph
from sklearn import datasets
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import sparsecode as sc
from sparsecode import graph
from sparsecode.graph import choice

DIGITS = tuple(part[:600] for part in datasets.load_digits(return_X_y=True))
TABLES = {
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "cancer": datasets.load_breast_cancer(return_X_y=True),
    "rings": datasets.make_circles(300, noise=0.05, factor=0.5, random_state=0),
}
BUILDERS = [graph.l1_graph, graph.knn_graph, graph.lle_graph]


def subspaces(dimension, n_features, n_classes=4, size=40):
    rng = np.random.default_rng(0)
    bases = rng.standard_normal((n_classes, dimension, n_features))
    X = np.vstack(rng.standard_normal((n_classes, size, dimension)) @ bases)
    return X + rng.normal(0, 0.02, X.shape), np.repeat(np.arange(n_classes), size)


def hide(y, n_labels, seed=0):
    given = sc.datasets.split_per_class(y, n_labels, seed)[0]
    return np.where(np.isin(np.arange(len(y)), given), y, -1)


def nearest_label(X, few):
    return KNeighborsClassifier(1).fit(X[few >= 0], few[few >= 0]).predict(X)


def spread(X, few, **options):
    return graph.GraphPropagation(**options).fit(X, few).transduction_


def accuracy(method, X, y, n_labels, **options):
    return np.mean([method(X, hide(y, n_labels, seed), **options) == y for seed in range(4)])


@pytest.mark.parametrize("model", [sc.SRC(), sc.FDDL(random_state=0)], ids=["SRC", "FDDL"])
@pytest.mark.parametrize("name", TABLES)
def test_the_classifiers_serve_small_tables(model, name):
    baseline = cross_val_score(KNeighborsClassifier(1), *TABLES[name]).mean()
    assert cross_val_score(model, *TABLES[name]).mean() > baseline - 0.01


@pytest.mark.parametrize("model", [sc.SRC(), sc.FDDL(random_state=0)], ids=["SRC", "FDDL"])
@pytest.mark.parametrize("copies", [1, 2])
def test_subspaces_among_few_features_are_not_lifted(model, copies):
    X, y = subspaces(3, 12)
    model.fit(np.tile(X[::6], (copies, 1)), np.tile(y[::6], copies))
    assert model.lift_ is None
    assert model.score(X, y) > 0.97


def test_given_settings_are_used_as_given():
    X, y = TABLES["rings"]
    for model in (sc.SRC(sc.Lasso(0.001)), sc.SRC(min_concentration=0.5)):
        assert model.fit(X, y).lift_ is None
        assert model.coder_ == sc.Lasso(0.001)
    model = sc.FDDL(classifier="local", mean_weight=0.3, n_iter=2).fit(X, y)
    assert (model.lift_, model.classifier_, model.mean_weight_) == (None, "local", 0.3)
    model = graph.SDA(alpha=0.3).fit(X, hide(y, 3))
    assert model.alpha_ == 0.3


def test_choosing_leaves_no_trace_in_fddl():
    X, y = subspaces(4, 60)
    chosen = sc.FDDL(5, random_state=0).fit(X, y)
    rule = {
        name: getattr(chosen, f"{name}_") for name in ("classifier", "predict_alpha", "mean_weight")
    }
    given = clone(chosen).set_params(**rule).fit(X, y)
    np.testing.assert_array_equal(given.decision_function(X), chosen.decision_function(X))


def test_one_label_a_class_needs_no_prior():
    X, y = datasets.make_blobs([150, 100, 50], 50, cluster_std=14.0, random_state=1)
    assert accuracy(spread, X, y, 1, balance=False) < 0.55
    assert accuracy(spread, X, y, 1) > 0.8
    assert accuracy(spread, *DIGITS, 1) > 0.8


@pytest.mark.parametrize("n_labels", [1, 5, 0.3])
@pytest.mark.parametrize("name", TABLES)
def test_propagation_serves_small_tables(name, n_labels):
    baseline = accuracy(nearest_label, *TABLES[name], n_labels)
    assert accuracy(spread, *TABLES[name], n_labels) > baseline - 0.01


def test_unequal_classes_keep_their_sizes():
    X, y = datasets.make_blobs([900, 60], centers=[[0] * 8, [1] * 8], random_state=0)
    assert accuracy(spread, X, y, 0.2) > np.mean(y == 0)
    X, y = datasets.make_blobs([500, 20], centers=[[0] * 8, [2.5] * 8], random_state=0)
    assert accuracy(spread, X, y, 2) > 0.98


def test_one_label_a_class_finds_the_graph_for_subspaces():
    X, y = subspaces(6, 24)
    model = graph.GraphPropagation().fit(X, hide(y, 1))
    assert model.graph_name_ == "l1"
    assert np.mean(model.transduction_ == y) > 0.97


def test_each_component_is_balanced_by_itself():
    X, y = DIGITS
    few, part = np.where(y == 9, -1, hide(y, 1)), np.digitize(y, [5, 8, 9])
    weights = graph.knn_graph(X, 10).toarray() * (part[:, None] == part)
    whole = graph.GraphPropagation(weights, balance=True).fit(X, few)
    first = part == 0
    alone = graph.GraphPropagation(weights[first][:, first], balance=True).fit(X[first], few[first])
    np.testing.assert_allclose(
        whole.label_distributions_[first],
        np.pad(alone.label_distributions_, [(0, 0), (0, 4)]),
        atol=1e-9,
    )
    assert np.all(whole.transduction_[y == 9] == -1)
    assert set(whole.transduction_[y == 8]) <= {8, -1}


@pytest.mark.parametrize("name", ["auto", "l1", "gaussian", "knn", "lle"])
def test_copies_do_not_change_propagation(name):
    X, y = (part[:300] for part in DIGITS)
    few, rows = hide(y, 3), np.r_[:300, :300, [7] * 40]
    # Only the second copies are labelled.
    found = spread(X[rows], np.r_[[-1] * 300, few, [-1] * 40], graph=name)
    np.testing.assert_array_equal(found, spread(X, few, graph=name)[rows])


@pytest.mark.parametrize("name", ["auto", "l1"])
def test_near_copies_do_not_spoil_propagation(name):
    X, y = (part[:300] for part in DIGITS)
    thrice = np.tile(X, (3, 1)) + np.random.default_rng(0).normal(0, 0.02, (900, 64))
    found = spread(thrice, np.r_[hide(y, 5), [-1] * 600], graph=name)
    assert np.mean(found == np.tile(y, 3)) > 0.9


@pytest.mark.parametrize("build", BUILDERS)
def test_copies_share_the_links_of_one_sample(build):
    X, rows = DIGITS[0][:100], np.r_[:100, :100, [3] * 9]
    weights, merge = build(X[rows]), np.eye(100)[rows]
    merged = merge.T @ weights @ merge
    np.fill_diagonal(merged, 0)
    np.testing.assert_allclose(merged, build(X).toarray(), atol=1e-12)
    assert csgraph.connected_components(weights)[0] == csgraph.connected_components(build(X))[0]


@pytest.mark.parametrize("build", BUILDERS)
def test_equal_samples_alone_are_linked(build):
    assert csgraph.connected_components(build(np.ones((6, 3))))[0] == 1


@pytest.mark.parametrize("name", ["auto", "l1"])
def test_large_data_is_coded_over_near_candidates(name, monkeypatch):
    monkeypatch.setattr(choice, "_MOST_SAMPLES_IN_TRIALS", 200)
    monkeypatch.setattr(choice, "_MOST_FOR_FULL_CODES", 200)
    monkeypatch.setattr(choice, "_N_CANDIDATES", 30)
    X, y = subspaces(6, 24, size=60)
    model = graph.GraphPropagation(name).fit(X, hide(y, 1))
    assert (model.graph_ != graph.l1_graph(X, n_candidates=30)).nnz == 0
    assert (model.graph_ != graph.l1_graph(X)).nnz > 0
    assert model.score(X, y) > 0.97


@pytest.mark.parametrize("n_labels", [1, 5])
@pytest.mark.parametrize(
    "data", [DIGITS, TABLES["wine"], TABLES["cancer"]], ids=["digits", "wine", "cancer"]
)
def test_sda_is_no_worse_than_the_raw_features(data, n_labels):
    def projected(X, few):
        return nearest_label(graph.SDA().fit_transform(X, few), few)

    assert accuracy(projected, *data, n_labels) > accuracy(nearest_label, *data, n_labels) - 0.01


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_defaults_ignore_a_common_unit(scale):
    X, y = TABLES["wine"]
    np.testing.assert_array_equal(spread(scale * X, hide(y, 2)), spread(X, hide(y, 2)))
    for model in (sc.SRC(), sc.FDDL(random_state=0), sc.vision.OneVsRest()):
        np.testing.assert_array_equal(
            model.fit(scale * X[::2], y[::2]).predict(scale * X),
            model.fit(X[::2], y[::2]).predict(X),
        )
