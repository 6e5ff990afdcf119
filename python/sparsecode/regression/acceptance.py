"""The acceptance test of an automatically selected model, and its fallback.

The minimum of a noisy criterion often lies at a large model even if ``y`` is pure noise. So such a
model is accepted only if a test rejects the hypothesis that no feature has an effect.
"""

import math
import sys
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import betainc, chdtrc, chdtri, gammaln

from sparsecode._validation import Array
from sparsecode.regression.problem import EXACT_FIT_RATIO, LARGE_SIZE, Fits, LinearProblem, Split
from sparsecode.regression.svd import singular_values

# A model with at most this many penalized features needs no test.
_MAX_UNTESTED_FEATURES = 2
# A bound on the probability that pure noise passes the score test, or the training-loss test.
_TEST_LEVEL = 1e-3
# The permutation test and the dense test count only beside a moderate held-out gain. They accept
# a model with at most this many penalized features for each sample.
_MAX_FEATURES_PER_SAMPLE = 0.4
_PERMUTATION_COUNT, _PERMUTATION_TEST_LEVEL, _DENSE_TEST_LEVEL = 199, 0.05, 0.02
# Thresholds for the decrease in held-out deviance. Pure noise exceeds the first in about 10% of
# simulations, and the last in about 0.1%.
_WEAK_GAIN, _MODERATE_GAIN, _STRONG_GAIN = 4, 9, 24
# The training-loss test also tries least squares on subsets of up to this size.
_MAX_TESTED_SUBSET_SIZE = 8
_MAX_GAUSSIAN_KURTOSIS = 4.5
# A χ² has a positive skewness. At this one it is nearly Gaussian.
_MIN_SKEWNESS = 0.01


def select_fit(
    problem: LinearProblem,
    fits: Fits,
    best_index: int,
    cross_validate: Callable[[], Array],
    get_splits: Callable[[], Sequence[Split]],
) -> int:
    """Return ``best_index`` if it is accepted, and otherwise the best of the first, small models.

    ``fits`` starts from the model with no penalized feature. So do the held-out losses that
    ``cross_validate`` returns; it is called only if no single feature is significant.
    """
    null_size = _count_features(problem, fits, 0)
    max_size = null_size + _MAX_UNTESTED_FEATURES
    best_size = _count_features(problem, fits, best_index)
    if best_size <= max_size or _passes_score_test(problem):
        return best_index
    gain = _compute_deviance_gain(problem, cross_validate(), get_splits())
    max_size = max(max_size, null_size + _compute_supported_size(problem, fits, gain))
    if best_size <= max_size:
        return best_index
    end = next(i for i in range(best_index + 1) if _count_features(problem, fits, i) > max_size)
    return int(fits.scores[:end].argmin())


def compute_log_p_value(problem: LinearProblem, fits: Fits, base_index: int = 0) -> float:
    """Test whether any later fit improves on fit ``base_index`` by more than noise features would.

    Each fit has the p-value of its F-test or likelihood-ratio test, times the number of subsets of
    its size. Returns the logarithm of the smallest.
    """
    sizes = np.array([_count_features(problem, fits, i) for i in range(len(fits.losses))])
    n = problem.count_effective_samples()
    base_size, base_loss = int(sizes[base_index]), fits.losses[base_index]
    residual_dofs = n - problem.fit_intercept - sizes
    is_tested = (sizes > base_size) & (residual_dofs >= 1) & (fits.losses < base_loss)
    added_counts, losses = sizes[is_tested] - base_size, fits.losses[is_tested]
    if problem.is_logistic:
        dofs = added_counts * max(problem.n_outputs - 1, 1)
        p_values = chdtrc(dofs, 2 * n * (base_loss - losses))
    else:
        p_values = betainc(residual_dofs[is_tested] / 2, added_counts / 2, losses / base_loss)
    log_counts = compute_log_binomial(len(problem.usable_features) - base_size, added_counts)
    return float(np.min(np.log(np.maximum(p_values, sys.float_info.min)) + log_counts, initial=0))


def has_heavy_tails(problem: LinearProblem) -> bool:
    """Whether ``y`` has outliers. Rare features can fit those, so the training loss misleads."""
    return problem.compute_target_kurtosis() > _MAX_GAUSSIAN_KURTOSIS


def compute_log_binomial(count: int, sizes: Array) -> Array:
    """Return the logarithm of the number of subsets of each size among ``count`` features."""
    return gammaln(count + 1) - gammaln(sizes + 1) - gammaln(np.maximum(count - sizes, 0) + 1)


def compute_dense_p_value(problem: LinearProblem) -> float:
    """Test the sum of all features' squared correlations with ``y``, which detects many weak ones.

    Under noise it is a ratio of quadratic forms, approximated by a χ² with the same three moments.
    Returns 1 where that null distribution does not apply, or the SVD would be slow.
    """
    n, dof = problem.n_samples, problem.n_samples - 1
    if (
        not problem.fit_intercept
        or problem.n_outputs > 1
        or problem.penalty_weights.size
        or n * problem.n_features > LARGE_SIZE**2
        or not math.isclose(problem.count_effective_samples(), n)
        or has_heavy_tails(problem)
    ):
        return 1
    design, targets, _, loss_left_out = problem.reduced(problem.usable_features)
    design = design / np.linalg.norm(design, axis=0)
    statistic = np.square(design.T @ targets).sum() / (np.square(targets).sum() + loss_left_out)
    eigenvalues = np.pad(singular_values(design) ** 2, (0, dof))[:dof]
    mean = eigenvalues.mean()
    variance = 2 * eigenvalues.var() / (dof + 2)
    if variance <= sys.float_info.epsilon * mean**2:  # The statistic does not depend on y.
        return 1
    third_moment = 8 * np.mean((eigenvalues - mean) ** 3) / ((dof + 2) * (dof + 4))
    chi2_dof = 8 / max(third_moment / variance**1.5, _MIN_SKEWNESS) ** 2
    quantile = chi2_dof + (statistic - mean) * math.sqrt(2 * chi2_dof / variance)
    return float(chdtrc(chi2_dof, max(quantile, 0)))


def _compute_supported_size(problem: LinearProblem, fits: Fits, gain: float) -> int:
    """Return how many penalized features the held-out ``gain`` supports, with a second test."""
    # The folds may be too small to find an exact fit.
    is_exact_fit = fits.losses[fits.scores.argmin()] <= EXACT_FIT_RATIO * fits.losses[0]
    if gain > _STRONG_GAIN or (
        (gain > _WEAK_GAIN or is_exact_fit) and _passes_training_loss_test(problem, fits)
    ):
        return problem.n_features
    if gain > _MODERATE_GAIN and (
        problem.compute_null_p_value(_PERMUTATION_COUNT) <= _PERMUTATION_TEST_LEVEL
        or compute_dense_p_value(problem) <= _DENSE_TEST_LEVEL
    ):
        return int(_MAX_FEATURES_PER_SAMPLE * problem.n_samples)
    return 0


def _passes_score_test(problem: LinearProblem) -> bool:
    test_count = len(problem.usable_features) * problem.n_outputs
    return bool(problem.null_score_statistic > chdtri(1, _TEST_LEVEL / test_count))


def _passes_training_loss_test(problem: LinearProblem, fits: Fits) -> bool:
    if has_heavy_tails(problem):
        return False
    log_p_value = compute_log_p_value(problem, fits)
    if problem.has_knots:
        # Shrinkage hides a few strong features in few samples, and least squares shows them.
        subsets, _ = problem.subsets(min(_MAX_TESTED_SUBSET_SIZE, problem.n_features))
        log_p_value = min(log_p_value, compute_log_p_value(problem, subsets))
    return log_p_value < math.log(_TEST_LEVEL)


def _compute_deviance_gain(
    problem: LinearProblem, held_out_losses: Array, splits: Sequence[Split]
) -> float:
    """Return twice the held-out log-likelihood ratio of the best model to the first."""
    null_loss, best_loss = np.maximum(
        [held_out_losses[0], held_out_losses.min()], sys.float_info.min
    )
    if problem.is_logistic:
        gain = 2 * (null_loss - best_loss)
    else:
        gain = math.log(null_loss) - math.log(best_loss)
    return float(gain * _count_effective_test_samples(problem, splits))


def _count_features(problem: LinearProblem, fits: Fits, index: int) -> int:
    start, end = fits.coefs.indptr[index : index + 2]
    if problem.n_outputs == 1:
        return int(end - start)
    return len(np.unique(fits.coefs.indices[start:end] % problem.n_features))


def _count_effective_test_samples(problem: LinearProblem, splits: Sequence[Split]) -> float:
    """A sample that is in several test sets counts once."""
    test_counts = np.bincount(np.concatenate([test for _, test in splits]))
    total = sum(problem.count_effective_samples(test) for _, test in splits)
    return float(total * np.count_nonzero(test_counts) / test_counts.sum())
