"""The stages of image classification."""

from common import Array

import numpy as np
import scipy.io
import scipy.linalg
import scipy.special
import scipy.stats
import skimage.feature
from PIL import Image
from scipy.sparse import random_array
from sklearn import decomposition, linear_model, mixture
from sklearn.feature_extraction.image import extract_patches_2d

import sparsecode as sc
from sparsecode import vision

from .shared import FOLDER, Calls, are_close, job, pixels, samples


def picture(n_pixels: int) -> Array:
    side = round(n_pixels**0.5)
    return np.random.default_rng(0).random((side, side), np.float32)


@job(2500, 200_000)
def dense_hog(count: int) -> Calls:
    """The two bin and normalise differently, so only their sizes and their energies compare."""
    image = picture(count)
    return Calls(
        lambda: vision.DenseHOG(32, 8).extract(image)[0],
        lambda: skimage.feature.hog(image, 8, (8, 8), (4, 4)),
        lambda a, b: a.size == b.size and are_close(np.vdot(a, a), np.vdot(b, b), 0.01),
    )


@job(2500, 200_000)
def patches(count: int) -> Calls:
    image = picture(count)
    return Calls(
        lambda: vision.Patches(7).extract(image)[0],
        lambda: extract_patches_2d(image, (7, 7)).reshape(-1, 49),
        are_close,
    )


@job(200, 50_000)
def contrast_normalizer(count: int) -> Calls:
    X, ours = samples(count)[0], vision.ContrastNormalizer()
    return Calls(
        lambda: ours.transform(X),
        lambda: (
            (X - X.mean(axis=1, keepdims=True))
            / np.sqrt(X.var(axis=1, keepdims=True) + ours.epsilon)
        ),
        are_close,
    )


@job(200, 50_000)
def whitener(count: int) -> Calls:
    X = samples(count)[0]
    return Calls(
        lambda: vision.Whitener("pca", epsilon=0).fit_transform(X),
        lambda: decomposition.PCA(whiten=True).fit_transform(X),
        lambda a, b: are_close(abs(a), abs(b), 0.01),
    )


@job(200, 5000)
def pool(count: int) -> Calls:
    codes = random_array((count, 700), density=0.01, format="csr", rng=0)
    positions = np.random.default_rng(0).random((count, 2))

    def peer() -> Array:
        cells, dense = (4 * positions).astype(int) @ [4, 1], codes.toarray()
        return np.array([dense[cells == cell].max(axis=0, initial=0) for cell in range(16)])

    return Calls(
        lambda: vision.pool(codes, positions, (1, 1), levels=(4,)),
        peer,
        lambda a, b: are_close(a / np.linalg.norm(a), b.ravel() / np.linalg.norm(b)),
    )


@job(200, 5000)
def gaussian_mixture(count: int) -> Calls:
    X = samples(count)[0].astype(np.float32)
    peer = mixture.GaussianMixture(40, covariance_type="diag", max_iter=10, tol=0)

    def log_likelihood(means: Array, variances: Array, weights: Array) -> float:
        densities = scipy.stats.norm.logpdf(X[:200, None], means, np.sqrt(variances)).sum(axis=2)
        return scipy.special.logsumexp(densities, axis=1, b=weights).mean()

    return Calls(
        lambda: vision.Mixture(40).fit(X),
        lambda: peer.fit(X),
        lambda a, b: (
            log_likelihood(a.components_, a.variances_, a.weights_)
            >= 0.95 * log_likelihood(b.means_, b.covariances_, b.weights_)
        ),
    )


@job(100, 2000)
def one_vs_rest(count: int) -> Calls:
    X, y = samples(count, 1500)
    return Calls(
        lambda: vision.OneVsRest(0.5, loss="squared", standardize=False).fit(X, y),
        lambda: linear_model.RidgeClassifier(1.0).fit(X, y),
        lambda a, b: are_close(a.decision_function(X), b.decision_function(X), 0.01),
    )


@job(100_000, 2_000_000)
def encode_a_photograph(count: int) -> Calls:
    """The peer only decodes the file and shrinks it."""
    side = round(count**0.5)
    Image.fromarray(pixels(side, side, 3)).save(file := FOLDER / "photograph.jpg")
    encoder = vision.ImageEncoder(learner=sc.KMeans(16), n_descriptors=200).fit([file])
    return Calls(
        lambda: encoder.transform([file]),
        lambda: Image.open(file).convert("L").resize((300, 300), reducing_gap=3),
        lambda a, _: are_close(a, encoder.transform([np.asarray(Image.open(file))]), 0.2),
    )
