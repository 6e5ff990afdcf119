import copy
import math
import time
import zlib
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy.sparse import issparse

from sparsecode._labels import require_same_order
from sparsecode._text import escape_text
from sparsecode._validation import Array, is_dask_array
from sparsecode.estimator.inputs import get_feature_labels
from sparsecode.io.files import check_writable
from sparsecode.io.models import load, save
from sparsecode.learners.row_blocks import generate_row_blocks

# These may differ when a fit is resumed, as they do not change the iterations already done.
_FREE_PARAMETERS = {
    "n_iter",
    "tol",
    "callback",
    "checkpoint",
    "n_threads",
    "verbose",
    "warm_start",
    "random_state",
}
# These describe the current call and its configuration, not the progress of the fit.
_UNRESTORED_ATTRIBUTES = {
    "_n_iter_asked",
    "_sklearn_output_config",
    "_metadata_request",
    "_feature_labels",
    "feature_names_in_",
}
# Existing checkpoints of a default DictionaryLearning hold this value in place of "auto".
_SAVED_DEFAULT_BATCH_SIZE = 512
_MOST_OVERHEAD = 0.05
_SAMPLED_ROWS, _SAMPLED_STEPS = 256, 32


class Checkpoint:
    """A learner's state on disk, with enough of the data's identity to refuse another fit's.

    A stream has no ``signals``: each of its batches is new.
    """

    def __init__(self, learner: Any, signals: Any, observed: Array | None) -> None:
        self._learner = learner
        self._path = Path(learner.checkpoint)
        self._description = f"checkpoint {escape_text(self._path)}"
        check_writable(self._path)
        self._identity = {} if signals is None else _identity_of(signals, observed)
        self._next_write = -math.inf

    def restore(self, goes_on: bool) -> Any:
        """Load the saved state into the learner and return it, unless the learner has as much."""
        if not self._path.exists():
            return None
        saved, learner = load(self._path), self._learner
        if type(saved) is not type(learner):
            raise self._mismatch("learner")
        if goes_on and _starts_with(learner.history_, saved.history_):
            return None
        if goes_on and not _starts_with(saved.history_, learner.history_):
            raise self._mismatch("history")

        identity = {name: vars(saved).pop(name) for name in vars(saved).keys() & {"_data", "_crc"}}
        if self._identity and not (identity and identity.items() <= self._identity.items()):
            raise self._mismatch("X or mask")
        parameters = learner.get_params(deep=False)
        is_seed = isinstance(learner.random_state, int | np.integer)
        for name in sorted(
            parameters.keys() - _FREE_PARAMETERS | ({"random_state"} if is_seed else set())
        ):
            if not _is_compatible(name, parameters[name], getattr(saved, name)):
                raise self._mismatch(name)
        if saved.n_features_in_ != learner.n_features_in_:
            raise self._mismatch("number of features")
        require_same_order(
            "X", get_feature_labels(learner), self._description, get_feature_labels(saved)
        )
        names = vars(saved).keys() - parameters.keys() - _UNRESTORED_ATTRIBUTES
        vars(learner).update({name: vars(saved)[name] for name in names})
        return saved

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_write

    def write(self) -> None:
        started = time.monotonic()
        snapshot = copy.copy(self._learner)
        vars(snapshot).update(self._identity)
        save(snapshot, self._path)
        self._next_write = started + (time.monotonic() - started) / _MOST_OVERHEAD

    def _mismatch(self, what: str) -> ValueError:
        return ValueError(
            f"{self._description} is of a fit with another {what}; delete it, or name another file"
        )


def _is_compatible(name: str, value: Any, saved_value: Any) -> bool:
    if name == "batch_size" and value == "auto" and saved_value == _SAVED_DEFAULT_BATCH_SIZE:
        return True
    return np.array_equal(value, saved_value)


def _starts_with(history: Array, start: Array) -> bool:
    return np.array_equal(history[: len(start)], start)


def _identity_of(signals: Any, observed: Array | None) -> dict[str, Any]:
    """Hash some rows, which is cheap on a cluster too, and all that is known of a local array."""
    if len(signals.shape) > 2:  # Recordings are few, and may each be huge.
        grid = np.ix_(*(_spread_over(side, _SAMPLED_STEPS) for side in signals.shape))
        values = signals.vindex[grid] if is_dask_array(signals) else signals[grid]
        return {"_data": joblib.hash((signals.shape, np.asarray(values).tobytes()))}
    rows = _spread_over(signals.shape[0], _SAMPLED_ROWS)
    identity = {"_data": joblib.hash((signals.shape, _known(signals, observed, rows)))}
    if isinstance(signals, np.ndarray) or issparse(signals):
        crc = 0
        for block in generate_row_blocks(signals):
            crc = zlib.crc32(_known(signals, observed, block), crc)
        identity["_crc"] = crc
    return identity


def _spread_over(length: int, count: int) -> Array:
    return np.unique(np.linspace(0, length - 1, count).astype(int))


def _known(signals: Any, observed: Array | None, rows: Array | slice) -> bytes:
    part = signals[rows]
    if observed is not None:
        part = np.where(observed[rows], part.toarray() if issparse(part) else part, np.nan)
    if issparse(part):
        return part.data.tobytes() + np.append(part.indices, part.indptr).astype(np.int64).tobytes()
    return part.tobytes()
