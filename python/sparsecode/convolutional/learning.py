import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
lazy from dask import delayed

from sparsecode import _core
from sparsecode._core import Fit
from sparsecode._validation import (
    Array,
    as_real_array,
    check_counts,
    check_flag,
    in_memory,
    is_dask_array,
)
from sparsecode.coders import MP, Coder, Lasso
from sparsecode.convolutional.artifacts import mask_artifacts
from sparsecode.convolutional.batches import (
    Batch,
    check_batch,
    has_unequal_shapes,
    is_array_list,
    join_batches,
    map_batches,
    split_list,
)
from sparsecode.convolutional.coding import encode_recordings, reconstruct, score_recordings
from sparsecode.convolutional.preprocessing import (
    Preprocessor,
    choose_channel_weights,
    scale_atom_channels,
)
from sparsecode.convolutional.shapes import (
    checked_signals,
    code_width,
    infer_size,
    size_with_rows,
    with_rows,
)
from sparsecode.estimator.base import DefaultCoderMixin
from sparsecode.learners.base import Learner, Plan
lazy from sparsecode.convolutional.event_table import find_events
lazy from sparsecode.learners.remote import total_of
lazy from sparsecode.parallel.chunks import map_recordings, whole_recordings

# So many values of a Dask array are fetched, to start the atoms and to set alpha.
_MOST_FETCHED = 1 << 23


@dataclass(eq=False, repr=False)
class ConvolutionalLearning(DefaultCoderMixin, Learner):
    """Learn atoms that may stand anywhere in a recording or a picture.

    It starts from the windows of the data that are most like many others. An atom that drifts to
    its window's edge is moved back, and a shifted copy of another is replaced. While it learns,
    codes stop a little short of their optimum; those of ``transform`` are proved optimal.

    Artifacts, saturation and constant padding of recordings are left out of the fit. If the
    channels' noise levels differ, ``channel_weights_`` holds the weights that equalize them.

    Here ``components_`` and an array for ``init`` have shape ``(n_atoms, n_channels, *atom_size)``.

    Parameters
    ----------
    n_atoms : int
    atom_size : int or (height, width)
        It should hold the longest waveform.
    coder : Lasso or MP, optional
        By default a Lasso whose alpha is a fifth of a loud window's norm, or up to half to stay
        above the noise. ``Lasso(alpha=None, ...)`` asks for that alpha too.
    detrend : bool
        Learn from, and code, the signals less their `baseline`.
    {common}
    """

    atom_size: int | Sequence[int]
    coder: Coder | None = None
    detrend: bool = field(default=True, kw_only=True)
    n_iter: int = field(default=40, kw_only=True)

    # What files saved without these attributes mean. Having no annotation, they are no parameters.
    channel_weights_ = None  # type: Array | None
    _is_robust = False
    _list_length = 0

    def fit(self, X: Any, y: Any = None, *, observed: Any = None) -> Self:
        """Learn from signals of shape ``(n_samples, n_channels, *size)``, or a Dask array.

        ``X`` may also be a list of ``(n_channels, *size)`` arrays of unequal sizes. ``observed`` is
        a boolean mask like ``X``. The other values take no part, and may be NaN.
        """
        sides, detrend = self._atom_size(), check_flag("detrend", self.detrend)
        preprocessor, size = Preprocessor(sides, self.n_threads, detrend, is_robust=True), None
        self._list_length = len(X) if has_unequal_shapes(X) else 0
        if self._list_length:
            batches = split_list(X, observed, sides, None)
            size = batches[0].signals.shape[2:]
            # Each loses its own baseline first, so that the joins make no steps.
            detrended = map_batches(partial(_detrend_batch, preprocessor), batches)
            joined = join_batches(detrended, gap=sides[-1])
            X, observed = joined.signals, joined.observed
        batch = check_batch(X, observed, sides, None)
        if observed is not None and is_dask_array(batch.signals):
            raise ValueError("observed cannot be used to learn from a Dask array")
        self._sample_batch = batch  # It lasts only as long as the fit, and is never saved.
        try:
            self._learn(batch.signals)
        finally:
            del self._sample_batch
        self._size: tuple[int, ...] = size or self._size
        return self

    def fit_transform(self, X: Any, y: Any = None, *, observed: Any = None) -> Any:
        """Learn from the signals, and return their codes."""
        return self.fit(X, observed=observed).transform(X, observed=observed)

    def transform(self, X: Any, observed: Any = None) -> Any:
        """Code signals of any size, less their `baseline`, as `encode` does.

        A list of arrays gives a list of codes, if its sizes or those of the fit are unequal.
        """
        check_is_fitted(self)
        options = self.components_, self.coder_, self._get_preprocessor()
        return self._map_input(
            lambda batch: encode_recordings(batch.signals, batch.observed, *options), X, observed
        )

    def find_events(self, X: Any, *, observed: Any = None) -> Array:
        """Return the events that stand above the noise, sorted by recording and position.

        An event may overlap an end or a gap. Artifacts and constant padding give none.

        Parameters
        ----------
        X, observed
            As in `fit`.

        Returns
        -------
        events : structured array of shape (n_events,)
            ``recording`` and ``atom`` are indices. ``position`` is that of the atom's first sample,
            which is negative if it starts before the recording, and ``peak`` that of its largest.
            In images, both are (row, column). ``amplitude`` is the atom's least-squares multiple.
        """
        check_is_fitted(self)
        shape = self.components_.shape[2:], self.components_.shape[1]
        if has_unequal_shapes(X):
            batches: Iterable[Batch] = split_list(X, observed, *shape)
        else:
            batch = check_batch(X, observed, *shape)
            batches = map(batch.select, range(len(batch.signals)))
        is_positive = getattr(self.coder_, "positive", False)
        return find_events(batches, self.components_, self._get_preprocessor(), is_positive)

    def inverse_transform(self, X: Any, size: int | Sequence[int] | None = None) -> Any:
        """Rebuild signals, less their baseline, from codes or from a list of them.

        A recording's length follows from its code. An image's ``size`` is by default the fit's.
        """
        check_is_fitted(self)
        if isinstance(X, list) and all(map(issparse, X)):
            return [self.inverse_transform(code, size)[0] for code in X]
        if size is None:
            size = infer_size(np.shape(X), self.components_) or self._size
        return reconstruct(X, self.components_, size, n_threads=self.n_threads)

    def baseline(self, X: Any, *, observed: Any = None) -> Any:
        """Return the offset, slow drift and hum that are left out of the codes, shaped like ``X``.

        The drift is lines through robust means of windows three atoms long. All is zero without
        ``detrend``, and at the values that are not observed.
        """
        preprocessor = replace(self._get_preprocessor(), channel_weights=None)

        def compute_baseline(batch: Batch) -> Array:
            return np.where(batch.get_mask(), batch.signals, 0) - preprocessor.apply(batch)

        result = self._map_input(compute_baseline, in_memory("X", X), observed)
        return [part[0] for part in result] if isinstance(result, list) else result

    def _map_input(self, function: Callable[[Batch], Any], X: Any, observed: Any) -> Any:
        """Return the function's result for an array, or a list of those for a list's recordings."""
        n_channels = self.components_.shape[1] if hasattr(self, "components_") else None
        if has_unequal_shapes(X) or (self._list_length and is_array_list(X)):
            return map_batches(function, split_list(X, observed, self._atom_size(), n_channels))
        return function(check_batch(X, observed, self._atom_size(), n_channels))

    def _get_preprocessor(self) -> Preprocessor:
        detrend = check_flag("detrend", self.detrend)
        is_robust = self._is_robust or not hasattr(self, "components_")
        return Preprocessor(
            self._atom_size(), self.n_threads, detrend, is_robust, self.channel_weights_
        )

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: part for name, part in super().__getstate__().items() if name != "_sample_batch"
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return code_width(self._size, self.components_)

    def _compute_scores(self, X: Any, observed: ArrayLike | None = None) -> tuple[Any, np.dtype]:
        preprocessor = self._get_preprocessor()
        options = self.components_, copy.copy(self.coder_)

        def score_batch(batch: Batch) -> tuple[Any, np.dtype]:
            if is_dask_array(batch.signals):
                scores: Any = map_recordings(
                    score_recordings,
                    batch.signals,
                    batch.observed,
                    *options,
                    preprocessor.for_chunks(),
                )
            else:
                scores = score_recordings(batch.signals, batch.observed, *options, preprocessor)
            return scores[:, 0], batch.signals.dtype

        result = self._map_input(score_batch, X, observed)
        if isinstance(result, list):
            return np.concatenate([scores for scores, _ in result]), result[0][1]
        return result

    def _default_coder(self) -> Coder:
        return Lasso(alpha=None)

    def _atom_size(self) -> tuple[int, ...]:
        sides = check_counts("atom_size", self.atom_size)
        if len(sides) > 2:
            raise ValueError(f"atom_size must be a length or (height, width), got {self.atom_size}")
        return sides

    def _checked_signals(self, X: Any, observed: ArrayLike | None, *, reset: bool) -> Any:
        sides = self._atom_size()
        if not reset and sides != self.components_.shape[2:]:
            raise ValueError(f"atom_size is {sides}, but the fit so far has another")
        signals = checked_signals(X, sides, None if reset else self.components_.shape[1])
        if len(signals) == 0:
            raise ValueError(f"X has shape {signals.shape}; it must have at least one sample")
        self._size = signals.shape[2:]
        self.n_features_in_ = signals.shape[1]
        self._type = "float32" if signals.dtype == np.float32 else "float64"
        return signals

    def _first_fit(self, atom_shape: tuple[int, ...]) -> Fit:
        self._is_robust, self.channel_weights_ = True, None
        return super()._first_fit((atom_shape[0], *self._atom_size()))

    def _prepare_fit(self, signals: Any, is_new: bool) -> Coder:
        batch, coder = self._sample_batch, self._chosen_coder()
        if is_dask_array(signals):
            batch = Batch(_fetch_sample(signals, self._atom_size()))
        batch = self._sample_batch = mask_artifacts(batch, self._get_preprocessor())
        if is_new and signals.shape[1] > 1 and signals.ndim == 3:
            self.channel_weights_ = choose_channel_weights(self._get_preprocessor(), batch)
        if isinstance(coder, Lasso) and coder.alpha is None:
            recordings = self._get_preprocessor().open(batch)
            coder.alpha = recordings.suggested_alpha(size_with_rows(self._atom_size()))
        return coder

    def _score_restart(self, X: Any, observed: ArrayLike | None) -> float:
        """Artifacts must not choose among the restarts. A Dask array's sample stands for it."""
        return self._score(self._sample_batch.signals, self._sample_batch.observed)

    def _run(
        self, signals: Any, method: SimpleNamespace, start: Fit, plan: Plan, is_single: bool
    ) -> Fit:
        preprocessor, coder = self._get_preprocessor(), method.coder
        if isinstance(coder, MP) and self._list_length:
            # The recordings are joined, so they share the sum of their limits.
            limits = {name: getattr(coder, name) for name in ("n_nonzero", "max_squared_error")}
            coder = MP(
                **{name: value and value * self._list_length for name, value in limits.items()}
            )
        if is_dask_array(signals):
            chunks = whole_recordings(signals).to_delayed().ravel()

            def summarise(atoms: Array, _iteration: int) -> _core.Sums:
                options = [
                    delayed(part, traverse=False)
                    for part in (self._shaped(atoms), coder, preprocessor.for_chunks())
                ]
                parts = [delayed(_summarise_chunk)(chunk, *options) for chunk in chunks]
                return total_of(parts, len(atoms))

            plan.remote_sums = summarise
        if self.channel_weights_ is not None and np.size(start.atoms):
            start = start._replace(atoms=preprocessor.weight_atoms(self._shaped(start.atoms))[0])
        return preprocessor.open(self._sample_batch).learn(
            size_with_rows(self._atom_size()), coder, start, plan
        )

    def _shaped(self, atoms: Array) -> Array:
        return atoms.reshape(self.n_atoms, -1, *self._atom_size())

    def _keep(self, fit: Fit, coder: Coder) -> None:
        super()._keep(fit, coder)
        atoms = self._shaped(self.components_)
        if self.channel_weights_ is not None:
            atoms = scale_atom_channels(atoms, 1 / self.channel_weights_)[0]
        self.components_ = atoms.astype(self._type)


def _fetch_sample(signals: Any, atom_size: Sequence[int]) -> Array:
    """Return recordings from all over a Dask array."""
    signals = signals[:: 1 + signals.size // _MOST_FETCHED]
    length = signals.shape[-1] * _MOST_FETCHED // max(signals.size, 1)
    return as_real_array("X", signals[..., : max(length, 4 * atom_size[-1])])


def _detrend_batch(preprocessor: Preprocessor, batch: Batch) -> Batch:
    batch = mask_artifacts(batch, preprocessor)
    dtype = np.float32 if batch.signals.dtype == np.float32 else float
    return Batch(preprocessor.apply(batch).astype(dtype), batch.observed)


def _summarise_chunk(
    chunk: Array, atoms: Array, coder: Coder, preprocessor: Preprocessor
) -> _core.Sums:
    return preprocessor.open(mask_artifacts(Batch(chunk), preprocessor)).summarise(
        with_rows(atoms), coder
    )
