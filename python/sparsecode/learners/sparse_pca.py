from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from sparsecode import _core
from sparsecode._validation import (
    Array,
    as_matrix,
    as_signals,
    check_choice,
    check_count,
    check_number,
    in_memory,
    is_dask_array,
    require_finite,
    thread_count,
)
from sparsecode.coders import Coder, Ridge
from sparsecode.encoding import Dictionary, encode
from sparsecode.encoding.local import to_csr, warn_of
from sparsecode.estimator.base import CodingTransformer, RandomState, draw_seed
from sparsecode.estimator.geometry import unit_rows
from sparsecode.estimator.inputs import streamed_samples
from sparsecode.learners.base import Callback, Plan, check_callback
from sparsecode.learners.centred import CentredSignals, DenseColumns, SparseColumns
from sparsecode.learners.scoring import ScoreMixin, score_signals
lazy from sparsecode.learners.remote import map_scores


@dataclass(eq=False, repr=False)
class SparsePCA(ScoreMixin, CodingTransformer):
    """Minimise ½‖X − UV‖² + alpha·‖V‖₁ for centred X, with U's columns of norm at most 1.

    This is dictionary learning on the transpose. With more samples than features it needs only
    their scatter matrix, which it adds up in blocks.

    Parameters
    ----------
    n_components : int
    alpha : float
    n_iter, tol, callback, random_state, n_threads, verbose
        As in `DictionaryLearning`.
    init : "svd" or array of shape (n_components, n_features)
        Start from the principal components, or from these loadings.
    n_init : int
        Restart from random rotations of the principal components, and keep the fit with the lowest
        objective. An array for ``init`` runs once.

    Attributes
    ----------
    loadings_ : array of shape (n_components, n_features)
        V.
    components_ : array of shape (n_components, n_features)
        V with rows of unit norm, as in scikit-learn.
    mean_ : array of shape (n_features,)
    history_ : array of shape ``(n_iter_,)``
        The objective at each iteration.
    coder_ : Coder
        The slight ridge regression by which ``transform`` finds scores.
    """

    n_components: int
    alpha: float = 1.0
    _: KW_ONLY
    n_iter: int = 1000
    tol: float = 1e-8
    init: str | ArrayLike = "svd"
    n_init: int = 1
    callback: Callback | None = None
    random_state: RandomState = None
    n_threads: int | None = None
    verbose: bool = False

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the loadings. ``X`` may be sparse, memory-mapped or a Dask array."""
        signals = _load_sparse_chunks(streamed_samples(self, X, reset=True, ensure_min_samples=2))
        alpha = check_number("alpha", self.alpha)
        check_callback(self.callback)
        n_components = check_count("n_components", self.n_components)
        mean = np.asarray(signals.mean(axis=0, dtype=float))
        require_finite("X", mean)
        self.mean_ = mean.astype(np.float32 if signals.dtype == np.float32 else float)
        plan = Plan(check_count("n_iter", self.n_iter, 0), self.tol, draw_seed(self.random_state))
        plan.n_threads = thread_count(self.n_threads)
        centred: CentredSignals
        # So narrow a matrix is no larger than its loadings or its scores.
        if issparse(signals) and n_components < min(signals.shape):
            centred = SparseColumns(signals, mean)
            plan.remote_sums = centred.summariser(alpha, plan.n_threads)
        else:
            dense = signals.toarray() if issparse(signals) else signals
            centred = DenseColumns(dense, mean, n_components)
        features = centred.features
        is_stopped = False

        def report(get_scores: Callable[[], _core.Fit]) -> bool:
            nonlocal is_stopped
            bar.update()
            if self.callback is None:
                return True
            self._keep(
                *_core.sparse_components(features, alpha, get_scores(), replace(plan, n_iter=0))
            )
            is_stopped = self.callback(self) in (True,)
            return not is_stopped

        watched = replace(plan, callback=report) if self.verbose or self.callback else plan
        results = []
        for start in self._generate_starts(centred, plan.seed):
            with tqdm(total=plan.n_iter, desc="SparsePCA", disable=not self.verbose) as bar:
                fit = _core.Fit(n_components, start)
                results.append(_core.sparse_components(features, alpha, fit, watched))
            results = [min(results, key=lambda result: result[0].history.min(initial=np.inf))]
            if is_stopped:
                break
        [(scores, loadings)] = results
        warn_of(_core.describe_shortfalls(scores.sums.outcomes))
        self._keep(scores, loadings)
        return self

    def _keep(self, scores: _core.Fit, codes: tuple[Any, ...]) -> None:
        loadings = to_csr(codes, scores.n_atoms).toarray().T
        self.loadings_ = loadings.astype(self.mean_.dtype)
        self.components_ = unit_rows(loadings).astype(self.mean_.dtype)
        self.history_ = scores.history * self.n_features_in_
        self.n_iter_ = len(scores.history)
        self.coder_ = Ridge(l2=0.01)

    def _generate_starts(self, centred: CentredSignals, seed: int) -> Iterator[Array]:
        """Yield the first scores of each restart. A rotation changes the penalty, not the error."""
        n_init = check_count("n_init", self.n_init)
        if not isinstance(self.init, str):
            yield centred.scores_of(self._check_loadings(self.init))
            return
        check_choice("init", self.init, ["svd"])
        yield (scores := centred.principal_scores(self.n_components))
        rng = np.random.default_rng(seed)
        for _ in range(n_init - 1):
            yield np.linalg.qr(rng.standard_normal((len(scores), len(scores)))).Q @ scores

    def _check_loadings(self, init: ArrayLike) -> Array:
        loadings = as_matrix("init", init, "n_components")
        shape = self.n_components, self.n_features_in_
        if loadings.shape != shape:
            raise ValueError(f"init has shape {loadings.shape}; it must be {shape}")
        return loadings

    def transform(self, X: ArrayLike) -> Array:  # type: ignore[override]
        """Return the dense scores of the rows of ``X``."""
        check_is_fitted(self, "components_")
        signals = _load_sparse_chunks(streamed_samples(self, X, reset=False))
        score = partial(
            encode, D=self.components_, coder=self.coder_, dense=True, n_threads=self.n_threads
        )
        if issparse(signals):
            return score(signals) - score(self.mean_)
        return score(np.asarray(signals) - self.mean_)

    def inverse_transform(self, X: Any) -> Array:
        """Rebuild samples from their scores."""
        return super().inverse_transform(X.toarray() if issparse(X) else X) + self.mean_

    def _compute_scores(self, X: Any, observed: ArrayLike | None = None) -> tuple[Any, np.dtype]:
        signals = streamed_samples(self, X, reset=False)
        n_threads = self.n_threads or 1 if is_dask_array(signals) else self.n_threads
        score = partial(
            _score_centered,
            mean=self.mean_.astype(float),
            dictionary=Dictionary(self.components_.astype(float)),
            coder=self.coder_,
            n_threads=n_threads,
        )
        return map_scores(score, signals) if is_dask_array(signals) else score(
            signals
        ), signals.dtype


def _score_centered(
    signals: Any, mean: Array, dictionary: Dictionary, coder: Coder, n_threads: int | None
) -> Array:
    """Return minus the ridge objective of each row of ``signals - mean``."""
    if not issparse(signals):
        return score_signals(signals - mean, None, dictionary, coder, n_threads)
    # For z = x − mean, the minimum is ½(‖z‖² − c·Dz), and both c and Dz are linear in z.
    signals, atoms = signals.astype(float), dictionary.atoms
    code = partial(encode, D=dictionary, coder=coder, dense=True, n_threads=n_threads)
    explained = (code(signals) - code(mean)) * (signals @ atoms.T - atoms @ mean)
    squared_norms = (signals * signals).sum(axis=1) - 2 * (signals @ mean) + mean @ mean
    return np.minimum(explained.sum(axis=1) - squared_norms, 0) / 2


def _load_sparse_chunks(signals: Any) -> Any:
    """Return a Dask array of sparse chunks as one CSR matrix, and anything else unchanged."""
    if is_dask_array(signals) and issparse(signals._meta):
        return as_signals(in_memory("X", signals))
    return signals
