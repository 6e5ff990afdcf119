import numpy as np
import pytest
import references as ref

import sparsecode as sc
from sparsecode import _core
from sparsecode.estimator.base import draw_seed


def planted(n_samples, seed=0):
    rng = np.random.default_rng(seed)
    atoms = ref.unit_rows(rng.standard_normal((40, 24)))
    codes = np.zeros((n_samples, 40))
    supports = rng.random(codes.shape).argsort(axis=1)[:, :3]
    np.put_along_axis(codes, supports, rng.standard_normal(supports.shape), 1)
    return codes @ atoms + rng.normal(0, 0.02, (n_samples, 24)), atoms


def share_found(learner, atoms):
    return np.mean(np.abs(atoms @ learner.components_.T).max(axis=1) > 0.99)


@pytest.mark.parametrize("update", ["svd", "approx"])
def test_each_atom_is_the_singular_vector_of_its_error_and_its_old_self(update):
    signals, start = ref.gaussian(300, 20, 12)
    atoms, usage = start.copy(), np.zeros(20)
    for n_seen in (0, 150):
        X = signals[_core.select_batch_rows(300, 150, n_seen, draw_seed(0))]
        usage *= (n_seen / (n_seen + 150)) ** 2
        codes = sc.encode(X, atoms, sc.OMP(3), dense=True)
        dampings, usage = 2 + usage / 4, usage + np.square(codes).sum(axis=0)
        for j, old in enumerate(atoms.copy()):
            users = np.flatnonzero(codes[:, j])
            error = X[users] - codes[users] @ atoms + np.outer(codes[users, j], old)
            atom = codes[users, j] @ error + dampings[j] * old
            if update == "svd":
                atom = np.linalg.svd(np.vstack([error, np.sqrt(dampings[j]) * old]))[2][0]
            atoms[j] = atom / np.linalg.norm(atom) * np.sign(atom @ old)
            codes[users, j] = error @ atoms[j]
    learner = sc.KSVD(20, sc.OMP(3), update, 150, init=start, n_iter=2, random_state=0).fit(signals)
    np.testing.assert_allclose(learner.components_, atoms, atol=1e-8)


@pytest.mark.parametrize(("batch_size", "n_iter"), [(16, 3000), (500, 100)])
@pytest.mark.parametrize("scale", [1, 1e-12])
def test_it_finds_planted_atoms_at_any_batch_size_and_scale(batch_size, n_iter, scale):
    X, atoms = planted(5000)
    learner = sc.KSVD(40, sc.OMP(3), batch_size=batch_size, n_iter=n_iter, tol=0, random_state=0)
    assert share_found(learner.fit((X * scale).astype(np.float32)), atoms) >= 0.9


def test_it_finds_them_with_values_missing():
    X, atoms = planted(5000)
    observed = np.random.default_rng(1).random(X.shape) < 0.8
    learner = sc.KSVD(40, sc.OMP(3), batch_size=500, n_iter=150, tol=0, random_state=0)
    assert share_found(learner.fit(np.where(observed, X, np.nan), observed=observed), atoms) >= 0.9


def test_a_saved_fit_goes_on_as_it_would_have(tmp_path):
    X = planted(2000)[0]
    options = {"batch_size": 100, "tol": 0, "random_state": 0, "warm_start": True}
    sc.save(sc.KSVD(40, sc.OMP(3), n_iter=9, **options).fit(X), tmp_path / "fit")
    whole = sc.KSVD(40, sc.OMP(3), n_iter=18, **options).fit(X)
    np.testing.assert_array_equal(sc.load(tmp_path / "fit").fit(X).components_, whole.components_)


@pytest.mark.parametrize("batch_size", [0, -1, 2.5, "all"])
def test_a_bad_batch_size_is_named(batch_size):
    with pytest.raises((ValueError, TypeError), match="batch_size"):
        sc.KSVD(4, batch_size=batch_size).fit(planted(20)[0])
