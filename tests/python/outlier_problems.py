"""Random regressions with outlying rows, sentinel values and constant columns.

Each fit is compared with feasible points, by objectives that are evaluated in long double. To check
many: ``python tests/python/outlier_problems.py COUNT [FIRST]``.
"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

import sparsecode as sc

DEFECTS = ["outlying rows", "sentinels", "constant columns"]
INTERFACES = ["regressor", "classifier", "coder"]
# Storing the coefficients of a larger row moves its fit by more than the accepted gap.
MAX_PROVABLE_MAGNITUDE = 1e12
# The documented relative gap.
MAX_RELATIVE_EXCESS = 1e-6


@dataclass
class OutlierProblem:
    X: np.ndarray
    targets: np.ndarray
    """One column per output. For a classifier, the one-hot labels."""
    planted: np.ndarray
    outlier_rows: np.ndarray
    magnitude: float
    is_logistic: bool
    has_intercept: bool
    weights: np.ndarray
    groups: np.ndarray
    alpha: float
    l1_ratio: float
    positive: bool

    def compute_objective(self, coefficients, intercepts):
        scores = self.X.astype(np.longdouble) @ coefficients + intercepts
        if not self.is_logistic:
            losses = np.square(self.targets - scores).sum(axis=1) / 2
        else:
            if scores.shape[1] == 1:
                scores = np.c_[np.zeros_like(scores), scores]
            scores -= scores.max(axis=1, keepdims=True)
            losses = np.log(np.exp(scores).sum(axis=1)) - (self.targets * scores).sum(axis=1)
        membership = self.groups == np.unique(self.groups)[:, None]
        squares = membership @ np.square(coefficients)
        norms = np.sqrt(squares if self.is_logistic else squares.sum(axis=1, keepdims=True))
        l1_term = np.sum(np.sqrt(membership.sum(axis=1)) @ norms)
        penalty = self.l1_ratio * l1_term + (1 - self.l1_ratio) * squares.sum() / 2
        return self.weights @ losses / self.weights.sum() + self.alpha * penalty

    def generate_feasible_points(self, rng, coefficients, intercepts):
        """Yield points toward the planted one, and in directions that the outlying rows ignore."""
        null_space = linalg.null_space(self.X[self.outlier_rows] * (coefficients != 0).any(axis=1))
        directions = [
            null_space @ rng.standard_normal((null_space.shape[1], coefficients.shape[1])) * mask
            for mask in (1, (coefficients != 0).any(axis=1, keepdims=True))
        ]
        steps = [
            (sign * direction, 0 * intercepts) for direction in directions for sign in (1, -1)
        ] + [(self.planted - coefficients, -intercepts), (-coefficients, 0 * intercepts)]
        for direction, shift in steps:
            for step_size in (1, 0.1, 0.01):
                point = coefficients + step_size * direction
                yield point.clip(0) if self.positive else point, intercepts + step_size * shift


def make_problem(rng, defect, interface):
    row_count, feature_count = rng.integers(20, 300), rng.integers(3, 13)
    is_logistic, output_count = interface == "classifier", rng.choice([1, 1, 3])
    positive = rng.random() < 0.2
    X = rng.standard_normal((row_count, feature_count))
    planted = rng.integers(-4, 5, (feature_count, output_count)) / 4
    planted *= rng.random((feature_count, 1)) < 0.7
    planted = np.abs(planted) if positive else planted
    rows = rng.choice(row_count, rng.integers(1, 4), replace=False)
    magnitude = 10 ** rng.uniform(3, 12) if rng.random() < 0.9 else 10 ** rng.uniform(12, 38)
    columns = rng.choice(feature_count, rng.integers(1, feature_count + 1), replace=False)
    if defect == "outlying rows":
        X[rows] *= magnitude
    elif defect == "sentinels":
        planted[columns[0]] -= planted[columns].sum(axis=0)
    else:
        X[:, columns[:2]] = np.floor(magnitude) ** rng.choice([0, 0.25])
        planted[columns[:2]], rows, magnitude = 0, rows[:0], 1
    targets = X @ planted + 0.3 * rng.standard_normal((row_count, output_count))
    if defect == "sentinels":
        rows = rng.choice(
            row_count, rng.integers(1, row_count // rng.choice([4, 4, 1.5])), replace=False
        )
        X[np.ix_(rows, columns)] = np.floor(magnitude) * rng.choice([1, -1])
    if is_logistic:
        scores = targets if output_count > 1 else np.c_[0 * targets, targets]
        labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        labels[:3] = np.arange(3) % scores.shape[1]
        targets = np.eye(scores.shape[1])[labels]

    is_coder = interface == "coder"
    has_groups = rng.random() < 0.5 and not (is_coder and output_count > 1)
    has_weights = rng.random() < 0.2 and not is_coder
    return OutlierProblem(
        X,
        targets,
        planted,
        rows,
        magnitude,
        is_logistic,
        has_intercept=rng.random() < 0.8 and not is_coder,
        weights=rng.choice([0.1, 1, 5], row_count) if has_weights else np.ones(row_count),
        groups=np.arange(feature_count) // (rng.integers(2, 4) if has_groups else 1),
        alpha=10 ** rng.uniform(-5, -0.5),
        l1_ratio=1 if is_coder and has_groups else rng.choice([1, 1, 1, 0.5, 0]),
        positive=bool(positive),
    )


def solve_problem(rng, problem, interface):
    """Return the coefficients, with one column per output, and the intercepts."""
    has_groups = problem.groups[1] == 0
    if interface == "coder":
        alpha, signals = problem.alpha * len(problem.X), problem.targets.T
        coder = (
            sc.GroupLasso(problem.groups, alpha, positive=problem.positive)
            if has_groups
            else sc.Lasso(
                alpha * problem.l1_ratio, alpha * (1 - problem.l1_ratio), problem.positive
            )
        )
        joint = np.zeros(len(signals)) if len(signals) > 1 else None
        codes = sc.encode(signals, problem.X.T, coder, joint=joint, dense=True)
        return codes.T, np.zeros(len(signals))
    estimator = (
        sc.regression.SparseClassifier if problem.is_logistic else sc.regression.SparseRegressor
    )
    model = estimator(
        problem.alpha,
        problem.l1_ratio,
        fit_intercept=bool(problem.has_intercept),
        positive=problem.positive,
        feature_groups=problem.groups if has_groups else None,
    )
    y = problem.targets.argmax(axis=1) if problem.is_logistic else problem.targets
    model.fit(sparse.csr_array(problem.X) if rng.random() < 0.2 else problem.X, y, problem.weights)
    return np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_)


def check_problem(seed):
    """Assert that the fit is optimal or reported, and return its outcome."""
    rng = np.random.default_rng(seed)
    defect, interface = DEFECTS[seed % 3], INTERFACES[seed // 3 % 3]
    problem = make_problem(rng, defect, interface)
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        solution = solve_problem(rng, problem, interface)
    if records:
        assert all("could not be proved" in str(record.message) for record in records)
        is_provable = problem.magnitude < MAX_PROVABLE_MAGNITUDE
        return "reported within the limit" if is_provable else "reported past the limit"
    objective = problem.compute_objective(*solution)
    points = problem.generate_feasible_points(rng, *solution)
    excess = objective / min(problem.compute_objective(*point) for point in points) - 1
    assert excess <= MAX_RELATIVE_EXCESS, (defect, interface, problem.magnitude, float(excess))
    return "proved"


def main(count, first=0):
    outcomes = Counter()
    for seed in range(first, first + count):
        try:
            outcomes[check_problem(seed)] += 1
        except AssertionError as error:
            outcomes["failed"] += 1
            print(seed, error, flush=True)
    print(dict(outcomes))
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
