import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from sparsecode.restore.jpeg import estimate_quantization


def compress_jpeg(pixels, quality):
    """Return the decoded pixels as (height, width, channels), and the encoder's luma table."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    with Image.open(buffer) as image:
        return np.atleast_3d(image), np.reshape(image.quantization[0], (8, 8))


@pytest.fixture(scope="module")
def uncompressed(photograph):
    """Resampling removes the quantization of the sample file."""
    return np.asarray(Image.fromarray(photograph).resize((300, 200), Image.Resampling.LANCZOS))


@pytest.mark.parametrize("quality", [30, 60, 75, 90])
@pytest.mark.parametrize("channels", [np.s_[:], 1], ids=["color", "gray"])
def test_steps_are_recovered_after_crop(quality, channels, uncompressed):
    pixels, expected = compress_jpeg(uncompressed[..., channels], quality)
    steps = estimate_quantization(pixels[3:, 5:])
    np.testing.assert_array_equal(steps[:3, 1:3], expected[:3, 1:3])
    np.testing.assert_allclose(steps, expected, rtol=0.2)


def test_steps_have_units_of_stack(uncompressed):
    pixels = compress_jpeg(uncompressed, 60)[0]
    stack = np.stack([pixels, pixels]) / 255
    np.testing.assert_allclose(
        255 * estimate_quantization(stack), estimate_quantization(pixels), rtol=0.1
    )


def test_uncompressed_images_have_no_quantization(uncompressed):
    rng = np.random.default_rng(0)
    images = {
        "clean": uncompressed,
        "blurred": ndimage.gaussian_filter(uncompressed, (2, 2, 0)),
        "noisy": rng.normal(uncompressed, 10).clip(0, 255).round(),
        "counts": rng.poisson(uncompressed / 100),
        "constant": np.ones((40, 40)),
        "binary": rng.random((99, 99)) < 0.1,
        "tiles": np.kron(16 * rng.integers(16, size=(30, 30)), np.ones((4, 4))),
        "tiny": uncompressed[:9, :9],
    }
    for name, image in images.items():
        assert estimate_quantization(np.atleast_3d(image)) is None, name
