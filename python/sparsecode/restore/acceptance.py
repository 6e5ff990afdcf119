"""The acceptance test of a blind restoration: what was removed must look like the claimed noise."""

from typing import NamedTuple

import numpy as np

from sparsecode._validation import Array
from sparsecode.learners.dct import dct_dictionary
from sparsecode.restore.noise_model import (
    MIN_RELATIVE_POWER,
    NoiseModel,
    compute_patch_spectrum,
    get_band,
)
from sparsecode.restore.passes import PATCH_SIZE, draw_windows

_N_WINDOWS, _MIN_WINDOWS, _N_GROUPS = 4000, 200, 5
_BANDS = ((1, 3), (4, 7), (8, 14))
# As a fraction of the range, an RMS residual that is too small to do harm.
_HARMLESS_RESIDUAL = 0.004


class ResidualRatios(NamedTuple):
    """Statistics of a residual, each at most about 1 if it is a part of the claimed noise."""

    level: float
    """The residual's power over the claimed power, at the intensity where that is largest."""
    spectrum: float
    """The same, in the frequency band where it is largest."""
    tails: float
    """The residual's kurtosis over that of the claimed noise."""
    edges: float
    """The relative power at the result's edges over that in its flat regions."""
    overestimate: float
    """The claimed power over all that the flattest windows of the input hold."""


_MAX_RATIOS = ResidualRatios(level=2, spectrum=1.3, tails=5, edges=6, overestimate=6)


def is_residual_noise(noisy: Array, restored: Array, model: NoiseModel) -> bool:
    """Test ``noisy - restored``, both (..., height, width, channels), on a sample of windows."""
    before, after = (draw_windows(pixels, _N_WINDOWS).astype(float) for pixels in (noisy, restored))
    # A constant window is padding or saturation, and has no noise under any model.
    is_varying = np.ptp(before, axis=(1, 2)).any(axis=1)
    before, after = before[is_varying], after[is_varying]
    if len(before) < _MIN_WINDOWS or np.std(before - after) <= _HARMLESS_RESIDUAL * np.ptp(before):
        return True
    return bool(np.less_equal(compute_residual_ratios(before, after, model), _MAX_RATIOS).all())


def compute_residual_ratios(noisy: Array, restored: Array, model: NoiseModel) -> ResidualRatios:
    """Compare the residual of (n_windows, 8, 8, channels) windows with the noise of ``model``."""
    residuals = noisy - restored
    residuals -= residuals.mean(axis=(1, 2), keepdims=True)  # The correction of clipping's bias.
    variances = model.compute_variance(restored) + model.quantization_sigma**2
    variances = variances + 1e-3 * variances.mean() + np.finfo(float).tiny
    removed, claimed = (values.mean(axis=(1, 2, 3)) for values in (residuals**2, variances))

    def compute_group_ratios(keys: Array) -> list[float]:
        groups = np.array_split(np.argsort(keys), _N_GROUPS)
        return [removed[group].sum() / claimed[group].sum() for group in groups]

    by_activity = compute_group_ratios(restored.var(axis=(1, 2)).mean(axis=1) / claimed)
    coefficients = np.moveaxis(residuals, -1, 1).reshape(-1, PATCH_SIZE**2)
    coefficients = coefficients @ dct_dictionary(PATCH_SIZE, PATCH_SIZE**2).T
    removed_spectrum = np.mean(coefficients**2, axis=0).reshape(PATCH_SIZE, PATCH_SIZE)
    power = compute_patch_spectrum(model.correlation)
    claimed_spectrum = claimed.mean() * np.maximum(power, MIN_RELATIVE_POWER)
    # The fourth moment of noise with variance function v is 3v² + v·v'² + v²·v''.
    _, linear, quadratic = model.variance.T
    slopes = linear + 2 * quadratic * restored
    fourth_moments = (3 + 2 * quadratic) * variances**2 + variances * slopes**2
    return ResidualRatios(
        level=max(compute_group_ratios(restored.mean(axis=(1, 2, 3)))),
        spectrum=max(
            removed_spectrum[band].sum() / claimed_spectrum[band].sum()
            for band in (get_band(*bounds) for bounds in _BANDS)
        ),
        tails=np.mean(residuals**4) / fourth_moments.mean() * (claimed.sum() / removed.sum()) ** 2,
        edges=by_activity[-1] / max(*by_activity[:2], 1e-12),
        overestimate=_compute_overestimate(noisy, claimed, model),
    )


def _compute_overestimate(noisy: Array, claimed: Array, model: NoiseModel) -> float:
    # Clipping and processing lower the variance of flat regions, so these refute nothing.
    limits = [limit for limit in model.clip_limits if limit is not None]
    is_unclipped = ~np.isin(noisy, limits).any(axis=(1, 2, 3))
    if model.is_processed or model.quantization is not None or is_unclipped.sum() < _MIN_WINDOWS:
        return 0.0
    ratios = noisy.var(axis=(1, 2)).mean(axis=1) / claimed
    return 1 / float(np.quantile(ratios[is_unclipped], 1 / _N_GROUPS))
