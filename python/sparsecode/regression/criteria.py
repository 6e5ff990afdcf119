"""Akaike's and the Bayesian information criterion, and Mallows's Cp, for penalised fits."""

import math

import numpy as np
from scipy.special import chdtri

from sparsecode._validation import Array
from sparsecode.regression.grids import path_grid
from sparsecode.regression.problem import Fits, LinearProblem
from sparsecode.regression.svd import compute_pseudoinverse, least_squares, singular_values

# A share of the targets' variance that is mere rounding.
_ROUNDING = 1e-24
# Least squares needs a sparse design as a dense one, unless it can be compressed.
_MOST_SPARSE_FEATURES = 2000
# The probability that the noise variance exceeds its upper confidence bound.
_VARIANCE_BOUND_LEVEL = 1e-3
_PILOT_ALPHA_COUNT = 30


def estimate_noise(problem: LinearProblem, need: str, remedy: str) -> tuple[float, int]:
    """Return the residual variance of least squares, and its degrees of freedom."""
    n, p = problem.n_samples, len(problem.usable_features)
    cause = f"{n} samples are too few for {p} features"
    if problem.is_sparse and p > _MOST_SPARSE_FEATURES:
        cause = f"a sparse X of over {_MOST_SPARSE_FEATURES} features is too large for that"
    elif n - problem.fit_intercept > p:
        design, targets, _, loss_left_out = problem.reduced(problem.usable_features)
        squared_error, rank = least_squares(design, targets)
        loss = squared_error / problem.n_outputs + loss_left_out
        if loss > _ROUNDING * np.square(problem.spreads[1]).mean():
            residual_dof = n - problem.fit_intercept - rank
            return loss * n / residual_dof, residual_dof
        cause = "least squares fits y exactly"
    raise ValueError(
        f"{need} needs the noise variance, which cannot be estimated, as {cause}; {remedy}"
    )


def estimate_noise_for_criteria(problem: LinearProblem, name: str) -> float:
    """Return a noise variance that is not too small by chance, which would favor large models.

    Least squares is used if it leaves as many degrees of freedom as it takes. Otherwise its
    estimate is raised, within its confidence interval, to the residual variance of the Lasso that
    Cp selects under that same variance (compare Reid, Tibshirani and Friedman, 2016).
    """
    min_variance, residual_dof = estimate_noise(
        problem, f"alpha={name!r}", "pass noise_variance, or use alpha='cv'"
    )
    n, total_dof = problem.n_samples, problem.n_samples - problem.fit_intercept
    if 2 * residual_dof >= total_dof:
        return min_variance
    pooled_dof = residual_dof * problem.n_outputs
    variance = min_variance * pooled_dof / chdtri(pooled_dof, 1 - _VARIANCE_BOUND_LEVEL)
    fits = problem.path(path_grid(problem, 1, _PILOT_ALPHA_COUNT), 1)
    sizes = np.diff(fits.coefs.indptr) / problem.n_outputs
    while True:
        best = np.argmin(n * fits.losses / variance + 2 * sizes)
        residual_variance = n * fits.losses[best] / max(total_dof - sizes[best], residual_dof)
        if residual_variance >= variance:
            return max(variance, min_variance)
        variance = residual_variance


class Criterion:
    """Scores fits by their errors, and a price for each degree of freedom."""

    def __init__(self, name: str, problem: LinearProblem, noise_variance: float) -> None:
        self._name, self._problem, self.noise_variance = name, problem, noise_variance

    def scored(self, fits: Fits, l1_ratio: float) -> Fits:
        count, variance = self._problem.n_samples * self._problem.n_outputs, self.noise_variance
        constant = -count if self._name == "cp" else count * math.log(2 * math.pi * variance)
        price = math.log(self._problem.n_samples) if self._name == "bic" else 2
        freedoms = self._freedoms(fits, l1_ratio)
        return fits._replace(scores=constant + count * fits.losses / variance + price * freedoms)

    def _freedoms(self, fits: Fits, l1_ratio: float) -> Array:
        """Return the trace of each fit's hat matrix. For the Lasso, that is its count."""
        problem, coefs = self._problem, fits.coefs
        freedoms = np.diff(coefs.indptr).astype(float)
        if l1_ratio == 1 and not problem.shares_blocks:
            return freedoms
        support = squares = np.zeros(0)
        for row in np.flatnonzero(freedoms):
            alpha, part = fits.alphas[row], slice(*coefs.indptr[row : row + 2])
            active = coefs.indices[part]
            if problem.shares_blocks or problem.penalty_weights.size:
                freedoms[row] = self._structured_freedom(active, coefs.data[part], alpha, l1_ratio)
                continue
            if not np.array_equal(active, support):
                support, squares = active, singular_values(problem.reduced(active).design) ** 2
            freedoms[row] = np.sum(squares / (squares + alpha * (1 - l1_ratio)))
        return freedoms

    def _structured_freedom(
        self, active: Array, values: Array, alpha: float, l1_ratio: float
    ) -> float:
        """Return trace((G + P)⁻¹·G), where P is the penalty's Hessian (Vaiter and others, 2017)."""
        problem = self._problem
        outputs, features = np.divmod(active, problem.n_features)
        design, _, units, _ = problem.reduced(features)
        gram = design.T @ design * (outputs == outputs[:, None])
        weights = alpha * (problem.penalty_weights[features] if problem.penalty_weights.size else 1)
        labels = (
            problem.feature_groups if problem.feature_groups.size else np.arange(problem.n_features)
        )
        groups, values = labels[features], values * units
        norms = np.sqrt(np.bincount(groups, values**2))[groups]
        bends = weights * l1_ratio * np.sqrt(np.bincount(labels))[groups] / norms
        along = np.outer(values / norms, values / norms) * (groups == groups[:, None])
        hessian = gram + np.diag(weights * (1 - l1_ratio) + bends) - bends * along
        sizes = np.sqrt(np.outer(hessian.diagonal(), hessian.diagonal()))
        return np.sum(compute_pseudoinverse(hessian / sizes) * gram / sizes)
