"""Making the classes' scores comparable, from the scores of images that were left out.

A class with few images gets low scores, of little spread, even for its own. So each class's score
is measured from that of the other classes' images, in a unit that follows its size.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from sparsecode._validation import Array

# Of log-odds over a score that runs from −1 to 1, where no left-out images can tell.
USUAL_SHARPNESS = 4.0
# What holds where few images speak: a score's spread grows as the root of its class's size.
_USUAL_POINT = (0, 0.5, 0, 1)
_NORMAL_QUANTILE = 1.96


class Calibration(NamedTuple):
    """``scores * slopes + offsets`` is about 1 inside a class and −1 outside it."""

    slopes: Array
    offsets: Array
    sharpness: float
    """The probabilities are the softmax of that, times this."""


def calibrate(scores: Array, labels: Array, counts: Array) -> Calibration:
    """Fit to left-out (images, classes) scores, as if all classes were equally common."""
    is_own, weights = _marks(scores, labels)
    outside = _level_outside(scores, is_own, weights)
    excess = scores - outside
    unit = np.sqrt(weights @ np.square(excess).mean(axis=1)) or 1.0
    sizes = np.log(counts) - np.log(counts).mean()
    # A class that is never left out would only ever be wrong, and so be pushed down.
    present = np.unique(labels)
    # One imagined mistake keeps classes that never mix from being certain (Platt, 1999).
    targets = (is_own + (1 / len(present) - is_own) / (len(labels) + 1))[:, present]

    def logits(point: Array) -> tuple[Array, Array]:
        log_sharpness, exponent, bias, levelling = point
        slopes = np.exp(log_sharpness - exponent * sizes) / unit
        # An SVM's levels outside differ for good reason, so the data say how far to even them.
        zeros = outside.mean() + levelling * (outside - outside.mean())
        return slopes, bias * sizes - slopes * zeros

    def loss(point: Array) -> float:
        slopes, offsets = logits(point)
        log_chances = log_softmax((scores * slopes + offsets)[:, present], axis=1)
        fit = -weights @ (targets * log_chances).sum(axis=1)
        return float(fit + np.square(point - _USUAL_POINT)[1:].sum() / len(labels))

    bounds = [(-5, 5), (0, 1), (-5, 5), (0, 1)]
    slopes, offsets = logits(minimize(loss, _USUAL_POINT, bounds=bounds).x)
    own = (scores * slopes + offsets)[is_own]
    sharpness = max(float(weights @ own) / 2, 1e-3)
    return Calibration(slopes / sharpness, offsets / sharpness - 1, sharpness)


def smoothed_class_accuracy(scores: Array, labels: Array, counts: Array) -> float:
    """Return a mean class accuracy that is steadier than a count, after a quick calibration."""
    is_own, weights = _marks(scores, labels)
    even = (scores - _level_outside(scores, is_own, weights)) / np.sqrt(counts)
    # So gentle that wider margins still count where no image is wrong.
    return float(weights @ smoothed_hits(even, is_own, steepness=4))


def smoothed_hits(scores: Array, is_own: Array, steepness: float = 8) -> Array:
    """Return about 1 where a row's own class scores highest, 0 where not, and ½ at a tie."""
    margins = scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)
    return expit(steepness * margins / (np.abs(margins).mean() or 1))


def mean_class_accuracy(predicted: Array, labels: Array) -> tuple[float, tuple[float, float]]:
    """Return it, and a 95% interval for what as many new images would give.

    That is Wilson's interval, for half the number of images that the mean is worth: both sets are
    samples.
    """
    weights = _weights(labels)
    accuracy = 1 - min(float(weights @ (predicted != labels)), 1)
    spread = _NORMAL_QUANTILE**2 * 2 * float(weights @ weights)
    reach = np.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4)
    low, high = ((accuracy + spread / 2 + side * reach) / (1 + spread) for side in (-1, 1))
    return accuracy, (float(np.clip(low, 0, accuracy)), float(np.clip(high, accuracy, 1)))


def _weights(labels: Array) -> Array:
    weights = 1 / np.bincount(labels)[labels]
    return weights / weights.sum()


def _marks(scores: Array, labels: Array) -> tuple[Array, Array]:
    return labels[:, None] == np.arange(scores.shape[1]), _weights(labels)


def _level_outside(scores: Array, is_own: Array, weights: Array) -> Array:
    """Return each class's mean score over the other classes' images."""
    shares = weights[:, None] * ~is_own
    return (shares * scores).sum(axis=0) / shares.sum(axis=0)
