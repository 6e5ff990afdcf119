"""A fit returns what it reports, from any start, and goes on however it was cut up."""

from types import SimpleNamespace

import numpy as np
import pytest
import references as ref
from test_learners import LEARNERS, START, X, learners

import sparsecode as sc
from sparsecode import _core
from sparsecode.learners.base import Plan

RNG = np.random.default_rng(0)


def mean_error(learner, signals):
    return np.square(signals - learner.transform(signals) @ learner.components_).sum(1).mean() / 2


def multiples(atoms, count, shares=None, noise=0.0):
    rng = np.random.default_rng(1)
    signals = atoms[rng.choice(len(atoms), count, p=shares)] * rng.uniform(1, 2, (count, 1))
    return signals + noise * rng.standard_normal(signals.shape)


def n_found(learner, atoms, cosine=0.99):
    return np.sum(np.abs(atoms @ ref.unit_rows(learner.components_).T).max(axis=1) > cosine)


@pytest.mark.parametrize("n_iter", range(1, 10))
def test_a_rare_atom_is_not_lost_to_a_shake(n_iter):
    atoms = np.eye(6, 20)
    signals = multiples(atoms, 2000, np.array([5, 5, 5, 5, 5, 1]) / 26, 0.01)
    learner = sc.KSVD(6, sc.OMP(1), init=atoms, n_iter=n_iter, tol=0).fit(signals)
    assert mean_error(learner, signals) <= min(learner.history_) * (1 + 1e-12)
    stopped = learner.set_params(n_iter=99, callback=lambda fit: fit.n_iter_ == n_iter).fit(signals)
    assert n_found(stopped, atoms) == 6


@learners("ksvd", "approx", "mod", "spherical", "kmeans")
@pytest.mark.parametrize("n_iter", [1, 3, 8, 40])
def test_the_atoms_are_no_worse_than_any_in_the_history(make, n_iter):
    coherent = X + 3 * START[0]
    learner = make(n_iter=n_iter, random_state=0).fit(coherent)
    assert mean_error(learner, coherent) <= min(learner.history_) * (1 + 1e-12)


def test_under_an_error_bound_the_best_atoms_give_the_shortest_codes(patches):
    signals = ref.unit_rows(patches[patches.std(axis=1) > 1e-3][:2000])
    first, last = (
        sc.KSVD(100, sc.OMP(max_squared_error=0.2), n_iter=n_iter, random_state=0).fit(signals)
        for n_iter in (0, 10)
    )
    assert last.transform(signals).nnz < 0.85 * first.transform(signals).nnz


@pytest.mark.parametrize("kind", [sc.KSVD, sc.MOD])
@pytest.mark.parametrize("degrees", [1, 4, 7])
def test_close_atoms_that_both_serve_are_found_and_kept(kind, degrees):
    angle = np.radians(degrees)
    atoms = np.array([[1, 0, 0, 0], [np.cos(angle), np.sin(angle), 0, 0], [0, 0, 1, 0]])
    signals = multiples(atoms, 1500, noise=1e-4)
    for init in (atoms, atoms[[0, 2, 2]], "k-means++"):
        learner = kind(3, sc.OMP(1), init=init, random_state=0).fit(signals)
        assert mean_error(learner, signals) < 2e-8


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("init", ["k-means++", np.ones((12, 20))], ids=["default", "identical"])
def test_online_learning_finds_every_atom(init, seed):
    atoms = ref.gaussian(1, 12, 20, seed=seed)[1]
    learner = sc.DictionaryLearning(12, init=init, random_state=seed).fit(multiples(atoms, 3000))
    assert n_found(learner, atoms) == 12


@pytest.mark.parametrize("seed", range(4))
def test_the_default_start_finds_a_rare_dark_material(seed):
    spectra = ref.unit_rows(np.exp(-np.square(np.linspace(0, 3, 40) - [[1], [1.5], [2.5]])) + 0.1)
    signals = multiples(spectra * [[1], [1], [0.3]], 3000, [0.6, 0.37, 0.03], 0.002)
    assert n_found(sc.DictionaryLearning(3, n_iter=0, random_state=seed).fit(signals), spectra) == 3


@pytest.mark.parametrize(
    "extra",
    [1e4 * X[:3], np.zeros((100_000, 12)), 1e-12 * RNG.standard_normal((4000, 12))],
    ids=["outliers", "empty rows", "rounding"],
)
def test_the_default_penalty_follows_the_ordinary_rows(extra):
    signals = RNG.permutation(np.vstack([X, extra]))
    assert sc.DictionaryLearning(5, n_iter=0).fit(signals).coder_.alpha == pytest.approx(0.3)


def test_the_default_penalty_keeps_what_varies_about_an_offset():
    signals = X + 20
    assert mean_error(sc.DictionaryLearning(20, random_state=0).fit(signals), signals) < 0.25


def test_one_huge_signal_does_not_hold_the_atoms_still():
    atoms = ref.gaussian(1, 12, 20)[1]
    signals = np.vstack([multiples(atoms, 2000, noise=0.1), 1e4 * RNG.standard_normal(20)])
    assert n_found(sc.DictionaryLearning(14, random_state=0).fit(signals), atoms) == 12


def llc_weights(codes, distances):
    return 0.3 * np.square(codes * np.exp((distances - distances.max(1, keepdims=True)) / 2))


@pytest.mark.parametrize(
    ("coder", "penalty"),
    [
        (sc.Lasso(0.1, 0.2), lambda c, _: 0.1 * abs(c) + 0.1 * c**2),
        (sc.Ridge(0.4), lambda c, _: 0.2 * c**2),
        (sc.Threshold(0.3), lambda c, _: 0.3 * abs(c)),
        (sc.FOCUSS(0.5, 0.02), lambda c, _: 0.04 * abs(c) ** 0.5),
        (sc.LLC(4, 0.1), lambda c, d: 0.05 * np.sum((c != 0) * d**2, 1, keepdims=True) * c**2),
        (sc.ExactLLC(0.6, 2), llc_weights),
        (sc.LARS(3), lambda c, _: 0 * c),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("kind", [sc.KSVD, sc.MOD])
def test_the_history_has_the_coders_penalty(kind, coder, penalty):
    codes = sc.encode(X, START, coder).toarray()
    distances = np.linalg.norm(X[:, None] - START, axis=2)
    total = np.square(X - codes @ START).sum() / 2 + penalty(codes, distances).sum()
    history = kind(20, coder, init=START, n_iter=1).fit(X).history_
    assert history[0] == pytest.approx(total / len(X))


@learners("ksvd", "mod", "batch", "spherical", "kmeans")
def test_a_warm_start_on_new_data_learns_it_after_settling(make):
    learner = make(5, n_iter=500, tol=1e-3, warm_start=True, random_state=0).fit(X)
    assert learner.n_iter_ < 500
    new = multiples(START[:5], 400, noise=0.01)
    before = mean_error(learner, new)
    assert mean_error(learner.fit(new), new) < before / 2


def test_a_warm_start_goes_on_from_atoms_that_were_set():
    signals = multiples(np.eye(6, 20), 2000, np.array([5, 5, 5, 5, 5, 1]) / 26, 0.01)
    learner = sc.KSVD(6, sc.OMP(1), init=np.eye(6, 20), n_iter=2, tol=0, warm_start=True)
    learner.fit(signals).components_ = ref.gaussian(1, 6, 20)[1]
    expected = mean_error(learner, signals)
    assert learner.fit(signals).history_[2] == pytest.approx(expected)


def test_a_warm_start_that_codes_nothing_says_so():
    learner = sc.DictionaryLearning(5, sc.Lasso(0.1), n_iter=3, warm_start=True).fit(X)
    with pytest.raises(ValueError, match="every code was empty"):
        learner.fit(X / 1000)


MASK = RNG.random(X.shape) < 0.8


@pytest.mark.parametrize(
    ("name", "masks"), [*((n, {}) for n in LEARNERS), ("ksvd", {"observed": MASK})]
)
@pytest.mark.parametrize("crash_at", [2, 4, 7])
def test_a_program_of_warm_starts_resumes_from_its_checkpoint(name, masks, crash_at, tmp_path):
    def program(**options):
        learner = LEARNERS[name](n_iter=3, tol=0, warm_start=True, random_state=0, **options)
        for _ in range(3):
            learner.fit(X, **masks)
        return learner

    def crash(learner):
        if learner.n_iter_ == crash_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        program(checkpoint=tmp_path / "fit", callback=crash)
    resumed, whole = program(checkpoint=tmp_path / "fit"), program()
    assert resumed.n_iter_ == sc.load(tmp_path / "fit").n_iter_ == 9
    np.testing.assert_array_equal(resumed.components_, whole.components_)


def test_a_checkpoint_follows_a_warm_start_to_new_data(tmp_path):
    learner = sc.MOD(5, n_iter=2, tol=0, warm_start=True, checkpoint=tmp_path / "fit")
    learner.fit(X[:200]).fit(X[200:])
    np.testing.assert_array_equal(sc.load(tmp_path / "fit").history_, learner.history_)
    assert learner.n_iter_ == 4


def test_a_settled_checkpoint_is_the_finished_fit(tmp_path):
    learner = sc.KMeans(5, n_iter=1000, tol=1e-2, random_state=0, checkpoint=tmp_path / "fit")
    history = learner.fit(X).history_
    np.testing.assert_array_equal(learner.fit(X).history_, history)
    assert learner.set_params(tol=1e-6).fit(X).n_iter_ > len(history)


@pytest.mark.parametrize("kind", [sc.DictionaryLearning, sc.SphericalKMeans])
def test_a_stream_resumes_from_its_checkpoint(kind, tmp_path):
    whole = kind(5, random_state=0)
    for batch in np.split(X, 4):
        whole.partial_fit(batch)
        resumed = kind(5, random_state=0, checkpoint=tmp_path / "fit").partial_fit(batch)
    np.testing.assert_array_equal(resumed.components_, whole.components_)
    with pytest.raises(ValueError, match="checkpoint"):
        kind(5, random_state=0, checkpoint=tmp_path / "fit").fit(X)


@learners("online", "batch", "spherical")
def test_a_small_batch_after_a_fit_counts_for_little(make, patches):
    learner = make(n_iter=30, random_state=0).fit(patches)
    fitted = learner.components_
    assert np.abs(learner.partial_fit(patches[:3]).components_ - fitted).max() < 0.05


def test_a_checkpoint_of_another_mask_or_one_other_value_is_refused(tmp_path):
    learner = sc.KSVD(5, n_iter=2, random_state=0, checkpoint=tmp_path / "fit")
    learner.fit(X, observed=MASK).fit(np.where(MASK, X, np.nan), observed=MASK)
    for row in range(3):
        changed = np.arange(X.size).reshape(X.shape) == 12 * row + MASK[row].argmax()
        for signals, mask in ((X + changed, MASK), (X, MASK ^ changed), (X, None)):
            with pytest.raises(ValueError, match="another X or mask"):
                learner.fit(signals, observed=mask)


def test_transform_follows_a_coder_that_is_set_after_the_fit():
    learner = sc.DictionaryLearning(20, n_iter=3).fit(X)
    assert learner.set_params(coder__positive=True).transform(X).min() == 0
    assert learner.coder_.alpha == pytest.approx(0.3)
    assert learner.set_params(coder=sc.OMP(2)).transform(X).nnz == 800
    learner.coder = sc.OMP(3)
    assert learner.transform(X).nnz == 1200


@pytest.mark.parametrize(
    "change",
    [
        {"code_products": np.ones(20)},
        {"signal_products": np.ones(0)},
        {"candidates": np.ones(5)},
        {"objective": np.nan},
        {"outcomes": [0, 0, 0, 0]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_remote_sums_that_do_not_fit_are_refused(change):
    method = SimpleNamespace(_kind="MOD", coder=sc.OMP(2))
    sums = _core.summarise(_core.Dictionary64(START), X, method, 1)._replace(**change)
    with pytest.raises(ValueError, match=f"remote_sums .*{next(iter(change))}"):
        _core.learn64(X, method, _core.Fit(20), Plan(1, remote_sums=lambda *_: sums))
