"""Scores of signals under a fitted learner: minus the coder's objective."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsecode import _core
from sparsecode._validation import Array, as_mask, thread_count
from sparsecode.coders import Coder, check_coder
from sparsecode.encoding import Dictionary
from sparsecode.encoding.local import warn_of


def score_signals(
    signals: Any, observed: Any, dictionary: Dictionary, coder: Coder, n_threads: int | None
) -> Array:
    """Return −(½‖r‖² + the coder's penalty) for each row of an array or a CSR matrix."""
    mask = None if observed is None else as_mask(observed, signals.shape)
    scores, status_counts = _core.score_samples(
        dictionary._core_for(signals), signals, check_coder(coder), mask, thread_count(n_threads)
    )
    warn_of(_core.describe_shortfalls(status_counts))
    return scores


class ScoreMixin:
    """Provides ``score_samples`` and ``score`` from ``_compute_scores``."""

    components_: Array

    def _compute_scores(self, X: Any, observed: ArrayLike | None = None) -> tuple[Any, np.dtype]:
        """Return the float64 score of each sample, and the dtype of ``X``."""
        raise NotImplementedError

    def score_samples(self, X: ArrayLike) -> Array:
        """Return minus the objective of ``coder_`` for each sample: −(½‖r‖² + its penalty).

        The result is lazy if ``X`` is a Dask array.
        """
        return self._score_samples(X, None)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the mean of `score_samples`. Greater is better."""
        return self._score(X, None)

    def _score_samples(self, X: Any, observed: ArrayLike | None) -> Array:
        check_is_fitted(self, "components_")
        scores, dtype = self._compute_scores(X, observed)
        is_single = dtype == self.components_.dtype == np.float32
        return scores.astype(np.float32) if is_single else scores

    def _score(self, X: Any, observed: ArrayLike | None) -> float:
        check_is_fitted(self, "components_")
        scores = np.asarray(self._compute_scores(X, observed)[0])
        if len(scores) == 0:
            raise ValueError("X has 0 samples; it must have at least one to average their scores")
        return float(scores.mean())
