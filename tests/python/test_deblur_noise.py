"""deblur under each kind of noise, and on stacks and data channels."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import fft, ndimage, signal

import sparsecode as sc
from sparsecode.restore import deblurring
from sparsecode.restore.convolution import NoiseCovariance, ValidConvolution
from sparsecode.restore.noise_estimation import estimate_noise_model

DISK = np.hypot(*np.mgrid[-3:4, -3:4]) <= 3
DISK = DISK / DISK.sum()


def compute_rms_error(image, expected):
    return np.sqrt(np.mean((image - expected) ** 2))


def blur_scene(scene, kernel=DISK):
    """Return the noiseless blurred image, and the part of the scene under it."""
    margin = len(kernel) // 2
    return signal.convolve(scene, kernel, "valid"), scene[margin:-margin, margin:-margin]


def compress_jpeg(image, rng):
    buffer = io.BytesIO()
    Image.fromarray(np.uint8(rng.normal(image, 1).round().clip(0, 255))).save(buffer, "JPEG")
    return np.asarray(Image.open(buffer))


def add_correlated_noise(image, rng):
    return image + 20 * ndimage.gaussian_filter(rng.normal(size=image.shape), 1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def scene(grey):
    return grey[40:200:2, 90:250:2] * 0.9


def test_update_matches_dense_solution_for_nonstationary_noise(rng):
    kernel, residual = rng.random((3, 3)) / 4, rng.normal(size=(6, 8))
    deviations, independent = rng.uniform(0.2, 1, (2, 6, 8))
    convolution = ValidConvolution(kernel, (8, 10))
    spectrum = sc.NoiseModel(1, correlation=0.5).compute_spectrum(convolution.grid_shape)
    lags = np.argwhere(residual)[:, None] - np.argwhere(residual)
    correlation = fft.irfft2(spectrum, convolution.grid_shape)[lags[..., 0], lags[..., 1]]
    covariance = np.outer(deviations, deviations) * correlation + np.diag(independent.ravel() + 0.1)
    units = np.eye(80).reshape(80, 8, 10)
    matrix = np.transpose([signal.convolve(unit, kernel, "valid").ravel() for unit in units])
    weighted = matrix.T @ np.linalg.inv(covariance)
    expected = np.linalg.solve(np.eye(80) + weighted @ matrix, weighted @ residual.ravel())
    noise = NoiseCovariance(0.1, deviations, spectrum, independent)
    np.testing.assert_allclose(
        convolution.solve_update(residual, noise).ravel(), expected, atol=0.01
    )


@pytest.mark.parametrize(
    "degrade",
    [
        compress_jpeg,
        add_correlated_noise,
        lambda image, rng: np.uint8(image.round()),
        lambda image, rng: rng.normal(rng.poisson(image), 2),
        lambda image, rng: image * rng.gamma(50, 1 / 50, image.shape),
    ],
    ids=["JPEG", "correlated", "rounding", "Poisson-Gaussian", "multiplicative"],
)
def test_blind_result_is_better_than_input(degrade, scene, rng):
    noiseless, sharp = blur_scene(scene)
    blurred = degrade(noiseless, rng)
    error = compute_rms_error(sc.deblur(blurred, DISK), sharp)
    assert error < 0.9 * compute_rms_error(blurred, sharp)


def test_true_model_is_better_than_white_noise_of_same_variance(scene, rng):
    noiseless, sharp = blur_scene(scene)
    blurred = add_correlated_noise(noiseless, rng)
    sigma = np.std(blurred - noiseless)
    modeled, white = (
        compute_rms_error(sc.deblur(blurred, DISK, noise), sharp)
        for noise in (sc.NoiseModel(sigma**2, correlation=0.78), sigma)
    )
    assert modeled < 0.9 * white


@pytest.mark.parametrize("sigma", [None, 2])
def test_clipped_highlights_cause_no_ringing(sigma, scene, rng):
    scene = scene / 2
    scene[20:23, 20:23] = scene[50:53, 55:58] = 5000
    noiseless, sharp = blur_scene(scene)
    blurred = np.uint8(rng.normal(noiseless, 2).round().clip(0, 255))
    # Saturation leaves the extent of a highlight uncertain by a pixel.
    is_outside = ~ndimage.binary_dilation(sharp > 255, np.ones((3, 3)))
    error = compute_rms_error(sc.deblur(blurred, DISK, sigma)[is_outside], sharp[is_outside])
    assert error < 0.5 * compute_rms_error(blurred[is_outside], sharp[is_outside])


@pytest.mark.parametrize("mean_count", [0.2, 1])
def test_flux_is_conserved_at_low_counts(mean_count, rng):
    stars = np.pad(rng.exponential(size=(56, 56)) * (rng.random((56, 56)) < 0.02), 12) + 0.003
    counts = rng.poisson(blur_scene(mean_count * stars / stars.mean())[0]).astype(np.uint16)
    assert sc.deblur(counts, DISK).sum() == pytest.approx(counts.sum(), rel=0.02)


@pytest.mark.parametrize("background", [0, 0.001])
@pytest.mark.parametrize("mean_count", [1, 5, 30])
def test_flux_of_bright_stars_is_conserved(mean_count, background, rng):
    stars = np.pad(rng.exponential(size=(48, 48)) * (rng.random((48, 48)) < 0.01), 12) + background
    counts = rng.poisson(blur_scene(mean_count * stars / stars.mean())[0].clip(0)).astype(np.uint16)
    assert sc.deblur(counts, DISK).sum() == pytest.approx(counts.sum(), rel=0.02)
    assert sc.denoise(counts).sum() == pytest.approx(counts.sum(), rel=0.02)


def test_correlated_noise_is_found_under_wide_kernel(rng):
    kernel = np.eye(17) / 17
    scene = np.kron(rng.uniform(0, 255, (12, 12)), np.ones((9, 9)))
    noiseless = blur_scene(scene, kernel)[0]
    blurred = add_correlated_noise(noiseless, rng)
    model = estimate_noise_model(blurred[..., None], kernel)
    assert model.sigma == pytest.approx(np.std(blurred - noiseless), rel=0.15)
    np.testing.assert_allclose(model.correlation, np.exp(-1 / 4), atol=0.05)


def test_blurred_texture_is_not_correlated_noise(rng):
    texture = 128 + 100 * ndimage.gaussian_filter(rng.normal(size=(100, 100)), 0.7)
    blurred = rng.normal(blur_scene(texture)[0], 0.5)
    assert estimate_noise_model(blurred[..., None], DISK).kind == "white"


def test_underestimated_noise_is_rejected(scene, rng, monkeypatch):
    noiseless, sharp = blur_scene(scene)
    blurred = rng.normal(noiseless, 6)
    input_error = compute_rms_error(blurred, sharp)
    assert compute_rms_error(sc.deblur(blurred, DISK, 2), sharp) > input_error
    monkeypatch.setattr(deblurring, "estimate_noise_model", lambda *_: sc.NoiseModel(2**2))
    assert compute_rms_error(sc.deblur(blurred, DISK), sharp) < 0.9 * input_error


def test_padded_kernel_larger_than_image_gives_same_result(scene):
    blurred = blur_scene(scene[:40, :40])[0]
    expected = sc.deblur(blurred, DISK, 1)
    np.testing.assert_array_equal(sc.deblur(blurred, np.pad(DISK, 25), 1), expected)


def test_every_frame_and_data_channel_is_deblurred(scene, rng):
    pairs = [blur_scene(scene[top : top + 36, 20:62]) for top in (20, 40)]
    noiseless, sharp = np.swapaxes(pairs, 0, 1)
    blurred = rng.normal(noiseless, 1)
    for channel_axis in ("auto", 0):
        result = sc.deblur(blurred, DISK, channel_axis=channel_axis)
        for actual, original, expected in zip(result, blurred, sharp, strict=True):
            assert compute_rms_error(actual, expected) < 0.7 * compute_rms_error(original, expected)
