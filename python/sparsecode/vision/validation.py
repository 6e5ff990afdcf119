"""Scoring training images by classifiers that have not seen them."""

from typing import Any

import numpy as np
from sklearn.base import clone

from sparsecode._validation import Array
from sparsecode.estimator.selection import assign_folds, ranks_within_class

# Ridge regression leaves images out in closed form. Other classifiers are fitted once a fold.
RIDGE_FOLDS, _REFITTED_FOLDS = 20, 5
_RUN = 5


def balanced_order(labels: Array, seed: int) -> Array:
    """Return an order that takes a few images of each class in turn, so that any start is fair."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    return shuffled[np.lexsort((labels[shuffled], ranks_within_class(labels[shuffled]) // _RUN))]


def class_scores(classifier: Any, features: Array) -> Array:
    """Return any classifier's score for each class, high inside it."""
    n_classes = len(classifier.classes_)
    scores_pairs = getattr(classifier, "decision_function_shape", None) == "ovo"
    if hasattr(classifier, "decision_function") and not scores_pairs:
        scores = classifier.decision_function(features)
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    if hasattr(classifier, "predict_proba"):
        return 2 * classifier.predict_proba(features) - 1
    return np.where(classifier.predict(features)[:, None] == np.arange(n_classes), 1.0, -1.0)


def left_out_by_refitting(
    classifier: Any, features: Array, labels: Array, count: int
) -> Array | None:
    """Return the scores of those of the first ``count`` images that can be left out."""
    folds = assign_folds(labels[:count], _REFITTED_FOLDS)
    parts = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    try:
        scores = [
            class_scores(
                clone(classifier).fit(np.delete(features, rows, axis=0), np.delete(labels, rows)),
                features[rows],
            )
            for rows in parts
        ]
    except ValueError:  # It took all the images, so it needs more than are left.
        return None
    return np.concatenate(scores)[np.argsort(np.concatenate(parts))] if parts else None
