import numpy as np
import pytest

import sparsecode as sc


@pytest.mark.parametrize("channels", [np.s_[:1], np.s_[:]], ids=["gray", "color"])
def test_fill_does_not_depend_on_color_of_transparent_pixels(channels, photograph):
    image = np.dstack([photograph[60:100, 100:140, channels], np.full((40, 40), 255, np.uint8)])
    observed = np.ones((40, 40), bool)
    observed[10:30, 20:23] = False
    fills = []
    for hidden_color in (0, 255):
        image[:, 23:, :-1], image[:, 23:, -1] = hidden_color, 0
        result = sc.inpaint(image, observed=observed)
        np.testing.assert_array_equal(result[observed], image[observed])
        fills.append(result[~observed])
    np.testing.assert_array_equal(*fills)
    assert np.abs(fills[0] - image[~observed])[:, :-1].mean() < 5


def test_hole_far_from_visible_pixels_is_filled():
    image = np.zeros((30, 150, 2))
    image[:, :10] = np.random.default_rng(0).uniform(1, 2, (30, 10, 2))
    image[10:15, 130:135] = np.nan
    result = sc.inpaint(image, observed=~np.isnan(image))
    assert np.isfinite(result).all()
    np.testing.assert_allclose(result[10:15, 130:135, 1], 0, atol=1e-3)


def test_inpaint_is_invariant_to_offset(grey):
    image = grey[150:190, 130:170].astype(float)
    observed = np.random.default_rng(0).random(image.shape) < 0.5
    shifted = sc.inpaint(image + 1e9, observed=observed) - 1e9
    np.testing.assert_allclose(shifted, sc.inpaint(image, observed=observed), atol=1e-3)
