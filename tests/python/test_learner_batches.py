"""The batch size and the iteration count that a learner chooses from the data."""

import dask.array as da
import numpy as np
import pytest
import references as ref
from sklearn.base import clone

import sparsecode as sc

X = ref.gaussian(2100, 1, 8)[0]
CONTAINERS = {"array": np.asarray, "dask": lambda X: da.from_array(X, 700)}
containers = pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)


@containers
@pytest.mark.parametrize(
    ("learner", "n_samples"),
    [
        (sc.DictionaryLearning(5), 2048),
        (sc.DictionaryLearning(5, batch_size=100), 100),
        (sc.DictionaryLearning(5, sc.NNLS(), positive_atoms=True), 2100),
        (sc.KSVD(5, sc.OMP(2), batch_size=300), 200),
    ],
    ids=str,
)
def test_fit_equals_the_full_batch_fit(learner, n_samples, convert):
    model = clone(learner).set_params(n_iter=5, random_state=0)
    full_batch = clone(model).set_params(batch_size=None)
    samples = convert(abs(X[:n_samples]))
    np.testing.assert_array_equal(
        model.fit(samples).components_, full_batch.fit(samples).components_
    )


@containers
def test_larger_data_are_learnt_in_batches_of_512(convert):
    default = sc.DictionaryLearning(5, n_iter=6, random_state=0).fit(convert(X))
    online = sc.DictionaryLearning(5, batch_size=512, n_iter=6, random_state=0).fit(X)
    np.testing.assert_allclose(default.components_, online.components_, atol=1e-8)


@pytest.mark.parametrize("scale", [300, 1e6])
def test_extreme_outlier_in_one_batch_does_not_attract_the_atoms(scale):
    rng = np.random.default_rng(0)
    atoms = ref.gaussian(1, 10, 20)[1]
    samples = np.vstack([atoms.repeat(20, axis=0), scale * rng.standard_normal(20)])
    model = sc.DictionaryLearning(12, random_state=0).fit(samples + rng.normal(0, 0.02, (201, 20)))
    assert abs(atoms @ ref.unit_rows(model.components_).T).max(axis=1).min() > 0.99


@containers
def test_batched_ksvd_visits_every_signal_by_default(convert):
    """With one atom, signals on separate features each leave a trace in it."""
    samples = np.eye(75)
    model = sc.KSVD(1, sc.OMP(1), "approx", 3, init=np.ones((1, 75)), random_state=0)
    seen = []
    model.set_params(callback=lambda fit: seen.append(fit.components_[0].copy()))
    model.fit(convert(samples))
    growth = np.array(seen) / np.vstack([np.ones(75), seen[:-1]])
    assert model.n_iter_ == 25
    assert sorted(np.argsort(growth, axis=1)[:, -3:].ravel()) == [*range(75)]


def test_tol_does_not_end_the_default_pass():
    assert sc.KSVD(2, sc.OMP(1), batch_size=7, tol=0.5).fit(X).n_iter_ == 300
    assert sc.KSVD(2, sc.OMP(1), tol=0).fit(X).n_iter_ == 20


def test_default_learner_resumes_a_checkpoint_with_batch_size_512(tmp_path):
    options = {"random_state": 0, "checkpoint": tmp_path / "fit"}
    sc.DictionaryLearning(5, batch_size=512, n_iter=3, **options).fit(X)
    resumed = sc.DictionaryLearning(5, n_iter=6, **options).fit(X)
    expected = sc.DictionaryLearning(5, n_iter=6, random_state=0).fit(X)
    np.testing.assert_array_equal(resumed.components_, expected.components_)
