import itertools

import dask.array as da
import numpy as np
import pytest
import references as ref
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import sparsecode as sc


def mixtures(n_atoms, n_features, noise=0.0):
    """Return mixtures among which the pure corners are, and those."""
    rng = np.random.default_rng(0)
    corners = rng.standard_normal((n_atoms, n_features))
    X = np.vstack([rng.dirichlet(np.ones(n_atoms), 600) @ corners, corners])
    return rng.permutation(X + rng.normal(0, noise, X.shape)), corners


@pytest.mark.parametrize("init", ["k-means++", "samples", "random"])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (100, 1e-9)])
def test_it_finds_the_corners_of_a_simplex(init, offset, scale, dtype):
    X, corners = mixtures(4, 10)
    fit = sc.Archetypes(4, init=init, random_state=0).fit(((X + offset) * scale).astype(dtype))
    assert cdist(corners, fit.components_ / scale - offset).min(axis=1).max() < 0.02


POLYTOPES = {
    "pentagon": np.exp(2j * np.pi * np.arange(5) / 5).view(float).reshape(-1, 2),
    "12-gon": np.exp(2j * np.pi * np.arange(12) / 12).view(float).reshape(-1, 2),
    "cube": np.array([*itertools.product([0.0, 1.0], repeat=3)]),
    "cross-polytope": np.vstack([np.eye(4), -np.eye(4)]),
}


@pytest.mark.parametrize("vertices", POLYTOPES.values(), ids=POLYTOPES)
@pytest.mark.parametrize("convert", [np.float32, np.float64, csr_array])
def test_vertices_among_the_samples_are_found_from_every_seed(vertices, convert):
    """The midpoints of edges tie with vertices in their distance from a parallel face."""
    midpoints = np.vstack([(vertices + vertex) / 2 for vertex in vertices])
    interior = np.random.default_rng(0).dirichlet(np.ones(len(vertices)), 400) @ vertices
    X = convert(np.vstack([interior, midpoints]))
    for seed in range(4):
        model = sc.Archetypes(len(vertices), n_iter=10, random_state=seed).fit(X)
        assert cdist(vertices, model.components_).min(axis=1).max() < 1e-5


@pytest.mark.parametrize("shape", [(1, 5), (3, 2), (6, 20), (12, 3)], ids=str)
@pytest.mark.parametrize("n_iter", [0, 1, 30])
def test_atoms_are_mixtures_of_samples_and_the_error_never_rises(shape, n_iter):
    X = mixtures(*shape, noise=0.3)[0]
    fit = sc.Archetypes(shape[0], n_iter=n_iter, init="random", random_state=0).fit(X)
    for weights in (fit.weights_, fit.transform(X)):
        assert weights.min() >= 0
        np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(fit.weights_ @ X, fit.components_, atol=1e-9)
    assert np.all(np.diff(fit.history_) <= 1e-12)


def test_at_the_end_each_archetype_is_the_best_point_of_the_whole_hull():
    X = mixtures(3, 6, noise=0.3)[0]
    fit = sc.Archetypes(3, tol=1e-13, random_state=0).fit(X)
    codes, atoms = fit.transform(X).toarray(), fit.components_
    targets = atoms + codes.T @ (X - codes @ atoms) / np.square(codes).sum(axis=0)[:, None]
    np.testing.assert_allclose([ref.simplex(x, X) @ X for x in targets], atoms, atol=1e-5)


def test_one_archetype_is_the_mean():
    X = mixtures(3, 4, noise=1)[0]
    np.testing.assert_allclose(sc.Archetypes(1).fit(X).components_, [X.mean(axis=0)], atol=1e-9)


@pytest.mark.parametrize("X", [np.eye(3), np.ones((9, 2)), np.zeros((9, 2)), [[2.0]]])
def test_more_archetypes_than_distinct_samples_rebuild_them(X):
    fit = sc.Archetypes(5, random_state=0).fit(X)
    np.testing.assert_allclose(fit.inverse_transform(fit.transform(X)), X, atol=1e-12)


def test_a_fit_is_the_same_resumed_on_any_threads_and_from_dask(tmp_path):
    X = mixtures(5, 8, noise=0.3)[0]
    options = {"tol": 0, "random_state": 0, "warm_start": True}
    whole = sc.Archetypes(5, n_iter=10, n_threads=3, **options).fit(da.from_array(X, 100))
    sc.save(sc.Archetypes(5, n_iter=5, n_threads=1, **options).fit(X), tmp_path / "fit")
    np.testing.assert_array_equal(sc.load(tmp_path / "fit").fit(X).components_, whole.components_)


def test_a_warm_start_moves_into_the_hull_of_new_data():
    X = mixtures(3, 6, noise=0.3)[0]
    fit = sc.Archetypes(3, warm_start=True, random_state=0).fit(X).fit(X[:50] + 5)
    np.testing.assert_allclose(fit.weights_ @ (X[:50] + 5), fit.components_, atol=1e-9)
