"""The estimators that take a coder."""

import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from sparsecode._labels import (
    align_axis,
    align_mask,
    find_permutation,
    get_labels,
    require_same_order,
)
from sparsecode._validation import Array, as_matrix, as_real_array, is_dask_array
from sparsecode.coders import OMP, Coder, Lasso, check_coder
from sparsecode.encoding import Dictionary, encode
from sparsecode.estimator.inputs import checked_samples, get_feature_labels, streamed_samples
from sparsecode.estimator.transformer import Transformer
lazy from sparsecode.parallel.chunks import whole_rows

RandomState = int | np.random.RandomState | np.random.Generator | None


def draw_seed(random_state: RandomState) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))


def store_parameters(estimator: BaseEstimator, arguments: dict[str, Any]) -> None:
    """Keep a constructor's arguments as attributes, unchanged, as scikit-learn requires."""
    vars(estimator).update({name: value for name, value in arguments.items() if name != "self"})


def with_no_label(classes: Array, numbers: Array) -> Array:
    """Return the numbered classes, and −1 where the number is, in a type that holds both."""
    if numbers.min(initial=0) >= 0:
        return classes[numbers]
    dtype = (
        classes.dtype
        if classes.dtype.kind in "if"
        else int
        if classes.dtype.kind in "ub"
        else object
    )
    return np.append(classes.astype(dtype), np.array(-1, dtype))[numbers]


class DefaultCoderMixin:
    """For estimators whose ``coder=None`` is a default that nested parameters start from."""

    coder: Coder | None

    def _default_coder(self) -> Coder:
        return OMP()

    def _chosen_coder(self) -> Coder:
        return self._default_coder() if self.coder is None else copy.copy(check_coder(self.coder))

    def __setattr__(self, name: str, value: Any) -> None:
        """A coder that is set after the fit takes over at once: the atoms serve any coder."""
        is_new_coder = name == "coder" and (value is not None or vars(self).get(name) is not None)
        super().__setattr__(name, value)
        if is_new_coder and (fitted := vars(self).get("coder_")) is not None:
            coder = vars(self)["coder_"] = self._chosen_coder()
            if isinstance(coder, Lasso) and coder.alpha is None and isinstance(fitted, Lasso):
                coder.alpha = fitted.alpha

    def set_params(self, **params: Any) -> Any:
        """Set parameters. ``coder__name`` works where the coder is the default, too."""
        names = [name for name in params if name.startswith("coder__")]
        nested = {name.removeprefix("coder__"): params.pop(name) for name in names}
        super().set_params(**params)  # type: ignore[misc]
        if nested:
            self.coder = self._chosen_coder().set_params(**nested)
        return self


class CodingTransformer(ClassNamePrefixFeaturesOutMixin, Transformer):
    """A transformer that codes by ``coder_`` over ``components_``."""

    components_: Array
    coder_: Coder
    n_threads: int | None

    def transform(self, X: ArrayLike, observed: ArrayLike | None = None) -> csr_array:
        """Code the rows of ``X``. ``observed`` is as in `encode`."""
        check_is_fitted(self)
        signals = streamed_samples(self, X, reset=False)
        observed = align_mask(observed, X)
        return encode(
            signals, self.components_, self.coder_, observed=observed, n_threads=self.n_threads
        )

    def inverse_transform(self, X: Any) -> Array:
        """Rebuild signals from their codes. A Dask array gives a lazy result."""
        check_is_fitted(self)
        if is_dask_array(X):
            codes: Any = whole_rows(X)
        elif issparse(X):
            codes = X
        else:
            codes = as_matrix("codes", self._align_codes(X), "n_samples")
        if codes.shape[1] != len(self.components_):
            raise ValueError(
                f"codes has {codes.shape[1]} columns, for {len(self.components_)} atoms"
            )
        atoms = self.components_
        if not is_dask_array(codes):
            return codes @ atoms
        return codes.map_blocks(
            partial(_multiply_codes, atoms=atoms),
            chunks=(codes.chunks[0], atoms.shape[1:]),
            meta=np.empty((0, 0), np.result_type(codes.dtype, atoms)),
        )

    def _align_codes(self, codes: Any) -> Any:
        """Return ``codes`` with its columns, if they have labels, in the order of the atoms."""
        if get_labels(codes, -1) is None:
            return codes
        names = tuple(self.get_feature_names_out())
        return align_axis("codes", codes, -1, "get_feature_names_out()", names)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _multiply_codes(codes: Any, atoms: Array) -> Array:
    return codes @ atoms


class SparseCoder(DefaultCoderMixin, CodingTransformer):
    """`encode` as a transformer. It needs no fitting.

    Parameters
    ----------
    dictionary : array of shape (n_atoms, n_features), or Dictionary
        If it is a data frame, a labeled ``X`` is aligned with its columns, as in `encode`.
    coder : Coder, default ``OMP()``
    n_threads : int, optional
    """

    def __init__(
        self,
        dictionary: ArrayLike | Dictionary,
        coder: Coder | None = None,
        *,
        n_threads: int | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.coder = coder
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Check that ``X`` could be coded."""
        signals = streamed_samples(self, X, reset=True)
        find_permutation("X", get_labels(X, -1), "D's features", get_labels(self.dictionary, -1))
        encode(np.zeros((0, signals.shape[1])), self.dictionary, self._chosen_coder())
        if not is_dask_array(signals):
            checked_samples(self, signals if issparse(X) else X, accept_sparse=True)
        return self

    def transform(self, X: ArrayLike, observed: ArrayLike | None = None) -> csr_array:
        """Code the rows of ``X``. ``observed`` is as in `encode`."""
        if get_labels(X, -1) is None:
            # An unlabeled X could be in the order of either the fit or the dictionary.
            features = get_labels(self.dictionary, -1)
            require_same_order("fit's X", get_feature_labels(self), "D's features", features)
            signals = streamed_samples(self, X, reset=False)
        else:
            if hasattr(self, "n_features_in_"):
                streamed_samples(self, X, reset=False)
            signals = X  # encode needs the labels.
        return encode(
            signals,
            self.dictionary,
            self._chosen_coder(),
            observed=observed,
            n_threads=self.n_threads,
        )

    @property
    def components_(self) -> Array:  # type: ignore[override]
        """The atoms."""
        return as_real_array("dictionary", self.dictionary)

    def _align_codes(self, codes: Any) -> Any:
        atom_labels = get_labels(self.dictionary, 0)
        return align_axis("codes", super()._align_codes(codes), -1, "D's atoms", atom_labels)

    @property
    def coder_(self) -> Coder:  # type: ignore[override]
        """The coder, or its default."""
        return self._chosen_coder()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
