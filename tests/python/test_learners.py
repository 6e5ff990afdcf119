import numpy as np
import pytest
import references as ref
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

import sparsecode as sc

X, START = ref.gaussian(400, 20, 12)
LEARNERS = {
    "ksvd": lambda n=20, **options: sc.KSVD(n, sc.OMP(3), **options),
    "approx": lambda n=20, **options: sc.KSVD(n, sc.OMP(3), "approx", **options),
    "batched": lambda n=20, **options: sc.KSVD(n, sc.OMP(3), batch_size=100, **options),
    "mod": lambda n=20, **options: sc.MOD(n, sc.OMP(3), **options),
    "online": lambda n=20, **options: sc.DictionaryLearning(n, batch_size=100, **options),
    "batch": lambda n=20, **options: sc.DictionaryLearning(n, batch_size=None, **options),
    "positive": lambda n=20, **options: sc.DictionaryLearning(
        n, batch_size=None, positive_atoms=True, **options
    ),
    "spherical": lambda n=20, **options: sc.SphericalKMeans(n, **options),
    "kmeans": lambda n=20, **options: sc.KMeans(n, **options),
}


def learners(*names):
    return pytest.mark.parametrize(
        "make", [LEARNERS[name] for name in names or LEARNERS], ids=names or [*LEARNERS]
    )


def assert_same_atoms(atoms, expected, atol=1e-8):
    signs = np.sign(np.sum(atoms * expected, axis=1, keepdims=True))
    np.testing.assert_allclose(atoms * signs, expected, atol=atol)


@pytest.mark.parametrize("update", ["svd", "approx"])
@pytest.mark.parametrize("shape", [(400, 20, 12), (6000, 9, 70)])
def test_a_ksvd_sweep_agrees_with_numpy(shape, update, dtype):
    signals, start = ref.gaussian(*shape, dtype)
    atoms, codes = start.astype(float), sc.encode(signals, start, sc.OMP(3)).toarray().astype(float)
    for j in range(len(atoms)):
        users = np.flatnonzero(codes[:, j])
        error = signals[users] - codes[users] @ atoms + np.outer(codes[users, j], atoms[j])
        atoms[j] = (
            np.linalg.svd(error, full_matrices=False)[2][0]
            if update == "svd"
            else ref.unit_rows(codes[None, users, j] @ error)
        )
        codes[users, j] = error @ atoms[j]
    learnt = sc.KSVD(len(start), sc.OMP(3), update, init=start, n_iter=1).fit(signals).components_
    assert learnt.dtype == dtype
    assert_same_atoms(learnt, atoms, 1e-3 if dtype == np.float32 else 1e-8)


def test_a_mod_step_is_least_squares():
    expected = np.linalg.lstsq(sc.encode(X, START, sc.OMP(3)).toarray(), X, rcond=None)[0]
    assert_same_atoms(
        LEARNERS["mod"](init=START, n_iter=1).fit(X).components_, ref.unit_rows(expected)
    )


def test_a_kmeans_step_takes_the_means():
    nearest = np.linalg.norm(X[:, None] - START, axis=2).argmin(axis=1)
    expected = [X[nearest == j].mean(axis=0) for j in range(20)]
    np.testing.assert_allclose(
        sc.KMeans(20, init=START, n_iter=1).fit(X).components_, expected, atol=1e-12
    )


def test_the_batch_step_solves_the_norm_constrained_problem():
    signals, start = ref.gaussian(3000, 150, 40)
    codes = sc.encode(signals, start, sc.Lasso(0.2)).toarray()
    atoms = (
        sc.DictionaryLearning(150, sc.Lasso(0.2), None, init=start, n_iter=1)
        .fit(signals)
        .components_
    )
    pulls = codes.T @ (signals - codes @ atoms)
    np.testing.assert_allclose(ref.unit_rows(pulls), atoms, atol=1e-5)


@learners(*sorted(LEARNERS.keys() - {"batched"}))  # a batch of K-SVD sees only some of the codes
def test_no_update_raises_the_error_of_its_codes(make):
    learner = make(init=START, n_iter=0).fit(X)
    for _ in range(4):
        codes, before = learner.transform(X), learner.components_
        learner = make(init=before, n_iter=1).fit(X)
        after = learner.components_
        if learner.get_params().get("batch_size"):
            after = learner.set_params(n_iter=0).fit(X).partial_fit(X).components_
        if isinstance(learner, sc.KSVD | sc.MOD | sc.SphericalKMeans):  # these rescale their atoms
            codes_after = np.array(
                [ref.refit(x, after, codes[[i]].indices) for i, x in enumerate(X)]
            )
        else:
            codes_after = codes
        assert np.linalg.norm(X - codes_after @ after) <= np.linalg.norm(X - codes @ before)


@learners("batch", "positive", "spherical", "kmeans")
def test_exact_alternation_never_raises_the_objective(make, patches):
    history = make(n_iter=25, tol=0, random_state=0).fit(patches[:1000]).history_
    assert len(history) == 25
    assert np.all(np.diff(history) <= 1e-12)


@learners()
def test_a_seed_fixes_the_result_on_any_threads(make, patches, dtype):
    fits = [
        make(n_iter=4, random_state=seed, n_threads=n).fit(patches.astype(dtype)).components_
        for seed, n in [(0, 1), (0, 2), (0, 5), (1, 1)]
    ]
    np.testing.assert_array_equal(fits[0], fits[1])
    np.testing.assert_array_equal(fits[0], fits[2])
    assert not np.array_equal(fits[0], fits[3])


@pytest.mark.parametrize("factor", [2.0**-60, 1000.0, 2.0**70])
@pytest.mark.parametrize(
    "make",
    [
        lambda s: sc.KSVD(20, sc.OMP(max_squared_error=0.3 * s * s)),
        lambda s: sc.MOD(20, sc.OMP(3)),
        lambda s: sc.SphericalKMeans(20),
        lambda s: sc.DictionaryLearning(20),
    ],
)
def test_atoms_do_not_depend_on_the_scale(make, factor):
    plain, scaled = (
        make(s).set_params(n_iter=6, random_state=0).fit(X * s).components_ for s in (1.0, factor)
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-6)


def planted(seed, n_samples=1500):
    rng = np.random.default_rng(seed)
    atoms, codes = ref.gaussian(1, 50, 20, seed=seed + 100)[1], np.zeros((n_samples, 50))
    np.put_along_axis(
        codes,
        rng.random(codes.shape).argsort(axis=1)[:, :3],
        rng.standard_normal((n_samples, 3)),
        1,
    )
    signals = codes @ atoms
    return signals + rng.normal(0, signals.std() / 10, signals.shape), atoms


def recovered(learner, atoms):
    return np.mean(np.abs(atoms @ learner.components_.T).max(axis=1) > 0.99)


def test_ksvd_finds_planted_atoms():
    shares = [
        recovered(sc.KSVD(50, sc.OMP(3), n_iter=80, random_state=seed).fit(signals), atoms)
        for seed, (signals, atoms) in enumerate(map(planted, range(5)))
    ]
    assert np.mean(shares) >= 0.95


def test_ksvd_finds_them_through_a_mask():
    signals, atoms = planted(0, 4000)
    observed = np.random.default_rng(1).random(signals.shape) < 0.8
    learner = sc.KSVD(50, sc.OMP(3), n_iter=60, random_state=0).fit(
        np.where(observed, signals, np.nan), observed=observed
    )
    assert recovered(learner, atoms) >= 0.9


def test_kmeans_finds_planted_clusters():
    rng = np.random.default_rng(0)
    centres = 20 * rng.standard_normal((30, 8)) + 1e4
    signals = (np.repeat(centres, 40, axis=0) + rng.standard_normal((1200, 8))).astype(np.float32)
    found = sc.KMeans(30, random_state=0).fit(signals).components_
    assert np.linalg.norm(centres[:, None] - found, axis=2).min(axis=1).max() < 1


@pytest.mark.parametrize("kind", [sc.DictionaryLearning, sc.SphericalKMeans])
def test_partial_fit_weighs_a_batch_by_its_size(kind, patches):
    learner = kind(16, random_state=0)
    for batch in np.array_split(patches, 20):
        learner.partial_fit(batch)
    settled = learner.components_
    assert np.abs(learner.partial_fit(patches[:2]).components_ - settled).max() < 0.02
    assert learner.n_iter_ == 21
    assert (
        np.abs(
            learner.partial_fit(np.tile(ref.gaussian(500, 1, 64)[0], (40, 1))).components_ - settled
        ).max()
        > 0.1
    )


@learners()
def test_a_warm_start_goes_on_where_the_fit_stopped(make):
    whole = make(n_iter=8, tol=0, random_state=0).fit(X)
    halves = make(n_iter=4, tol=0, random_state=0, warm_start=True).fit(X).fit(X)
    np.testing.assert_array_equal(halves.components_, whole.components_)
    np.testing.assert_array_equal(halves.history_, whole.history_)


@learners()
def test_a_resumed_fit_equals_the_uninterrupted_one(make, tmp_path):
    def interrupt(learner):
        if learner.n_iter_ == 4:
            raise KeyboardInterrupt

    options = {"n_iter": 9, "tol": 0, "random_state": 0}
    with pytest.raises(KeyboardInterrupt):
        make(**options, checkpoint=tmp_path / "fit", callback=interrupt).fit(X)
    seen = []
    resumed = make(
        **options, checkpoint=tmp_path / "fit", callback=lambda fit: seen.append(fit.n_iter_)
    ).fit(X)
    assert seen[0] > 1
    np.testing.assert_array_equal(resumed.components_, make(**options).fit(X).components_)
    with pytest.raises(ValueError, match="another X"):
        resumed.fit(X + 1)
    with pytest.raises(ValueError, match="another n_atoms"):
        make(21, **options, checkpoint=tmp_path / "fit").fit(X)


def test_a_callback_or_a_settled_objective_ends_the_fit(capsys):
    assert (
        sc.KSVD(20, callback=lambda learner: learner.n_iter_ == 3, verbose=True).fit(X).n_iter_ == 3
    )
    assert "KSVD" in capsys.readouterr().err
    assert 2 < sc.KMeans(5, n_iter=1000, random_state=0).fit(X).n_iter_ < 100


@learners()
@pytest.mark.parametrize("case", ["few samples", "identical samples", "identical start"])
def test_degenerate_input_gives_sound_atoms(make, case):
    signals = {
        "few samples": X[:3],
        "identical samples": np.tile(X[0], (50, 1)),
        "identical start": X,
    }[case]
    learner = make(
        n_iter=10,
        random_state=0,
        **({"init": np.ones((20, 12))} if case == "identical start" else {}),
    ).fit(signals)
    atoms = learner.components_
    assert np.isfinite(atoms).all()
    if isinstance(learner, sc.DictionaryLearning):
        assert np.linalg.norm(atoms, axis=1).max() <= 1 + 1e-12
    elif not isinstance(learner, sc.KMeans):
        np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1)
    if case == "identical start":
        assert len(np.unique(atoms.round(3), axis=0)) == 20


@pytest.mark.parametrize(
    ("learner", "signals", "message"),
    [
        (sc.DictionaryLearning(5, sc.Lasso(9.0)), X, "alpha = 9.*root-mean-square norm of 1"),
        (sc.KSVD(5, sc.OMP(max_squared_error=4)), X, "max_squared_error = 4"),
        (sc.KSVD(5), 0 * X, "X is all zeros"),
        (sc.KMeans(5), np.where(np.arange(400)[:, None] == 333, np.nan, X), "NaN at row 333"),
        (
            sc.DictionaryLearning(5, batch_size=2, n_iter=1),
            np.vstack([X, X[0] * np.inf]),
            "row 400",
        ),
        (sc.KSVD(0), X, "n_atoms must be at least 1"),
        (sc.KSVD(5, update="fast"), X, "update must be one of"),
        (sc.MOD(5, init=START), X, "init has shape"),
        (sc.MOD(5, init="pca"), X, "init must be one of"),
        (sc.MOD(5, sc.Triangle()), X, "coder must give codes that rebuild"),
    ],
)
def test_bad_input_is_named(learner, signals, message):
    with pytest.raises(ValueError, match=message):
        learner.fit(signals)


def test_unfinished_codes_are_reported_once():
    with pytest.warns(ConvergenceWarning, match="of 800 signals stopped at max_iter") as caught:
        sc.MOD(20, sc.Lasso(0.01, max_iter=2), n_iter=2).fit(X)
    assert len(caught) == 1


@pytest.mark.parametrize("shape", [(200, 30), (25, 60)])
def test_sparse_pca_is_as_good_as_scikit_learns(shape):
    rng = np.random.default_rng(0)
    signals = (
        rng.standard_normal((shape[0], 4))
        @ (3 * np.eye(4)).repeat(shape[1] // 4 + 1, axis=1)[:, : shape[1]]
        + rng.standard_normal(shape)
        + 5
    )
    ours = sc.SparsePCA(4, alpha=2.0).fit(signals)
    assert ours.history_[-1] <= decomposition.SparsePCA(4, alpha=2.0, random_state=0).fit(
        signals
    ).error_[-1] * (1 + 1e-6)
    assert np.mean(ours.components_ == 0) > 0.4
    assert np.std(ours.inverse_transform(ours.transform(signals)) - signals) < 1.05


def test_the_dct_dictionary():
    complete = sc.dct_dictionary(8, 64)
    np.testing.assert_allclose(complete @ complete.T, np.eye(64), atol=1e-12)
    for n_atoms in (10, 200, 256):
        atoms = sc.dct_dictionary(8, n_atoms)
        np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), np.ones(n_atoms))
        np.testing.assert_allclose(atoms.sum(axis=1), 8 * (np.arange(n_atoms) == 0), atol=1e-12)
        assert np.linalg.matrix_rank(atoms) == min(n_atoms, 64)


@pytest.mark.parametrize("shape", [(60, 20), (20, 60)])
def test_sparse_pca_without_eigh_finds_the_same_loadings(shape, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((shape[0], 6)) @ rng.standard_normal((6, shape[1]))
    X[:, 3] = 7
    expected = sc.SparsePCA(3, n_iter=20, tol=0).fit(X)
    monkeypatch.setattr("sparsecode.learners.centred._MAX_EIGH_SIZE", 0)
    actual = sc.SparsePCA(3, n_iter=20, tol=0).fit(X)
    np.testing.assert_allclose(actual.history_, expected.history_)
    np.testing.assert_allclose(abs(actual.loadings_), abs(expected.loadings_), atol=1e-7)
