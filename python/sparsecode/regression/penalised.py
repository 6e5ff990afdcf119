"""What the regressor and the classifier share: their penalty, and how its strength is chosen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from sparsecode._validation import Array, check_choice, check_number
from sparsecode.regression.acceptance import select_fit
from sparsecode.regression.criteria import Criterion, estimate_noise_for_criteria
from sparsecode.regression.grids import given_alphas, search_down
from sparsecode.regression.inputs import make_splits
from sparsecode.regression.problem import Fits, LinearProblem, Split
from sparsecode.regression.standardization import list_standardize_candidates

_CRITERIA = ("aic", "bic", "cp")
# How many of a criterion's alphas are cross-validated for its acceptance test.
_VALIDATED_ALPHA_COUNT = 12


class _Candidate(NamedTuple):
    """The fits for one setting of ``standardize`` and ``l1_ratio``, and the one selected."""

    standardize: bool
    l1_ratio: float
    fits: Fits
    selected_index: int


class PenalisedModel(BaseEstimator):
    """A linear model under a penalty that runs from ridge to the Lasso."""

    alpha: float | str
    l1_ratio: float | Sequence[float]
    alphas: ArrayLike | None
    cv: Any
    fit_intercept: bool
    n_threads: int | None
    noise_variance: float | None = None
    standardize: bool | str = False
    positive: bool = False
    penalty_weights: ArrayLike | None = None
    feature_groups: ArrayLike | None = None

    @property
    def penalty(self) -> str:
        """The kind of penalty. By it, `SelectFromModel` keeps all of a Lasso's features."""
        ratio = np.asarray(getattr(self, "l1_ratio_", self.l1_ratio))
        return "l1" if np.all(ratio == 1) else "l2" if np.all(ratio == 0) else "elasticnet"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_outputs(
        self, X: Any, y: Array, weights: Array | None, groups: Any, *, is_logistic: bool
    ) -> tuple[Array, Array]:
        """Choose the penalty, and return a row of coefficients and an intercept for each output."""
        ratios = _checked_ratios(self.l1_ratio)
        if isinstance(self.alpha, str):
            check_choice("alpha", self.alpha, ["cv"] if is_logistic else ["cv", *_CRITERIA])
            alphas = given_alphas(self.alphas)
        else:
            alphas = np.array([check_number("alpha", self.alpha)])
        settings = list_standardize_candidates(
            self.standardize, X, self.penalty_weights, is_alpha_given=alphas is not None
        )
        make_problem = partial(
            LinearProblem,
            X,
            y,
            weights,
            is_logistic=is_logistic,
            fit_intercept=self.fit_intercept,
            positive=self.positive,
            penalty_weights=self.penalty_weights,
            feature_groups=self.feature_groups,
            n_threads=self.n_threads,
        )
        if alphas is not None and not isinstance(self.alpha, str) and len(ratios) == 1:
            fits = make_problem(standardize=settings[0]).path(alphas, ratios[0])
            best = _Candidate(settings[0], ratios[0], fits, 0)
            for stale in ("alphas_", "criterion_"):
                self.__dict__.pop(stale, None)
        else:
            # A criterion ignores cv, and its acceptance test takes the default folds.
            cv = None if self.alpha in _CRITERIA else self.cv
            get_splits = partial(make_splits, cv, X, y, weights, groups, has_classes=is_logistic)
            problems = (make_problem(standardize=setting) for setting in settings)
            best = min(
                self._generate_candidates(problems, ratios, alphas, cache(get_splits)),
                key=lambda candidate: candidate.fits.scores[candidate.selected_index],
            )
            self.alphas_, self.criterion_ = best.fits.alphas, best.fits.scores
        self.standardize_, self.l1_ratio_, fits, index = best
        self.alpha_ = float(fits.alphas[index])
        return fits.coefficients(index), fits.intercepts[index]

    def _generate_candidates(
        self,
        problems: Iterable[LinearProblem],
        l1_ratios: list[float],
        alphas: Array | None,
        get_splits: Callable[[], list[Split]],
    ) -> Iterator[_Candidate]:
        noise_variance = criterion = None
        for problem in problems:
            problem.require_moderate_sizes("alpha")
            if self.alpha in _CRITERIA:
                # Scores are comparable only under one variance.
                noise_variance = noise_variance or self._find_noise_variance(problem)
                criterion = Criterion(str(self.alpha), problem, noise_variance)
            for ratio in l1_ratios:
                fits = self._score_path(problem, ratio, alphas, criterion, get_splits)
                index = int(fits.scores.argmin())
                # The caller's own alphas need not start at the null model, which the test needs.
                if alphas is None:
                    validate = partial(_cross_validate, problem, ratio, fits, criterion, get_splits)
                    index = select_fit(problem, fits, index, validate, get_splits)
                yield _Candidate(problem.standardize, ratio, fits, index)

    def _find_noise_variance(self, problem: LinearProblem) -> float:
        if self.noise_variance is None:
            return estimate_noise_for_criteria(problem, str(self.alpha))
        return check_number("noise_variance", self.noise_variance, positive=True)

    def _score_path(
        self,
        problem: LinearProblem,
        l1_ratio: float,
        alphas: Array | None,
        criterion: Criterion | None,
        get_splits: Callable[[], list[Split]],
    ) -> Fits:
        """Return the fits among which to choose, scored by ``criterion`` or else on the splits."""

        def evaluate_grid(grid: Array) -> Fits:
            if criterion:
                return criterion.scored(problem.path(grid, l1_ratio), l1_ratio)
            return problem.path(grid, l1_ratio, get_splits())

        if alphas is not None:
            return evaluate_grid(alphas)
        if criterion and l1_ratio == 1 and self.alphas is None and problem.has_knots:
            return criterion.scored(problem.knots(), l1_ratio)
        variance = criterion.noise_variance if criterion else None
        return search_down(problem, l1_ratio, self.alphas, evaluate_grid, variance)


def _cross_validate(
    problem: LinearProblem,
    l1_ratio: float,
    fits: Fits,
    criterion: Criterion | None,
    get_splits: Callable[[], list[Split]],
) -> Array:
    """Return held-out losses from the first of ``fits`` down to the best, at least."""
    if criterion:
        indices = np.linspace(0, fits.scores.argmin(), _VALIDATED_ALPHA_COUNT, dtype=int)
        fits = problem.path(fits.alphas[np.unique(indices)], l1_ratio, get_splits())
    return fits.scores


def _checked_ratios(given: Any) -> list[float]:
    ratios = [
        check_number("l1_ratio", ratio, most=1)
        for ratio in (given if np.iterable(given) and not isinstance(given, str) else [given])
    ]
    if not ratios:
        raise ValueError("l1_ratio must hold at least one number, but is empty")
    return ratios
