"""The classifier at the end of the pipeline. It works from the smaller of the two Gram matrices."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from sparsecode import _core
from sparsecode._validation import Array, check_choice, check_flag, check_number, thread_count
from sparsecode.estimator.base import store_parameters
from sparsecode.estimator.inputs import checked_pairs, checked_samples, encode_labels
from sparsecode.parallel.lapack import multiply_matrices
from sparsecode.parallel.threads import map_on_threads, run_interruptibly
from sparsecode.vision.calibration import smoothed_hits
from sparsecode.vision.orthogonal import fit_columns
from sparsecode.vision.ridge import (
    Cholesky,
    IllConditioned,
    Standardized,
    centre_gram,
    left_out_scores,
    scale_factors,
    signs_of,
    streamed_moments,
    upper_inverse,
)
from sparsecode.vision.streaming import evenly_spaced

MOST_FOR_SVM = 10_000
_MOST_FOR_LEAVE_ONE_OUT = 2500
# Ridge penalties to try, as shares of a sample's mean squared norm.
_PENALTY_SHARES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
# Up to these many features, Newton's method is cheap.
_MOST_FOR_NEWTON = 256
# On an ill-conditioned kernel, libsvm may never get its margins right.
_MARGIN_TOLERANCE = 2e-3
_LIBSVM_STEPS_A_SAMPLE = 100


def _penalty_by_gram(gram: Array, labels: Array) -> float:
    """Return the penalty with the best smoothed leave-one-out accuracy, on a centred matrix."""
    is_own = labels[:, None] == np.arange(labels.max() + 1)
    targets = is_own.astype(gram.dtype)
    size = float(np.trace(gram)) / len(gram) or 1.0
    symm = blas.get_blas_funcs("symm", [gram])
    results = []
    for share in _PENALTY_SHARES:
        system = gram + size  # a constant feature, for the intercept
        system.flat[:: len(gram) + 1] += share * size
        inverse = upper_inverse(system)
        scores = targets - symm(1, inverse, targets) / inverse.diagonal()[:, None]
        results.append((smoothed_hits(scores, is_own).mean(), share * size))
    return max(results)[1]


def _penalty_over_spectrum(features: Array, labels: Array) -> float:
    """Return the best penalty by leave-one-out, from the mean's scale down to least squares."""
    centered = np.asarray_chkfinite(features - features.mean(axis=0))
    left, singular, _ = run_interruptibly(np.linalg.svd, centered, full_matrices=False)
    rank = np.sum(singular > 100 * np.finfo(float).eps * singular[0])
    if rank == 0:
        return 1.0
    left, variances = left[:, :rank], singular[:rank] ** 2
    if not 1e-300 < variances[-1] <= variances[0] < 1e300:
        raise ValueError("X is too large or too small for its C to be a number; rescale it")
    is_own = labels[:, None] == np.arange(labels.max() + 1)
    targets = is_own - is_own.mean(axis=0)
    projections, squares = left.T @ targets, left**2
    # What no penalty could fit. Kept apart, it leaves small penalties their digits.
    outside = (1 - 1 / len(left) - squares.sum(axis=1)).clip(0) * (rank < len(left) - 1)
    unfitted = (targets - left @ projections) * (rank < len(left) - 1)

    size = variances.sum() / len(left)
    most, least = _PENALTY_SHARES[-1] * size, min(_PENALTY_SHARES[0] * size, variances[-1] / 100)
    results = []
    for penalty in np.geomspace(most, least, 1 + round(2 * np.log10(most / least))):
        shrinkage = penalty / (variances + penalty)
        residuals = unfitted + (left * shrinkage) @ projections
        scores = is_own - residuals / (outside + squares @ shrinkage)[:, None]
        results.append((smoothed_hits(scores, is_own).mean(), float(penalty)))
    return max(results)[1]


class OneVsRest(ClassifierMixin, BaseEstimator):
    """One classifier for each class against the rest, for features that are many and dense.

    Parameters
    ----------
    C : float or None
        Each minimises ½‖w‖² + C·Σ loss. None chooses it by leave-one-out ridge classification.
    loss : {"squared_hinge", "squared"}
        A support vector machine, for up to 10,000 samples; or ridge regression.
    kernel : {"linear", "intersection"}
        The histogram intersection keeps the training features.
    standardize : bool
        Divide each feature by √(its variance + 1% of the mean variance).
    n_threads : int, optional
    """

    def __init__(
        self,
        C: float | None = None,
        loss: str = "squared",
        kernel: str = "linear",
        standardize: bool = False,
        n_threads: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to the rows of ``X``, which is copied whole only if narrow or ill-conditioned."""
        self._fit(X, y)
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike, folds: Array | None = None) -> Array | None:
        """Fit, and return the left-out scores of the first rows' folds if they come cheaply."""
        features, y = checked_pairs(self, X, y, dtype=[np.float64, np.float32])
        self.classes_, labels = encode_labels(y)
        is_svm = check_choice("loss", self.loss, ["squared_hinge", "squared"]) == "squared_hinge"
        is_linear = check_choice("kernel", self.kernel, ["linear", "intersection"]) == "linear"
        if (is_svm or not is_linear) and len(features) > MOST_FOR_SVM * (1 if is_svm else 2):
            raise ValueError(
                f"{len(features)} samples are too many for loss={self.loss!r} with "
                f"kernel={self.kernel!r}; use 'squared' and 'linear'"
            )
        signs = signs_of(labels, len(self.classes_), features.dtype)
        standardize = check_flag("standardize", self.standardize)
        C = None if self.C is None else check_number("C", self.C, positive=True)
        # A Gram matrix that overflows is found, like any that has lost its digits, and not used.
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = Standardized(features, standardize) if is_linear else None
            if C is None and scaled is not None and scaled.suits_spectrum():
                rows = spread_over_classes(labels, _MOST_FOR_LEAVE_ONE_OUT)
                C = 1 / (2 * _penalty_over_spectrum(scaled.in_double(rows), labels[rows]))
            self.C_ = C
            if scaled is None:
                self.samples_ = features.copy()
            if not (is_svm and is_linear and features.shape[1] <= _MOST_FOR_NEWTON):
                with suppress(IllConditioned):
                    return self._fit_by_gram(features, scaled, labels, signs, is_svm, folds)
            self._fit_orthogonally(features, scaled, labels, signs, is_svm)
        return None

    def _is_linear_ridge(self) -> bool:
        return (self.loss, self.kernel) == ("squared", "linear")

    def _fit_streamed(
        self, first: Array, later: Iterator[Array], labels: Array, folds: Array
    ) -> Array:
        """Fit to blocks of rows, which are not kept, and return the first one's left-out scores."""
        self.classes_, self.n_features_in_ = np.arange(labels.max() + 1), first.shape[1]
        mean, gram, class_sums = streamed_moments(first, later, labels, self.n_threads)
        factors = np.ones_like(mean)
        if check_flag("standardize", self.standardize):
            factors = scale_factors(gram.diagonal().clip(0) / len(labels))
            gram *= factors
            gram *= factors[:, None]

        self.C_ = None if self.C is None else check_number("C", self.C, positive=True)
        if self.C_ is None:
            rows = spread_over_classes(labels[: len(first)], _MOST_FOR_LEAVE_ONE_OUT)
            part = Standardized(first[rows] * factors, False).sample_gram()
            self.C_ = 1 / (2 * _penalty_by_gram(part, labels[rows]))
        gram.flat[:: len(gram) + 1] += 1 / (2 * self.C_)
        factor = Cholesky(gram)
        self.coef_ = factor.solve(2 * (class_sums * factors).T).T * factors
        mean_signs = 2 * np.bincount(labels) / len(labels) - 1
        self.intercept_ = mean_signs.astype(first.dtype) - self.coef_ @ mean
        return self._left_out_in_primal(
            factor, first, lambda rows: (first[rows] - mean) * factors, labels, folds
        )

    def _left_out_in_primal(
        self,
        factor: Cholesky,
        features: Array,
        standardized: Callable[[Array], Array],
        labels: Array,
        folds: Array,
    ) -> Array:
        def unexplained(rows: Array) -> Array:
            return np.eye(len(rows)) - 1 / len(labels) - factor.inverse_between(standardized(rows))

        signs = signs_of(labels[: len(folds)], len(self.classes_), features.dtype)
        residuals = (
            signs - multiply_matrices(features[: len(folds)], self.coef_.T) - self.intercept_
        )
        return left_out_scores(signs, residuals, unexplained, folds)

    def _fit_by_gram(
        self,
        features: Array,
        scaled: Standardized | None,
        labels: Array,
        signs: Array,
        is_svm: bool,
        folds: Array | None,
    ) -> Array | None:
        """Do `_fit`, unless the Gram matrix is too ill-conditioned for its precision."""
        is_dual = is_svm or scaled is None or len(features) <= features.shape[1]
        if scaled is None:
            gram = self._intersections(features, features)
            column_means = centre_gram(gram)
        else:
            gram = scaled.sample_gram() if is_dual else scaled.feature_gram()
        root_of_range = np.sqrt(np.finfo(gram.dtype).max)
        if not 1 / root_of_range < np.trace(gram) < root_of_range:
            raise IllConditioned

        if self.C_ is None:
            rows = spread_over_classes(labels, _MOST_FOR_LEAVE_ONE_OUT)
            part = (
                gram[np.ix_(rows, rows)] if is_dual or scaled is None else scaled.sample_gram(rows)
            )
            self.C_ = 1 / (2 * _penalty_by_gram(part, labels[rows]))
        penalty = 1 / (2 * self.C_)
        gram.flat[:: len(gram) + 1] += penalty

        if is_svm:
            weights, intercept = _support_vectors(gram, signs, penalty, self.n_threads)
        else:
            intercept = signs.mean(axis=0)
            sides = signs - intercept
            sides = sides if is_dual or scaled is None else scaled.transposed_times(sides)
            factor = Cholesky(gram)
            weights = factor.solve(sides)

        if scaled is None:
            self.coef_, self.intercept_ = weights.T, intercept - column_means @ weights
        else:
            self.coef_ = (
                scaled.transposed_times(weights) if is_dual else weights
            ).T * scaled.factors
            self.intercept_ = intercept - self.coef_ @ scaled.mean

        if folds is None or is_svm:
            return None
        if not is_dual and scaled is not None:
            return self._left_out_in_primal(factor, features, scaled.block, labels, folds)

        def unexplained(rows: Array) -> Array:
            units = (rows[:, None] == np.arange(len(labels))).astype(features.dtype)
            return penalty * factor.inverse_between(units) - 1 / len(labels)

        return left_out_scores(signs, penalty * weights, unexplained, folds)

    def _fit_orthogonally(
        self,
        features: Array,
        scaled: Standardized | None,
        labels: Array,
        signs: Array,
        is_svm: bool,
    ) -> None:
        """Fit to the features in double, or to features whose products are the kernel."""
        if scaled is None:
            kernel = self._intersections(features, features)
            variances, axes = run_interruptibly(np.linalg.eigh, np.asarray_chkfinite(kernel, float))
            kept = variances > np.finfo(kernel.dtype).eps * variances[-1]
            roots, axes = np.sqrt(variances[kept]), axes[:, kept]
            columns = axes * roots
        else:
            columns = scaled.in_double()
        if self.C_ is None:
            rows = spread_over_classes(labels, _MOST_FOR_LEAVE_ONE_OUT)
            self.C_ = 1 / (2 * _penalty_over_spectrum(columns[rows], labels[rows]))
        weights, intercept = fit_columns(columns, signs, 1 / (2 * self.C_), is_svm, self.n_threads)
        if scaled is None:
            self.coef_, self.intercept_ = weights.T @ (axes / roots).T, intercept
        else:
            self.coef_ = weights.T * scaled.factors
            self.intercept_ = intercept - self.coef_ @ scaled.mean

    def _intersections(self, features: Array, others: Array) -> Array:
        if features.min() < 0:
            raise ValueError("X has negative values; kernel='intersection' is for histograms")
        return _core.histogram_intersections(features, others, thread_count(self.n_threads))

    def class_scores(self, X: ArrayLike) -> Array:
        """Return one score for each class: about 1 inside it, and −1 outside."""
        check_is_fitted(self)
        features = checked_samples(self, X, reset=False, dtype=[np.float64, np.float32])
        if self.kernel == "intersection":
            features = self._intersections(features, self.samples_)
        return multiply_matrices(features, self.coef_.T) + self.intercept_

    def decision_function(self, X: ArrayLike) -> Array:
        """Return `class_scores`, or with two classes only the second's, as scikit-learn does."""
        scores = self.class_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        """Return the class of the largest score."""
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]


def _support_vectors(
    gram: Array, signs: Array, penalty: float, n_threads: int | None
) -> tuple[Array, Array]:
    """Return libsvm's weights and intercepts, if they are optimal.

    With the penalty on the diagonal of ``gram``, the squared hinge is a hard margin.
    """
    size = float(gram.diagonal().max())
    kernel, penalty = run_interruptibly(np.divide, gram, size, dtype=float), penalty / size
    machine = SVC(
        kernel="precomputed",
        C=1e12,
        # Slacks shrink with the penalty, and errors in the margins must be small beside them.
        tol=np.clip(penalty / 10, 1e-6, _MARGIN_TOLERANCE / 2),
        max_iter=_LIBSVM_STEPS_A_SAMPLE * len(kernel),
    )

    def fit_one(targets: Array) -> tuple[Array, float]:
        fitted = clone(machine).fit(kernel, targets)
        weights = np.zeros(len(kernel))
        weights[fitted.support_] = fitted.dual_coef_[0]
        return weights, fitted.intercept_[0]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fits = map_on_threads(fit_one, signs.T, n_threads)
    weights, intercepts = map(np.transpose, zip(*fits, strict=True))

    excess = signs * (kernel @ weights + intercepts) - 1
    rounding = np.finfo(gram.dtype).eps * np.linalg.norm(weights, axis=0).max()
    error = np.where(weights == 0, -excess, np.abs(excess)).max() + rounding
    if not error < _MARGIN_TOLERANCE:
        raise IllConditioned
    # Where the error outweighs the true slacks, a large C would multiply it: leave no slack.
    stretch = 1 + 2 * error if penalty * np.abs(weights).max() < error else 1
    return (stretch * weights / size).astype(gram.dtype), stretch * intercepts


def spread_over_classes(labels: Array, most: int) -> Array:
    return np.argsort(labels, kind="stable")[evenly_spaced(len(labels), most)]
