"""Thousands of atoms, where integers screen the scores, and the Gram matrix may not fit."""

import sys

import numpy as np
import pytest
import references as ref
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist

import sparsecode as sc
from sparsecode.encoding import solve


def greedy_picks(x, D, n_picks, least_squares):
    """Orthogonalise all atoms at each step, which is quicker than a fit for each of them."""
    outside, picks = ref.unit_rows(D), []
    for _ in range(n_picks):
        remainders = np.square(outside).sum(axis=1)
        remainders[picks] = np.inf
        scores = np.square(outside @ x) / (remainders if least_squares else 1)
        picks.append(int(np.argmax(scores)))
        direction = outside[picks[-1]] / np.linalg.norm(outside[picks[-1]])
        outside = outside - np.outer(outside @ direction, direction)
    return picks


def incoherent_atoms(kind):
    rng = np.random.default_rng(0)
    D = rng.standard_normal((2101, 128))
    if kind == "signs":  # Gram entries take few values, so their rounding is far from random.
        D = np.vstack([hadamard(128), np.sign(D)])
    if kind == "near twins":
        D[1000:1100] = D[:100] + rng.standard_normal((100, 128)) / 10
    if kind == "uneven":
        D *= np.exp(3 * rng.standard_normal((len(D), 1)))
    return D


@pytest.mark.parametrize("coder", [sc.OMP(24), sc.LSOMP(24)], ids=str)
@pytest.mark.parametrize("kind", ["plain", "signs", "near twins", "uneven"])
def test_screened_pursuits_pick_as_plain_ones_do(kind, coder, dtype):
    D, rng = incoherent_atoms(kind).astype(dtype), np.random.default_rng(1)
    X = rng.standard_normal((40, 128))
    # Once its few atoms are out, a signal's correlations are below the screen's error.
    X[:3] = X[:3] / 2000 + ref.unit_rows(D[:12].astype(float)).reshape(3, 4, -1).sum(axis=1)
    X = X.astype(dtype)
    codes = sc.encode(X, D, coder, dense=True)
    for x, code in zip(X[:6].astype(float), codes, strict=False):
        picks = greedy_picks(x, D.astype(float), 24, isinstance(coder, sc.LSOMP))
        assert np.flatnonzero(code).tolist() == sorted(picks)
        fit = ref.refit(x, ref.unit_rows(D.astype(float)), picks) @ ref.unit_rows(D.astype(float))
        np.testing.assert_allclose(code @ D, fit, atol=1e-4 if dtype == np.float32 else 1e-10)
    np.testing.assert_array_equal(sc.encode(X[:5], D, coder, dense=True), codes[:5])


@pytest.mark.parametrize("coder", [sc.OMP(41), sc.LSOMP(41)], ids=str)
@pytest.mark.parametrize("sign", [1, -1])
def test_prefilter_bound_holds_when_quantization_errors_share_one_sign(sign, coder, dtype):
    """Atom 40's Gram entries with the first 40 picks all round the same way in 16 bits."""
    rng = np.random.default_rng(0)
    D = np.zeros((2100, 400))
    D[42:, 42:] = rng.standard_normal((2058, 358))
    D[:42, :42] = np.eye(42)
    D[40, :40] = (900 + sign * 0.49) / 2**15
    D[40, 40] = np.sqrt(1 - np.square(D[40, :40]).sum())
    X = np.zeros((60, 400))
    X[:, :40] = np.linspace(1.02, 1, 40) * np.resize([1, 1, 1, -1], 40)
    X[:, 40] = 0.005
    X[:, 41] = 0.005 * np.linspace(0.9, 1.1, 60)
    codes = sc.encode(X.astype(dtype), D.astype(dtype), coder, dense=True)
    for x, code in zip(X, codes, strict=True):
        expected = greedy_picks(x[:42], D[:42, :42], 41, isinstance(coder, sc.LSOMP))
        assert np.flatnonzero(code).tolist() == sorted(expected)


@pytest.mark.parametrize("coder", [sc.OMP(150), sc.LSOMP(150)], ids=str)
def test_a_long_pursuit_picks_as_a_plain_one_does(coder, dtype):
    X, D = ref.gaussian(2, 1999, 400, dtype)
    for x, code in zip(X.astype(float), sc.encode(X, D, coder, dense=True), strict=True):
        picks = greedy_picks(x, D.astype(float), 150, isinstance(coder, sc.LSOMP))
        expected = ref.refit(x, D.astype(float), picks)
        np.testing.assert_allclose(code, expected, atol=1e-5 if dtype == np.float32 else 1e-12)


@pytest.mark.parametrize("n_atoms", [300, 2101])
@pytest.mark.parametrize("coder", [sc.OMP(3), sc.LSOMP(3)], ids=str)
@pytest.mark.parametrize("lead", [2e-6, -2e-6])
def test_a_tie_in_float_is_decided_in_double_on_the_spot(n_atoms, coder, lead):
    D = ref.gaussian(1, n_atoms, 128)[1]
    D[:, :3] = 0
    D[[7, 20, 200]] = np.eye(3, 128)
    x = np.array([3, 0.5, 0.5 + lead / 2]) @ D[[7, 20, 200]] + D[50]
    code, n_solved_again = solve(x, D, coder)
    assert code.indices.tolist() == sorted([7, 50, 200 if lead > 0 else 20])
    assert n_solved_again == 0


@pytest.mark.parametrize("coder", [sc.OMP, sc.LSOMP])
def test_a_bound_within_the_rounding_of_inner_products_is_settled_by_the_residual(coder, dtype):
    X, D = ref.gaussian(20, 300, 64, dtype)
    for x in X:
        error = np.square(x - sc.encode(x, D, coder(30)) @ D.astype(float)).sum()
        for margin, n_picks in ((7e-7, 30), (-7e-7, 31)):
            code, n_solved_again = solve(x, D, coder(max_squared_error=error + margin))
            assert (code.nnz, n_solved_again) == (n_picks, 0)


EXACT_CODERS = [sc.OMP(5), sc.LSOMP(5), sc.OMP(5, positive=True), sc.MP(5), sc.LARS(5)]


@pytest.mark.parametrize("coder", EXACT_CODERS, ids=str)
def test_a_signal_that_is_an_atom_is_coded_at_the_first_try(coder, dtype):
    D = ref.gaussian(1, 200, 40, dtype)[1]
    codes, n_solved_again = solve(2 * D, D, coder)
    assert codes.nnz == len(D)
    np.testing.assert_allclose(codes.diagonal(), 2, rtol=20 * np.finfo(dtype).eps)
    assert n_solved_again == 0


UNDER_A_MEMORY_LIMIT = """
import resource, sys
import numpy as np
import sparsecode as sc

rng = np.random.default_rng(0)
D, X = rng.standard_normal((14_000, 80), "f"), rng.standard_normal((1500, 80), "f")
coders = sc.OMP(6), sc.MP(6), sc.Lasso(20.0)
whole = [sc.encode(X, D, coder, n_threads=1) for coder in coders]
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]) << 20, resource.RLIM_INFINITY))
part = [sc.encode(X, D, coder, n_threads=1) for coder in coders]
assert [(a != b).nnz for a, b in zip(part[:2], whole)] == [0, 0]
assert abs(part[2] - whole[2]).max() < 1e-4
assert all(codes.nnz > len(X) for codes in part)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
@pytest.mark.parametrize("mebibytes", [1500, 500], ids=["some rows fit", "none"])
def test_codes_do_not_depend_on_how_much_of_the_gram_matrix_fits(mebibytes, run_python):
    result = run_python("-c", UNDER_A_MEMORY_LIMIT, mebibytes)
    assert result.returncode == 0, result.stderr


def points(rng, kind, count, size):
    rows = rng.standard_normal((count, size))
    if kind == "one large feature":
        rows[:, 0] *= 1000
    if kind == "tight clusters":
        rows = rows / 1000 + 10 * np.eye(size)[rng.integers(0, 5, count)]
    if kind == "signs":  # Products reach the ends of the integers' range, and many tie.
        rows = np.sign(rows + 2 * rng.standard_normal((count, 1)))
    if kind == "spikes":
        rows *= rng.random(rows.shape) < 0.03
    if kind == "sizes":
        rows *= 10.0 ** rng.integers(-12, 3, (count, 1))
    return rows


KINDS = ["plain", "one large feature", "tight clusters", "signs", "spikes", "sizes"]


@pytest.mark.parametrize("kind", KINDS)
def test_one_screened_pick_is_the_most_correlated_atom(kind, dtype):
    rng = np.random.default_rng(0)
    X, D = (points(rng, kind, n, 70).astype(dtype) for n in (700, 333))
    X[3] = D[5] = 0
    codes = sc.encode(X, D, sc.OMP(1))
    explained = np.abs(X.astype(float) @ ref.unit_rows(D.astype(float)).T).max(axis=1)
    fits = codes @ D.astype(float)
    np.testing.assert_allclose(
        np.sum(fits * X, axis=1), explained**2, rtol=100 * np.finfo(dtype).eps
    )
    np.testing.assert_array_equal(np.diff(codes.indptr), explained > 0)
    assert (sc.encode(X[-50:], D, sc.OMP(1)) != codes[-50:]).nnz == 0


@settings(max_examples=40)
@given(
    st.integers(0, 2**31),
    st.sampled_from(KINDS),
    st.integers(32, 300),
    st.sampled_from([1, 2, 5]),
    st.sampled_from(["float32", "float64"]),
)
def test_screened_neighbours_are_the_nearest(seed, kind, n_features, count, precision):
    rng = np.random.default_rng(seed)
    X, D = (points(rng, kind, n, n_features).astype(precision) for n in (300, 555))
    X[:20] = D[:20]
    found = sc.encode(X, D, sc.VQ(count)).indices.reshape(-1, count)
    distances = cdist(X, D)
    np.testing.assert_allclose(
        np.sort(np.take_along_axis(distances, found, 1)), np.sort(distances)[:, :count], rtol=1e-12
    )
    # So few signals are not screened.
    few = sc.encode(X[:60], D, sc.VQ(count)).indices.reshape(-1, count)
    np.testing.assert_array_equal(few, found[:60])


def test_screened_neighbours_leave_out_an_atom_and_take_any_size_of_signal():
    D = ref.gaussian(1, 600, 40)[1]
    X = D * np.resize([1] * 150 + [1e30, 1e-200], (600, 1))
    found = solve(X, D, sc.VQ(), excluded=np.arange(600, dtype=np.int32))[0].indices
    distances = cdist(X, D) + np.diag(np.full(600, np.inf))
    np.testing.assert_allclose(distances[np.arange(600), found], distances.min(axis=1), rtol=1e-12)


@pytest.mark.parametrize("kind", ["plain", "signs"])
def test_kmeans_that_searches_only_the_moved_centroids_is_lloyds(kind, dtype):
    X = points(np.random.default_rng(0), kind, 3000, 33).astype(dtype)
    options = {"init": np.unique(X, axis=0)[::5][:300], "tol": 0, "random_state": 0}
    whole = sc.KMeans(300, n_iter=12, **options).fit(X)
    # A call of one iteration remembers no assignment.
    stepped = sc.KMeans(300, n_iter=1, warm_start=True, **options)
    for _ in range(12):
        stepped.fit(X)
    np.testing.assert_array_equal(whole.components_, stepped.components_)
    np.testing.assert_array_equal(whole.history_, stepped.history_)


@pytest.mark.parametrize("solver", ["auto", "cd"])
@pytest.mark.parametrize("positive", [False, True])
def test_an_elastic_net_with_more_atoms_than_features_in_its_code(solver, positive, dtype):
    X, D = ref.gaussian(3, 900, 30, dtype)
    D *= np.geomspace(0.5, 2, len(D), dtype=dtype)[:, None]
    D[5] = 0
    codes = sc.encode(X, D, sc.Lasso(0.002, 0.8, positive, solver), dense=True)
    assert np.count_nonzero(codes, axis=1).min() > 200
    for x, code in zip(X.astype(float), codes, strict=True):
        expected = ref.lasso(x, D.astype(float), 0.002, 0.8, positive)
        np.testing.assert_allclose(code, expected, atol=1e-7 if dtype == np.float32 else 1e-10)


def test_a_mod_step_over_several_panels_is_least_squares():
    X, start = ref.gaussian(6000, 700, 12)
    expected = np.linalg.lstsq(sc.encode(X, start, sc.OMP(4), dense=True), X, rcond=None)[0]
    alone, shared = (
        sc.MOD(700, sc.OMP(4), init=start, n_iter=1, n_threads=n).fit(X).components_ for n in (1, 3)
    )
    np.testing.assert_allclose(alone, ref.unit_rows(expected), atol=1e-8)
    np.testing.assert_array_equal(alone, shared)
