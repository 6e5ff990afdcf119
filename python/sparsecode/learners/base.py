"""What all learners share: one call into the core's loop, and the work around it."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from inspect import cleandoc
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from tqdm.auto import tqdm

from sparsecode import _core
from sparsecode._core import Fit, Sums
from sparsecode._labels import align_mask
from sparsecode._validation import (
    Array,
    as_mask,
    as_real_array,
    check_count,
    is_dask_array,
    require_finite_rows,
    thread_count,
)
from sparsecode.coders import Coder
from sparsecode.encoding import Dictionary
from sparsecode.encoding.local import warn_of
from sparsecode.estimator.base import CodingTransformer, RandomState, draw_seed
from sparsecode.estimator.inputs import streamed_samples
from sparsecode.io.files import PathLike
from sparsecode.learners.checkpoint import Checkpoint
from sparsecode.learners.monitor import Monitor
from sparsecode.learners.row_blocks import generate_row_blocks
from sparsecode.learners.scoring import ScoreMixin, score_signals
lazy from sparsecode.learners.remote import RemoteSignals, score_lazily

_MOST_COPIED_BYTES = 64 << 20
_LOOP_FIELDS = (
    "trial_atoms",
    "least_cost",
    "has_settled",
    "previous_atoms",
    "momentum",
    "hull_rows",
)

Callback = Callable[[Any], bool | None]

COMMON_PARAMETERS = """
    n_iter : int
        The most iterations.
    tol : float
        Stop once the objective changes by less than this fraction. Zero never stops early.
    init : {"k-means++", "samples", "random"} or array of shape (n_atoms, n_features)
        Start from signals drawn far apart or at random, from noise, or from these atoms.
    n_init : int
        Restart so many times, and keep the fit with the lowest objective on ``X``. An array for
        ``init``, a warm start and ``partial_fit`` run once.
    warm_start : bool
        Go on from the last fit, for ``n_iter`` more iterations.
    callback : callable, optional
        Called with the learner after each iteration. Returning True ends the fit.
    checkpoint : path, optional
        A file that keeps the fit as it goes. If it exists, learning resumes from it.
    random_state : int, optional
        Fixes the result, on any number of threads.
    n_threads : int, optional
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    components_ : array of shape (n_atoms, n_features)
        The best atoms that the fit has seen; or, learning online, its last.
    history_ : array of shape ``(n_iter_,)``
        At each iteration, the mean of ½‖r‖² plus the coder's penalty, before the atoms moved.
    coder_ : Coder
        The coder that ``transform`` uses: that of the fit, until ``coder`` is set again.
    n_iter_ : int"""


@dataclass
class Plan:
    """The core's Training, by the names that the binding reads."""

    n_iter: int
    tol: float = 0.0
    seed: int = 0
    init: str = "samples"
    is_partial: bool = False
    observed: Array | None = None
    callback: Callable[[Callable[[], Fit]], bool] | None = None
    remote_sums: Callable[[Array, int], Sums] | None = None
    n_threads: int = 0


@dataclass(eq=False, repr=False)
class Training:
    """The parameters that every learner has. A learner with more is a dataclass too."""

    n_atoms: int
    _: KW_ONLY
    n_iter: int = 20
    tol: float = 1e-4
    init: str | ArrayLike = "k-means++"
    n_init: int = 1
    warm_start: bool = False
    callback: Callback | None = None
    checkpoint: PathLike | None = None
    random_state: RandomState = None
    n_threads: int | None = None
    verbose: bool = False


class Learner(Training, ScoreMixin, CodingTransformer):
    """The base of the learners. Each has an updater of its own name in the core."""

    _kind: ClassVar[str]
    _trial: Mapping[str, Any] = frozendict()
    # The fit uses the seed `_seed + _restart_index`.
    _restart_index = 0
    # While restarts run, the index, score and fit of the best so far, which a checkpoint saves.
    _restarts: dict[str, Any] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Learner in cls.__bases__:
            cls._kind = cls.__name__
        if cls.__doc__:
            cls.__doc__ = cleandoc(cls.__doc__).replace("{common}", cleandoc(COMMON_PARAMETERS))

    def _chosen_coder(self) -> Coder:
        raise NotImplementedError

    def _coder_for(self, signals: Any) -> Coder:
        return self._chosen_coder()

    def _prepare_fit(self, signals: Any, is_new: bool) -> Coder:
        """Make the choices that depend on the data, and return the coder."""
        return self._coder_for(signals)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn atoms from the rows of ``X``, which may be sparse, mapped or a Dask array."""
        return self._learn(X)

    def _compute_scores(self, X: Any, observed: ArrayLike | None = None) -> tuple[Any, np.dtype]:
        signals = streamed_samples(self, X, reset=False)
        score = score_lazily if is_dask_array(signals) else score_signals
        mask, dictionary = align_mask(observed, X), Dictionary(self.components_)
        return score(signals, mask, dictionary, self.coder_, self.n_threads), signals.dtype

    def _learn(self, X: Any, observed: ArrayLike | None = None, *, partial: bool = False) -> Self:
        goes_on = (partial or self.warm_start) and hasattr(self, "components_")
        signals = self._checked_signals(X, observed, reset=not goes_on)
        check_count("n_atoms", self.n_atoms)
        n_init = check_count("n_init", self.n_init)
        check_callback(self.callback)
        mask = None if observed is None else as_mask(align_mask(observed, X), signals.shape)
        if not partial and (isinstance(signals, np.ndarray) or issparse(signals)):
            self._check_unread_rows(signals, mask)
        # A call that a checkpoint resumes must end where it would have, however far the file got.
        n_before = self.n_iter_ if goes_on else 0
        checkpoint = saved = self._restarts = None
        if self.checkpoint is not None:
            n_before = min(n_before, getattr(self, "_n_iter_asked", n_before))
            checkpoint = Checkpoint(self, None if partial else signals, mask)
            saved = checkpoint.restore(goes_on)
        if goes_on or saved is not None:
            start = self._fit_so_far()
        else:
            start = self._first_fit(signals.shape[1:])
            self._seed, self._restart_index = draw_seed(self.random_state), 0
            if n_init > 1 and isinstance(self.init, str):
                self._restarts = {}
        is_streaming = partial and (goes_on or saved is not None)
        is_single = (self.components_ if is_streaming else signals).dtype == np.float32

        is_new = not goes_on and saved is None
        coder = self.coder_ if is_streaming else self._prepare_fit(signals, is_new)
        method = SimpleNamespace(
            **{**self.get_params(deep=False), "_kind": self._kind, "coder": coder}
        )
        self._resolve_options(method, signals, partial)
        plan = Plan(
            n_iter=n_before + check_count("n_iter", method.n_iter, 0),
            tol=method.tol,
            init=self.init if isinstance(self.init, str) else "samples",
            is_partial=partial,
            observed=mask,
            n_threads=thread_count(self.n_threads),
        )

        def run(start: Fit, is_finished: bool = False) -> tuple[Fit, bool]:
            """Run the current restart. Also return whether the callback ended it."""
            with tqdm(
                initial=len(start.history),
                total=plan.n_iter,
                desc=self._kind,
                disable=partial or not self.verbose,
            ) as bar:
                monitor = Monitor(self, coder, checkpoint, bar)
                restart_plan = replace(
                    plan,
                    n_iter=len(start.history) if is_finished else plan.n_iter,
                    seed=self._seed + self._restart_index,
                    callback=monitor.report_iteration if monitor.is_active else None,
                )
                fit = self._run(signals, method, start, restart_plan, is_single)
            self._keep(fit, coder)
            return fit, monitor.is_stopped

        is_finished = saved is not None and start.has_settled and saved.tol <= self.tol
        fit, is_stopped = run(start, is_finished)
        if self._restarts is not None and not partial:
            start = Fit(self.n_atoms)
            self._record_restart(fit, self._score_restart(X, observed))
            while not is_stopped and self._restart_index + 1 < n_init:
                self._restart_index += 1
                fit, is_stopped = run(start)
                self._record_restart(fit, self._score_restart(X, observed))
            fit = self._restore_best_restart(coder)
        self._restarts = None

        self._n_iter_asked: int = self.n_iter_ if partial else plan.n_iter
        if checkpoint is not None:
            checkpoint.write()
        status_counts = zip_longest(fit.sums.outcomes, start.sums.outcomes, fillvalue=0)
        warn_of(_core.describe_shortfalls([after - before for after, before in status_counts]))
        return self

    def _resolve_options(self, method: SimpleNamespace, signals: Any, partial: bool) -> None:
        """Set the options of ``method`` that depend on the data."""

    def _plan_batches(self, method: SimpleNamespace, signals: Any, partial: bool) -> int:
        """Set ``method.batch_size`` to the one that the fit will use. Return the default n_iter."""
        n_samples = None if partial else signals.shape[0]
        if not (isinstance(signals, np.ndarray) or issparse(signals)):
            signals = self._sample(signals, self.n_atoms, self._seed)
        method.batch_size, n_iter = _core.plan_batches(method, n_samples, signals)
        return n_iter

    def _score_restart(self, X: Any, observed: ArrayLike | None) -> float:
        return self._score(X, observed)

    def _record_restart(self, fit: Fit, score: float) -> None:
        if not self._restarts or score > self._restarts["score"]:
            state = fit._replace(sums=fit.sums._asdict())._asdict()  # type: ignore[arg-type]
            self._restarts = {"index": self._restart_index, "score": score, "fit": state}

    def _restore_best_restart(self, coder: Coder) -> Fit:
        assert self._restarts
        self._restart_index, state = self._restarts["index"], self._restarts["fit"]
        fit = Fit(**state)._replace(sums=Sums(**state["sums"]))
        self._keep(fit, coder)
        return fit

    def _checked_signals(self, X: Any, observed: ArrayLike | None, *, reset: bool) -> Any:
        signals = streamed_samples(self, X, reset=reset)
        if is_dask_array(signals):
            if observed is not None:
                raise ValueError("observed cannot be used to learn from a Dask array")
            return RemoteSignals(signals)
        if isinstance(signals, np.ndarray) and signals.nbytes <= _MOST_COPIED_BYTES:
            return np.ascontiguousarray(signals)  # Each iteration reads the rows again.
        return signals

    def _run(
        self, signals: Any, method: SimpleNamespace, start: Fit, plan: Plan, is_single: bool
    ) -> Fit:
        """Make the one call into the core."""
        if not (isinstance(signals, np.ndarray) or issparse(signals)):
            plan.remote_sums = signals.summariser(method, plan.seed, plan.is_partial)
            signals = self._sample(signals, self.n_atoms, plan.seed)
        return (_core.learn32 if is_single else _core.learn64)(signals, method, start, plan)

    def _sample(self, signals: Any, n_atoms: int, seed: int) -> Any:
        """Return the rows that the core would draw so many atoms from."""
        return signals[_core.starting_rows(signals.shape[0], n_atoms, seed)]

    def _check_unread_rows(self, signals: Any, mask: Array | None) -> None:
        """The core checks what it reads, but a short online fit does not read every row."""
        if getattr(self, "batch_size", None) is None:
            return
        n_samples = signals.shape[0]
        for rows in generate_row_blocks(signals):
            known = None if mask is None else mask[rows]
            require_finite_rows(signals[rows], range(rows.start, n_samples), known)

    def _first_fit(self, atom_shape: tuple[int, ...]) -> Fit:
        if isinstance(self.init, str):
            return Fit(self.n_atoms)
        atoms = as_real_array("init", self.init)
        if atoms.shape != (self.n_atoms, *atom_shape):
            raise ValueError(
                f"init has shape {atoms.shape}; it must be {(self.n_atoms, *atom_shape)}"
            )
        return Fit(self.n_atoms, atoms)

    def _fit_so_far(self) -> Fit:
        if len(self.components_) != self.n_atoms:
            raise ValueError(
                f"n_atoms is {self.n_atoms}, but the fit so far has {len(self.components_)}"
            )
        progress = self.components_, self.history_, self._sparsity, Sums(**self._sums)
        return Fit(self.n_atoms, *progress, **self._trial)

    def _keep(self, fit: Fit, coder: Coder) -> None:
        """Keep the fit in arrays and plain values, as a model file holds it."""
        self.components_ = fit.atoms.reshape(fit.n_atoms, -1)
        self.history_: Array = fit.history
        self.n_iter_: int = len(self.history_)
        self.coder_ = coder
        self._sparsity: Array = fit.sparsity
        self._sums: dict[str, Any] = fit.sums._asdict()
        self._trial = {name: getattr(fit, name) for name in _LOOP_FIELDS}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")


def check_callback(callback: Any) -> None:
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be callable or None, got {callback!r}")
