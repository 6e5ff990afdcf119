"""The data term of deblurring: the likelihood of a blurred tile under a noise model."""

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter
from scipy.signal.windows import tukey
from scipy.special import erfcx

from sparsecode._validation import Array
from sparsecode.restore.convolution import NoiseCovariance, ValidConvolution
from sparsecode.restore.jpeg import compute_quantization_spectrum
from sparsecode.restore.noise_model import NoiseModel

# Fractions of the mean variance that are assumed at every frequency and at every intensity, since
# a model is least accurate where it predicts least noise.
_MIN_RELATIVE_POWER, _MIN_RELATIVE_VARIANCE = 0.01, 0.1
# In standard deviations, the distance beyond a clip limit at which a pixel has no weight left.
_MAX_CLIPPING_DISTANCE = 5
# In standard deviations, the residual beyond which a pixel near a highlight loses weight.
_OUTLIER_THRESHOLD = 3
# Spectra are compared in this many bands of equal size, up to this many standard errors.
_N_BANDS, _SAMPLING_TOLERANCE = 8, 4


class DataTerm:
    """Compares a scene, blurred by ``kernel``, with a (height, width, channels) tile.

    All values have the image's units. Each pixel has a variance of at least ``min_variance``, and
    every variance is then multiplied by ``variance_factor``.
    """

    def __init__(
        self,
        tile: Array,
        kernel: Array,
        model: NoiseModel,
        min_variance: float,
        variance_factor: float = 1,
    ) -> None:
        self._blurred, self._model = tile.astype(float), model
        self._min_variance, self._variance_factor = min_variance, variance_factor
        self._is_counts = tile.dtype.kind == "u" or (
            model.variance[:, 1:].any() and tile.min() >= 0
        )
        self._clipped_masks = [
            np.zeros(tile.shape, bool) if limit is None else sign * (self._blurred - limit) >= 0
            for sign, limit in zip((-1, 1), model.clip_limits, strict=True)
        ]
        self._is_near_highlight = maximum_filter(self._clipped_masks[1], (*kernel.shape, 1))
        self._borders = [(size // 2, (size - 1) // 2) for size in kernel.shape]
        self._convolution = ValidConvolution(kernel, self.make_initial_scene().shape[:2])
        # The denoiser turns three channels into luminance, in which their shared noise adds up.
        n_mixed = 3 if tile.shape[2] == 3 else 1
        self._channel_gain = 1 + (n_mixed - 1) * model.channel_correlation
        self._spectrum = self._compute_spectrum() if any(model.correlation) else None
        self._quantization_power: Array | float = 0.0
        if model.quantization is not None:
            power = compute_quantization_spectrum(model.quantization, self._convolution.grid_shape)
            self._quantization_power = variance_factor * n_mixed * power

    def make_initial_scene(self) -> Array:
        """Return the tile, extended over the borders that the kernel has mixed into it."""
        return np.pad(self._blurred, [*self._borders, (0, 0)], mode="edge")

    def crop_scene(self, scene: Array) -> Array:
        """Return the part of a scene that lies under the tile."""
        (top, _), (left, _) = self._borders
        return scene[top:, left:][: self._blurred.shape[0], : self._blurred.shape[1]]

    def compute_noise_level(self) -> float:
        """Return the standard deviation of the white noise that has the same entropy."""
        power = self._compute_power(self._compute_variances(self._blurred).mean())
        return float(np.exp(np.mean(np.log(power)) / 2))

    def compute_proximal_step(self, scene: Array, prior_variance: float) -> Array:
        """Return the likeliest scene under a white Gaussian prior whose mean is ``scene``."""
        residual, variances, clipping_variances = self._linearize(scene)
        deviation = np.sqrt(prior_variance)
        updates = [
            self._convolution.solve_update(
                residual[..., channel] / deviation,
                NoiseCovariance(
                    self._quantization_power / prior_variance,
                    np.sqrt(variances[..., channel]) / deviation,
                    self._spectrum,
                    clipping_variances[..., channel] / prior_variance,
                ),
            )
            for channel in range(scene.shape[2])
        ]
        return scene + deviation * np.dstack(updates)

    def conserve_flux(self, scene: Array) -> Array:
        """Return the scene, corrected so that its blur has the tile's sum in each channel.

        Counts stay non-negative. The sum of a channel with clipped pixels is unknown.
        """
        is_known = ~np.any(self._clipped_masks, axis=(0, 1, 2))
        if self._is_counts:
            scene = scene.clip(0)
        expected, actual = (x.mean(axis=(0, 1)) for x in (self._blurred, self._blur_scene(scene)))
        if self._is_counts:
            is_scaled = is_known & (actual > 0)
            gains = np.ones(len(actual))
            np.divide(expected, actual, out=gains, where=is_scaled)
            return scene * gains
        return scene + is_known * (expected - actual)

    def measure_discrepancy(self, scene: Array) -> float:
        """Return a lower confidence bound on the residual's power over the noise's, at its worst.

        Frequencies are grouped by the kernel's gain, without those that it passes best. A ratio
        above 1 means that the model understates the noise, or that the kernel is inexact.
        """
        residual, variances, clipping_variances = self._linearize(scene)
        typical, rounding = variances.mean(), np.mean(self._quantization_power)
        weights = np.sqrt((typical + rounding) / (variances + clipping_variances + rounding))
        ratios = self._compute_periodogram(weights * residual) / self._compute_power(typical)
        order = np.argsort(np.abs(self._convolution.transfer), axis=None)
        worst = max(ratios.flat[band].mean() for band in np.array_split(order, _N_BANDS)[:-1])
        return float(worst / (1 + _SAMPLING_TOLERANCE * np.sqrt(2 * _N_BANDS / residual.size)))

    def _blur_scene(self, scene: Array) -> Array:
        return np.dstack([self._convolution.apply(plane) for plane in np.moveaxis(scene, 2, 0)])

    def _compute_variances(self, intensities: Array) -> Array:
        variances = self._channel_gain * self._model.compute_variance(intensities)
        floor = np.maximum(_MIN_RELATIVE_VARIANCE * variances.mean(axis=(0, 1)), self._min_variance)
        return self._variance_factor * np.maximum(variances, floor)

    def _compute_power(self, variance: float) -> Array | float:
        """Return the spectrum of all noise, if that before quantization has ``variance``."""
        spectrum = 1 if self._spectrum is None else self._spectrum
        return variance * spectrum + self._quantization_power

    def _compute_periodogram(self, pixels: Array) -> Array:
        """Return the mean power of the channels, which for white noise is its variance."""
        window = np.outer(*(tukey(side, 0.25) for side in pixels.shape[:2]))
        planes = np.moveaxis(pixels - pixels.mean(axis=(0, 1)), 2, 0)
        spectra = fft.rfft2(window * planes, self._convolution.grid_shape)
        return np.mean(np.abs(spectra) ** 2, axis=0) / np.sum(window**2)

    def _compute_spectrum(self) -> Array:
        """Return the relative spectrum of correlated noise, above a white floor.

        Where the model has least power, anything that it misses would be amplified as signal. So
        the floor is the tile's own power at those frequencies, which bounds the noise's.
        """
        spectrum = self._model.compute_spectrum(self._convolution.grid_shape)
        is_weak = spectrum <= np.quantile(spectrum, 1 / _N_BANDS)
        observed = self._compute_periodogram(self._blurred)[is_weak].mean()
        floor = observed / self._compute_variances(self._blurred).mean()
        return np.maximum(spectrum, np.clip(floor, _MIN_RELATIVE_POWER, 1))

    def _linearize(self, scene: Array) -> tuple[Array, Array, Array]:
        """Return each pixel's residual, its variance, and the variance that clipping adds.

        A clipped pixel says only that the noisy value passed the limit, with likelihood Φ(z) for a
        prediction z deviations beyond it. Newton's approximation of log Φ is a Gaussian whose
        variance diverges with z, which removes a saturated pixel from the fit.
        """
        predicted = self._blur_scene(scene)
        residual, variances = self._blurred - predicted, self._compute_variances(predicted)
        added_variances = np.zeros_like(variances)
        for sign, is_clipped in zip((-1, 1), self._clipped_masks, strict=True):
            deviations = np.sqrt(variances[is_clipped])
            z = (-sign * residual[is_clipped] / deviations).clip(-1e4, _MAX_CLIPPING_DISTANCE)
            slope = np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))
            residual[is_clipped] = sign * deviations / (slope + z)
            added_variances[is_clipped] = deviations**2 * (1 / (slope * (slope + z)) - 1)
        # A saturated source may be far brighter than the prior allows, and an exact fit of its halo
        # would ring. So a pixel near one counts as an outlier for as long as its residual is large.
        excess = self._is_near_highlight * (residual**2 - _OUTLIER_THRESHOLD**2 * variances)
        return residual, variances, np.maximum(added_variances, excess).clip(0)
