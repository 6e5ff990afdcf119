from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from sparsecode._validation import Array
from sparsecode.estimator.base import store_parameters
from sparsecode.regression.inputs import (
    checked_weights,
    linear_scores,
    naming_columns,
    training_data,
)
from sparsecode.regression.penalised import PenalisedModel


class SparseRegressor(MultiOutputMixin, RegressorMixin, PenalisedModel):
    """Linear regression from ridge to the Lasso, with an intercept. ``X`` may be sparse.

    It minimises ‖y − Xw − b‖²/2n + alpha·l1_ratio·‖w‖₁ + ½·alpha·(1 − l1_ratio)·‖w‖².
    The targets of a 2-D ``y`` share their features: ‖w‖₁ is then the sum, over the features, of
    the norm of each one's coefficients.

    Parameters
    ----------
    alpha : float, "cv", "aic", "bic" or "cp"
        The penalty, or how to choose it. For the Lasso, the criteria choose among the exact knots.
        Over two features are selected only if a test shows that ``y`` is more than noise.
    l1_ratio : float or list of floats
        A list is chosen from along with alpha.
    alphas : array or int, optional
        The penalties to choose among, or how many a geometric grid starts with; by default 100.
        The grid is continued downwards while a smaller penalty could do better.
    cv : int, splitter or iterable of splits
        A number of folds is shuffled, with a fixed seed.
    noise_variance : float, optional
        For the criteria. By default it is estimated by least squares, which needs more samples
        than features.
    fit_intercept : bool
    standardize : bool or "auto"
        Penalise the features as if each had unit variance. ``coef_`` stays in their own units.
        "auto" is False if ``alpha`` is a number or ``alphas`` an array, and otherwise True. For
        mostly zero features in one unit, or unequal ``penalty_weights``, it takes the better.
    positive : bool
        Keep the coefficients from being negative.
    penalty_weights : array of shape (n_features,), optional
        What each feature's penalty is multiplied by. Zero leaves a feature unpenalised, and
        ``inf`` excludes it.
    feature_groups : array of shape (n_features,), optional
        Features with one label enter and leave together: ‖w‖₁ becomes Σ √(size of g)·‖w_g‖.
    n_threads : int, optional

    Attributes
    ----------
    coef_ : array of shape (n_features,), or (n_targets, n_features)
    intercept_ : float, or array of shape (n_targets,)
    alpha_, l1_ratio_ : float
    standardize_ : bool
        Whether ``alpha_`` applies to standardized features.
    alphas_, criterion_ : arrays
        If alpha was chosen: the candidates at ``l1_ratio_``, and their mean squared errors or
        criteria.
    """

    def __init__(
        self,
        alpha: float | str = "cv",
        l1_ratio: float | Sequence[float] = 1.0,
        *,
        alphas: ArrayLike | None = None,
        cv: Any = 5,
        noise_variance: float | None = None,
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
            table, targets = training_data(self, X, y, y_numeric=True, multi_output=True)
            weights = checked_weights(sample_weight, len(targets))
            coefs, intercepts = self._fit_outputs(
                table, targets, weights, groups, is_logistic=False
            )
        # As in scikit-learn's Lasso, one column is one target.
        is_single = len(coefs) == 1
        self.coef_ = coefs[0] if is_single else coefs
        self.intercept_ = float(intercepts[0]) if is_single else intercepts
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the fitted values for the rows of ``X``."""
        return linear_scores(self, X)
