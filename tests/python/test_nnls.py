"""Non-negative least squares, plain and on the simplex."""

import numpy as np
import pytest
import references as ref
from scipy.optimize import nnls

import sparsecode as sc
from sparsecode.encoding import solve

SIMPLEX = sc.NNLS(sum_to_one=True)
SHAPES = [(1, 1), (3, 20), (9, 9), (16, 40), (40, 60)]


def tolerance(dtype):
    return 1e-5 if dtype == np.float32 else 1e-10


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_codes_are_scipys(shape, dtype):
    X, D = ref.gaussian(30, *shape, dtype)
    expected = [nnls(D.T.astype(float), x.astype(float))[0] for x in X]
    codes = sc.encode(X, D, sc.NNLS(), dense=True)
    np.testing.assert_allclose(codes, expected, atol=tolerance(dtype) * np.abs(expected).max())


@pytest.mark.parametrize("shape", [*SHAPES, (200, 12)], ids=str)
@pytest.mark.parametrize("offset", [0, 30])
def test_on_the_simplex_no_atom_is_more_correlated_than_those_in_use(shape, offset, dtype):
    X, D = (part + dtype(offset) for part in ref.gaussian(70, *shape, dtype))
    codes = sc.encode(X, D, SIMPLEX, dense=True).astype(float)
    assert codes.min() >= 0
    np.testing.assert_allclose(codes.sum(axis=1), 1, rtol=4 * np.finfo(dtype).eps)
    X, D = X.astype(float) - offset, D.astype(float) - offset
    correlations = (X - codes @ D) @ D.T
    shortfalls = correlations.max(axis=1, keepdims=True) - correlations
    assert shortfalls[codes > 0].max() <= tolerance(dtype) * (1 + offset / 3)


@pytest.mark.parametrize("n_copies", [1, 8])
def test_zero_is_a_signal_and_an_atom_like_any_other_on_the_simplex(n_copies, dtype):
    D = np.tile(np.array([[2, 0], [0, 2], [0, 0]], dtype), (n_copies, 1))
    X = np.array([[0.5, 0.5], [0, 0], [3, 3], [2, 0]], dtype)
    codes = sc.encode(X, D, SIMPLEX, dense=True).reshape(len(X), n_copies, 3).sum(axis=1)
    expected = [[0.25, 0.25, 0.5], [0, 0, 1], [0.5, 0.5, 0], [1, 0, 0]]
    np.testing.assert_allclose(codes, expected, rtol=1e-6)
    np.testing.assert_allclose(sc.encode(X[1], D[:2], SIMPLEX, dense=True), [[0.5, 0.5]], rtol=1e-6)


def test_the_simplex_can_leave_out_an_atom():
    D = ref.gaussian(1, 30, 40)[1]
    codes = solve(D, D, SIMPLEX, excluded=np.arange(30, dtype=np.int32))[0].toarray()
    for j, code in enumerate(codes):
        expected = np.insert(ref.simplex(D[j], np.delete(D, j, 0)), j, 0)
        np.testing.assert_allclose(code, expected, atol=1e-10)


def test_atoms_that_a_signal_does_not_touch_need_no_second_try():
    X, D = np.eye(5, 60), np.kron(np.eye(30), [1.0, 2.0])
    codes, n_solved_again = solve(X, D, sc.NNLS())
    np.testing.assert_allclose(codes.toarray(), X @ D.T / 5)
    assert n_solved_again == 0


@pytest.mark.parametrize("coder", [sc.NNLS(), SIMPLEX, sc.GroupLasso(np.arange(6) // 2)], ids=str)
@pytest.mark.parametrize("learner", [sc.KSVD, sc.MOD, sc.DictionaryLearning])
def test_every_learner_lowers_the_objective(learner, coder):
    rng = np.random.default_rng(0)
    X = rng.dirichlet(np.full(6, 0.5), 400) @ ref.unit_rows(rng.random((6, 20)) ** 3)
    history = learner(6, coder, n_iter=20, init="random", random_state=0).fit(X).history_
    assert history[-1] < 0.7 * history[0]


def factorisation(n_atoms, **options):
    return sc.DictionaryLearning(n_atoms, sc.NNLS(), None, True, random_state=0, **options)


def test_a_factorisation_finds_planted_parts_and_never_raises_its_error(dtype):
    rng = np.random.default_rng(0)
    parts = ref.unit_rows(rng.random((5, 40)) * (rng.random((5, 40)) < 0.4))
    X = (rng.random((300, 5)) * (rng.random((300, 5)) < 0.5)) @ parts + rng.random((300, 40)) / 300
    fit = factorisation(5, tol=1e-6).fit(X.astype(dtype))
    assert fit.components_.min() >= 0
    assert (parts @ ref.unit_rows(fit.components_).T).max(axis=1).min() > 0.999
    assert np.all(np.diff(fit.history_) <= 1e-4 * fit.history_[1:])


def test_negative_data_is_named_as_the_cause_of_an_empty_factorisation():
    with pytest.raises(ValueError, match="X is negative"):
        factorisation(2).fit(-np.abs(ref.gaussian(20, 1, 5)[0]))


def test_a_saved_factorisation_goes_on_as_it_would_have(tmp_path):
    X = np.abs(ref.gaussian(200, 1, 15)[0])
    sc.save(factorisation(4, n_iter=5, tol=0, warm_start=True).fit(X), tmp_path / "fit")
    np.testing.assert_array_equal(
        sc.load(tmp_path / "fit").fit(X).components_,
        factorisation(4, n_iter=10, tol=0).fit(X).components_,
    )
