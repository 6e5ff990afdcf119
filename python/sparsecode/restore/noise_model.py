"""The parametric description of an image's noise, shared by denoising and deblurring."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.linalg import toeplitz

from sparsecode._validation import Array, as_real_array, check_flag, check_number, require_finite
from sparsecode.restore.passes import PATCH_SIZE

# Denoising trusts no relative noise power below this, as whitening would amplify the model's error.
MIN_RELATIVE_POWER = 0.25
# The deblocking level over the mean quantization step of the lowest frequencies.
_SIGMA_PER_STEP = 0.37
_MAX_CORRELATION = 0.99
# The autocorrelation is below 1e-17 at this lag, even for _MAX_CORRELATION.
_MAX_LAG = 64
# The square of a larger standard deviation would overflow.
_MAX_SIGMA = 1e150


@dataclass(frozen=True, init=False, repr=False, eq=False)
class NoiseModel:
    """Zero-mean noise whose variance is a quadratic in the clean intensity.

    `estimate_noise` returns one, and `denoise` and `deblur` take one as ``sigma``.

    Parameters
    ----------
    variance : float, or array of shape (3,) or (n_channels, 3)
        The coefficients of ``a + b·x + c·x²``, the variance at intensity ``x`` in the image's
        units. ``a`` is additive noise, ``b`` is the value of one photon, and ``c`` is the
        relative variance of multiplicative noise. A float is ``a`` alone.
    correlation : float or (float, float), default=0
        The correlation of vertically and of horizontally adjacent pixels, from 0 to 0.99.
        At a lag of ``d`` pixels it is ``correlation ** d²``, as after a Gaussian filter.
    channel_correlation : float, default=0
        The correlation of two channels of one pixel, from 0 to 1.
    clip_limits : (float or None, float or None), default=(None, None)
        The lower and the upper value at which the noisy image was clipped.
    quantization : array of shape (8, 8), optional
        The quantization steps of the luminance, if the noisy image was compressed as a JPEG.
    is_processed : bool, default=False
        Whether a camera's own denoiser or JPEG has made the noise non-stationary. ``variance``
        is then an effective level, above that of the flattest regions.
    typical_intensity : float, default=0
        The intensity at which `sigma` is evaluated.

    Examples
    --------
    >>> import sparsecode as sc
    >>> model = sc.NoiseModel((9, 2, 0), typical_intensity=20)
    >>> model.kind, model.sigma
    ('Poisson-Gaussian', 7.0)
    """

    variance: Array
    correlation: tuple[float, float]
    channel_correlation: float
    clip_limits: tuple[float | None, float | None]
    quantization: Array | None
    is_processed: bool
    typical_intensity: float

    def __init__(
        self,
        variance: ArrayLike,
        *,
        correlation: float | tuple[float, float] = 0.0,
        channel_correlation: float = 0.0,
        clip_limits: tuple[float | None, float | None] = (None, None),
        quantization: ArrayLike | None = None,
        is_processed: bool = False,
        typical_intensity: float = 0.0,
    ) -> None:
        if np.shape(correlation) not in ((), (2,)):
            raise ValueError(f"correlation must be a number or a pair, got {correlation!r}")
        vars(self).update(
            variance=_check_variance(variance),
            correlation=tuple(
                check_number("correlation", value, most=_MAX_CORRELATION)
                for value in np.broadcast_to(correlation, 2).tolist()
            ),
            channel_correlation=check_number("channel_correlation", channel_correlation, most=1),
            clip_limits=_check_clip_limits(clip_limits),
            quantization=None if quantization is None else _check_quantization(quantization),
            is_processed=check_flag("is_processed", is_processed),
            typical_intensity=_check_finite("typical_intensity", typical_intensity).item(),
        )

    @property
    def kind(self) -> str:
        """One of "none", "white", "correlated", "Poisson-Gaussian" and "multiplicative"."""
        is_additive, is_poisson, is_multiplicative = self.variance.any(axis=0)
        if is_multiplicative or is_poisson:
            return "multiplicative" if is_multiplicative else "Poisson-Gaussian"
        if is_additive:
            return "correlated" if any(self.correlation) else "white"
        return "none"

    @property
    def sigma(self) -> float:
        """The standard deviation at ``typical_intensity``, as a root mean square over channels."""
        return float(np.sqrt(self.compute_variance(self.typical_intensity).mean()))

    @property
    def quantization_sigma(self) -> float:
        """The level of white noise that stands for the error of JPEG quantization."""
        steps = self.quantization
        return 0.0 if steps is None else _SIGMA_PER_STEP * float(steps[:3, :3].mean())

    def compute_variance(self, intensities: ArrayLike) -> Array:
        """Return the variance at ``intensities``, whose last axis broadcasts with the channels."""
        values = np.asarray(intensities, float)
        constant, linear, quadratic = self.variance.T
        return np.maximum(constant + values * (linear + values * quadratic), 0)

    def compute_spectrum(self, shape: tuple[int, ...]) -> Array:
        """Return the relative power on the ``rfft2`` grid of (height, width), with mean 1."""
        vertical, horizontal = map(compute_axis_spectrum, self.correlation, shape, strict=True)
        return np.outer(vertical, horizontal[: shape[1] // 2 + 1])

    def scale_noise(self, factor: float) -> NoiseModel:
        """Return the model of noise with ``factor`` times this amplitude."""
        steps = None if self.quantization is None else factor * self.quantization
        return replace(self, variance=factor**2 * self.variance, quantization=steps)

    def __repr__(self) -> str:
        def format_values(values: ArrayLike) -> str:
            formatter = {"all": lambda value: "None" if value is None else f"{value:.4g}"}
            text = np.array2string(np.squeeze(values), separator=", ", formatter=formatter)  # type: ignore[arg-type]
            return " ".join(text.split())

        fields = {
            "variance": self.variance,
            "correlation": self.correlation if any(self.correlation) else None,
            "channel_correlation": self.channel_correlation or None,
            "clip_limits": None if self.clip_limits == (None, None) else np.array(self.clip_limits),
            "quantization[0]": None if self.quantization is None else self.quantization[0],
        }
        details = [
            f"{name}={format_values(value)}" for name, value in fields.items() if value is not None
        ]
        return f"NoiseModel(kind={self.kind!r}, sigma={self.sigma:.4g}, {', '.join(details)})"

    def __str__(self) -> str:
        parts = ["no noise" if self.kind == "none" else f"{self.kind} noise of {self.sigma:.3g}"]
        if self.variance[:, 1:].any():
            parts[0] += f" at intensity {self.typical_intensity:.3g}, growing with brightness"
        if any(self.correlation):
            parts.append(f"adjacent pixels correlated by {np.mean(self.correlation):.2f}")
        if limits := [f"{limit:.5g}" for limit in self.clip_limits if limit is not None]:
            parts.append(f"clipped at {' and '.join(limits)}")
        if self.is_processed:
            parts.append("processed by a camera or codec")
        if self.quantization is not None:
            parts.append("with JPEG quantization")
        return ", ".join(parts)


def check_noise_model(sigma: float | NoiseModel, n_channels: int) -> NoiseModel:
    """Return the ``sigma`` argument as a model that fits an image of ``n_channels``."""
    if not isinstance(sigma, NoiseModel):
        return NoiseModel(min(check_number("sigma", sigma), _MAX_SIGMA) ** 2)
    if len(sigma.variance) not in (1, n_channels):
        raise ValueError(
            f"sigma is a NoiseModel of {len(sigma.variance)} channels, but image has {n_channels}"
        )
    return sigma


def compute_axis_spectrum(correlation: float, size: int) -> Array:
    """Return the power at each frequency of the FFT of ``size`` samples of unit-variance noise."""
    lags = np.arange(-_MAX_LAG, _MAX_LAG + 1)
    power = np.cos(2 * np.pi * np.outer(fft.fftfreq(size), lags)) @ correlation ** (lags**2)
    return (power / power.mean()).clip(0)


def compute_dct_power(correlation: float, size: int) -> Array:
    """Return the variance of each DCT coefficient of ``size`` samples of unit-variance noise."""
    covariance = toeplitz(correlation ** (np.arange(size) ** 2))
    return np.diag(fft.dctn(covariance, norm="ortho")).clip(0)


def get_band(lowest: int, highest: int) -> Array:
    """Return the mask of the 8 x 8 DCT frequencies whose two indices sum to within the bounds."""
    sums = np.add.outer(range(PATCH_SIZE), range(PATCH_SIZE))
    return (lowest <= sums) & (sums <= highest)


def compute_midband_power(spectrum: Array) -> float:
    """Return the variance of white noise that does as much harm as this 8 x 8 DCT spectrum."""
    return float(np.sqrt(spectrum[get_band(2, 3)].mean() * spectrum[get_band(4, 5)].mean()))


def compute_patch_spectrum(correlation: tuple[float, float]) -> Array:
    """Return the variances of the 8 x 8 DCT coefficients of unit-variance noise."""
    vertical, horizontal = (compute_dct_power(value, PATCH_SIZE) for value in correlation)
    return np.outer(vertical, horizontal)


def compute_midband_gain(correlation: tuple[float, float]) -> float:
    """Return `compute_midband_power` for correlated noise of unit variance."""
    return compute_midband_power(compute_patch_spectrum(correlation))


def _check_finite(name: str, values: ArrayLike) -> Array:
    array = as_real_array(name, values).astype(float)
    require_finite(name, array)
    return array


def _check_variance(variance: ArrayLike) -> Array:
    array = _check_finite("variance", variance)
    rows = np.atleast_2d(array if array.ndim else [array, 0, 0])
    if rows.shape[1:] != (3,) or not len(rows):
        raise ValueError(
            f"variance must be a number or have shape (3,) or (n_channels, 3), got {array.shape}"
        )
    is_constant = ~rows[:, 1:].any(axis=1)
    if (rows[:, 2] < 0).any() or (rows[is_constant, 0] < 0).any():
        raise ValueError(
            f"variance must not be a negative constant or have a negative quadratic coefficient, "
            f"got {array.tolist()}"
        )
    return rows


def _check_clip_limits(limits: tuple[float | None, float | None]) -> tuple[float | None, ...]:
    if np.shape(np.array(limits, object)) != (2,):
        raise ValueError(f"clip_limits must be a pair (low, high), got {limits!r}")
    low, high = (
        None if limit is None else _check_finite("clip_limits", limit).item() for limit in limits
    )
    if low is not None and high is not None and low >= high:
        raise ValueError(f"clip_limits must have low < high, got {limits!r}")
    return low, high


def _check_quantization(quantization: ArrayLike) -> Array:
    steps = _check_finite("quantization", quantization)
    if steps.shape != (8, 8) or (steps < 0).any():
        raise ValueError(
            f"quantization must hold non-negative steps in shape (8, 8), got shape {steps.shape} "
            f"with minimum {steps.min(initial=np.inf)}"
        )
    return steps
