"""The regression defaults beside the other settings, on planted features and on real data."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from common import Array, report, run_parts

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, ShuffleSplit, cross_validate

from sparsecode.regression import SparseClassifier, SparseRegressor, SubsetRegressor

SHAPES = [(30, 500), (50, 200), (100, 95), (200, 300), (5000, 50)]
PLANTED_COUNTS = (0, 3, 20)
SIGNAL_TO_NOISE = 4
SEED_COUNT, NOISE_SEED_COUNT, TEST_ROW_COUNT = 20, 50, 1000
RIDGE = {"l1_ratio": 0}
PENALTY_SETTINGS: list[dict[str, Any]] = [{"standardize": False}, {"l1_ratio": 0.5}, RIDGE]
# Each default, and the settings that it is compared with.
ESTIMATORS: list[tuple[Any, list[dict[str, Any]]]] = [
    (SparseRegressor(), [*PENALTY_SETTINGS, {"alpha": "bic"}, {"alpha": "aic"}]),
    (SubsetRegressor(), [{"n_nonzero": name} for name in ("cv", "aic", "cp")]),
    (SparseClassifier(), PENALTY_SETTINGS),
]


def generate_data(
    model: Any, shape: tuple[int, int], planted_count: int, seed: int
) -> tuple[Array, Array]:
    """Return ``shape[0]`` training rows and then the test rows, with labels for a classifier."""
    rng = np.random.default_rng([seed, planted_count, *shape])
    X = rng.standard_normal((shape[0] + TEST_ROW_COUNT, shape[1]))
    noise = np.sqrt(max(planted_count, 1) / SIGNAL_TO_NOISE) * rng.standard_normal(len(X))
    y = X[:, :planted_count].sum(axis=1) + noise
    return X, (y > 0).astype(int) if is_classifier(model) else y


def measure_r2(model: Any, shape: tuple[int, int], planted_count: int) -> float:
    """Return the mean held-out R². A classifier's is that of its probabilities."""
    scores, n = [], shape[0]
    for seed in range(SEED_COUNT):
        X, y = generate_data(model, shape, planted_count, seed)
        model.fit(X[:n], y[:n])
        fitted = model.predict_proba(X[n:])[:, 1] if is_classifier(model) else model.predict(X[n:])
        scores.append(r2_score(y[n:], fitted))
    return float(np.mean(scores))


def compare_settings(_: Path) -> None:
    """Print how far each default is behind the best other sparse setting, and behind ridge."""
    report("Estimator", "Shape", "Planted", "R²", "Best sparse setting", "Gap", "Gap to ridge")
    for default, settings in ESTIMATORS:
        for shape in SHAPES:
            for planted_count in PLANTED_COUNTS:
                scores = {}
                for setting in settings:
                    with suppress(ValueError):  # Most criteria need more samples than features.
                        model = clone(default).set_params(**setting)
                        scores[str(setting)] = measure_r2(model, shape, planted_count)
                score = measure_r2(default, shape, planted_count)
                gaps = {setting: f"{other - score:.3f}" for setting, other in scores.items()}
                best = max((name for name in scores if name != str(RIDGE)), key=scores.__getitem__)
                cells = f"{score:.3f}", best, gaps[best], gaps.get(str(RIDGE), "")
                report(default, shape, planted_count, *cells)


def count_noise_features(_: Path) -> None:
    report("Estimator", "Fits", "Mean features", "Most features", "Fits with over 2")
    for model in (*dict(ESTIMATORS), SparseRegressor("bic"), SubsetRegressor("cv")):
        counts = []
        for n, p in SHAPES:
            for seed in range(NOISE_SEED_COUNT):
                X, y = generate_data(model, (n, p), 0, seed)
                with suppress(ValueError):
                    counts.append(np.count_nonzero(model.fit(X[:n], y[:n]).coef_))
        report(model, len(counts), np.mean(counts), max(counts), np.sum(np.array(counts) > 2))


def load_real_data(data_directory: Path) -> Iterator[tuple[str, Any, Array]]:
    """Yield a tall table in unequal units, sparse text, and wide gene expression."""
    directory = data_directory / "regression"
    housing = pd.get_dummies(pd.read_csv(directory / "housing.csv").dropna(), dtype=float)
    prices = housing.pop("median_house_value").to_numpy()
    yield "Housing", housing.to_numpy(), prices
    rows = slice(1500)  # Subsets of hundreds of words are slow on all messages.
    is_spam = np.load(directory / "sms_is_spam.npy")[rows]
    yield "SMS", sparse.load_npz(directory / "sms_tfidf.npz").tocsr()[rows], is_spam.astype(float)
    with np.load(directory / "genes_colon.npz") as genes:
        yield "Colon", genes["X"].astype(float), genes["y"].ravel().astype(float)


def compare_on_real_data(data_directory: Path) -> None:
    """Print held-out R², or the accuracy on whether ``y`` is above the mean."""
    models = [DummyRegressor(), SparseRegressor(), SparseRegressor(standardize=False)]
    models += [SubsetRegressor(), DummyClassifier(), SparseClassifier()]
    models += [SparseClassifier(standardize=False)]
    report("Data", *models)
    for name, X, y in load_real_data(data_directory):
        # Five folds of a few dozen rows give too noisy a mean.
        is_small = len(y) < 100
        splits = ShuffleSplit(60, test_size=0.3, random_state=1)
        folds = splits if is_small else KFold(shuffle=True, random_state=1)
        results = (
            cross_validate(model, X, y > y.mean() if is_classifier(model) else y, cv=folds)
            for model in models
        )
        report(name, *(f"{result['test_score'].mean():.3f}" for result in results))


if __name__ == "__main__":
    run_parts(__doc__, compare_settings, count_noise_features, compare_on_real_data)
