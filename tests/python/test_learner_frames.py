"""Learners with data frames, pipelines and sparse Dask chunks."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import references as ref
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import sparsecode as sc

X, D = ref.gaussian(60, 3, 6)
FRAME = pd.DataFrame(X, range(100, 160), [*"uvwxyz"])
OBSERVED = pd.DataFrame(np.random.default_rng(0).random(X.shape) < 0.8, *FRAME.axes)


@pytest.mark.parametrize("learner", [sc.KMeans(3), sc.SparsePCA(3, 0.1)], ids=str)
def test_init_with_permuted_columns_is_rejected(learner):
    init = pd.DataFrame(D, columns=FRAME.columns)
    np.testing.assert_allclose(
        clone(learner).set_params(init=init).fit(FRAME).components_,
        clone(learner).set_params(init=D).fit(X).components_,
    )
    with pytest.raises(ValueError, match="labels of init"):
        clone(learner).set_params(init=init.iloc[:, ::-1]).fit(FRAME)


def test_observed_is_aligned_by_name_in_fit_and_score():
    expected = sc.KSVD(3, sc.OMP(2), n_iter=3, random_state=0).fit(X, observed=OBSERVED.to_numpy())
    permuted = OBSERVED.iloc[::-1, ::-1]
    model = clone(expected).fit(FRAME, observed=permuted)
    np.testing.assert_array_equal(model.components_, expected.components_)
    assert model.score(FRAME, observed=permuted) == expected.score(X, observed=OBSERVED.to_numpy())
    with pytest.raises(ValueError, match="same order"):
        model.score(FRAME.iloc[:, ::-1])


def test_checkpoint_in_routed_pipeline_keeps_the_current_output_format(tmp_path):
    learner = sc.KSVD(3, sc.OMP(2), n_iter=2, random_state=0, checkpoint=tmp_path / "fit")
    with sklearn.config_context(enable_metadata_routing=True):
        learner.set_fit_request(observed=True).set_transform_request(observed=True)
        pipelines = [
            make_pipeline(clone(learner)).set_output(transform=output).fit(FRAME, observed=OBSERVED)
            for output in ("default", "pandas")
        ]
        codes, frame = (pipeline.transform(FRAME) for pipeline in pipelines)
    assert frame.columns.tolist() == ["ksvd0", "ksvd1", "ksvd2"]
    assert frame.index.equals(FRAME.index)
    np.testing.assert_array_equal(frame, codes.toarray())


def test_stream_checkpoint_rejects_permuted_columns(tmp_path):
    learner = sc.SphericalKMeans(3, random_state=0, checkpoint=tmp_path / "fit")
    clone(learner).partial_fit(FRAME)
    with pytest.raises(ValueError, match="another order"):
        learner.partial_fit(FRAME.iloc[:, ::-1])


@pytest.mark.parametrize("learner", [sc.Archetypes(3), sc.SparsePCA(3, 0.1)], ids=str)
def test_sparse_containers_give_the_fit_of_a_sparse_matrix(learner):
    expected = clone(learner).set_params(n_iter=5, random_state=0).fit(sparse.csr_array(X))
    chunks = da.from_array(X, (25, 6)).map_blocks(sparse.csr_array)
    for samples in (chunks, FRAME.astype(pd.SparseDtype(float, 0.0))):
        model = clone(expected).fit(samples)
        np.testing.assert_allclose(model.components_, expected.components_)
        np.testing.assert_allclose(
            model.inverse_transform(model.transform(samples)),
            expected.inverse_transform(expected.transform(X)),
            atol=1e-12,
        )
