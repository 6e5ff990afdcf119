"""The stages of the image pipeline, each against a plain reference."""

import numpy as np
import pytest
from scipy.special import softmax

import sparsecode as sc
from sparsecode import _core
from sparsecode.vision import (
    ContrastNormalizer,
    DenseHOG,
    DenseSIFT,
    ImageEncoder,
    Mixture,
    Patches,
    Whitener,
    pool,
)


def reference_descriptor(image, centre, size, kind, root):
    down, across = np.gradient(image)
    angles = np.arctan2(down, across)[..., None]
    if kind is DenseSIFT:
        votes = np.cos(angles - np.arange(8) * np.pi / 4).clip(0) ** 9
    else:
        votes = (1 - np.abs((angles * 8 / np.pi - np.arange(8) + 4) % 8 - 4)).clip(0)
    top, left = (centre - size / 2).astype(int)
    votes = (votes * np.hypot(down, across)[..., None])[top : top + size, left : left + size]
    weights = (1 - np.abs((np.arange(size) + 0.5) * 4 / size - np.arange(4)[:, None] - 0.5)).clip(0)
    values = np.einsum("iy,jx,yxo->ijo", weights, weights, votes).ravel()
    norm, floor = np.linalg.norm(values), 0.4 * (size / 16) ** 2
    values = values if norm < floor else np.minimum(values / norm, 0.2)
    values = np.sqrt(values) if root else values
    return values / np.linalg.norm(values) * min(1, norm / floor)


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize(("size", "step"), [(16, 8), (9, 5), (25, 31)])
@pytest.mark.parametrize("kind", [DenseSIFT, DenseHOG])
def test_gradient_histograms_agree_with_numpy(kind, size, step, root, grey):
    image = grey[60:124, 40:131] / 255
    descriptors, centres = kind(size, step, root).extract(image)
    assert len(descriptors) == ((64 - size) // step + 1) * ((91 - size) // step + 1)
    expected = [reference_descriptor(image, centre, size, kind, root) for centre in centres]
    np.testing.assert_allclose(descriptors, expected, atol=2e-3 if kind is DenseHOG else 1e-4)


def test_several_sizes_are_listed_in_turn(grey):
    parts = [DenseSIFT(size).extract(grey[:50, :50])[0] for size in (8, 16, (8, 16))]
    np.testing.assert_array_equal(np.concatenate(parts[:2]), parts[2])


def test_patches_are_the_pixels_around_their_positions(photograph):
    for patch, (row, column) in zip(*Patches(4, 7).extract(photograph[:30, :41]), strict=True):
        np.testing.assert_allclose(
            patch,
            photograph[int(row) - 2 : int(row) + 2, int(column) - 2 : int(column) + 2].ravel()
            / 255,
            rtol=1e-6,
        )


@pytest.mark.parametrize("descriptor", [DenseSIFT(), DenseHOG(), Patches(6)], ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (30, 30)])
def test_small_and_flat_images_give_finite_descriptors(descriptor, shape):
    descriptors, positions = descriptor.extract(np.full(shape, 0.5))
    assert len(descriptors) > 0
    assert np.isfinite(descriptors).all()
    assert np.all((positions > 0) & (positions < shape))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.full((20, 20), 200.0), "span 0 to 1"),
        (np.eye(20, dtype=int) * 255, "all but flat"),
        (np.full((20, 20), np.nan), "NaN"),
        (np.zeros((3, 20, 20)), "must have shape"),
    ],
)
def test_ambiguous_pixels_are_refused(image, message):
    with pytest.raises(ValueError, match=message):
        DenseSIFT().extract(image)


@pytest.mark.parametrize("how", ["max", "mean", "sum"])
def test_pooling_agrees_with_numpy(how):
    rng = np.random.default_rng(0)
    codes, positions = (
        rng.standard_normal((25, 6)) * (rng.random((25, 6)) < 0.7),
        rng.random((25, 2)) * (30, 50),
    )
    expected = []
    for side in (1, 3, 4):
        cells = (positions / (30, 50) * side).astype(int) @ (side, 1)
        expected += [
            getattr(codes[cells == cell], how)(axis=0) if cell in cells else np.zeros(6)
            for cell in range(side**2)
        ]
    np.testing.assert_allclose(pool(codes, positions, (30, 50), (1, 3, 4), how), np.ravel(expected))


def test_patches_are_normalised_and_whitened(patches):
    normalised = ContrastNormalizer(0.01).transform(patches + 3)
    np.testing.assert_allclose(
        normalised, patches / np.sqrt(patches.var(axis=1, keepdims=True) + 0.01), atol=1e-12
    )
    np.testing.assert_allclose(
        np.cov(Whitener("pca", 0, 20).fit_transform(normalised).T, bias=True), np.eye(20), atol=1e-9
    )
    zca = Whitener(epsilon=0).fit(normalised)
    np.testing.assert_allclose(zca.matrix_, zca.matrix_.T, atol=1e-9)
    np.testing.assert_allclose(
        np.cov(zca.transform(normalised).T, bias=True), np.eye(64) - 1 / 64, atol=1e-9
    )


@pytest.mark.parametrize(
    ("coder", "how"),
    [(sc.Threshold(0.1), "sum"), (sc.Threshold(0.1), "mean"), (sc.Lasso(0.1), "max")],
)
def test_the_encoder_is_its_stages_in_turn(coder, how, stripes):
    images = stripes[0][:4]
    encoder = ImageEncoder(
        Patches(5, 3),
        sc.SphericalKMeans(19),
        coder,
        preprocess=[ContrastNormalizer()],
        how=how,
        signs="split",
        norm=None,
    ).fit(images)
    descriptors, positions = Patches(5, 3).extract(images[1])
    codes = sc.encode(
        ContrastNormalizer().transform(descriptors), encoder.learner_.components_, coder
    ).toarray()
    expected = pool(np.hstack([codes, -codes]).clip(0), positions, (48, 48), how=how)
    np.testing.assert_allclose(encoder.transform(images)[1], expected, rtol=1e-4, atol=1e-4)


def test_residual_pooling_agrees_with_numpy(stripes):
    images = stripes[0][::5]
    encoder = ImageEncoder(
        Patches(3, 2), Mixture(11, n_best=3), levels=(1,), norm=None, random_state=0
    ).fit(images)
    mixture = encoder.learner_
    z = (
        Patches(3, 2).extract(images[0])[0][:, None].astype(float) - mixture.components_
    ) / np.sqrt(mixture.variances_)
    scores = np.log(mixture.weights_) - (z**2 + np.log(mixture.variances_)).sum(axis=2) / 2
    shares = softmax(np.where(scores >= np.sort(scores)[:, [-3]], scores, -np.inf), axis=1)[
        ..., None
    ]
    expected = np.ravel([(shares * z).sum(axis=0), (shares * (z**2 - 1)).sum(axis=0) / np.sqrt(2)])
    np.testing.assert_allclose(encoder.transform(images[:1])[0], expected, atol=0.1)


def test_a_large_photograph_gives_the_same_features_in_any_form(photograph):
    large = photograph[:100, :130].repeat(9, axis=0).repeat(9, axis=1)
    encoder = sc.vision.ImageEncoder(
        sc.vision.Patches(4, 4),
        sc.KMeans(5),
        sc.Triangle(),
        how="mean",
        max_side=40,
        random_state=0,
    ).fit([large])
    opaque = np.dstack([large, np.full(large.shape[:2], 255, np.uint8)])
    forms = [large, large / 255, large * np.uint16(257), opaque, photograph[:100, :130]]
    features = encoder.transform(forms)
    np.testing.assert_allclose(features[1:4], features[[0, 0, 0]], atol=1e-5)
    assert features[4] @ features[0] > 0.999


@pytest.mark.parametrize("kind", [sc.vision.DenseSIFT, sc.vision.DenseHOG, sc.vision.Patches])
def test_mirroring_averages_an_image_with_its_mirror_image(kind, photograph):
    image = photograph[200:280, 100:196]  # which the grid covers evenly
    encoder = sc.vision.ImageEncoder(kind(16, 8), sc.KMeans(6), sc.Triangle(), random_state=0)
    both = encoder.fit([image]).transform([image, image[:, ::-1]])
    np.testing.assert_allclose(
        encoder.set_params(mirror=True).transform([image])[0], both.mean(axis=0), atol=1e-5
    )


def test_histogram_intersections():
    rng = np.random.default_rng(0)
    a, b = (rng.poisson(0.5, (rows, 37)).astype(np.float32) for rows in (41, 19))
    np.testing.assert_array_equal(
        _core.histogram_intersections(a, b, 0), np.minimum(a[:, None], b).sum(axis=2)
    )
