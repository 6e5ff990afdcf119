"""Each coder against its mathematics, or against a plain reference."""

import awkward
import numpy as np
import pytest
import references as ref
from awkward import SOLVERS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path

import sparsecode as sc
from sparsecode.encoding import solve


def assert_rows_match(X, D, coder, reference, **options):
    codes = sc.encode(X, D, coder, **options)
    assert codes.dtype == X.dtype
    expected = [reference(x, D.astype(float)) for x in X.astype(float)]
    np.testing.assert_allclose(
        codes.toarray(), expected, atol=2e-4 if X.dtype == np.float32 else 1e-9
    )


def uneven(D):
    return D * np.linspace(0.5, 2, len(D), dtype=D.dtype)[:, None]


@pytest.mark.parametrize("check", awkward.CHECKS, ids=lambda check: check.__name__)
@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(awkward.KINDS),
    n_atoms=st.integers(1, 70),
    n_features=st.integers(1, 40),
    precision=st.sampled_from(["float32", "float64"]),
    exponents=st.tuples(st.integers(-40, 40), st.integers(-40, 40)),
)
def test_awkward_problems(check, seed, kind, n_atoms, n_features, precision, exponents):
    awkward.run(check, (seed, kind, n_atoms, n_features, precision, *exponents))


@pytest.mark.parametrize(
    ("check", "arguments"),
    [
        (awkward.check_unregularised_llc, (30, "twins", 13, 11, "float64", 0, 0)),
        (awkward.check_unregularised_llc, (128, "dead", 107, 27, "float32", -16, -32)),
        (awkward.check_ridge, (1032, "offset", 17, 10, "float32", 40, -39)),
        (awkward.check_focuss, (2913, "duplicates", 11, 1, "float64", 0, 0)),
        (awkward.check_focuss, (5012, "dead", 13, 6, "float64", 34, 36)),
        (awkward.check_focuss, (35592, "polynomials", 14, 11, "float64", 0, 0)),
        (awkward.check_lars, (38423, "twins", 9, 18, "float64", -31, -29)),
        (awkward.check_least_squares_pick, (58717, "coherent", 47, 23, "float32", 19, -13)),
        (awkward.check_lars, (68077, "decays", 20, 103, "float64", 0, 0)),
        (awkward.check_lasso, (70842, "uneven", 103, 1, "float32", 0, 0)),
        (awkward.check_unregularised_llc, (383194, "twins", 3, 18, "float64", -23, 29)),
        (awkward.check_unregularised_llc, (902604, "polynomials", 9, 5, "float64", -25, -16)),
    ],
)
def test_rare_problems_at_the_edge_of_the_precision(check, arguments):
    assert awkward.run(check, arguments)


@pytest.mark.parametrize(
    "limits",
    [{"n_nonzero": 7}, {"max_squared_error": 0.2}, {"n_nonzero": 3, "max_squared_error": 0.45}],
)
@pytest.mark.parametrize("kind", [sc.OMP, sc.LSOMP])
def test_orthogonal_pursuits(kind, limits, dtype):
    X, D = ref.gaussian(12, 45, 19, dtype)
    assert_rows_match(
        X,
        uneven(D),
        kind(**limits),
        lambda x, D: ref.omp(x, D, **limits, least_squares=kind is sc.LSOMP),
    )


def test_long_pursuit_over_many_atoms(dtype):
    assert_rows_match(*ref.gaussian(3, 700, 130, dtype), sc.OMP(50), lambda x, D: ref.omp(x, D, 50))


def test_default_pursuit_takes_a_tenth_of_the_features():
    assert sc.encode(*ref.gaussian(1, 80, 35), sc.OMP()).nnz == 3


def test_matching_pursuit(dtype):
    X, D = ref.gaussian(12, 30, 10, dtype)
    assert_rows_match(X, uneven(D), sc.MP(15), lambda x, D: ref.mp(x, D, 15))


@pytest.mark.parametrize(
    "coder",
    [sc.OMP(positive=True, n_nonzero=99), *(sc.Lasso(0, positive=True, solver=s) for s in SOLVERS)],
    ids=str,
)
def test_non_negative_least_squares(coder, dtype):
    assert_rows_match(*ref.gaussian(20, 14, 20, dtype), coder, lambda x, D: nnls(D.T, x)[0])


def test_lars_stops_at_the_next_knot():
    X, D = ref.gaussian(10, 30, 40)
    assert_rows_match(
        X, uneven(D), sc.LARS(6), lambda x, D: lars_path(D.T, x, method="lar", max_iter=6)[2][:, -1]
    )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.1},
        {"alpha": 0.005},
        {"alpha": 0.05, "l2": 0.3},
        {"alpha": 0.02, "positive": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_atoms", [50, 1100])
def test_lasso_meets_its_optimality_conditions(n_atoms, options, solver, dtype):
    X, D = ref.gaussian(6, n_atoms, 37, dtype)
    D = uneven(D)
    for x, code in zip(
        X, sc.encode(X, D, sc.Lasso(**options, solver=solver)).toarray(), strict=True
    ):
        assert ref.lasso_violation(x, D, code, **options) <= (1e-4 if dtype == np.float32 else 1e-9)


@pytest.mark.parametrize(
    "coder",
    [
        *(sc.Lasso(0.01, solver=s, max_iter=2) for s in SOLVERS),
        sc.BasisPursuit(max_iter=2),
        sc.FOCUSS(max_iter=2),
    ],
    ids=str,
)
def test_an_iteration_limit_warns_once_with_the_count(coder):
    X, D = ref.gaussian(200, 40, 20)
    X[:50] = 0
    with pytest.warns(ConvergenceWarning, match="150 of 200 signals stopped at max_iter") as caught:
        sc.encode(X, D, coder)
    assert len(caught) == 1


def soft(values, alpha):
    return np.sign(values) * np.maximum(np.abs(values) - alpha, 0)


def unfinished_lasso(x, D, solver, max_iter, l2=0.0):
    """What a solver has reached before the exact one takes over, which would hide its faults."""
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        return sc.encode(x, D, sc.Lasso(0.01, l2, solver=solver, max_iter=max_iter)).toarray()[0]


@pytest.mark.parametrize("l2", [0, 0.3])
def test_coordinate_descent_minimises_along_each_atom_in_turn(l2):
    (x,), D = ref.gaussian(1, 16, 10)
    code = np.zeros(len(D))
    for n_sweeps in (1, 2):
        for j in np.flatnonzero(np.abs(D @ x) > 0.01):
            code[j] = soft(code[j] + D[j] @ (x - code @ D), 0.01) / (1 + l2)
        np.testing.assert_allclose(unfinished_lasso(x, D, "cd", n_sweeps, l2), code, atol=1e-12)


@pytest.mark.parametrize("l2", [0, 0.3])
def test_fista_takes_accelerated_proximal_steps(l2):
    (x,), D = ref.gaussian(1, 40, 10)
    code, ahead, curvature, momentum = np.zeros(40), np.zeros(40), 1, 1
    for n_steps in range(1, 5):
        while True:
            new = soft(curvature * ahead + D @ (x - ahead @ D), 0.01) / (curvature + l2)
            if np.sum(((new - ahead) @ D) ** 2) <= curvature * np.sum((new - ahead) ** 2):
                break
            curvature *= 2
        previous, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        code, ahead = new, new + (previous - 1) / momentum * (new - code)
        np.testing.assert_allclose(unfinished_lasso(x, D, "fista", n_steps, l2), code, atol=1e-12)


def test_the_homotopy_passes_through_the_knots_of_the_path():
    (x,), D = ref.gaussian(1, 60, 20, seed=1)
    knots = lars_path(D.T, x, method="lasso", alpha_min=0.01 / 20)[2].T
    assert np.any(np.diff(np.count_nonzero(knots, axis=1)) <= 0)  # an atom leaves
    for n_steps in range(1, len(knots) - 1):
        np.testing.assert_allclose(
            unfinished_lasso(x, D, "lars", n_steps), knots[n_steps], atol=1e-9
        )


def test_basis_pursuit_agrees_with_linear_programming(dtype):
    X, D = ref.gaussian(8, 70, 25, dtype)
    D = uneven(D)
    codes = sc.encode(X, D, sc.BasisPursuit())
    np.testing.assert_allclose(codes @ D, X, atol=1e-5 if dtype == np.float32 else 1e-12)
    np.testing.assert_allclose(
        abs(codes).sum(axis=1), [ref.basis_pursuit_norm(x, D) for x in X], rtol=1e-5
    )


def test_basis_pursuit_with_a_bound_is_the_lasso_of_that_error():
    (x,), D = ref.gaussian(1, 50, 20)
    lasso = ref.lasso(x, D, 0.07)
    assert_rows_match(x[None], D, sc.BasisPursuit(ref.squared_error(x, D, lasso)), lambda *_: lasso)


def test_basis_pursuit_says_when_nothing_fits():
    X, D = ref.gaussian(3, 4, 9)
    with pytest.warns(ConvergenceWarning, match="3 of 3 signals cannot be fitted"):
        assert_rows_match(X, D, sc.BasisPursuit(), lambda x, D: ref.refit(x, D, range(4)))


@pytest.mark.parametrize(
    "coder", [sc.BasisPursuit(), sc.FOCUSS(), sc.OMP(20), sc.LSOMP(20)], ids=str
)
def test_a_planted_code_is_recovered_with_nothing_else(coder, dtype):
    D = ref.gaussian(1, 120, 60, dtype)[1]
    planted = np.zeros(120, dtype)
    planted[[3, 50, 51, 119]] = 1, -2, 0.5, 3
    code = sc.encode(planted @ D, D, coder)
    assert code.indices.tolist() == [3, 50, 51, 119]
    np.testing.assert_allclose(code.toarray()[0], planted, atol=1e-5)


@pytest.mark.parametrize("p", [0.5, 1.5])
def test_focuss_reaches_a_stationary_point(p):
    X, D = ref.gaussian(5, 30, 12)
    X, D = 7 * X, uneven(D)
    for x, code in zip(X, sc.encode(X, D, sc.FOCUSS(p, alpha=0.3)).toarray(), strict=True):
        used = code[code != 0]
        np.testing.assert_allclose(
            D[code != 0] @ (x - code @ D), 0.3 * np.sign(used) * np.abs(used) ** (p - 1), atol=1e-5
        )


@pytest.mark.parametrize("shape", [(30, 12), (7, 12)])
def test_ridge_without_a_penalty_is_the_pseudo_inverse(shape):
    X, D = ref.gaussian(5, *shape)
    D[1] = D[0]
    assert_rows_match(X, D, sc.Ridge(0), lambda x, D: x @ np.linalg.pinv(D))


@pytest.mark.parametrize("n_neighbors", [1, 5, 70])
def test_llc(n_neighbors, dtype):
    assert_rows_match(
        *ref.gaussian(30, 333, 21, dtype),
        sc.LLC(n_neighbors, 0.01),
        lambda x, D: ref.llc(x, D, n_neighbors, 0.01),
    )


def test_nearest_atom_ties_go_to_the_first(dtype):
    D = np.tile(np.eye(3, dtype=dtype), (40, 1))
    assert sc.encode(D[:3], D, sc.VQ()).indices.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "coder",
    [
        sc.MP(5),
        sc.OMP(4),
        sc.OMP(4, positive=True),
        sc.LSOMP(max_squared_error=0.05),
        sc.LARS(4),
        sc.BasisPursuit(),
        *(sc.Lasso(0.03, solver=s) for s in SOLVERS),
    ],
    ids=str,
)
def test_masked_coding_is_coding_the_observed_columns(coder, dtype):
    X, D = ref.gaussian(10, 50, 24, dtype)
    observed = np.random.default_rng(1).random(X.shape) < 0.6
    observed[0] = False
    codes = sc.encode(np.where(observed, X, np.nan), D, coder, observed=observed).toarray()
    assert not codes[0].any()
    for x, known, code in zip(X[1:], observed[1:], codes[1:], strict=True):
        np.testing.assert_allclose(
            code,
            sc.encode(x[known], D[:, known], coder).toarray()[0],
            atol=2e-4 if dtype == np.float32 else 1e-9,
        )


@pytest.mark.parametrize(
    "coder",
    [
        sc.MP(4),
        sc.OMP(4),
        sc.LSOMP(4),
        sc.LARS(4),
        sc.Lasso(0.05),
        sc.Lasso(0.05, solver="cd"),
        sc.BasisPursuit(),
        sc.LLC(),
        sc.VQ(),
    ],
    ids=str,
)
def test_leaving_an_atom_out_is_coding_without_it(coder):
    D = ref.gaussian(1, 30, 10)[1]
    left_out = solve(D, D, coder, excluded=np.arange(30))[0].toarray()
    others = np.array([np.delete(np.arange(30), i) for i in range(30)])
    expected = [
        np.insert(sc.encode(D[i], D[others[i]], coder).toarray()[0], i, 0) for i in range(30)
    ]
    np.testing.assert_allclose(left_out, expected, atol=1e-9)
    np.testing.assert_allclose(
        solve(D, D, coder, candidates=others)[0].toarray(), expected, atol=1e-9
    )


@pytest.mark.parametrize("count", [1, 5, 13, 70, 299, 400])
def test_vq_marks_the_nearest_few(count, dtype):
    X, D = (np.round(9 * array).astype(dtype) for array in ref.gaussian(20, 300, 7))  # with ties
    nearest = np.square(X[:, None] - D).sum(axis=2).argsort(axis=1, kind="stable")[:, :count]
    codes = sc.encode(X, D, sc.VQ(count))
    np.testing.assert_array_equal(codes.indices.reshape(20, -1), np.sort(nearest))
    assert np.all(codes.data == 1)


@pytest.mark.parametrize("coder", [sc.OMP(1), sc.OMP(5), sc.LSOMP(5), sc.OMP(None, 0.1)], ids=str)
def test_a_signal_that_is_an_atom_is_solved_at_once(coder, dtype):
    D = ref.gaussian(1, 90, 64, dtype)[1]
    codes, n_solved_again = solve(-3 * D, D, coder)
    assert (codes.nnz, n_solved_again) == (90, 0)
    np.testing.assert_allclose(codes.diagonal(), -3, rtol=8 * np.finfo(dtype).eps)


def test_basis_pursuit_takes_the_solver_that_is_named():
    X, D = ref.gaussian(5, 40, 30)
    least = [ref.basis_pursuit_norm(x, np.vstack([D, np.eye(30)])) for x in X]

    def norms(**options):
        return abs(solve(X, D, sc.BasisPursuit(**options), identity_block=True)[0]).sum(axis=1)

    np.testing.assert_allclose(norms(solver="exact", tol=0.01), least, rtol=1e-7)
    np.testing.assert_allclose(norms(solver="admm", tol=3e-4), least, rtol=1e-3)
    assert np.all(norms(solver="admm", tol=3e-4) > norms(tol=3e-4))
    with pytest.raises(ValueError, match="'admm' is only for occlusion"):
        sc.encode(X, D, sc.BasisPursuit(solver="admm"))


@pytest.mark.parametrize("coder", [sc.Ridge(), sc.FOCUSS(), sc.LLC(), sc.Triangle()], ids=repr)
def test_any_coder_takes_an_identity_block(coder):
    X, D = ref.gaussian(5, 12, 7)
    np.testing.assert_array_equal(
        solve(X, D, coder, identity_block=True)[0].toarray(),
        sc.encode(X, np.vstack([D, np.eye(7)]), coder).toarray(),
    )


def test_the_implicit_identity_block_is_the_explicit_one():
    X, D = ref.gaussian(5, 40, 30)
    both = np.vstack([D, np.eye(30)])
    codes = solve(X, D, sc.BasisPursuit(tol=1e-3), identity_block=True)[0]
    np.testing.assert_allclose(codes @ both, X, atol=1e-12)
    np.testing.assert_allclose(
        abs(codes).sum(axis=1), [ref.basis_pursuit_norm(x, both) for x in X], rtol=2e-3
    )


@pytest.mark.parametrize(
    "coder",
    [
        sc.MP(9),
        sc.OMP(9),
        sc.OMP(9, positive=True),
        sc.LSOMP(9),
        sc.LARS(9),
        sc.Lasso(0.01),
        sc.Lasso(np.linspace(0.01, 0.1, 37 + 21), 0.1, solver="cd"),
        sc.BasisPursuit(tol=1e-7),
        sc.BasisPursuit(0.01),
    ],
    ids=lambda coder: type(coder).__name__,
)
def test_exact_solvers_need_no_stored_identity_block(coder, dtype):
    X, D = (array.astype(dtype) for array in ref.gaussian(20, 37, 21))
    own = np.arange(20)
    np.testing.assert_allclose(
        solve(X, D, coder, identity_block=True, excluded=own)[0].toarray(),
        solve(X, np.vstack([D, np.eye(21, dtype=dtype)]), coder, excluded=own)[0].toarray(),
        atol=1e-3 if dtype == np.float32 else 1e-9,
    )


@pytest.mark.parametrize("n_atoms", [60, 20_000])
def test_pursuits_that_step_together_give_the_codes_that_they_would_alone(n_atoms, dtype):
    X, D = (array.astype(dtype) for array in ref.gaussian(150, n_atoms, 24))
    X *= np.arange(150, dtype=dtype)[:, None] % 4
    prepared, coder = sc.Dictionary(D), sc.LSOMP(max_squared_error=0.05)
    together = sc.encode(X, prepared, coder)
    for row in range(0, 150, 7):
        assert (together[[row]] != sc.encode(X[row], prepared, coder)).nnz == 0


@pytest.mark.parametrize("coder", [sc.OMP(8), sc.LSOMP(8), sc.Lasso(0.1)], ids=str)
def test_ordinary_patches_stay_on_the_first_route(coder, patches, dtype):
    X = ref.unit_rows(patches).astype(dtype)
    atoms = sc.KSVD(256, sc.OMP(4), n_iter=3, random_state=0).fit(X[:2000]).components_
    assert solve(X[2000:], atoms, coder)[1] < len(X[2000:]) / 200


@pytest.mark.parametrize("coder", [sc.OMP(5), sc.Lasso(0.4)], ids=str)
def test_too_few_signals_to_repay_a_gram_matrix(coder):
    X, D = ref.gaussian(3, 20_000, 24)
    for x, code in zip(X, sc.encode(X, D, coder).toarray(), strict=True):
        if isinstance(coder, sc.OMP):
            np.testing.assert_allclose(code, ref.omp(x, D, 5), atol=1e-10)
        else:
            assert code.any()
            assert ref.lasso_violation(x, D, code, 0.4) <= 1e-9
