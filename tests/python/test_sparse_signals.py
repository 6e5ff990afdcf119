"""Sparse signals give what dense ones do, in memory that follows their non-zeros."""

import sys

import dask.array as da
import numpy as np
import pytest
import references as ref
from scipy import sparse
from sklearn.base import clone

import sparsecode as sc
from sparsecode.encoding import solve

RNG = np.random.default_rng(0)
DENSE = RNG.random((150, 70)) * (RNG.random((150, 70)) < 0.15) * (RNG.random((150, 1)) < 0.95)
X, D = sparse.csr_array(DENSE), ref.gaussian(1, 30, 70)[1]
CODERS = [
    *(sc.MP(4), sc.OMP(1), sc.OMP(4), sc.OMP(max_squared_error=2), sc.OMP(4, positive=True)),
    *(sc.LSOMP(4), sc.LARS(4), sc.Lasso(0.1), sc.Lasso(0.1, 0.2), sc.BasisPursuit(9)),
    *(sc.FOCUSS(0.5, 0.05), sc.Ridge(), sc.Threshold(), sc.LLC(), sc.ExactLLC(0.1, 1)),
    *(sc.VQ(), sc.VQ(3), sc.Triangle(), sc.NNLS(), sc.NNLS(sum_to_one=True)),
]
LEARNERS = [
    sc.KSVD(8, sc.OMP(3)),
    sc.KSVD(8, sc.OMP(3), "approx", batch_size=50),
    sc.MOD(8, sc.OMP(3)),
    sc.MOD(8, sc.ExactLLC(0.1, 1)),
    sc.DictionaryLearning(8, batch_size=50),
    sc.DictionaryLearning(8, sc.NNLS(), None, True),
    sc.DictionaryLearning(20, sc.GroupLasso(np.arange(20) // 2), None, init="samples"),
    sc.SphericalKMeans(8),
    sc.KMeans(8),
    sc.Archetypes(4),
]


def assert_same_codes(signals, atoms, coder, **options):
    codes = sc.encode(signals, atoms, coder, **options)
    expected = sc.encode(signals.toarray(), atoms, coder, **options)
    assert codes.dtype == expected.dtype
    tolerance = (1e-4 if codes.dtype == np.float32 else 1e-8) * abs(expected).max()
    np.testing.assert_allclose(codes.toarray(), expected.toarray(), atol=tolerance)
    return codes


@pytest.mark.parametrize("n_atoms", [7, 30])
@pytest.mark.parametrize("coder", CODERS, ids=str)
def test_codes_are_the_dense_ones_on_any_threads_and_in_any_batch(coder, n_atoms, dtype):
    # An empty signal is equally far from unit atoms, but for rounding.
    signals, atoms = X.astype(dtype), (D * np.linspace(1, 1.3, 30)[:, None])[:n_atoms].astype(dtype)
    codes = assert_same_codes(signals, atoms, coder, n_threads=3)
    assert (sc.encode(signals[40:45], atoms, coder, n_threads=1) != codes[40:45]).nnz == 0


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("coder", [sc.OMP(4), sc.NNLS(), sc.NNLS(True), sc.LLC()], ids=str)
def test_any_scale_will_do(coder, scale):
    assert_same_codes(X * scale, D * np.linspace(1, 2, 30)[:, None] * scale, coder)


def test_groups_sets_and_masks_take_them():
    assert_same_codes(X, D, sc.GroupLasso(np.arange(30) % 7, 0.1, 0.02))
    for coder in (sc.OMP(4), sc.Lasso(0.5)):
        assert_same_codes(X, D, coder, joint=np.arange(150) % 20)
        assert_same_codes(X, D, coder, observed=RNG.random(X.shape) < 0.8)


@pytest.mark.parametrize("coder", [sc.OMP(5), sc.LSOMP(5), sc.OMP(5, positive=True)], ids=str)
def test_a_pursuit_that_runs_out_of_overlapping_atoms_needs_no_second_try(coder):
    atoms, signals = np.kron(np.eye(20, 35), [1.0, 2.0]), sparse.csr_array(DENSE * (DENSE > 0.8))
    codes, n_solved_again = solve(signals[np.diff(signals.indptr) <= 4], atoms, coder)
    np.testing.assert_allclose(codes.toarray(), signals[np.diff(signals.indptr) <= 4] @ atoms.T / 5)
    assert n_solved_again == 0


def test_a_signal_near_an_atom_keeps_its_distance():
    atoms = DENSE[DENSE.any(axis=1)][:20]
    twins = np.vstack([atoms * (1 + 2e-12), atoms * (1 + 1e-12)])
    assert sc.encode(sparse.csr_array(atoms), twins, sc.VQ()).indices.tolist() == [*range(20, 40)]


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("type_", [bool, np.int8, np.uint64, np.float32, np.longdouble])
def test_every_format_and_type_is_taken(kind, form, type_):
    assert_same_codes(kind((9 * DENSE[:20]).astype(type_)).asformat(form), D, sc.OMP(3))


def test_one_signal_and_none():
    assert_same_codes(sparse.coo_array(DENSE[0]), D, sc.OMP(3))
    assert sc.encode(X[:0], D, sc.OMP(3)).shape == (0, 30)


def test_unsorted_and_repeated_indices_add_up_and_are_left_as_they_are():
    parts = np.array([1.0, 2, 3, 0, 5]), np.array([4, 1, 4, 2, 0]), np.array([0, 4, 5])
    signals = sparse.csr_array(tuple(part.copy() for part in parts), shape=(2, 5))
    signals.has_canonical_format = True  # A stale flag must not be trusted.
    codes = sc.encode(signals, np.eye(5), sc.NNLS(), dense=True)
    np.testing.assert_allclose(codes, [[0, 2, 0, 0, 4], [5, 0, 0, 0, 0]])
    for part, kept in zip(parts, (signals.data, signals.indices, signals.indptr), strict=True):
        np.testing.assert_array_equal(kept, part)


USES = [
    lambda signals: sc.encode(signals, D, sc.OMP(3)),
    lambda signals: sc.encode(signals, D[:4], sc.NNLS()),
    lambda signals: sc.encode(signals, D, sc.VQ()),
    lambda signals: sc.KSVD(4).fit(signals),
    lambda signals: sc.Archetypes(4).fit(signals),
    lambda signals: sc.DictionaryLearning(4, batch_size=2, n_iter=1).fit(signals),
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("form", "part", "value"),
    [
        ("csr", "indices", 70),
        ("csr", "indices", -1),
        ("csr", "indptr", 10**6),
        ("csr", "indptr", -1),
        ("csc", "indices", 150),
        ("coo", "row", 10**6),
    ],
)
def test_broken_indices_are_refused(use, form, part, value):
    signals = X.asformat(form, copy=True)
    getattr(signals, part)[9] = value
    with pytest.raises(ValueError, match="X is a sparse matrix with broken indices"):
        use(signals)


@pytest.mark.parametrize("use", USES)
def test_a_bad_value_is_named(use):
    signals = DENSE.copy()
    signals[131, 17] = np.nan
    with pytest.raises(ValueError, match="X contains NaN at row 131, column 17"):
        use(sparse.csc_array(signals))


@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_learners_find_the_dense_atoms(learner):
    learner = clone(learner).set_params(n_iter=4, random_state=0)
    expected, fit = clone(learner).fit(DENSE), clone(learner).set_params(n_threads=3).fit(X)
    np.testing.assert_allclose(fit.history_, expected.history_, rtol=1e-7)
    np.testing.assert_allclose(fit.components_, expected.components_, atol=1e-6)
    alone = learner.set_params(n_threads=1).fit(X.tocsc())
    np.testing.assert_array_equal(alone.components_, fit.components_)


@pytest.mark.parametrize("n_samples", [40, 150])
def test_sparse_pca_finds_the_dense_loadings(n_samples):
    expected, fit = (sc.SparsePCA(3, 0.2).fit(signals[:n_samples]) for signals in (DENSE, X))
    np.testing.assert_allclose(fit.history_[:5], expected.history_[:5], rtol=1e-9)
    np.testing.assert_allclose(abs(fit.loadings_), abs(expected.loadings_), atol=1e-4)
    np.testing.assert_allclose(fit.transform(X), fit.transform(DENSE), atol=1e-10)


@pytest.mark.parametrize("value", [0, 1])
def test_sparse_pca_refuses_rows_that_are_all_the_same(value):
    with pytest.raises(ValueError, match="all rows of X are the same"):
        sc.SparsePCA(2).fit(sparse.csr_array(np.full((9, 7), value)))


def test_sparse_chunks_of_a_dask_array_are_taken():
    chunks = da.from_array(DENSE, (40, 70)).map_blocks(sparse.csr_array)
    assert (sc.encode(chunks, D, sc.NNLS()).compute() != sc.encode(X, D, sc.NNLS())).nnz == 0
    learner = sc.DictionaryLearning(8, sc.NNLS(), None, True, n_iter=4, random_state=0)
    np.testing.assert_allclose(
        clone(learner).fit(chunks).components_, learner.fit(X).components_, atol=1e-9
    )


def test_a_checkpoint_knows_its_sparse_data(tmp_path):
    learner = sc.KMeans(4, n_iter=2, random_state=0, checkpoint=tmp_path / "fit").fit(X)
    np.testing.assert_array_equal(clone(learner).fit(X.tocoo()).components_, learner.components_)
    with pytest.raises(ValueError, match="another X"):
        clone(learner).fit(X[:, ::-1])


FAR_TOO_LARGE_TO_BE_DENSE = """
import resource
import numpy as np
from scipy import sparse
import sparsecode as sc

X = sparse.random_array((20_000, 200_000), density=1e-4, format="csr", rng=0)
D = np.random.default_rng(0).random((20, X.shape[1]))
learners = sc.KSVD(4, sc.OMP(2)), sc.MOD(4, sc.OMP(2)), sc.KMeans(4), sc.Archetypes(3)
resource.setrlimit(resource.RLIMIT_DATA, (1200 << 20, resource.RLIM_INFINITY))
for coder in sc.OMP(3), sc.Lasso(0.1), sc.NNLS(), sc.NNLS(True), sc.VQ(), sc.Ridge():
    assert sc.encode(X, D, coder, n_threads=2).nnz >= X.shape[0]
for learner in *learners, sc.DictionaryLearning(4), sc.SparsePCA(2, 0.01):
    learner.set_params(n_iter=2, n_threads=2).fit(X)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_nothing_is_made_dense(run_python):
    result = run_python("-c", FAR_TOO_LARGE_TO_BE_DENSE)
    assert result.returncode == 0, result.stderr
