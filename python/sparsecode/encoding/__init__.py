"""Coding signals over a dictionary."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsecode._validation import is_dask_array
from sparsecode.coders import Coder
from sparsecode.encoding.alignment import align_arguments
from sparsecode.encoding.local import Dictionary, solve
lazy from sparsecode.encoding.lazy import encode_lazily

__all__ = ["Dictionary", "encode", "solve"]


def encode(
    X: ArrayLike,
    D: ArrayLike | Dictionary,
    coder: Coder,
    *,
    observed: ArrayLike | None = None,
    joint: ArrayLike | None = None,
    dense: bool = False,
    n_threads: int | None = None,
) -> Any:
    """Find codes such that ``X ≈ codes @ D``.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features) or (n_features,)
        The signals, in any layout or memory-mapped. A Dask array gives a lazy result.
    D : array of shape (n_atoms, n_features), or Dictionary
        The atoms. Coefficients refer to them as given.
    coder : Coder
        How to code, such as ``OMP(n_nonzero=8)`` or ``Lasso(alpha=0.1)``.
    observed : boolean array like X, optional
        True where a value is known; the others may be NaN. For pursuits, LARS, NNLS and the
        Lassos.
    joint : array of shape (n_samples,), optional
        One label for each signal. Those with one label share their atoms. `OMP` and `LSOMP` pick
        them for the whole set, and ``max_squared_error`` bounds its mean. `Lasso`'s penalty becomes
        alpha·Σⱼ‖column j of the set's codes‖.
    dense : bool
        Return a NumPy array, which is quicker if there are few atoms or few zeros.
    n_threads : int, optional
        By default, what OpenMP would use. The codes do not depend on it.

    Returns
    -------
    scipy.sparse.csr_array, or array, of shape (n_samples, n_atoms)
        float32 if both ``X`` and ``D`` are, and otherwise float64.

    Notes
    -----
    Data frames and series are aligned by label: the columns of ``X`` with those of ``D``,
    ``observed`` and ``joint`` with ``X``, and a per-atom ``alpha`` or ``groups`` with the index of
    ``D``. Labels that overlap only in part raise a ValueError. Default or unrelated labels are
    matched by position.

    Examples
    --------
    >>> import sparsecode as sc
    >>> sc.encode([3.0, 0.5], [[1, 0], [0, 1]], sc.Lasso(alpha=1.0)).toarray()
    array([[2., 0.]])
    """
    is_unlabeled = type(D) is np.ndarray or (type(D) is Dictionary and D.axis_labels is None)
    if not (is_unlabeled and type(X) is np.ndarray):
        X, coder, observed, joint = align_arguments(X, D, coder, observed, joint)
    if is_dask_array(X):
        return encode_lazily(X, D, coder, observed, joint, n_threads, dense)
    return solve(X, D, coder, observed, n_threads, joint=joint, dense=dense)[0]
