"""Denoising with no sigma, on noise as it comes."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_sample_image

import sparsecode as sc
from sparsecode.restore.denoising import denoise_with_report
from sparsecode.restore.folding import Folding
from sparsecode.restore.stabilising import VarianceStabilizer, remove_clipping_bias


def psnr(image, clean):
    return -10 * np.log10(np.mean((image - clean.astype(float)) ** 2) / np.ptp(clean) ** 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def clean(grey):
    return grey[40:200, 80:280].astype(float)


@pytest.fixture
def flower():
    return load_sample_image("flower.jpg")[60:220, 140:340].astype(float)


@pytest.mark.parametrize("sigma", [10, 25, 50])
def test_measuring_white_noise_is_as_good_as_knowing_it(sigma, clean, rng):
    noisy = clean + rng.normal(0, sigma, clean.shape)
    result, found = denoise_with_report(noisy)
    assert found.startswith("white noise")
    assert psnr(result, clean) > psnr(sc.denoise(noisy, sigma), clean) - 0.1


def test_grain_is_removed(flower, rng):
    grain = ndimage.gaussian_filter(rng.normal(size=flower.shape), (0.8, 0.8, 0))
    noisy = flower + 10 / grain.std() * grain
    result, found = denoise_with_report(noisy)
    assert found.startswith("correlated noise")
    assert psnr(result, flower) > psnr(noisy, flower) + 3


def test_noise_is_found_through_jpeg(flower, rng):
    clean, file = flower.mean(axis=2), io.BytesIO()
    pixels = (clean + rng.normal(0, 12, clean.shape)).clip(0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(file, "JPEG", quality=60)
    noisy = np.asarray(Image.open(file))
    assert psnr(sc.denoise(noisy), clean) > psnr(noisy, clean) + 4


def test_clean_pictures_stay_nearly_as_they_are(clean, flower):
    for picture in (clean, flower):
        assert psnr(sc.denoise(picture), picture) > 38


def test_a_picture_that_is_all_fine_texture_is_no_grain():
    roofs = load_sample_image("china.jpg")[150:300, 100:260].astype(float)
    assert psnr(sc.denoise(roofs), roofs) > 42


def test_photon_counts_do_as_well_as_stabilising_by_hand(flower, rng):
    clean = flower.mean(axis=2) / 255 * 30
    counts = rng.poisson(clean).astype(np.uint16)
    by_hand = (sc.denoise(2 * np.sqrt(counts + 3 / 8), 1) / 2) ** 2 - 1 / 8
    result, found = denoise_with_report(counts)
    assert "growing with brightness" in found
    assert psnr(result, clean) > psnr(by_hand, clean) - 0.5


@pytest.mark.parametrize("count", [0.5, 2, 20])
def test_anscombes_inverse_is_unbiased(count, rng):
    anscombe = VarianceStabilizer(sc.NoiseModel((0, 3, 0)), low=0, high=100, n_channels=1)
    mean = anscombe.transform(3.0 * rng.poisson(count, (400_000, 1))).mean(axis=0)
    assert anscombe.invert(mean) == pytest.approx(3 * count, rel=0.02)


@pytest.mark.parametrize("value", [2, 15, 128, 250])
def test_unclipping_inverts_the_mean_of_clipped_noise(value, rng):
    mean = rng.normal(value, 20, 400_000).clip(0, 255).mean()
    model = sc.NoiseModel(20**2, clip_limits=(0, 255))
    assert remove_clipping_bias(mean, model) == pytest.approx(value, abs=0.2)


def test_shadows_clipped_at_black_are_not_lifted(flower, rng):
    clean = 255 * (flower.mean(axis=2) / 255) ** 3
    noisy = np.rint(clean + rng.normal(0, 20, clean.shape)).clip(0, 255).astype(np.uint8)
    assert abs((sc.denoise(noisy) - clean)[clean < 5].mean()) < 3


def test_an_empty_canvas_does_not_hide_the_noise(rng):
    canvas = np.zeros((150, 150))
    canvas[40:90, 60:110] = rng.normal(0.5, 0.1, (50, 50))
    assert sc.denoise(canvas)[45:85, 65:105].std() < 0.02


def test_an_extreme_pixel_harms_only_its_neighbours(clean, rng):
    noisy, observed = clean + rng.normal(0, 20, clean.shape), rng.random(clean.shape) < 0.5
    spiked = noisy.copy()
    spiked[0, 0], observed[0, 0] = 1e9, True
    far = np.s_[40:, 40:]
    for restore in (sc.denoise, lambda image: sc.inpaint(image, observed=observed)):
        result = restore(spiked)
        assert result[0, 0] == 1e9
        assert psnr(result[far], clean[far]) > psnr(restore(noisy)[far], clean[far]) - 0.3


@pytest.mark.parametrize("shape", [(1, 500), (501, 1), (3, 200), (200, 11)])
def test_thin_pictures_are_denoised(shape, rng):
    noise = rng.normal(0, 1, shape)
    folding = Folding((*shape, 1))
    np.testing.assert_array_equal(folding.unfold(folding.fold(noise[..., None]))[..., 0], noise)
    assert sc.denoise(noise).std() < 0.35
