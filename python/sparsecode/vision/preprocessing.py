"""Transformers that prepare patches for coding."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from sparsecode._validation import Array, check_choice, check_count, check_number
from sparsecode.estimator.inputs import checked_samples
from sparsecode.estimator.transformer import Transformer
from sparsecode.parallel.lapack import multiply_matrices
from sparsecode.parallel.threads import run_interruptibly

_FLOATS = [np.float64, np.float32]
_BLOCK_ROWS = 2048


class PatchTransformer(Transformer):
    """A transformer with an unchecked form, `apply`, for a pipeline's own arrays."""

    def transform(self, X: ArrayLike) -> Array:
        """Transform the rows of ``X``."""
        check_is_fitted(self)
        return self.apply(checked_samples(self, X, reset=False, dtype=_FLOATS))

    def apply(self, patches: Array) -> Array:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class ContrastNormalizer(OneToOneFeatureMixin, PatchTransformer):
    """Take each patch's mean from it, and divide it by √(variance + epsilon).

    Parameters
    ----------
    epsilon : float
        Keeps flat patches weak. The default is the usual 10 grey levels², for pixels from 0 to 1.
    """

    def __init__(self, epsilon: float = 10 / 255**2) -> None:
        self.epsilon = epsilon

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Check ``X``. There is nothing to learn."""
        checked_samples(self, X)
        return self

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array | None:
        """Return the input's feature names, or None if neither they nor a fit give any."""
        if hasattr(self, "n_features_in_"):
            return super().get_feature_names_out(input_features)
        return None if input_features is None else np.asarray(input_features, object)

    def apply(self, patches: Array) -> Array:
        size = patches.shape[1]
        centred = patches - (np.einsum("ij->i", patches) / size)[:, None]
        spreads = np.sqrt(
            np.einsum("ij,ij->i", centred, centred) / size + check_number("epsilon", self.epsilon)
        )
        centred /= np.where(spreads > 0, spreads, 1)[:, None]
        return centred

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class Whitener(ClassNamePrefixFeaturesOutMixin, PatchTransformer):
    """Centre patches, and divide each principal component by √(its variance + epsilon).

    Parameters
    ----------
    method : {"zca", "pca"}
        ZCA turns the result back to the patches' own axes.
    epsilon : float
        Keeps noise from being amplified. The default suits contrast-normalised patches.
    n_components : int, optional
        Keep only the leading components.
    """

    def __init__(
        self, method: str = "zca", epsilon: float = 0.1, n_components: int | None = None
    ) -> None:
        self.method = method
        self.epsilon = epsilon
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the mean and the covariance of the rows of ``X``."""
        method = check_choice("method", self.method, ["zca", "pca"])
        patches = checked_samples(self, X, dtype=_FLOATS)
        mean = patches.mean(axis=0, dtype=float)
        blocks = (patches[rows] - mean for rows in gen_batches(len(patches), _BLOCK_ROWS))
        scatter = sum(multiply_matrices(block.T, block) for block in blocks)
        variances, axes = run_interruptibly(np.linalg.eigh, scatter / len(patches))
        count = (
            None if self.n_components is None else check_count("n_components", self.n_components)
        )
        variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]

        padded = variances.clip(0) + check_number("epsilon", self.epsilon)
        is_present = padded > padded[0] * len(mean) * np.finfo(float).eps
        matrix = axes * (is_present / np.sqrt(np.where(is_present, padded, 1)))
        if method == "zca":
            matrix = multiply_matrices(matrix, axes.T)
        self.mean_, self.matrix_ = mean.astype(patches.dtype), matrix.astype(patches.dtype)
        return self

    @property
    def _n_features_out(self) -> int:
        return self.matrix_.shape[1]

    def apply(self, patches: Array) -> Array:
        shape = len(patches), self.matrix_.shape[1]
        whitened = np.empty(shape, np.result_type(patches, self.matrix_))
        for first in range(0, len(patches), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            run_interruptibly(
                np.matmul, patches[rows] - self.mean_, self.matrix_, out=whitened[rows]
            )
        return whitened
