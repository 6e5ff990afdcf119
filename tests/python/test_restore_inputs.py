import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import signal

import sparsecode as sc
from sparsecode.restore.kernels import prepare_kernel


def make_gaussian_kernel(size, sigma):
    profile = signal.windows.gaussian(size, sigma)
    return np.outer(profile, profile) / profile.sum() ** 2


def make_exact_kernels():
    radii = np.hypot(*np.mgrid[-7:8, -7:8])
    yield from (np.ones((9, 9)), radii <= 7, np.eye(9), np.eye(8)[::-1], np.ones((1, 9)))
    yield from ((radii > 5) & (radii <= 7), 1 / (1 + radii**2), np.sinc(radii / 2.3) ** 2)
    yield np.random.default_rng(0).random((11, 11))
    for size in (7, 9, 15, 31):
        yield from (make_gaussian_kernel(size, sigma) for sigma in (0.8, 1.5, 3, 10))


@pytest.mark.parametrize("padding", [0, 1, 6])
def test_exact_kernel_loses_only_its_padding(padding):
    for kernel in make_exact_kernels():
        np.testing.assert_array_equal(prepare_kernel(np.pad(kernel, padding)), kernel)


def test_trimming_keeps_kernel_center():
    kernel = np.pad(np.ones((2, 3)), ((2, 6), (5, 3)))
    image = np.random.default_rng(0).random((20, 20))
    trimmed = prepare_kernel(kernel)
    assert trimmed.shape == (6, 5)
    np.testing.assert_allclose(
        signal.convolve(image, trimmed, "same"), signal.convolve(image, kernel, "same"), atol=1e-12
    )


@pytest.mark.parametrize(("offset", "sigma"), [(100, 2), (100, 0), (0, 2), (1000, 10)])
def test_background_of_measured_kernel_is_removed(offset, sigma):
    expected = make_gaussian_kernel(31, 1.5)
    measured = np.random.default_rng(0).normal(3000 * expected / expected.max() + offset, sigma)
    kernel = prepare_kernel(measured.round())
    assert len(kernel) < 20
    assert kernel.sum() == pytest.approx(1 if offset else measured.round().sum())
    kernel = np.pad(kernel / kernel.sum(), [((31 - side) // 2,) * 2 for side in kernel.shape])
    assert np.abs(kernel - expected).sum() < 0.04


def test_deblur_command_accepts_measured_kernel_larger_than_image(run, grey, tmp_path):
    kernel, rng = make_gaussian_kernel(65, 1.5), np.random.default_rng(0)
    window = np.s_[70:118, 130:178]
    blurred = rng.normal(signal.convolve(grey / 1, kernel, "same")[window], 1)
    paths = [tmp_path / name for name in ("in.tif", "bead.tif", "out.tif")]
    tifffile.imwrite(paths[0], blurred.astype(np.float32))
    tifffile.imwrite(paths[1], rng.normal(3000 * kernel / kernel.max() + 100, 2).astype(np.uint16))
    run("deblur", *paths)
    assert np.std(tifffile.imread(paths[2]) - grey[window]) < 0.9 * np.std(blurred - grey[window])


def test_inpaint_command_reads_mask_in_alpha_and_reports_empty_mask(run, grey, tmp_path):
    image, mask = grey[60:100, 100:140], np.zeros((40, 40, 4), np.uint8)
    paths = [tmp_path / name for name in ("in.png", "mask.png", "out.png")]
    Image.fromarray(image).save(paths[0])
    for alpha in (255, 0):
        mask[..., 3] = alpha
        Image.fromarray(mask).save(paths[1])
        assert "mask.png selects no pixel" in run("inpaint", *paths, "--force").err
    mask[20:23, 5:30, 3] = 255
    Image.fromarray(mask).save(paths[1])
    run("inpaint", *paths, "--force")
    expected = sc.inpaint(image, observed=mask[..., 3] == 0).round()
    np.testing.assert_array_equal(np.array(Image.open(paths[2])), expected)
