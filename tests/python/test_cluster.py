"""On a real cluster of worker processes, on this machine's loopback address."""

import json
import os
import signal
import time

import dask.array as da
import numpy as np
import pytest
import references as ref
from distributed import Client

import sparsecode as sc

X, D = ref.gaussian(900, 30, 12)
UNEVEN = da.from_array(X, chunks=((100, 0, 7, 393, 400), (5, 7)))
pytestmark = [
    pytest.mark.usefixtures("client"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield client


@pytest.mark.parametrize("coder", [sc.OMP(3), sc.Lasso(0.1), sc.LLC()], ids=str)
def test_codes_equal_the_local_ones(coder):
    lazy = sc.encode(UNEVEN, D, coder)
    assert lazy.shape == (900, 30)
    codes = lazy.compute()
    assert codes.format == "csr"
    np.testing.assert_array_equal(codes.toarray(), sc.encode(X, D, coder).toarray())


def test_masks_and_unknown_chunk_sizes():
    observed = X > -0.3
    np.testing.assert_array_equal(
        sc.encode(UNEVEN, D, sc.OMP(2), observed=observed).compute().toarray(),
        sc.encode(X, D, sc.OMP(2), observed=observed).toarray(),
    )
    np.testing.assert_array_equal(
        sc.encode(UNEVEN[UNEVEN[:, 0] > 0], D, sc.VQ()).compute().indices,
        sc.encode(X[X[:, 0] > 0], D, sc.VQ()).indices,
    )
    kept, rows = UNEVEN[UNEVEN[:, 0] > 0], X[X[:, 0] > 0]
    np.testing.assert_array_equal(
        sc.encode(kept, D, sc.OMP(2), observed=kept < 0.3).compute().toarray(),
        sc.encode(rows, D, sc.OMP(2), observed=rows < 0.3).toarray(),
    )


@pytest.mark.parametrize(
    "learner",
    [
        sc.MOD(20, sc.OMP(3)),
        sc.KMeans(20),
        sc.SphericalKMeans(20),
        sc.DictionaryLearning(20, batch_size=None),
        sc.SparsePCA(3, 0.1),
    ],
    ids=str,
)
def test_atoms_equal_the_local_ones(learner):
    learner.set_params(n_iter=5, random_state=0)
    np.testing.assert_allclose(
        np.abs(learner.fit(UNEVEN).components_), np.abs(learner.fit(X).components_), atol=1e-6
    )


@pytest.mark.parametrize(
    "learner",
    [
        sc.KSVD(20, sc.OMP(3), n_iter=10),
        sc.KSVD(20, sc.OMP(3), batch_size=200, n_iter=25),
        sc.DictionaryLearning(20, batch_size=200, n_iter=25),
    ],
    ids=str,
)
def test_sequential_learners_do_about_as_well(learner):
    errors = [
        np.linalg.norm(
            X
            - learner.set_params(random_state=0)
            .fit(signals)
            .inverse_transform(learner.transform(X))
        )
        for signals in (UNEVEN, X)
    ]
    assert errors[0] < 1.05 * errors[1]


@pytest.mark.parametrize("job", [lambda X: sc.encode(X, D, sc.OMP(2)).compute(), sc.KMeans(5).fit])
def test_a_nan_fails_the_job_with_its_row(job):
    spoilt = np.tile(X, (4, 1))
    spoilt[3456, 8] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3456, column 8"):
        job(da.from_array(spoilt, chunks=(500, 12)))


def test_images_are_spread_over_the_workers(client, stripes_folder, run_python, tmp_path):
    images, labels = sc.datasets.load_folder(stripes_folder)
    remote = (
        sc.vision.ImageClassifier(n_atoms=16, random_state=0)
        .fit(images, labels)
        .decision_function(images)
    )
    assert any("run_remote" in name for name in client.cluster.scheduler.task_prefixes)
    run_python("-m", "sparsecode", "train", stripes_folder, "-o", tmp_path / "model", "--atoms", 16)
    output = run_python(
        "-m",
        "sparsecode",
        "predict",
        "model",
        stripes_folder.name,
        "--json",
        "--scheduler",
        client.scheduler.address,
        cwd=tmp_path,  # which is not the workers'
    ).stdout
    np.testing.assert_allclose(
        [[*result["scores"].values()] for result in json.loads(output)], remote, atol=1e-5
    )


def test_killing_a_worker_changes_nothing(client, tmp_path):
    def die_once(chunk):
        time.sleep(0.05)
        if np.array_equal(chunk, X[600:650]) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    deadly = da.from_array(X, chunks=(50, 12)).map_blocks(die_once, meta=X[:0])
    np.testing.assert_array_equal(
        sc.encode(deadly, D, sc.Lasso()).compute().toarray(), sc.encode(X, D, sc.Lasso()).toarray()
    )
    assert (tmp_path / "died").exists()

    def revive_the_threat(learner):
        if learner.n_iter_ == 1:
            (tmp_path / "died").unlink()

    atoms = sc.MOD(20, n_iter=3, random_state=0, callback=revive_the_threat).fit(deadly).components_
    assert (tmp_path / "died").exists()
    np.testing.assert_allclose(
        atoms, sc.MOD(20, n_iter=3, random_state=0).fit(X).components_, atol=1e-6
    )


def test_image_estimators_run_inside_tasks_that_occupy_every_worker(client, stripes):
    def fit_and_score(seed):
        model = sc.vision.ImageClassifier("kmeans", 8, random_state=seed, n_threads=1)
        return model.fit(*stripes).decision_function(stripes[0])

    futures = client.map(fit_and_score, [0, 1])
    scores = [future.result(timeout=120) for future in futures]
    np.testing.assert_allclose(scores[1], fit_and_score(1), atol=1e-4)
