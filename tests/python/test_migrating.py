"""Each row of docs/migrating.md, in its order.

SPAMS's rows are checked against plain statements of what it solves, and against SPAMS itself
where it is installed.
"""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import references as ref
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import brentq
from sklearn import cluster, decomposition, linear_model
from sklearn.datasets import load_diabetes, make_blobs
from sklearn.decomposition import sparse_encode
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_info

import sparsecode as sc
from sparsecode.regression import SparseClassifier, SparseRegressor, lars_path, lasso_path

X, D = ref.gaussian(40, 24, 12)
X *= np.linspace(0.5, 3, len(X))[:, None]
N_FEATURES = X.shape[1]
TABLE, TARGET = load_diabetes(return_X_y=True)
OBSERVED = np.random.default_rng(1).random(X.shape) < 0.7
EXACT = {"tol": 1e-12, "max_iter": 100_000}
ROWS = {}


def row(start):
    """Tie a test to the row whose first cell starts so."""
    return lambda test: ROWS.setdefault(start, test)


def codes(coder, signals=X, atoms=D, **options):
    return sc.encode(signals, atoms, coder, **options).toarray()


def assert_same(ours, theirs):
    assert_allclose(ours, theirs, atol=1e-6)


def test_every_row_has_a_test():
    page = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text("utf-8")
    cells = re.findall(r"^\| `(.*?) \|", page, re.MULTILINE)
    assert len(cells) == len(ROWS)
    for cell, start in zip(cells, ROWS, strict=True):
        assert cell.startswith(start)


@row('sparse_encode(X, D, algorithm="omp"')
def test_omp():
    theirs = sparse_encode(X, D, algorithm="omp", n_nonzero_coefs=4)
    assert_same(codes(sc.OMP(4)), theirs)
    norms = np.linspace(0.1, 10, len(D))
    assert_same(codes(sc.OMP(4), atoms=D * norms[:, None]) * norms, theirs)


@row("orthogonal_mp(")
def test_omp_to_an_error():
    ours, theirs = codes(sc.OMP(max_squared_error=1)), linear_model.orthogonal_mp(D.T, X.T, tol=1).T
    is_within = np.square(X).sum(axis=1) <= 1
    assert_same(ours[~is_within], theirs[~is_within])
    assert set(np.count_nonzero(ours[is_within], axis=1)) == {0}
    assert set(np.count_nonzero(theirs[is_within], axis=1)) == {1}


@row('sparse_encode(X, D, algorithm="lasso_lars"')
def test_lasso_codes():
    assert_same(codes(sc.Lasso(0.2)), sparse_encode(X, D, algorithm="lasso_lars", alpha=0.2))


@row("linear_model.Lasso(")
def test_the_lasso_regressor():
    theirs = linear_model.Lasso(0.02, fit_intercept=False, **EXACT).fit(D.T, X.T)
    assert_same(codes(sc.Lasso(0.02 * N_FEATURES)), theirs.coef_)


@row("linear_model.ElasticNet(a, l1_ratio=r, fit_intercept=False)")
def test_the_elastic_net():
    theirs = linear_model.ElasticNet(0.02, l1_ratio=0.3, fit_intercept=False, **EXACT).fit(D.T, X.T)
    assert_same(codes(sc.Lasso(N_FEATURES * 0.02 * 0.3, l2=N_FEATURES * 0.02 * 0.7)), theirs.coef_)


@row('sparse_encode(X, D, algorithm="lars"')
def test_lars():
    n_atoms = 9
    ours = codes(sc.LARS(n_atoms))
    theirs = sparse_encode(X, D, algorithm="lars", n_nonzero_coefs=n_atoms)
    paths = np.array([[*lars_path(D.T, x)[1].T[: n_atoms + 1]] for x in X])
    has_crossed = (paths[:, 1:] * paths[:, :-1] < 0).any(axis=(1, 2))
    assert_same(ours[~has_crossed], theirs[~has_crossed])
    assert np.abs(ours - theirs)[has_crossed].max() > 0.01
    # What defines the method: the active atoms are equally correlated with the residual, and most.
    correlations = np.abs((X - ours @ D) @ D.T)
    assert_same((correlations - correlations.max(axis=1, keepdims=True))[ours != 0], 0)


@row('sparse_encode(X, D, algorithm="threshold"')
def test_the_threshold():
    assert_same(codes(sc.Threshold(0.3)), sparse_encode(X, D, algorithm="threshold", alpha=0.3))


def planted_signals():
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((400, 6)) * (rng.random((400, 6)) < 0.3)
    return weights @ D[:6] + 0.02 * rng.standard_normal((400, N_FEATURES))


def learning_objective(signals, atoms, alpha):
    """The mean of ½‖r‖² + alpha·‖c‖₁, by the reference Lasso."""
    return np.mean(
        [ref.lasso_objective(x, atoms, ref.lasso(x, atoms, alpha), alpha) for x in signals]
    )


@row('sparse_encode(X, D, algorithm="lasso_cd"')
def test_the_lasso_by_coordinate_descent():
    theirs = sparse_encode(X, D, algorithm="lasso_cd", alpha=0.3, max_iter=10**5)
    assert_allclose(codes(sc.Lasso(0.3)), theirs, atol=1e-4)


@row("SparseCoder(")
def test_the_transformer():
    theirs = decomposition.SparseCoder(D, transform_algorithm="omp", transform_n_nonzero_coefs=3)
    assert_same(sc.SparseCoder(D, sc.OMP(3)).transform(X).toarray(), theirs.transform(X))


@row("DictionaryLearning(K, transform_algorithm")
def test_another_coder_after_the_fit():
    ours = sc.DictionaryLearning(8, n_iter=3).fit(X).set_params(coder=sc.Threshold(0.2))
    theirs = sparse_encode(X, ours.components_, algorithm="threshold", alpha=0.2)
    assert_same(ours.transform(X).toarray(), theirs)


@row("MiniBatchDictionaryLearning(")
def test_online_learning():
    signals = planted_signals()
    theirs = decomposition.MiniBatchDictionaryLearning(
        6, alpha=0.1, dict_init=D[:6], random_state=0
    )
    ours = sc.DictionaryLearning(6, sc.Lasso(0.1), init=D[:6], n_iter=30, tol=0, random_state=0)
    assert learning_objective(signals, ours.fit(signals).components_, 0.1) == pytest.approx(
        learning_objective(signals, theirs.fit(signals).components_, 0.1), rel=0.01
    )
    assert ours.n_iter_ == 30
    assert_same(ours.transform(signals).toarray(), codes(sc.Lasso(0.1), signals, ours.components_))


@row("DictionaryLearning(")
def test_batch_learning():
    signals = planted_signals()[:100]
    start = codes(sc.Lasso(0.1), signals, D[:6])
    theirs = decomposition.DictionaryLearning(6, alpha=0.1, dict_init=D[:6], code_init=start)
    ours = sc.DictionaryLearning(6, sc.Lasso(0.1), batch_size=None, init=D[:6])
    assert ours.fit(signals).history_[-1] == pytest.approx(
        theirs.fit(signals).error_[-1] / len(signals), rel=1e-3
    )


@row("NMF(")
def test_non_negative_factorisation():
    signals = np.abs(X[:, :3]) @ np.abs(D[:3]) + np.abs(X) / 10
    peer = decomposition.NMF(3, tol=1e-8, max_iter=10**5).fit(signals)
    ours = sc.DictionaryLearning(3, sc.NNLS(), None, positive_atoms=True, tol=1e-9, random_state=0)
    error = np.linalg.norm(signals - ours.fit_transform(signals) @ ours.components_)
    assert error == pytest.approx(peer.reconstruction_err_, rel=1e-4)
    assert np.linalg.norm(ours.components_, axis=1).max() <= 1 + 1e-12


@row("MultiTaskLasso(")
def test_the_multi_task_lasso():
    peer = linear_model.MultiTaskLasso(0.1, fit_intercept=False, **EXACT).fit(D.T, X.T)
    assert_same(codes(sc.Lasso(0.1 * N_FEATURES), joint=np.zeros(len(X))), peer.coef_)


@row("SparsePCA(")
def test_sparse_pca():
    signals = planted_signals()[:100]
    theirs = decomposition.SparsePCA(3, alpha=0.5, random_state=0).fit(signals)
    ours = sc.SparsePCA(3, 0.5).fit(signals)
    assert ours.history_[-1] == pytest.approx(theirs.error_[-1], rel=1e-5)
    assert_allclose(np.abs(ours.components_), np.abs(theirs.components_), atol=0.01)
    assert_same(ref.unit_rows(ours.loadings_), ours.components_)
    assert np.linalg.norm(ours.loadings_, axis=1).min() > 2


@row("KMeans(")
def test_k_means():
    points = make_blobs(200, 3, centers=4, random_state=0)[0]
    theirs = cluster.KMeans(4, init=points[:4], tol=0).fit(points)
    ours = sc.KMeans(4, init=points[:4], tol=0).fit(points)
    assert_same(ours.components_, theirs.cluster_centers_)
    assert_same(ours.transform(points).toarray(), np.eye(4)[theirs.labels_])


def assert_same_path(ours, theirs):
    assert_allclose(ours[0], theirs[0], atol=1e-10)
    assert_allclose(ours[1], theirs[1], atol=1e-5)


@row("lars_path(X, y)`")
def test_the_path_of_lars():
    assert_same_path(lars_path(TABLE, TARGET), linear_model.lars_path(TABLE, TARGET)[::2])


@row('lars_path(X, y, method="lasso")')
def test_the_knots_of_the_lasso():
    theirs = linear_model.lars_path(TABLE, TARGET, method="lasso")
    assert_same_path(lasso_path(TABLE, TARGET), theirs[::2])


@row("lasso_path(X, y)`, `enet_path(")
def test_paths_on_a_grid():
    assert_same_path(lasso_path(D.T, X[0], 100), linear_model.lasso_path(D.T, X[0], **EXACT))
    theirs = linear_model.enet_path(TABLE, TARGET, l1_ratio=0.3, **EXACT)
    assert_same_path(lasso_path(TABLE, TARGET, 100, 0.3), theirs)


@row("LassoCV")
def test_choosing_alpha():
    options = {"standardize": False, "cv": KFold()}
    for ours, theirs in (
        (SparseRegressor(**options), linear_model.LassoCV(**EXACT)),
        (SparseRegressor("bic", **options), linear_model.LassoLarsIC("bic")),
    ):
        assert ours.fit(TABLE, TARGET).alpha_ == pytest.approx(theirs.fit(TABLE, TARGET).alpha_)
    # Here scikit-learn's grid ends while the error still falls.
    ours = SparseRegressor(l1_ratio=0.5, **options).fit(TABLE, TARGET)
    theirs = linear_model.ElasticNetCV(l1_ratio=0.5, **EXACT).fit(TABLE, TARGET)
    assert_allclose(ours.criterion_[:100], theirs.mse_path_.mean(axis=1), rtol=1e-6)
    assert ours.criterion_.min() < ours.criterion_[99]


@row("LogisticRegression(")
def test_logistic_regression():
    table, is_high = 20 * TABLE[:100], TARGET[:100] > 140
    theirs = linear_model.LogisticRegression(alpha=2, l1_ratio=0.5, solver="saga", **EXACT)
    ours = SparseClassifier(2 / len(table), 0.5).fit(table, is_high)
    assert_same(ours.predict_proba(table), theirs.fit(table, is_high).predict_proba(table))


@row("Ridge(")
@pytest.mark.parametrize("weights", [None, np.arange(len(TABLE)) % 7])
def test_ridge(weights):
    total = len(TABLE) if weights is None else weights.sum()
    ours = SparseRegressor(2 / total, l1_ratio=0).fit(TABLE, TARGET, weights)
    assert_same(
        ours.predict(TABLE), linear_model.Ridge(2).fit(TABLE, TARGET, weights).predict(TABLE)
    )


@pytest.fixture(params=["stated", "installed"])
def spams(request):
    """A way to call SPAMS on our orientation, or None to use the statement of its problem."""
    if request.param == "stated":
        return None
    if find_spec("spams") is None:
        pytest.skip("SPAMS is not installed")
    import spams

    def call(name, *matrices, **options):
        result = getattr(spams, name)(*(np.asfortranarray(m.T) for m in matrices), **options)
        return (result if isinstance(result, np.ndarray) else result.toarray()).T

    return call


@row("omp(")
def test_order_recursive_omp(spams):
    theirs = (
        spams("omp", X, D, L=5, eps=0.5)
        if spams
        else [ref.omp(x, D, 5, 0.5, least_squares=True) for x in X]
    )
    assert_same(codes(sc.LSOMP(5, max_squared_error=0.5)), theirs)


@row("lasso(X, D, lambda1=a")
@pytest.mark.parametrize("positive", [False, True])
def test_the_penalised_lasso(spams, positive):
    ours = codes(sc.Lasso(0.1, l2=0.2, positive=positive))
    if not spams:
        assert_same(ours, [ref.lasso(x, D, 0.1, 0.2, positive) for x in X])
        return
    theirs = spams("lasso", X, D, lambda1=0.1, lambda2=0.2, pos=positive)
    is_short = np.count_nonzero(ours, axis=1) < N_FEATURES
    assert_same(ours[is_short], theirs[is_short])
    assert np.count_nonzero(theirs, axis=1).max() == N_FEATURES < np.count_nonzero(ours, 1).max()


@row("lasso(X, D, lambda1=e, mode=1)")
def test_the_constrained_lasso(spams):
    def least_norm_within(x, bound):
        alpha = brentq(lambda a: ref.squared_error(x, D, ref.lasso(x, D, a)) - bound, 1e-3, 10)
        return ref.lasso(x, D, alpha)

    theirs = (
        spams("lasso", X, D, lambda1=0.2, mode=1)
        if spams
        else [least_norm_within(x, 0.2) for x in X]
    )
    assert_same(codes(sc.BasisPursuit(max_squared_error=0.2)), theirs)


@row("lassoWeighted(")
def test_the_weighted_lasso(spams):
    weights = np.linspace(0.5, 2, len(D))
    theirs = (
        spams("lassoWeighted", X, D, np.tile(weights, (len(X), 1)), lambda1=0.1)
        if spams
        else [ref.lasso(x, D, 0.1 * weights) for x in X]
    )
    assert_same(codes(sc.Lasso(0.1 * weights)), theirs)


@row("lasso(X, D, lambda1=a, return_reg_path")
def test_the_path_in_spams(spams):
    alphas, path = lasso_path(D.T, X[0])
    theirs = spams("lasso", X, D, lambda1=0.1)[0] if spams else ref.lasso(X[0], D, 0.1)
    assert_same([np.interp(0.1 / N_FEATURES, alphas[::-1], own[::-1]) for own in path], theirs)


@row("cd(")
def test_coordinate_descent(spams):
    first = sparse.csc_matrix((len(D), len(X)))
    theirs = (
        spams("cd", X, D, A0=first, lambda1=0.3, mode=2, itermax=10**4, tol=1e-14)
        if spams
        else [ref.lasso(x, D, 0.3) for x in X]
    )
    assert_allclose(codes(sc.Lasso(0.3, solver="cd")), theirs, atol=1e-4)


@row("ompMask(")
def test_masked_omp(spams):
    mask = np.arange(N_FEATURES) < 9
    masks, bound = np.tile(mask, (len(X), 1)), 0.5 * mask.mean()
    unit_where_observed = D / np.linalg.norm(D[:, mask], axis=1, keepdims=True)
    ours, ours_on_unit = (
        codes(sc.LSOMP(5, max_squared_error=bound), atoms=atoms, observed=masks)
        for atoms in (D, unit_where_observed)
    )
    if not spams:
        assert_same(ours, [ref.omp(x[mask], D[:, mask], 5, bound, least_squares=True) for x in X])
        return
    assert_same(ours_on_unit, spams("ompMask", X, unit_where_observed, masks, L=5, eps=0.5))
    assert np.abs(ours - spams("ompMask", X, D, masks, L=5, eps=0.5)).max() > 0.1


@row("lassoMask(")
def test_the_masked_lasso(spams):
    pairs = [*zip(X, OBSERVED, strict=True)]
    theirs = (
        spams("lassoMask", X, D, OBSERVED, lambda1=0.2)
        if spams
        else [ref.lasso(x[mask], D[:, mask], 0.2 * mask.mean()) for x, mask in pairs]
    )
    ours = [codes(sc.Lasso(0.2 * mask.mean()), x, observed=mask)[0] for x, mask in pairs]
    assert_same(ours, theirs)


@row("trainDL(")
def test_online_learning_in_spams(spams):
    signals, start = planted_signals(), ref.unit_rows(D[:6] + 0.3 * D[6:12])
    options = {"D": np.asfortranarray(start.T), "lambda1": 0.1, "iter": 40, "verbose": False}
    theirs = spams("trainDL", signals, **options) if spams else D[:6]
    ours = sc.DictionaryLearning(6, sc.Lasso(0.1), n_iter=40, init=start, random_state=0)
    assert learning_objective(signals, ours.fit(signals).components_, 0.1) == pytest.approx(
        learning_objective(signals, theirs, 0.1), rel=0.01
    )


@row("trainDL_Memory(")
def test_learning_from_a_memory_map(tmp_path):
    np.save(tmp_path / "signals.npy", planted_signals())
    learner = sc.DictionaryLearning(6, sc.Lasso(0.1), n_iter=5, random_state=0)
    mapped = learner.fit(np.load(tmp_path / "signals.npy", mmap_mode="r")).components_
    assert_same(mapped, learner.fit(planted_signals()).components_)


@row("nmf(")
def test_online_factorisation(spams):
    parts = ref.unit_rows(np.kron(np.eye(3), np.ones(4)))
    signals = np.random.default_rng(0).dirichlet([0.2] * 3, 2000) @ parts
    theirs = spams("nmf", signals, K=3, iter=100) if spams else parts
    ours = sc.DictionaryLearning(3, sc.NNLS(), positive_atoms=True, random_state=0).fit(signals)
    assert (ref.unit_rows(theirs) @ ref.unit_rows(ours.components_).T).max(axis=1).min() > 0.99


@row("nnsc(")
def test_non_negative_sparse_coding(spams):
    parts = ref.unit_rows(np.kron(np.eye(3), np.ones(4)))
    signals = np.random.default_rng(0).dirichlet([0.1] * 3, 2000) @ parts
    theirs = spams("nnsc", signals, K=3, lambda1=0.05, iter=100) if spams else parts
    ours = sc.DictionaryLearning(
        3, sc.Lasso(0.05, positive=True), positive_atoms=True, random_state=0
    )
    assert (ref.unit_rows(theirs) @ ours.fit(signals).components_.T).max(axis=1).min() > 0.99


@row("decompSimplex(")
def test_the_simplex(spams):
    theirs = spams("decompSimplex", X, D) if spams else np.array([ref.simplex(x, D) for x in X])
    assert_allclose(codes(sc.NNLS(sum_to_one=True)) @ D, theirs @ D, atol=1e-4)


@row("archetypalAnalysis(")
def test_archetypes(spams):
    signals = np.vstack([np.random.default_rng(0).dirichlet([1] * 3, 100), np.eye(3)]) @ D[:3]
    theirs = spams("archetypalAnalysis", signals, p=3) if spams else D[:3]
    ours = sc.Archetypes(3, random_state=0).fit(signals).components_
    assert np.abs(theirs[:, None] - ours).max(axis=2).min(axis=1).max() < 0.02


@row("fistaFlat(")
def test_the_sparse_group_lasso(spams):
    groups = np.arange(len(D)) // 4
    options = {"loss": "square", "regul": "sparse-group-lasso-l2", "size_group": 4, "tol": 0.0}
    theirs = (
        spams("fistaFlat", X, D, 0 * X @ D.T, lambda1=0.3, lambda2=0.05, max_it=10**4, **options)
        if spams
        else ref.group_lasso(X, D, groups, 0.15, 0.05, positive=False)
    )
    assert_allclose(codes(sc.GroupLasso(groups, 0.3 / np.sqrt(4), 0.05)), theirs, atol=1e-4)


@row('fistaFlat(..., loss="logistic"')
def test_the_logistic_lasso(spams):
    table, is_high = 20 * TABLE[:100], TARGET[:100] > 140
    if spams:
        options = {"loss": "logistic", "regul": "l1", "lambda1": 0.02, "tol": 0.0, "max_it": 10**4}
        theirs = spams("fistaFlat", 2.0 * is_high[None] - 1, table.T, np.zeros((1, 10)), **options)
    else:
        model = linear_model.LogisticRegression(
            alpha=2, l1_ratio=1, solver="saga", fit_intercept=False, **EXACT
        )
        theirs = model.fit(table, is_high).coef_
    ours = SparseClassifier(0.02, fit_intercept=False).fit(table, is_high)
    assert_allclose(ours.coef_, theirs, atol=1e-4)


@row("proximalFlat(")
def test_a_proximal_operator(spams):
    theirs = spams("proximalFlat", X, regul="l1", lambda1=0.3) if spams else X - X.clip(-0.3, 0.3)
    assert_same(codes(sc.Lasso(0.3), atoms=np.eye(N_FEATURES)), theirs)


@row("sparseProject(")
def test_a_projection_on_the_simplex(spams):
    outside, identity = np.abs(X), np.eye(N_FEATURES)
    theirs = (
        spams("sparseProject", outside, thrs=1.0, mode=1, pos=True)
        if spams
        else [ref.simplex(x, identity) for x in outside]
    )
    assert_same(codes(sc.NNLS(sum_to_one=True), outside, identity), theirs)


@row("somp(")
def test_simultaneous_omp(spams):
    theirs = (
        spams("somp", X, D, list_groups=np.int32([0, 20]), L=5, eps=0.0)
        if spams
        else np.vstack([ref.simultaneous_omp(x, D, x == x, 5, None, True) for x in np.split(X, 2)])
    )
    assert_same(codes(sc.LSOMP(5), joint=np.arange(len(X)) // 20), theirs)


@row("l1L2BCD(")
def test_the_joint_lasso(spams):
    alpha = 0.4 * np.sqrt(20) / 2
    ours = codes(sc.Lasso(alpha), joint=np.arange(len(X)) // 20)
    if not spams:
        correlations = ((X - ours @ D) @ D.T).reshape(2, 20, -1)
        assert_same(np.linalg.norm(correlations, axis=1).max(axis=1), alpha)
        return
    options = {"list_groups": np.int32([0, 20]), "lambda1": 0.4, "itermax": 10**4, "tol": 1e-14}
    assert_allclose(ours, spams("l1L2BCD", X, D, 0 * ours, **options), atol=1e-4)


@row("numThreads")
def test_threads():
    before = threadpool_info()
    for n_threads in (-1, 1, 3):
        assert_same(codes(sc.OMP(3), n_threads=n_threads), codes(sc.OMP(3)))
        assert threadpool_info() == before
