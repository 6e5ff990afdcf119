from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sparsecode._validation import Array
from sparsecode.classifiers.lifting import on_sphere
from sparsecode.estimator.inputs import checked_pairs, checked_samples, encode_labels

_BLOCK_VALUES = 1 << 23


class ResidualClassifier(ClassifierMixin, BaseEstimator):
    """A classifier over rows of unit norm, in which each class owns a block of ``components_``."""

    components_: Array
    atom_classes_: Array
    lift_: Array | None = None

    def _training_set(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """Return the samples and their class numbers, sorted by class."""
        samples, y = checked_pairs(self, X, y, dtype=[np.float64, np.float32])
        self.classes_, numbers = encode_labels(y)
        order = np.argsort(numbers, kind="stable")
        return samples[order], numbers[order]

    def _blocks(self) -> list[slice]:
        edges = np.searchsorted(self.atom_classes_, np.arange(len(self.classes_) + 1))
        return [*map(slice, edges[:-1], edges[1:], strict=True)]

    def _in_batches(self, function: Callable[[Array], Array], X: ArrayLike) -> Array:
        check_is_fitted(self)
        samples = checked_samples(self, X, reset=False)
        size = max(256, _BLOCK_VALUES // sum(self.components_.shape))
        return np.concatenate(
            [
                function(on_sphere(samples[first : first + size], self.lift_))
                for first in range(0, len(samples), size)
            ]
        )

    def _squared_residuals(self, signals: Array, codes: csr_array) -> Array:
        """Return ‖x − cᵢDᵢ‖² for each class i, from each class's small Gram matrix."""
        dense, norms = codes.toarray(), np.einsum("ij,ij->i", signals, signals)
        columns = []
        for block in self._blocks():
            atoms, own = self.components_[block], dense[:, block]
            if len(atoms) < signals.shape[1]:
                columns.append(
                    norms
                    + np.einsum("ij,ij->i", own @ (atoms @ atoms.T) - 2 * signals @ atoms.T, own)
                )
            else:
                columns.append(np.square(signals - codes[:, block] @ atoms).sum(axis=1))
        return np.transpose(columns).clip(0)

    def _costs(self, signals: Array) -> Array:
        raise NotImplementedError

    def decision_function(self, X: ArrayLike) -> Array:
        """Return each class's negated cost. With two classes, the second's lead over the first."""
        costs = self._in_batches(self._costs, X)
        return costs[:, 0] - costs[:, 1] if costs.shape[1] == 2 else -costs

    def predict(self, X: ArrayLike) -> Array:
        """Return the class of least cost."""
        best = self._in_batches(self._costs, X).argmin(axis=1)
        return self.classes_[best]
