"""Atoms as they come in spectroscopy and curve fitting: right, or reported and still harmless."""

import warnings

import numpy as np
import pytest
import references as ref
from awkward import SOLVERS
from awkward_problems import make_atoms
from sklearn.exceptions import ConvergenceWarning

import sparsecode as sc
from sparsecode.regression import lars_path, lasso_path

RNG = np.random.default_rng(0)
TIMES = np.linspace(0, 1, 80)
DECAYS = np.exp(-TIMES / np.geomspace(0.004, 4, 150)[:, None])
WAVE = np.cos(5 * TIMES) + RNG.normal(0, 0.01, 80)


def relative_error(x, D, code):
    return np.sqrt(ref.squared_error(x, D, code)) / np.linalg.norm(x)


@pytest.mark.parametrize("path", [lasso_path, lars_path])
@pytest.mark.parametrize(
    "atoms", [DECAYS, TIMES ** np.arange(20)[:, None]], ids=["decays", "powers"]
)
def test_the_error_never_rises_along_a_path(path, atoms):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        errors = [relative_error(WAVE, atoms, code) for code in path(atoms.T, WAVE)[1].T]
    assert np.all(np.diff(errors) < 1e-3)
    assert errors[-1] < 0.02


@pytest.mark.parametrize("path", [lasso_path, lars_path])
def test_a_path_over_powers_of_the_year_ends_at_least_squares(path):
    powers = (1990 + 30 * TIMES) ** np.arange(4)[:, None]
    expected = np.polynomial.Polynomial.fit(TIMES, WAVE, 3)(TIMES)
    np.testing.assert_allclose(path(powers.T, WAVE)[1][:, -1] @ powers, expected, atol=1e-6)


@pytest.mark.parametrize("offset", [30, 1e3, 3e4])
def test_ridge_over_atoms_far_from_the_origin(offset, dtype):
    D = (offset + RNG.standard_normal((40, 90))).astype(dtype)
    x = (D[0] + RNG.normal(0, 0.1, 90)).astype(dtype)
    codes = sc.encode(x, D, sc.Ridge()).toarray()[0], ref.ridge(x, D.astype(float), 1).astype(dtype)
    ours, least = (ref.lasso_objective(x, D, code, 0, 1) for code in codes)
    assert ours <= 1.001 * least


@pytest.mark.parametrize(
    "coder", [sc.Ridge(0), sc.Lasso(0), sc.BasisPursuit(), sc.FOCUSS()], ids=str
)
def test_a_sum_of_decays_is_fitted_exactly(coder, dtype):
    D = DECAYS.astype(dtype)
    x = D[[2, 70, 147]].sum(axis=0)
    assert relative_error(x, D, sc.encode(x, D, coder).toarray()[0]) < 1e-5


@pytest.mark.parametrize(
    "coder",
    [sc.BasisPursuit(), sc.FOCUSS(), sc.Ridge(0), *(sc.Lasso(0, solver=s) for s in SOLVERS)],
    ids=str,
)
def test_noise_that_only_an_unstorable_code_could_fit_is_reported(coder, dtype):
    D, x = DECAYS.astype(dtype), WAVE.astype(dtype)
    with pytest.warns(ConvergenceWarning, match="1 of 1 signals"):
        code = sc.encode(x, D, coder).toarray()[0]
    assert relative_error(x, D, code) < 0.03


@pytest.mark.parametrize("coder", [sc.Ridge(0), sc.Lasso(0), sc.LSOMP(40), sc.LARS(40)], ids=str)
def test_a_clear_rank_is_found_through_the_rounding(coder, dtype):
    D = make_atoms(np.random.default_rng(3), "low rank", 50, 30)
    x = RNG.standard_normal(30)
    code = sc.encode(x.astype(dtype), D.astype(dtype), coder).toarray()[0]
    np.testing.assert_allclose(code @ D, x @ np.linalg.pinv(D, rcond=1e-10) @ D, atol=1e-3)


@pytest.mark.parametrize("coder", [sc.LSOMP(2), sc.LARS(3), sc.Lasso(0), sc.Ridge(0)], ids=str)
def test_an_atom_just_outside_the_span_is_used(coder):
    D = np.array([[1, 0, 0, 0], [1, -1e-9, 0, 0], [0, 0.3, 1, 0]])
    x = np.array([3, 1, 0, 0.5])
    assert ref.squared_error(x, D, sc.encode(x, D, coder).toarray()[0]) == pytest.approx(0.25)


@pytest.mark.filterwarnings("ignore:.*could not be proved")  # the noise is the last atom's rounding
@pytest.mark.parametrize("atom", range(8))
def test_exact_llc_is_no_worse_than_its_nearest_atom(atom):
    D = (100 * TIMES) ** np.arange(8)[:, None]
    x = D[atom] + RNG.normal(0, 0.01, 80)
    distances = np.linalg.norm(D - x, axis=1)
    rows = np.hstack([D - x, np.diag(0.1 * np.exp(distances / distances.max() - 1))])
    code = sc.encode(x, D, sc.ExactLLC(0.01, distances.max())).toarray()[0]
    assert code.sum() == pytest.approx(1)
    assert np.linalg.norm(code @ rows) <= 1.0001 * np.linalg.norm(rows[atom])
