"""score and score_samples are minus the coder's objective, and n_init keeps the best restart."""

import dask.array as da
import numpy as np
import pytest
import references as ref
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import sparsecode as sc
from sparsecode.convolutional import ConvolutionalLearning

X = ref.gaussian(120, 1, 10)[0]
X[abs(X) < 0.2] = 0
RECORDINGS = X.reshape(4, 2, 150)
LEARNERS = [
    sc.KSVD(6, sc.OMP(2)),
    sc.KSVD(6, sc.OMP(2), batch_size=50),
    sc.MOD(6, sc.Lasso(np.linspace(0.05, 0.2, 6), 0.3)),
    sc.DictionaryLearning(6),
    sc.KMeans(6),
    sc.SphericalKMeans(6),
    sc.Archetypes(6),
]
SPARSE_PCA = sc.SparsePCA(6, 0.2)
CONVOLUTIONAL = ConvolutionalLearning(3, 8, init="samples")


def make_learner(learner, **options):
    return clone(learner).set_params(**{"n_iter": 4, "random_state": 1, **options})


def get_samples(learner):
    return RECORDINGS if isinstance(learner, ConvolutionalLearning) else X


def compute_penalty(coder, codes):
    alpha, l2 = getattr(coder, "alpha", 0), getattr(coder, "l2", 0)
    return (alpha * abs(codes) + l2 / 2 * codes**2).sum(axis=1)


@pytest.mark.parametrize("learner", [*LEARNERS, SPARSE_PCA], ids=str)
def test_score_is_minus_the_objective_for_every_container(learner):
    model = make_learner(learner).fit(X[:80])
    samples = 3 * X[80:]  # At this scale, an alpha chosen from the data would differ.
    codes = sparse.csr_array(model.transform(samples)).toarray()
    errors = np.square(samples - model.inverse_transform(codes)).sum(axis=1)
    scores = model.score_samples(samples)
    np.testing.assert_allclose(scores, -errors / 2 - compute_penalty(model.coder_, codes))
    assert model.score(samples) == scores.mean()

    chunks = da.from_array(samples, chunks=((15, 0, 25), 4))
    sparse_chunks = chunks.rechunk({1: -1}).map_blocks(sparse.csr_array)
    assert isinstance(model.score_samples(chunks), da.Array)
    for container in (sparse.csr_array(samples), chunks, sparse_chunks):
        np.testing.assert_allclose(model.score_samples(container), scores)
        assert model.score(container) == pytest.approx(scores.mean())


@pytest.mark.parametrize("coder", [sc.Lasso([0.1, 0.2, 0.3], 0.5), sc.MP(10)], ids=str)
@pytest.mark.parametrize("detrend", [False, True])
def test_convolutional_score_is_minus_the_objective(coder, detrend):
    model = make_learner(CONVOLUTIONAL, coder=coder, detrend=detrend).fit(RECORDINGS)
    samples = RECORDINGS[..., :100]
    codes = model.transform(samples)
    residuals = samples - model.baseline(samples) - model.inverse_transform(codes, 100)
    maps = codes.toarray().reshape(4, 3, -1)
    penalties = sum(compute_penalty(coder, maps[..., shift]) for shift in range(maps.shape[2]))
    expected = -np.square(residuals).sum(axis=(1, 2)) / 2 - penalties
    np.testing.assert_allclose(model.score_samples(samples), expected)
    np.testing.assert_allclose(model.score_samples(da.from_array(samples, (3, 1, 50))), expected)


def test_masked_score_ignores_unobserved_values():
    observed = np.random.default_rng(0).random(X.shape) < 0.8
    samples = np.where(observed, X, np.nan)
    model = make_learner(LEARNERS[0], n_init=2).fit(samples, observed=observed)
    residuals = samples - model.transform(samples, observed) @ model.components_
    expected = -np.nansum(residuals**2, axis=1) / 2
    for container in (samples, da.from_array(samples, 50)):
        np.testing.assert_allclose(model.score_samples(container, observed), expected, atol=1e-15)
    assert model.score(samples, observed=observed) == pytest.approx(expected.mean())


def test_score_keeps_float32_and_names_invalid_input():
    with pytest.raises(NotFittedError):
        sc.KMeans(3).score(X)
    model = sc.KMeans(3, random_state=0).fit(X.astype(np.float32))
    assert model.score_samples(X.astype(np.float32)).dtype == np.float32
    assert model.score_samples(X).dtype == np.float64
    invalid = X.copy()
    invalid[70, 3] = np.nan
    for container in (invalid, da.from_array(invalid, 50)):
        with pytest.raises(ValueError, match="NaN at row 70, column 3"):
            model.score(container)


def test_grid_search_selects_the_coder_with_the_lower_held_out_error():
    search = GridSearchCV(make_learner(LEARNERS[0]), {"coder__n_nonzero": [1, 4, 2]}, cv=2)
    assert search.fit(X).best_params_ == {"coder__n_nonzero": 4}


@pytest.mark.parametrize("learner", [*LEARNERS, CONVOLUTIONAL], ids=str)
def test_restarts_keep_the_highest_score_on_any_threads(learner):
    samples = get_samples(learner)
    models = [make_learner(learner, n_init=n, n_threads=1).fit(samples) for n in (1, 2, 8)]
    scores = [model.score(samples) for model in models]
    assert scores == sorted(scores)
    assert scores[0] < scores[-1]
    assert models[0].coder_ == models[-1].coder_
    threaded = make_learner(learner, n_init=8, n_threads=3).fit(samples)
    np.testing.assert_array_equal(threaded.components_, models[-1].components_)
    assert threaded.score(samples) == scores[-1]


def test_sparse_pca_restarts_lower_its_objective():
    single, best = (
        make_learner(SPARSE_PCA, n_init=n, n_iter=200).fit(ref.gaussian(40, 1, 30)[0])
        for n in (1, 8)
    )
    assert best.history_[-1] < single.history_[-1] * (1 - 1e-4)


@pytest.mark.parametrize("convert", [sparse.csr_array, lambda X: da.from_array(X, 50)])
def test_restarts_match_those_on_a_dense_array(convert):
    model = make_learner(sc.KMeans(6), n_init=3)
    np.testing.assert_allclose(clone(model).fit(convert(X)).components_, model.fit(X).components_)


@pytest.mark.parametrize("learner", [LEARNERS[0], LEARNERS[3], LEARNERS[6]], ids=str)
@pytest.mark.parametrize("interrupt_at", [2, 4, 7, 12])
def test_restarts_resume_from_a_checkpoint(learner, interrupt_at, tmp_path, monkeypatch):
    monkeypatch.setattr("sparsecode.learners.checkpoint.Checkpoint.is_due", lambda _: True)
    iterations = []

    def record_iteration(model):
        iterations.append(model.n_iter_)
        if len(iterations) == interrupt_at:
            raise KeyboardInterrupt

    expected = make_learner(learner, n_init=3, tol=0).fit(X)
    model = clone(expected).set_params(checkpoint=tmp_path / "fit", callback=record_iteration)
    with pytest.raises(KeyboardInterrupt):
        clone(model).fit(X)
    for _ in range(2):
        np.testing.assert_array_equal(clone(model).fit(X).components_, expected.components_)
    assert iterations == [1, 2, 3, 4] * 3
    assert sc.load(tmp_path / "fit").score(X) == expected.score(X)


def test_callback_that_stops_a_fit_skips_the_remaining_restarts():
    calls = []
    make_learner(sc.KMeans(6), n_init=5, callback=lambda fit: calls.append(fit) is None).fit(X)
    assert len(calls) == 1


@pytest.mark.parametrize("learner", [sc.KMeans(3), SPARSE_PCA], ids=str)
@pytest.mark.parametrize("n_init", [0, 1.5, "auto"])
def test_invalid_n_init_is_named(learner, n_init):
    with pytest.raises((TypeError, ValueError), match="n_init"):
        make_learner(learner, n_init=n_init).fit(X)
