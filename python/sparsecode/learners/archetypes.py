from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from sparsecode._validation import in_memory
from sparsecode.coders import NNLS, Coder
from sparsecode.encoding import encode
from sparsecode.estimator.inputs import streamed_samples
from sparsecode.learners.base import Learner


@dataclass(eq=False, repr=False)
class Archetypes(Learner):
    """Archetypal analysis: atoms are mixtures of the samples, and samples mixtures of the atoms.

    It minimises ‖X − CBX‖², where each row of C and of B is non-negative and sums to one. The
    atoms, BX, end up at the extremes of the data: the pure materials of a spectral scene, say.
    If the samples' convex hull has ``n_atoms`` vertices, the default ``init`` finds them.

    Parameters
    ----------
    n_atoms : int
    {common}
    weights_ : sparse array of shape (n_atoms, n_samples)
        B: what share of each atom each sample is.
    """

    n_iter: int = field(default=200, kw_only=True)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the archetypes of the rows of ``X``. A Dask array is brought into memory."""
        X = in_memory("X", X)
        self._learn(X)
        signals, rows = streamed_samples(self, X, reset=False), np.sort(self._trial["hull_rows"])
        corners, atoms = signals[rows], self.components_
        if issparse(corners):
            features = np.union1d(corners.indices, [0])
            corners, atoms = corners[:, features].toarray(), atoms[:, features]
        shares = encode(atoms, corners, self.coder_, n_threads=self.n_threads)
        self.weights_ = csr_array(
            (shares.data, rows[shares.indices], shares.indptr), (self.n_atoms, signals.shape[0])
        )
        return self

    def _chosen_coder(self) -> Coder:
        return NNLS(sum_to_one=True)
