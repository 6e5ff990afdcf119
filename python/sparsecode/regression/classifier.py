from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from sparsecode._validation import Array
from sparsecode.estimator.base import store_parameters
from sparsecode.estimator.inputs import encode_labels
from sparsecode.regression.inputs import (
    checked_weights,
    linear_scores,
    naming_columns,
    training_data,
)
from sparsecode.regression.penalised import PenalisedModel


class SparseClassifier(ClassifierMixin, PenalisedModel):
    """Logistic regression from ridge to the Lasso, with an intercept. ``X`` may be sparse.

    It minimises the mean logistic loss + alpha·l1_ratio·‖w‖₁ + ½·alpha·(1 − l1_ratio)·‖w‖².
    Past two classes the loss is multinomial, and each class has features of its own.

    Parameters
    ----------
    alpha : float or "cv"
        The penalty. By default it is the one with the least logistic loss on held-out samples.
        Over two features are selected only if a test shows that ``y`` is more than noise.
    l1_ratio, alphas, fit_intercept, standardize, positive, penalty_weights, feature_groups
        As in `SparseRegressor`.
    cv : int, splitter or iterable of splits
        A number of folds is stratified and shuffled, with a fixed seed.
    class_weight : dict or "balanced", optional
    n_threads : int, optional

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : array of shape (n_classes,), or (1,)
    alpha_, l1_ratio_ : float
    standardize_ : bool
        Whether ``alpha_`` applies to standardized features.
    alphas_, criterion_ : arrays
        If alpha was chosen: the candidates at ``l1_ratio_``, and their held-out losses.
    """

    class_weight: Mapping[Any, float] | str | None

    def __init__(
        self,
        alpha: float | str = "cv",
        l1_ratio: float | Sequence[float] = 1.0,
        *,
        alphas: ArrayLike | None = None,
        cv: Any = 5,
        class_weight: Mapping[Any, float] | str | None = None,
        fit_intercept: bool = True,
        standardize: bool | str = "auto",
        positive: bool = False,
        penalty_weights: ArrayLike | None = None,
        feature_groups: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha if need be, and fit. Samples with one label in ``groups`` share a fold.

        Only the ratios of the sample weights matter.
        """
        with naming_columns(X):
            table, labels = training_data(self, X, y)
            classes, numbers = encode_labels(labels)
            weights = self._weights(classes, numbers, checked_weights(sample_weight, len(labels)))
            self.coef_, self.intercept_ = self._fit_outputs(
                table, numbers, weights, groups, is_logistic=True
            )
        self.classes_ = classes
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Return each class's score, or for two classes, the log-odds of the second."""
        scores = linear_scores(self, X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the logarithm of each class's probability."""
        return log_softmax(self._class_scores(X), axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's probability, in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        """Return the most probable class of each row."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def _class_scores(self, X: ArrayLike) -> Array:
        scores = self.decision_function(X)
        return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores

    def _weights(self, classes: Array, numbers: Array, weights: Array | None) -> Array | None:
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):  # "balanced", for a class that has no weight
                factors = compute_class_weight(
                    self.class_weight, classes=classes, y=classes[numbers], sample_weight=weights
                )
            if not np.all(factors >= 0):
                raise ValueError(f"class_weight must be non-negative, got {self.class_weight}")
            weights = np.nan_to_num(factors)[numbers] * (1 if weights is None else weights)
        if weights is not None and len(left := np.unique(numbers[weights > 0])) < 2:
            raise ValueError(
                f"sample_weight and class_weight leave only one class or none, "
                f"{classes[left].tolist()}; there must be at least two"
            )
        return weights
