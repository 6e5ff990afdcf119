"""The Lasso over 16 atoms or fewer, which solves signals side by side."""

import awkward
import numpy as np
import pytest
import references as ref
from hypothesis import given
from hypothesis import strategies as st

import sparsecode as sc
from sparsecode.encoding import solve

SHAPES = [(1, 1), (2, 3), (3, 3), (4, 3), (4, 17), (7, 5), (16, 8), (16, 40)]
CODERS = [sc.Lasso(0.05), sc.Lasso(0.01, positive=True), sc.Lasso(0.05, 0.3)]


@pytest.mark.parametrize("coder", CODERS, ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_codes_are_the_references_in_any_batch(shape, coder, dtype):
    X, D = ref.gaussian(701, *shape, dtype)
    X[5] = 0
    codes, n_solved_again = solve(X, D, coder, n_threads=1)
    codes = codes.toarray()
    assert n_solved_again == 0
    for x, code in zip(X[:20].astype(float), codes, strict=False):
        expected = ref.lasso(x, D.astype(float), coder.alpha, coder.l2, coder.positive)
        np.testing.assert_allclose(code, expected, atol=1e-6 if dtype == np.float32 else 1e-9)
    np.testing.assert_array_equal(
        sc.encode(X[::-1], D, coder, dense=True)[::-1], codes, strict=True
    )
    np.testing.assert_array_equal(sc.encode(X[77], D, coder, dense=True)[0], codes[77])


@given(
    st.integers(0, 2**31),
    st.sampled_from(awkward.KINDS),
    st.integers(1, 16),
    st.integers(1, 24),
    st.sampled_from(["float32", "float64"]),
    st.sampled_from([0, 1e-6, 0.01, 0.5]),
    st.booleans(),
)
def test_awkward_atoms(seed, kind, n_atoms, n_features, precision, share, positive):
    def check(p):
        alpha = share * np.abs(p.D64 @ p.x64).max()
        code = p.encode(sc.Lasso(alpha, positive=positive))
        awkward.assert_lasso_optimal(p, code, alpha, positive=positive)

    awkward.run(check, (seed, kind, n_atoms, n_features, precision, 0, 0))


def test_an_exact_fit_by_nearly_equal_atoms_is_exact_to_rounding():
    rng = np.random.default_rng(0)
    D = rng.standard_normal((2, 16)) + 3000
    X = rng.random((50, 2)) @ D
    codes = sc.encode(X, D, sc.Lasso(0), dense=True)
    np.testing.assert_allclose(codes @ D, X, rtol=1e-14)


@pytest.mark.parametrize("n_atoms", [3, 8])
def test_signals_of_extreme_size_stand_among_ordinary_ones(n_atoms):
    X, D = ref.gaussian(100, n_atoms, 2 * n_atoms)
    sizes = np.resize([1, 1e-300, 1, 1e-160, 1e300, 1e-60, 1e60, 1e160], 100)[:, None]
    coder = sc.Lasso(0, positive=True)
    np.testing.assert_allclose(
        sc.encode(X * sizes, D, coder, dense=True) / sizes,
        sc.encode(X, D, coder, dense=True),
        atol=1e-12,
    )


@pytest.mark.parametrize("n_features", [3, 30])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_value_is_named(value, name, n_features):
    X, D = ref.gaussian(100, 2, n_features)
    X[70, 2] = value
    with pytest.raises(ValueError, match=f"X contains {name} at row 70, column 2"):
        sc.encode(X, D, sc.Lasso(), dense=True)


def test_a_coefficient_that_overflows_is_refused():
    X, D = ref.gaussian(3, 2, 3, np.float32)
    with pytest.raises(ValueError, match="overflows float32"):
        sc.encode(X * np.float32(1e30), D * np.float32(1e-30), sc.Lasso(0), dense=True)
