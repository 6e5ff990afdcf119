import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.exceptions import ConvergenceWarning

import sparsecode as sc
from sparsecode.restore import passes
from sparsecode.restore.passes import code_patches

METHODS = ["dct", "ksvd", "best"]


def psnr(image, clean):
    return 10 * np.log10(255**2 / np.mean((image - clean.astype(float)) ** 2))


def noisy(clean, sigma=25):
    return clean + np.random.default_rng(0).normal(0, sigma, clean.shape)


@pytest.fixture
def clean(grey):
    return grey[60:156, 100:210]


def test_the_patch_pass_agrees_with_numpy(clean):
    plane, atoms = noisy(clean[:30, :21]), sc.dct_dictionary(8, 100)
    sums, weights = np.zeros((2, *plane.shape))
    for (top, left), _ in np.ndenumerate(plane[:-7, :-7]):
        patch = plane[top : top + 8, left : left + 8].ravel()
        code = sc.encode(patch - patch.mean(), atoms, sc.OMP(max_squared_error=64 * 800))
        sums[top : top + 8, left : left + 8] += (code @ atoms).reshape(8, 8) + patch.mean()
        weights[top : top + 8, left : left + 8] += 1
    np.testing.assert_allclose(
        passes.code_patches(plane, sc.Dictionary(atoms), sc.OMP(max_squared_error=800), None),
        [sums, weights],
    )


@pytest.mark.parametrize("rule", ["wiener", "shrink"])
def test_the_group_pass_agrees_with_numpy(rule, clean):
    pilot, plane, size = noisy(clean[:17, :21], 3), noisy(clean[:17, :21]), 5
    windows = [sliding_window_view(image, (size, size)) for image in (plane, pilot)]
    sums, weights = np.zeros((2, *plane.shape))
    squares = np.linspace(-0.8, 0.8, size) ** 2
    window = np.exp(-np.add.outer(squares, squares))
    for top in range(0, 13, 4):
        for left in range(0, 17, 4):
            near = [(y, x) for y, x in np.ndindex(13, 17) if max(abs(y - top), abs(x - left)) <= 6]
            group = sorted(
                near, key=lambda at: np.square(windows[1][at] - windows[1][top, left]).sum()
            )[:10]
            Y, Z = (np.array([own[at].ravel() for at in group]) for own in windows)
            _, values, axes = np.linalg.svd(
                (Z - Z.mean()) if rule == "wiener" else Y - Y.mean(), full_matrices=False
            )
            energy = (values / 25) ** 2 / 25
            shrinker = np.sqrt(((energy - 1.4) ** 2 - 1.6).clip(0)) / energy * (energy > 1.4)
            gains = values**2 / (values**2 + 10 * 25**2) if rule == "wiener" else shrinker
            weight = window / (1 + gains.sum()) ** 1.5
            for (y, x), patch in zip(
                group, Y.mean() + (Y - Y.mean()) @ axes.T * gains @ axes, strict=True
            ):
                sums[y : y + size, x : x + size] += weight * patch.reshape(size, size)
                weights[y : y + size, x : x + size] += weight
    result = passes.GroupFilter(rule, size, 10, 4, 6).apply(plane[None], pilot[None], 25, None)[0]
    # The shrinker is a polynomial that rounds off the exact rule's corner.
    assert np.std(result - sums / weights) < (1e-9 if rule == "wiener" else 1)


def test_each_method_gains_on_the_last(grey):
    clean = grey[40:240, 60:300]
    gains = [
        psnr(sc.denoise(noisy(clean), 25, method), clean) - psnr(noisy(clean), clean)
        for method in METHODS
    ]
    assert 5 < gains[0] < gains[1] < gains[2]
    assert psnr(sc.denoise(noisy(clean)), clean) - psnr(noisy(clean), clean) > gains[2] - 0.2


@pytest.mark.parametrize("method", METHODS)
def test_depth_and_threads_change_nothing(method, clean):
    image = noisy(clean).clip(0, 255).astype(np.uint8)
    expected = sc.denoise(image, 25, method, n_threads=1)
    np.testing.assert_array_equal(sc.denoise(image, 25, method, n_threads=3), expected)
    np.testing.assert_allclose(
        sc.denoise(image * np.uint16(257), 25 * 257, method) / 257, expected, atol=0.01
    )
    np.testing.assert_allclose(
        sc.denoise(image / 255, 25 / 255, method).clip(0, 1) * 255, expected, atol=0.01
    )


def test_colour_is_denoised_together_and_alpha_is_kept(photograph):
    clean = photograph[60:140, 100:190]
    alpha = np.random.default_rng(1).integers(0, 256, (80, 90, 1))
    result = sc.denoise(np.dstack([noisy(clean), alpha]), 25)
    np.testing.assert_array_equal(result[..., 3:], alpha)
    apart = np.dstack([sc.denoise(plane, 25) for plane in np.moveaxis(noisy(clean), 2, 0)])
    assert psnr(result[..., :3], clean) > psnr(apart, clean) + 1


@pytest.mark.parametrize("sigma", [1e-4, 0.1, 1.5, 3])
def test_faint_noise_is_not_made_worse(sigma, clean):
    assert (
        psnr(sc.denoise(noisy(clean, sigma), sigma), clean) > psnr(noisy(clean, sigma), clean) - 0.1
    )


def test_tiles_leave_no_seams(clean, monkeypatch):
    whole = sc.denoise(noisy(clean), 25, "dct")
    monkeypatch.setattr(passes, "_TILE", 40)
    np.testing.assert_allclose(sc.denoise(noisy(clean), 25, "dct"), whole, atol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_trivial_images(method, clean):
    np.testing.assert_array_equal(sc.denoise(clean, 0, method), clean)
    np.testing.assert_array_equal(sc.denoise(np.full((20, 20), 7), None, method), 7)
    for shape in [(1, 2), (3, 50), (5, 5, 3)]:
        image = noisy(np.full(shape, 100))
        assert sc.denoise(image, method=method).shape == shape
        assert sc.denoise(image, 25, method).std() < image.std()


def test_inpainting_keeps_what_is_known_and_beats_interpolation(clean):
    from scipy.interpolate import griddata

    observed = np.random.default_rng(0).random(clean.shape) < 0.5
    result = sc.inpaint(np.where(observed, clean, np.nan), observed=observed)
    np.testing.assert_array_equal(result[observed], clean[observed])
    linear = griddata(
        np.argwhere(observed),
        clean[observed],
        tuple(np.indices(clean.shape)),
        fill_value=clean.mean(),
    )
    assert (
        psnr(result[3:-3, 3:-3], clean[3:-3, 3:-3])
        > psnr(linear[3:-3, 3:-3], clean[3:-3, 3:-3]) + 1
    )


def test_a_wide_hole_is_filled():
    ramp = np.dstack([np.add.outer(np.arange(80), np.arange(90))] * 3).astype(np.uint8)
    observed = np.ones((80, 90), bool)
    observed[20:55, 30:70] = False
    assert np.abs(sc.inpaint(ramp * observed[..., None], observed=observed) - ramp).max() < 20


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: sc.denoise(image, -1), "sigma must be non-negative"),
        (lambda image: sc.denoise(image, 1, "bm3d"), "method must be one of"),
        (lambda image: sc.denoise(image * np.nan), "image contains NaN"),
        (lambda image: sc.inpaint(image, observed=image < 0), "observed is False everywhere"),
        (lambda image: sc.inpaint(image, observed=image[1:] > 0), "observed has shape"),
        (lambda image: sc.inpaint(image * np.nan, observed=image > 0), "observed part of image"),
    ],
)
def test_bad_input_is_named(call, message, clean):
    with pytest.raises(ValueError, match=message):
        call(clean)


def test_patches_that_were_not_solved_are_reported(grey):
    atoms, plane = sc.Dictionary(sc.dct_dictionary(8, 256)), grey[200:240, 200:220] / 255
    with pytest.warns(ConvergenceWarning, match=f"of {33 * 13} signals stopped at max_iter"):
        code_patches(plane, atoms, sc.Lasso(1e-4, max_iter=1), n_threads=2)
