"""Groups of atoms, and sets of signals that share their atoms."""

import dask.array as da
import numpy as np
import pytest
import references as ref
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import MultiTaskElasticNet

import sparsecode as sc
from sparsecode.encoding import solve

X, D = ref.gaussian(24, 40, 16)
GROUPS = np.random.default_rng(0).integers(0, 9, len(D))
SETS = np.random.default_rng(0).integers(0, 5, len(X))
JOINT_CODERS = [sc.OMP(5), sc.LSOMP(5), sc.Lasso(0.3), sc.Lasso(0.2, 0.1, positive=True)]


def tolerance(dtype):
    return 1e-3 if dtype == np.float32 else 1e-7


@pytest.mark.parametrize(("l1", "positive"), [(0, False), (0.03, False), (0, True), (0.03, True)])
def test_group_codes_are_those_of_proximal_descent(l1, positive, dtype):
    coder = sc.GroupLasso(GROUPS, 0.08, l1, positive)
    codes = sc.encode(X.astype(dtype), D.astype(dtype), coder, dense=True)
    expected = ref.group_lasso(X, D, GROUPS, 0.08, l1, positive)
    assert 0.1 < np.mean(expected != 0) < 0.9
    np.testing.assert_allclose(codes, expected, atol=tolerance(dtype))


def test_over_orthonormal_atoms_each_group_is_shrunk_by_its_weight():
    codes = sc.encode([3.0, 0.5, 4, 0.5, 2], np.eye(5), sc.GroupLasso([*"abab", "c"], 2**-0.5))
    np.testing.assert_allclose(codes.toarray(), [[2.4, 0, 3.2, 0, 2 - 2**-0.5]])


def test_duplicates_in_a_group_share_their_coefficient_and_zero_atoms_get_none():
    atoms = np.vstack([D[:8], D[:1], np.zeros((1, 16))])
    codes = sc.encode(X, atoms, sc.GroupLasso([0, 0, 1, 1, 2, 2, 3, 3, 0, 0], 0.02), dense=True)
    np.testing.assert_allclose(codes[:, 0], codes[:, 8], atol=1e-9)
    assert codes[:, 0].any()
    assert not codes[:, 9].any()


@pytest.mark.parametrize("positive", [False, True])
def test_groups_of_one_atom_give_the_lasso(positive, dtype):
    signals, atoms = X.astype(dtype), D.astype(dtype)
    expected = sc.encode(signals, atoms, sc.Lasso(0.15, positive=positive), dense=True)
    codes = sc.encode(signals, atoms, sc.GroupLasso(range(40), 0.1, 0.05, positive), dense=True)
    np.testing.assert_allclose(codes, expected, atol=tolerance(dtype) / 100)
    # Beside a real group, here of zeros, they go through the solver for groups.
    padded, coder = np.pad(atoms, [(0, 2), (0, 0)]), sc.GroupLasso([*range(41), 40], 0.1, 0.05)
    codes = sc.encode(signals, padded, coder.set_params(positive=positive), dense=True)
    np.testing.assert_allclose(codes[:, :40], expected, atol=tolerance(dtype))


@pytest.mark.parametrize("coder", JOINT_CODERS, ids=str)
def test_sets_of_one_signal_give_the_plain_codes(coder, dtype):
    signals, atoms = X.astype(dtype), D.astype(dtype)
    expected = sc.encode(signals, atoms, coder, dense=True)
    np.testing.assert_array_equal(
        sc.encode(signals, atoms, coder, joint=range(24), dense=True), expected
    )
    codes = sc.encode(signals, atoms, coder, joint=[*range(23), 22], dense=True)
    np.testing.assert_array_equal(codes[:22], expected[:22])
    # With a signal of zeros beside each, they go through the solvers for sets.
    padded = np.pad(signals, [(0, 24), (0, 0)])
    codes = sc.encode(padded, atoms, coder, joint=np.arange(48) % 24, dense=True)
    np.testing.assert_allclose(codes, np.pad(expected, [(0, 24), (0, 0)]), atol=tolerance(dtype))


@pytest.mark.parametrize("l2", [0, 0.2])
def test_the_joint_lasso_is_scikit_learns_multi_task_net(l2, dtype):
    codes = sc.encode(X.astype(dtype), D.astype(dtype), sc.Lasso(0.3, l2), joint=SETS, dense=True)
    peer = MultiTaskElasticNet(
        (0.3 + l2) / 16, l1_ratio=0.3 / (0.3 + l2), fit_intercept=False, tol=1e-14, max_iter=10**5
    )
    for label in np.unique(SETS):
        expected = peer.fit(D.T, X[label == SETS].T).coef_
        np.testing.assert_allclose(codes[label == SETS], expected, atol=10 * tolerance(dtype))


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("kind", [sc.OMP, sc.LSOMP])
@pytest.mark.parametrize("limits", [(6, None), (None, 0.3)])
def test_simultaneous_pursuits_are_the_references(kind, limits, is_masked, dtype):
    observed = np.random.default_rng(1).random(X.shape) < (0.8 if is_masked else 1)
    signals = X * np.geomspace(0.5, 3, len(X))[:, None]
    codes = sc.encode(
        signals.astype(dtype),
        D.astype(dtype),
        kind(*limits),
        observed=observed if is_masked else None,
        joint=SETS,
        dense=True,
    )
    for label in np.unique(SETS):
        rows = label == SETS
        expected = ref.simultaneous_omp(signals[rows], D, observed[rows], *limits, kind is sc.LSOMP)
        np.testing.assert_allclose(codes[rows], expected, atol=tolerance(dtype))


@pytest.mark.parametrize("coder", JOINT_CODERS, ids=str)
def test_joint_codes_depend_on_their_set_alone(coder, dtype):
    signals, atoms = np.tile(X, (20, 1)).astype(dtype), D.astype(dtype)
    labels = np.array([f"{label}, copy {copy}" for copy in range(20) for label in SETS])
    codes, n_solved_again = solve(signals, atoms, coder, joint=labels, n_threads=3)
    assert codes.has_canonical_format
    assert n_solved_again == 0
    alone = sc.encode(signals[:24], atoms, coder, joint=SETS, dense=True, n_threads=1)
    np.testing.assert_array_equal(codes.toarray(), np.tile(alone, (20, 1)), strict=True)

    lazy = sc.encode(da.from_array(signals, (50, 7)), atoms, coder, joint=labels)
    assert lazy.numblocks[0] > 5
    assert (lazy.compute() != codes).nnz == 0


def test_max_iter_ends_a_joint_solve_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="24 of 24 signals stopped at max_iter"):
        sc.encode(X, D, sc.Lasso(0.05, max_iter=2), joint=SETS)


def test_a_learner_tracks_the_group_penalty():
    coder = sc.GroupLasso(GROUPS, 0.08, 0.01)
    codes = sc.encode(X, D, coder, dense=True)
    groups = [codes[:, label == GROUPS] for label in np.unique(GROUPS)]
    penalty = sum(np.sqrt(part.shape[1]) * np.linalg.norm(part, axis=1).sum() for part in groups)
    expected = np.square(X - codes @ D).sum() / 2 + 0.08 * penalty + 0.01 * np.abs(codes).sum()
    history = sc.DictionaryLearning(40, coder, None, init=D, n_iter=5, tol=0).fit(X).history_
    assert history[0] == pytest.approx(expected / len(X))
    assert np.all(np.diff(history) < 0)


@pytest.mark.parametrize(
    ("coder", "joint", "message"),
    [
        (sc.GroupLasso([0, 1]), None, "groups has 2 labels; it must have one for each of the 40"),
        (sc.GroupLasso([]), None, "groups has 0 labels"),
        (sc.GroupLasso(None), None, "groups must be"),
        (sc.GroupLasso([[0, 1], [2]]), None, "groups must be a flat list"),
        (sc.GroupLasso(np.full(40, np.nan)), None, "groups contains NaN"),
        (sc.GroupLasso(GROUPS, -1), None, "alpha must be"),
        (sc.GroupLasso(GROUPS, l1=np.nan), None, "l1 must be"),
        (sc.OMP(), [0, 1], "joint has 2 labels; it must have one for each of the 24"),
        (sc.OMP(), [], "joint has 0 labels"),
        (sc.OMP(), SETS[:, None], "joint must be a 1-D"),
        (sc.OMP(positive=True), SETS, "joint is not for OMP with positive"),
        (sc.Ridge(), SETS, "joint is for OMP, LSOMP, Lasso; Ridge cannot"),
        (sc.GroupLasso(GROUPS), SETS, "joint is for"),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, da.from_array])
def test_bad_labels_are_named(coder, joint, message, form):
    with pytest.raises((ValueError, TypeError), match=message):
        sc.encode(form(X), D, coder, joint=joint)
