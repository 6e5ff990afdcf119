import numpy as np
import pytest
from scipy import signal

import sparsecode as sc
from sparsecode.restore import passes
from sparsecode.restore.convolution import NoiseCovariance, ValidConvolution


def error(image, clean):
    return np.sqrt(np.mean((image - clean) ** 2))


def streak(shape):
    """A kernel that is like none of its mirror images."""
    kernel = np.tril(np.ones(shape)) * np.arange(1, shape[1] + 1)
    return kernel / kernel.sum()


def blurred(scene, kernel, sigma=1.0):
    """Return a part of the blurred scene, far from its borders, and the same part when sharp."""
    kernel = kernel.reshape(kernel.shape + (1,) * (scene.ndim - 2))
    inner = np.s_[70:140, 110:190]
    image = signal.convolve(scene.astype(float), kernel, "same")[inner]
    return image + np.random.default_rng(0).normal(0, sigma, image.shape), scene[inner]


def test_the_least_squares_step_agrees_with_a_dense_solution():
    rng = np.random.default_rng(0)
    kernel, prior, image = streak((3, 4)), rng.normal(size=(9, 11)), rng.normal(size=(7, 8))
    matrix = np.transpose(
        [signal.convolve(unit, kernel, "valid").ravel() for unit in np.eye(99).reshape(99, 9, 11)]
    )
    expected = np.linalg.solve(
        matrix.T @ matrix + 0.1 * np.eye(99), matrix.T @ image.ravel() + 0.1 * prior.ravel()
    )
    convolution = ValidConvolution(kernel, (9, 11))
    result = prior + convolution.solve_update(
        image - convolution.apply(prior), NoiseCovariance(0.1)
    )
    np.testing.assert_allclose(result.ravel(), expected, atol=0.01)


@pytest.mark.parametrize("shape", [(7, 7), (6, 9), (5, 4)])
def test_the_result_is_sharp_and_aligned_up_to_the_borders(shape, grey):
    image, sharp = blurred(grey, streak(shape))
    result = sc.deblur(image, streak(shape))
    assert error(result, sharp) < 0.5 * error(image, sharp)
    for border in (np.s_[:4], np.s_[-4:], np.s_[:, :4], np.s_[:, -4:]):
        assert error(result[border], sharp[border]) < error(image[border], sharp[border])


def test_colour_is_deblurred_and_alpha_is_kept(photograph):
    image, sharp = blurred(photograph, streak((5, 5)))
    alpha = np.random.default_rng(1).random(image.shape[:2])
    result = sc.deblur(np.dstack([image, alpha]), streak((5, 5)), sigma=1)
    assert error(result[..., :3], sharp) < 0.5 * error(image, sharp)
    np.testing.assert_array_equal(result[..., 3], alpha)


def test_the_kernel_is_taken_as_given(grey):
    kernel = streak((5, 5))
    image = blurred(grey, kernel)[0]
    np.testing.assert_allclose(sc.deblur(4 * image, 4 * kernel), sc.deblur(image, kernel))


@pytest.mark.parametrize("value", [4095, -3.4e38])
def test_a_faulty_pixel_harms_only_its_neighbours(value, grey):
    image, sharp = blurred(grey, streak((5, 5)))
    far = np.s_[25:, 25:]
    usual = error(sc.deblur(image, streak((5, 5)))[far], sharp[far])
    image[3, 3] = value
    result = sc.deblur(image, streak((5, 5)))
    assert result[3, 3] == value
    assert error(result[far], sharp[far]) < 1.05 * usual


def test_a_star_is_gathered_into_its_point(grey):
    scene = np.tile(grey[60:160, 100:200].astype(float), (2, 2))
    scene[50, 50] = 1e5
    kernel = np.full((3, 3), 1 / 9)
    result = sc.deblur(signal.convolve(scene, kernel, "same"), kernel, sigma=1)
    assert result[50, 50] == pytest.approx(1e5, rel=0.1)  # The blur left it a ninth.


def test_tiles_do_no_harm(grey, monkeypatch):
    kernel = streak((3, 3))
    image, sharp = blurred(grey, kernel)
    whole = sc.deblur(image, kernel)
    monkeypatch.setattr(passes, "_TILE", 40)
    monkeypatch.setattr(passes, "_MARGIN", 16)
    assert error(sc.deblur(image, kernel), sharp) < 1.05 * error(whole, sharp)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (np.ones((21, 3)), "no larger than the image"),
        ([[1, -1]], "sums to zero"),
        ([[1, np.nan]], "kernel.*(NaN|finite)"),
        (np.ones(3), "must be 2-D"),
    ],
)
def test_a_bad_kernel_is_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        sc.deblur(np.eye(20), kernel)
