"""The learners. Each names its options; the core has its atom update."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Literal, Self

from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsecode import _core
from sparsecode._validation import Array, check_choice, check_number
from sparsecode.coders import OMP, VQ, Coder, Lasso
from sparsecode.estimator.base import DefaultCoderMixin
from sparsecode.learners.base import Learner
from sparsecode.learners.default_alpha import choose_alpha


@dataclass(eq=False, repr=False)
class KSVD(DefaultCoderMixin, Learner):
    """K-SVD: refit each atom in turn, with its coefficients, to the error left without it.

    It keeps a residual and a code in memory for every signal of an iteration.

    Parameters
    ----------
    n_atoms : int
    coder : Coder, default ``OMP()``
    update : {"svd", "approx"}
        The leading singular pair, or one power step towards it.
    batch_size : int, optional
        Learn online, each iteration from this many signals, so that memory follows the batch. An
        atom is held back by its use in earlier batches. ``n_iter`` is by default 20, or as many
        batches as visit every signal. Data that fit in one batch are learnt in full batches.
    {common}
    """

    coder: Coder | None = None
    update: str = "svd"
    batch_size: int | None = None
    n_iter: int | None = field(default=None, kw_only=True)  # type: ignore[assignment]

    def fit(self, X: ArrayLike, y: Any = None, observed: ArrayLike | None = None) -> Self:
        """Learn atoms from the rows of ``X``. Where ``observed`` is False, values are ignored."""
        return self._learn(X, observed)

    def fit_transform(
        self, X: ArrayLike, y: Any = None, observed: ArrayLike | None = None
    ) -> csr_array:
        """Learn atoms, and code ``X`` with them."""
        return self.fit(X, observed=observed).transform(X, observed)

    def score_samples(self, X: ArrayLike, observed: ArrayLike | None = None) -> Array:
        """Return minus the objective of ``coder_`` for each row, on its ``observed`` values."""
        return self._score_samples(X, observed)

    def score(self, X: ArrayLike, y: Any = None, observed: ArrayLike | None = None) -> float:
        """Return the mean of `score_samples`. Greater is better."""
        return self._score(X, observed)

    def _resolve_options(self, method: SimpleNamespace, signals: Any, partial: bool) -> None:
        default_n_iter = self._plan_batches(method, signals, partial)
        if method.n_iter is None:
            method.n_iter = default_n_iter
            if method.batch_size is not None:  # tol must not end the fit before the last batch.
                check_number("tol", method.tol)
                method.tol = 0.0


@dataclass(eq=False, repr=False)
class MOD(DefaultCoderMixin, Learner):
    """The method of optimal directions: a least-squares update of all atoms at once.

    Parameters
    ----------
    n_atoms : int
    coder : Coder, default ``OMP()``
    {common}
    """

    coder: Coder | None = None


@dataclass(eq=False, repr=False)
class DictionaryLearning(DefaultCoderMixin, Learner):
    """Minimise the mean of ½‖r‖² + alpha·‖c‖₁ over codes, and over atoms of norm at most 1.

    With `NNLS` and ``positive_atoms``, it is a non-negative matrix factorisation.

    Parameters
    ----------
    n_atoms : int
    coder : Coder, optional
        By default a Lasso whose alpha is min(0.3, 1.2/√n_features) times the signals'
        root-mean-square norm, or times 1.1 of that about their mean if less. Empty rows and
        outliers do not count. ``Lasso(alpha=None, ...)`` asks for that alpha too.
    batch_size : int, None or "auto"
        Learn online, each iteration from this many signals. None alternates over all of them, as
        does any size that holds all of ``X``. "auto" is None for `NNLS` and for up to 2,048
        signals, and otherwise 512. Except with `NNLS`, extreme outliers keep a fit online, where
        their weight is limited.
    positive_atoms : bool
        Keep the atoms non-negative.
    {common}
    """

    coder: Coder | None = None
    batch_size: int | Literal["auto"] | None = "auto"
    positive_atoms: bool = False
    n_iter: int = field(default=300, kw_only=True)

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from one more batch, of any size. Each signal counts alike."""
        return self._learn(X, partial=True)

    def _default_coder(self) -> Coder:
        return Lasso(alpha=None)

    def _resolve_options(self, method: SimpleNamespace, signals: Any, partial: bool) -> None:
        if isinstance(method.batch_size, str):
            check_choice("batch_size", method.batch_size, ["auto"])
            method.batch_size = _core.AUTOMATIC
        self._plan_batches(method, signals, partial)

    def _coder_for(self, signals: Any) -> Coder:
        coder = self._chosen_coder()
        if isinstance(coder, Lasso) and coder.alpha is None:
            coder.alpha = choose_alpha(signals, self.n_atoms, self._seed)
        return coder


class SphericalKMeans(Learner):
    """Gain-shape k-means: each signal is a multiple of one unit atom. Updates are damped.

    Parameters
    ----------
    n_atoms : int
    {common}
    """

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from one more batch, of any size. Each signal counts alike."""
        return self._learn(X, partial=True)

    def _chosen_coder(self) -> Coder:
        return OMP(n_nonzero=1)


class KMeans(Learner):
    """Euclidean k-means: a codebook for `VQ` and `LLC`.

    Parameters
    ----------
    n_atoms : int
    {common}
    """

    def _chosen_coder(self) -> Coder:
        return VQ()
