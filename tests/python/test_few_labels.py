"""SRC, FDDL, the graphs, propagation and SDA, on samples from a few planted subspaces."""

import numpy as np
import pytest
import references as ref
import scipy.linalg
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

import sparsecode as sc
from sparsecode import graph
from sparsecode.graph import harmonic

RNG = np.random.default_rng(0)
X = np.vstack(
    [RNG.standard_normal((30, 4)) @ RNG.standard_normal((4, 80)) for _ in range(3)]
) + RNG.normal(0, 0.05, (90, 80))
NUMBERS = np.repeat(np.arange(3), 30)
Y = np.array(["pear", "apple", "fig"])[NUMBERS]
FEW = np.where(np.arange(90) % 30 < 2, 10 * NUMBERS + 5, -1)
UNIT = ref.unit_rows(X)


def test_src_residuals_are_those_of_each_classs_part():
    model = sc.SRC().fit(X[::2], Y[::2])
    codes = np.array([ref.lasso(x, UNIT[::2], 0.001) for x in UNIT[1::6]])
    parts = [codes * (name == Y[::2]) for name in model.classes_]
    np.testing.assert_allclose(
        model.residuals(X[1::6]).T,
        [np.linalg.norm(UNIT[1::6] - part @ UNIT[::2], axis=1) for part in parts],
        atol=1e-7,
    )
    largest = np.max([np.abs(part).sum(axis=1) for part in parts], axis=0) / np.abs(codes).sum(
        axis=1
    )
    np.testing.assert_allclose(model.concentration(X[1::6]), (3 * largest - 1) / 2, atol=1e-7)
    assert model.score(X[1::2], Y[1::2]) == 1


def test_src_rejects_outliers():
    model = sc.SRC(min_concentration=0.6).fit(X[::2], Y[::2])
    assert model.predict([X[1], RNG.standard_normal(80), np.zeros(80)]).tolist() == ["pear", -1, -1]


@pytest.mark.parametrize("coder", [None, sc.Lasso(0.001)])
def test_the_identity_block_takes_up_gross_errors(coder):
    rng = np.random.default_rng(1)
    spoilt = X[1::2] + 40 * rng.standard_normal((45, 80)) * (rng.random((45, 80)) < 0.2)
    assert sc.SRC(coder, occlusion=True).fit(X[::2], Y[::2]).score(spoilt, Y[1::2]) == 1
    assert sc.SRC().fit(X[::2], Y[::2]).score(spoilt, Y[1::2]) < 0.9


def test_fddl_lowers_the_objective_that_it_states():
    model = sc.FDDL(4, alpha=0.01, fisher=0.02, n_iter=40, tol=0, random_state=0).fit(X, NUMBERS)
    assert np.all(np.diff(model.history_) <= 1e-9)

    atoms, own = model.components_, NUMBERS[:, None] == model.atom_classes_
    gram, codes = atoms @ atoms.T, np.zeros(own.shape)
    quadratic = gram * (1 + (model.atom_classes_[:, None] == model.atom_classes_))
    for _ in range(3000):  # proximal gradient descent on the codes
        means = codes.reshape(3, 30, -1).mean(axis=1)[NUMBERS]
        gradient = (
            codes @ quadratic
            - UNIT @ atoms.T * (1 + own)
            + 0.02 * (2 * codes - 2 * means + codes.mean(axis=0))
        )
        codes -= gradient / 8
        codes -= codes.clip(-0.01 / 8, 0.01 / 8)
    others = sum(
        np.square((codes * ~own * (model.atom_classes_ == k)) @ atoms).sum() for k in range(3)
    )
    errors = (
        np.square(UNIT - codes @ atoms).sum()
        + np.square(UNIT - (codes * own) @ atoms).sum()
        + others
    )
    fisher = (
        np.square(codes - means).sum()
        - np.square(means - codes.mean(axis=0)).sum()
        + np.square(codes).sum()
    )
    assert model.history_[-1] == pytest.approx(
        errors / 2 + 0.01 * np.abs(codes).sum() + 0.01 * fisher, rel=1e-3
    )


@pytest.mark.parametrize(
    "model", [sc.SRC(), sc.FDDL(), sc.FDDL(classifier="local", mean_weight=1e-3)], ids=str
)
def test_raw_pixels_duplicates_and_a_class_of_one(model):
    pixels = (128 + 10 * X).clip(0, 255).astype(np.uint8)
    pixels[:, 0] = 0
    train = [*range(0, 60, 2), 0, 0, 60]
    assert model.fit(pixels[train], Y[train]).score(pixels[1:60:2], Y[1:60:2]) == 1
    with pytest.raises(ValueError, match="only one class"):
        model.fit(X[:9], Y[:9])


def test_the_l1_graph_holds_each_samples_code_over_the_others():
    codes = np.array(
        [
            np.insert(ref.lasso(UNIT[i], np.delete(UNIT, i, 0), 0.01, positive=True), i, 0)
            for i in range(90)
        ]
    )
    np.testing.assert_allclose(graph.l1_graph(X).toarray(), (codes**2 + codes.T**2) / 2, atol=1e-8)


@pytest.mark.parametrize(
    "build",
    [
        graph.l1_graph,
        lambda X: graph.l1_graph(X, n_candidates=12),
        lambda X: graph.l1_graph(X, occlusion=True, power=1),
        lambda X: graph.l1_graph(X, occlusion=True, n_candidates=12),
        graph.knn_graph,
        graph.lle_graph,
        lambda X: graph.epsilon_graph(X, 9, sigma=5),
    ],
)
def test_graphs_are_symmetric_and_stay_within_subspaces(build):
    weights = build(np.vstack([X, X[:1]]))
    assert weights.indices.dtype == np.int32
    weights = weights.toarray()
    np.testing.assert_array_equal(weights, weights.T)
    assert weights.min() == weights.diagonal().max() == 0
    assert weights[90, 0] > 0
    assert weights[:90, :90][NUMBERS[:, None] == NUMBERS].sum() > 0.9 * weights[:90, :90].sum()


def test_the_classic_graphs_follow_the_distances():
    distances = cdist(X, X) + np.diag(np.full(90, np.inf))
    nearest = distances <= np.sort(distances)[:, [2]]
    np.testing.assert_array_equal(
        graph.knn_graph(X + 1e7, 3).toarray(), nearest / 2 + nearest.T / 2
    )
    np.testing.assert_allclose(
        graph.epsilon_graph(X, 9, sigma=4).toarray(),
        (distances <= 9) * np.exp(-(distances**2) / 32),
    )


@pytest.mark.parametrize("most_for_direct", [0, 1000])
@pytest.mark.parametrize("prior", [None, [0.5, 0.3, 0.2]])
def test_propagation_is_the_harmonic_solution(prior, most_for_direct, monkeypatch):
    monkeypatch.setattr(harmonic, "_MOST_FOR_DIRECT", most_for_direct)
    weights, unknown = np.exp(-cdist(X, X) / 2), FEW < 0
    laplacian = np.diag(weights.sum(axis=1)) - weights
    expected = np.linalg.solve(
        laplacian[unknown][:, unknown], weights[unknown][:, ~unknown] @ np.eye(3)[NUMBERS[~unknown]]
    )
    if prior:
        expected *= prior / expected.sum(axis=0)
    model = graph.GraphPropagation(weights, prior, balance=None if prior else False).fit(X, FEW)
    np.testing.assert_allclose(
        model.label_distributions_[unknown],
        expected / expected.sum(axis=1, keepdims=True),
        atol=1e-8,
    )


@pytest.mark.parametrize(
    "labels",
    [np.where(FEW < 0, "-1", Y), np.where(FEW < 0, -1, Y.astype(object))],
    ids=["str", "object"],
)
def test_two_labels_a_class_label_the_rest(labels):
    model = graph.GraphPropagation().fit(X[:-1], labels[:-1])
    np.testing.assert_array_equal(model.transduction_, Y[:-1])
    assert model.predict(X[-1:]) == Y[-1]


def test_a_sample_that_reaches_no_label_stays_unlabelled():
    blocks = (NUMBERS[:, None] == NUMBERS) * 1.0
    model = graph.GraphPropagation(blocks).fit(X, np.where(NUMBERS == 2, -1, FEW))
    np.testing.assert_array_equal(model.transduction_, np.repeat([5, 15, -1], 30))


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 2)], ids=["tall", "wide"])
def test_sda_solves_the_generalised_eigenproblem(rows):
    samples, labels = X[rows], np.where(np.arange(90) % 30 < 6, NUMBERS, -1)[rows]
    weights, known = graph.knn_graph(samples), labels >= 0
    centred = samples - samples[known].mean(axis=0)
    means = np.array([centred[labels == k].mean(axis=0) for k in range(3)])
    total, smooth = (
        centred[known].T @ centred[known],
        centred.T @ csgraph.laplacian(weights) @ centred,
    )
    vectors = scipy.linalg.eigh(
        means.T @ means,
        total / np.trace(total) + 0.1 * smooth / np.trace(smooth) + 1e-5 * np.eye(80),
    )[1]
    np.testing.assert_allclose(
        np.abs(graph.SDA(weights, alpha=0.1, beta=1e-5).fit(samples, labels).components_),
        np.abs(vectors[:, :-3:-1].T),
        atol=1e-6,
    )


@pytest.mark.parametrize("kind", [graph.GraphPropagation, graph.SDA])
@pytest.mark.parametrize(
    ("weights", "labels", "message"),
    [
        ("l1", np.full(90, -1), "no labelled sample"),
        ("l1", np.where(FEW == 5, 5, -1), "only one class"),
        ("full", FEW, "graph must be one of"),
        (np.eye(3), FEW, "graph has shape"),
        (-np.ones((90, 90)), FEW, "negative"),
    ],
)
def test_bad_input_is_named(kind, weights, labels, message):
    with pytest.raises(ValueError, match=message):
        kind(weights).fit(X, labels)
