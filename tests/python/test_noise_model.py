"""NoiseModel, its estimator, the acceptance test, and blind denoising under them."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import fft, ndimage, special

import sparsecode as sc
from sparsecode.restore import denoising
from sparsecode.restore.acceptance import is_residual_noise
from sparsecode.restore.stabilising import VarianceStabilizer


def compute_rmse(image, reference):
    return np.sqrt(np.mean((image - reference.astype(float)) ** 2))


def draw_correlated_noise(rng, shape, sigma):
    """Adjacent pixels have correlation exp(-1/4)."""
    noise = ndimage.gaussian_filter(rng.standard_normal(shape), 1)
    return sigma * noise / noise.std()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def scene():
    """A ramp from 20 to 220, with a disk and a bar."""
    rows, columns = np.mgrid[:128, :128]
    image = 20 + 200 * columns / 127
    image[np.hypot(rows - 40, columns - 40) < 20] = 180
    image[90:100, 30:110] = 60
    return image


@pytest.fixture
def text():
    page = Image.new("L", (128, 96), 255)
    for top in range(2, 96, 12):
        ImageDraw.Draw(page).text((top % 7, top), f"sparse coding of line {top}", 30)
    return np.asarray(page)


@pytest.mark.parametrize(
    ("kind", "variance", "degrade"),
    [
        ("white", (100, 0, 0), lambda x, rng: rng.normal(x, 10)),
        ("correlated", (100, 0, 0), lambda x, rng: x + draw_correlated_noise(rng, x.shape, 10)),
        ("Poisson-Gaussian", (25, 2, 0), lambda x, rng: rng.normal(2 * rng.poisson(x / 2), 5)),
        ("multiplicative", (0, 0, 1 / 16), lambda x, rng: x * rng.gamma(16, 1 / 16, x.shape)),
    ],
)
def test_estimate_recovers_planted_variance_function(kind, variance, degrade, scene, rng):
    model = sc.estimate_noise(degrade(scene, rng))
    assert model.kind == kind
    intensities = [50, 120, 200]
    expected = sc.NoiseModel(variance).compute_variance(intensities)
    np.testing.assert_allclose(model.compute_variance(intensities), expected, rtol=0.2)
    expected_correlation = np.exp(-1 / 4) if kind == "correlated" else 0
    np.testing.assert_allclose(model.correlation, expected_correlation, atol=0.05)


def test_estimate_is_equivariant_to_scale_and_offset(scene, rng):
    counts = rng.poisson(scene)
    expected, actual = sc.estimate_noise(counts), sc.estimate_noise(7.0 * counts + 1000)
    assert actual.sigma == pytest.approx(7 * expected.sigma, rel=0.01)


def test_estimate_corrects_for_clipping(scene, rng):
    model = sc.estimate_noise(rng.normal(scene / 10, 20).clip(0, None))
    assert model.clip_limits == (0, None)
    assert model.sigma == pytest.approx(20, rel=0.1)


def test_estimate_reports_jpeg_quantization(scene, rng):
    buffer = io.BytesIO()
    pixels = rng.normal(scene, 8).clip(0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(buffer, "JPEG", quality=70)
    with Image.open(buffer) as image:
        expected = np.reshape(image.quantization[0], (8, 8))
        model = sc.estimate_noise(np.asarray(image))
    np.testing.assert_allclose(model.quantization[1:3, :3], expected[1:3, :3], atol=1)
    assert "JPEG" in str(model)


def test_each_channel_has_its_own_level(scene, rng):
    gains = np.array([1e-3, 1, 0, 300, 1])
    sigmas = gains * [10, 5, 0, 10, 20]
    clean = scene[:64, :64, None] * gains
    noisy = np.moveaxis(rng.normal(clean, sigmas), -1, 0)
    model = sc.estimate_noise(noisy, channel_axis=0)
    np.testing.assert_allclose(np.sqrt(model.variance[:, 0]), sigmas, rtol=0.15, atol=1e-6)
    errors = np.moveaxis(sc.denoise(noisy, channel_axis=0), 0, -1) - clean
    assert (errors.std(axis=(0, 1)) <= 0.5 * sigmas + 1e-6).all()


def test_empty_channel_does_not_hide_noise(scene, rng):
    image = np.zeros((128, 128, 3), np.uint8)
    image[..., 1] = rng.normal(scene, 8).clip(0, 255)
    variances = sc.estimate_noise(image).compute_variance(100)
    np.testing.assert_allclose(variances, [0, 64, 0], rtol=0.2)


def test_spectrum_matches_periodogram(rng):
    periodogram = np.mean(
        [
            np.abs(
                fft.rfft2(ndimage.gaussian_filter(rng.normal(size=(16, 16)), (1, 0), mode="wrap"))
            )
            ** 2
            for _ in range(500)
        ],
        axis=0,
    )
    spectrum = sc.NoiseModel(1, correlation=(np.exp(-1 / 4), 0)).compute_spectrum((16, 16))
    np.testing.assert_allclose(spectrum, periodogram / periodogram.mean(), rtol=0.2, atol=0.01)


def test_model_survives_save_and_load(tmp_path):
    model = sc.NoiseModel(
        [(4, 1, 0), (9, 0, 0.1)],
        correlation=(0.5, 0.25),
        clip_limits=(None, 255),
        quantization=np.full((8, 8), 3),
        typical_intensity=10,
    )
    sc.save(model, tmp_path / "noise.model")
    loaded = sc.load(tmp_path / "noise.model")
    np.testing.assert_equal(vars(loaded), vars(model))
    assert repr(loaded).startswith("NoiseModel(kind='multiplicative', sigma=4.062, ")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sc.NoiseModel(-1), "variance must not be a negative constant"),
        (lambda: sc.NoiseModel((1, 2)), r"variance must be a number or have shape \(3,\)"),
        (lambda: sc.NoiseModel(np.nan), "variance contains NaN"),
        (lambda: sc.NoiseModel(1, correlation=1), "correlation must be"),
        (lambda: sc.NoiseModel(1, clip_limits=(5, 5)), "low < high"),
        (lambda: sc.NoiseModel(1, quantization=[1, 2]), r"shape \(8, 8\)"),
        (lambda: sc.denoise(np.eye(20), sc.NoiseModel(np.ones((3, 3)))), "3 channels, but image"),
        (lambda: sc.estimate_noise(np.full((20, 20), np.inf)), "image contains"),
    ],
)
def test_invalid_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_white_model_equals_float_sigma(scene, rng):
    noisy = rng.normal(scene[:48, :48], 10)
    np.testing.assert_array_equal(sc.denoise(noisy, sc.NoiseModel(100)), sc.denoise(noisy, 10))


def test_speckle_stabilizer_is_unbiased_logarithm(rng):
    stabilizer = VarianceStabilizer(sc.NoiseModel((0, 0, 1 / 4)), low=0, high=1000, n_channels=1)
    transformed = stabilizer.transform(100 * rng.gamma(4, 1 / 4, (200_000, 1)))
    assert transformed.var() == pytest.approx(4 * special.polygamma(1, 4), rel=0.02)
    assert stabilizer.invert(transformed.mean(axis=0)) == pytest.approx(100, rel=0.01)


def test_acceptance_tells_noise_from_removed_signal(scene, text, rng):
    noisy = rng.normal(scene, 10)[..., None]
    assert is_residual_noise(noisy, scene[..., None], sc.NoiseModel(100))
    assert not is_residual_noise(noisy, scene[..., None], sc.NoiseModel(25))
    correlated = (scene + draw_correlated_noise(rng, scene.shape, 10))[..., None]
    assert not is_residual_noise(correlated, scene[..., None], sc.NoiseModel(100))
    # The claimed level exceeds the residual's, which is concentrated at the edges.
    blurred = ndimage.gaussian_filter(scene, 2)[..., None]
    assert not is_residual_noise(scene[..., None], blurred, sc.NoiseModel(400))


def test_overestimated_noise_falls_back_to_weaker_filter(scene, rng, monkeypatch):
    clean = scene[:96, :96].copy()
    clean[:, 48:] += rng.normal(0, 20, (96, 48))
    noisy, model = rng.normal(clean, 2), sc.NoiseModel(24**2)
    monkeypatch.setattr(denoising, "estimate_noise_model", lambda pixels: model)
    blind_error, unchecked_error = (
        compute_rmse(sc.denoise(noisy, x), clean) for x in (None, model)
    )
    assert blind_error < unchecked_error / 3


def test_clean_text_on_white_is_preserved(text):
    assert compute_rmse(sc.denoise(text), text) < 2.55


@pytest.mark.parametrize("mean_count", [0.2, 1])
def test_flux_is_conserved_at_low_counts(mean_count, rng):
    stars = ndimage.gaussian_filter(1.0 * (rng.random((96, 96)) < 0.005), 1.5) + 0.002
    clean = mean_count * stars / stars.mean()
    counts = rng.poisson(clean).astype(np.uint16)
    restored = sc.denoise(counts)
    assert restored.sum() == pytest.approx(counts.sum(), rel=0.03)
    assert compute_rmse(restored, clean) < 0.6 * compute_rmse(counts, clean)


def test_speckle_is_removed_better_than_by_median(scene, rng):
    noisy = scene * rng.gamma(4, 1 / 4, scene.shape)
    baseline = compute_rmse(ndimage.median_filter(noisy, 3), scene)
    assert compute_rmse(sc.denoise(noisy), scene) < baseline / 2


def test_correlated_noise_is_removed_from_text(text, rng):
    clean = np.pad(text, 16, constant_values=255)
    assert compute_rmse(sc.denoise(clean + draw_correlated_noise(rng, clean.shape, 10)), clean) < 7


def test_stack_is_denoised_with_one_model(scene, rng):
    clean = np.repeat(scene[None, 16:64, 16:64], 5, axis=0)
    counts = rng.poisson(clean / 10)
    assert compute_rmse(sc.denoise(counts), clean / 10) < 0.3 * compute_rmse(counts, clean / 10)


def test_white_noise_on_text_in_three_equal_channels_stays_white(text, rng):
    model = sc.estimate_noise(np.dstack([rng.normal(np.pad(text, 8, mode="edge"), 10)] * 3))
    assert model.kind == "white"
    assert model.channel_correlation == pytest.approx(1)
    assert model.sigma == pytest.approx(10, rel=0.15)
