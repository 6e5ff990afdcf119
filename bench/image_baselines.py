"""The same recipes on NumPy, faiss, SPAMS and scikit-learn, with every core at work."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from common import N_CORES, Array, threads

import faiss
import numpy as np
import spams
from coder_peers import for_spams, numpy_llc
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from sklearn.linear_model import RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

ANGLES = np.arange(4) * np.pi / 4
DIRECTIONS = np.array([np.cos(ANGLES), np.sin(ANGLES)], np.float32).T


def each(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    with (
        threads(1),
        ThreadPoolExecutor(N_CORES, initializer=faiss.omp_set_num_threads, initargs=(1,)) as pool,
    ):
        return [*pool.map(function, items)]


@cache
def cell_weights(side: int, step: int) -> tuple[Array, Array]:
    """Return the matrix that sums a line of pixels into the patches' cells, and their centres."""
    starts = np.arange((side - 16) % step // 2, side - 15, step)
    offsets = np.arange(side) - starts[:, None, None]
    weights = (1 - np.abs((offsets + 0.5) / 4 - np.arange(4)[:, None] - 0.5)).clip(0) * (
        (offsets >= 0) & (offsets < 16)
    )
    return weights.reshape(-1, side).astype(np.float32), (starts + 8) / side


def root_sift(file: Path, step: int = 8) -> tuple[Array, Array]:
    """Return descriptors, and each one's cell of a 4 × 4 grid."""
    with Image.open(file) as image:
        grey = image.convert("L")
        grey.thumbnail((300, 300))
    down, across = np.gradient(np.asarray(grey, np.float32) / 255)
    magnitude = np.sqrt(down * down + across * across)
    cosines = (
        DIRECTIONS @ (np.stack([across, down]) / (magnitude + 1e-12)).reshape(2, -1)
    ).reshape(4, *down.shape)
    cosines[np.abs(cosines) < 0.01] = 0  # denormal powers are slow
    cubes = cosines * cosines * cosines
    votes = cubes * cubes * cubes * magnitude
    (rows, ys), (columns, xs) = (cell_weights(side, step) for side in down.shape)
    cells = rows @ np.concatenate([np.maximum(votes, 0), np.maximum(-votes, 0)]) @ columns.T
    values = cells.reshape(8, len(ys), 4, len(xs), 4).transpose(1, 3, 2, 4, 0).reshape(-1, 128)
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    values = np.sqrt(np.where(norms < 0.4, values, np.minimum(values, 0.2 * norms)))
    values *= np.minimum(1, norms / 0.4) / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-12)
    return values, np.add.outer(4 * (4 * ys).astype(int), (4 * xs).astype(int)).ravel()


def max_pyramid(cells: Array, atoms: Array, values: Array) -> Array:
    finest = np.zeros(16 * 1024, np.float32)
    np.maximum.at(finest, (cells * 1024 + atoms).ravel(), values.ravel())
    quadrants = finest.reshape(2, 2, 2, 2, -1).max(axis=(1, 3))
    vector = np.concatenate([quadrants.max(axis=(0, 1)), quadrants.ravel(), finest])
    return vector / np.linalg.norm(vector)


def sample_sift(files: Sequence[Path]) -> Array:
    return np.concatenate(
        each(
            lambda file: np.random.default_rng(0).permutation(root_sift(file)[0])[:200],
            files[:: len(files) // 500],
        )
    )


def classify(
    features: Callable[[Path], Array],
    train: Sequence[Path],
    labels: Array,
    test: Sequence[Path],
    C: float,
) -> Array:
    known, unknown = np.array(each(features, train)), np.array(each(features, test))
    machines = OneVsRestClassifier(SVC(kernel="precomputed", C=1e12))
    return machines.fit(known @ known.T + np.eye(len(known)) / (2 * C), labels).predict(
        unknown @ known.T
    )


def llc(train: Sequence[Path], labels: Array, test: Sequence[Path]) -> Array:
    words = faiss.Kmeans(128, 1024, niter=10)
    words.train(sample_sift(train))

    def features(file: Path) -> Array:
        descriptors, cells = root_sift(file, step=7)
        return max_pyramid(cells[:, None], *numpy_llc(descriptors, words.centroids, 5, 1e-2))

    return classify(features, train, labels, test, 10)


def scspm(train: Sequence[Path], labels: Array, test: Sequence[Path]) -> Array:
    """SPAMS holds the GIL and has threads of its own, so it codes many images in one call."""
    sample = for_spams(sample_sift(train))[0]
    with threads(N_CORES, 1):
        atoms = spams.trainDL(
            sample,
            K=1024,
            lambda1=0.15,
            iter=100,
            batchsize=1024,
            numThreads=N_CORES,
            verbose=False,
        )
    files, vectors = [*train, *test], {}
    for first in range(0, len(files), 100):
        descriptors, cells = zip(*each(root_sift, files[first : first + 100]), strict=True)
        with threads(N_CORES, 1):
            codes = spams.lasso(
                np.concatenate(descriptors).T, atoms, lambda1=0.15, numThreads=N_CORES
            )
        ends = np.cumsum([len(own) for own in cells])
        for file, own, end in zip(files[first:], cells, ends, strict=False):
            part = codes[:, end - len(own) : end]
            vectors[file] = max_pyramid(
                np.repeat(own, np.diff(part.indptr)), part.indices, np.abs(part.data)
            )
    return classify(vectors.__getitem__, train, labels, test, 5)


def normalised_patches(image: Array) -> Array:
    patches = sliding_window_view(image.astype(np.float32), (6, 6, 3)).reshape(-1, 108)
    patches = patches - patches.mean(axis=1, keepdims=True)
    return patches / np.sqrt(np.einsum("ij,ij->i", patches, patches) / 108 + 10)[:, None]


def kmeans(train: Array, labels: Array, test: Array) -> Array:
    sample = np.concatenate(
        each(
            lambda image: np.random.default_rng(0).permutation(normalised_patches(image))[:200],
            train[:2000],
        )
    )
    mean, (variances, axes) = sample.mean(axis=0), np.linalg.eigh(np.cov(sample.T))
    whitening = (axes / np.sqrt(variances + 0.1) @ axes.T).astype(np.float32)
    clusters = faiss.Kmeans(108, 1600, niter=10, spherical=True)
    clusters.train((sample - mean) @ whitening)
    filters = whitening @ clusters.centroids.T
    quadrants = np.eye(4, dtype=np.float32)[
        np.add.outer(2 * (np.arange(27) >= 13), np.arange(27) >= 13).ravel()
    ].T

    def features(image: Array) -> Array:
        products = (normalised_patches(image) - mean) @ filters
        positive, negative = (
            quadrants @ np.maximum(products, 0.25),
            quadrants @ np.minimum(products, -0.25),
        )
        return np.concatenate([positive, negative]).ravel()

    known, unknown = np.array(each(features, train)), np.array(each(features, test))
    centre, spread = known.mean(axis=0), np.sqrt(known.var(axis=0) + 0.01)
    return (
        RidgeClassifier(250)
        .fit((known - centre) / spread, labels)
        .predict((unknown - centre) / spread)
    )
