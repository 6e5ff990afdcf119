"""Image classification: accuracy, seconds and peak memory, beside the baselines."""

import ctypes
import ctypes.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from common import Array, in_fresh_process, race, report, run_parts, timed

import numpy as np
from sklearn.metrics import balanced_accuracy_score

import sparsecode as sc
from sparsecode import vision

Split = tuple[Any, Array, Any, Array]


def scene_split(data: Path, seed: int | None) -> Split:
    """Return the given split, or a random one with 100 training images a class."""
    (train, y_train), (test, y_test) = (
        sc.datasets.load_folder(data / "scene15" / part) for part in ("train", "test")
    )
    if seed is None:
        return train.paths, y_train, test.paths, y_test
    files, labels = np.array(train.paths + test.paths), np.concatenate([y_train, y_test])
    first, second = sc.datasets.split_per_class(labels, 100, seed)
    return [*files[first]], labels[first], [*files[second]], labels[second]


def cifar_split(data: Path) -> Split:
    with np.load(data / "cifar10_subset.npz") as arrays:
        return arrays["X_train"], arrays["y_train"], arrays["X_test"], arrays["y_test"]


def flower_split(data: Path) -> Split:
    (train, y_train), (test, y_test) = (
        sc.datasets.load_folder(data / "flowers17" / part) for part in ("train", "test")
    )
    return train.paths, y_train, test.paths, y_test


class Run(NamedTuple):
    accuracy: float
    expected: float
    interval: tuple[float, float]
    seconds_to_fit: float
    seconds_to_predict: float


def fit_and_score(model: vision.ImageClassifier, split: Split) -> Run:
    seconds_to_fit, _ = timed(lambda: model.fit(*split[:2]))
    seconds_to_predict, predicted = timed(lambda: model.predict(split[2]))
    return Run(
        balanced_accuracy_score(split[3], predicted),
        model.validation_score_,
        model.validation_interval_,
        seconds_to_fit,
        seconds_to_predict,
    )


def measure(name: str, model: vision.ImageClassifier, *splits: Split) -> float:
    model.set_params(random_state=0)
    runs, peaks = zip(*(in_fresh_process(fit_and_score, model, own) for own in splits), strict=True)
    accuracies = [run.accuracy for run in runs]
    spread = f" ± {100 * np.std(accuracies):.1f}" * (len(runs) > 1)
    n_held = sum(run.interval[0] <= run.accuracy <= run.interval[1] for run in runs)
    seconds = np.mean([(run.seconds_to_fit, run.seconds_to_predict) for run in runs], axis=0)
    report(
        name,
        f"{np.mean(accuracies):.1%}{spread}",
        f"expected {np.mean([run.expected for run in runs]):.1%}",
        f"{n_held} of {len(runs)} intervals hold it",
        "fit {:.1f} s, predict {:.1f} s".format(*seconds),
        f"{max(peaks):.2f} GiB",
    )
    return float(seconds.sum())


def default(data: Path) -> None:
    measure("Flowers-17", vision.ImageClassifier(), flower_split(data))
    measure("Scene-15", vision.ImageClassifier(), *(scene_split(data, seed) for seed in range(5)))
    measure("CIFAR-10", vision.ImageClassifier(), cifar_split(data))


def against_release(data: Path) -> None:
    """Time the commands beside those of the Python that RELEASE_PYTHON names, if it is set."""

    def train_and_predict(python: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model")
            for words in (
                ("train", data / "scene15/train", "-o", model, "--method", "best"),
                ("predict", model, data / "scene15/test"),
            ):
                subprocess.run(
                    [python, "-m", "sparsecode", *words], check=True, capture_output=True
                )

    if release := os.environ.get("RELEASE_PYTHON"):
        (ours, _), (theirs, _) = race(
            lambda: train_and_predict(sys.executable), lambda: train_and_predict(release), rounds=2
        )
        report("Scene-15, files to predictions", f"{ours:.1f} s", f"release {theirs:.1f} s")


def fit_shifted_copies(images: Any, labels: Array, n_copies: int) -> float:
    copies = [np.roll(image, shift, axis=1) for shift in range(n_copies) for image in images]
    return timed(lambda: vision.ImageClassifier().fit(copies, np.tile(labels, n_copies)))[0]


def many_images(data: Path) -> None:
    """Shifted copies stand for more images, and parts of the flowers' classes for more classes."""
    files, labels = flower_split(data)[2:]
    flowers = (
        [*sc.datasets.ImageFiles(files)],
        np.char.add(labels, [f"{n % 6}" for n in range(510)]),
    )
    for name, (images, labels), n_copies in (
        ("300 pixels, 102 classes", flowers, 6),
        ("32 pixels, 10 classes", cifar_split(data)[:2], 6),
    ):
        seconds, gibibytes = in_fresh_process(fit_shifted_copies, images, labels, n_copies)
        count = n_copies * len(images)
        report(name, count, f"{1e3 * seconds / count:.1f} ms an image", f"{gibibytes:.2f} GiB")


def scenes(data: Path) -> None:
    for method in ("spm", "scspm", "llc"):
        measure(
            f"Scene-15, {method}",
            vision.ImageClassifier(method),
            *(scene_split(data, seed) for seed in range(5)),
        )


def cifar(data: Path) -> None:
    split = cifar_split(data)
    measure("CIFAR-10, kmeans", vision.ImageClassifier("kmeans"), split)
    measure(
        "CIFAR-10, kmeans without whitening",
        vision.ImageClassifier("kmeans", preprocess=[vision.ContrastNormalizer()]),
        split,
    )


def layers(data: Path) -> None:
    def layer(
        descriptor: Any, n_atoms: int, whitener: vision.Whitener, **options: Any
    ) -> vision.ImageEncoder:
        stages = [vision.ContrastNormalizer(), whitener]
        return vision.ImageEncoder(
            descriptor,
            sc.SphericalKMeans(n_atoms, n_iter=10),
            sc.Threshold(0.25),
            preprocess=stages,
            levels=[2],
            how="mean",
            signs="split",
            power=0.5,
            norm=None,
            **options,
        )

    first = layer(vision.Patches(6), 800, vision.Whitener())
    second = layer(
        vision.StackedPatches(layer(vision.Patches(6), 64, vision.Whitener()), 4, 3),
        800,
        vision.Whitener("pca", n_components=200),
    )
    for name, encoders in (("one layer", [first]), ("two layers", [first, second])):
        measure(
            f"CIFAR-10, 800 atoms, {name}",
            vision.ImageClassifier(encoder=encoders, classifier=vision.OneVsRest(standardize=True)),
            cifar_split(data),
        )


def against_baseline(method: str, split: Split) -> None:
    import image_baselines

    ours = measure(method, vision.ImageClassifier(method), split)
    theirs, predicted = timed(lambda: getattr(image_baselines, method)(*split[:3]))
    report(
        f"{method}'s baseline",
        f"{balanced_accuracy_score(split[3], predicted):.1%}",
        f"{theirs:.1f} s",
        f"{theirs / ours:.2f} times ours",
    )


def llc_speed(data: Path) -> None:
    against_baseline("llc", scene_split(data, None))


def scspm_speed(data: Path) -> None:
    against_baseline("scspm", scene_split(data, None))


def kmeans_speed(data: Path) -> None:
    against_baseline("kmeans", cifar_split(data))


def vlfeat_sift(shape: tuple[int, ...]) -> Callable[[Array], int]:
    """Return a call of vl_dsift with flat windows, on patches of 16 pixels, 8 apart."""
    library = ctypes.CDLL(ctypes.util.find_library("vl"))
    library.vl_dsift_new_basic.restype = ctypes.c_void_p
    extractor = ctypes.c_void_p(library.vl_dsift_new_basic(shape[1], shape[0], 8, 4))

    # The setter is inline in VLFeat's header, so this writes the field that it would.
    class Head(ctypes.Structure):
        _fields_ = [
            ("sizes", ctypes.c_int * 13),
            ("use_flat_window", ctypes.c_int),
            ("window_size", ctypes.c_double),
            ("n_frames", ctypes.c_int),
        ]

    head = Head.from_address(extractor.value)
    head.use_flat_window = 1

    def process(image: Array) -> int:
        library.vl_dsift_process(extractor, image.ctypes.data_as(ctypes.c_void_p))
        return head.n_frames

    return process


def sift_speed(data: Path) -> None:
    image = sc.datasets.load_folder(data / "scene15" / "test")[0][500].astype(np.float32) / 255
    peer = vlfeat_sift(image.shape)
    (ours, (descriptors, _)), (theirs, count) = race(
        lambda: vision.DenseSIFT().extract(image), lambda: peer(image)
    )
    assert count == len(descriptors)
    report(
        "Dense SIFT",
        f"{count} patches",
        f"{1e3 * ours:.2f} ms",
        f"VLFeat {1e3 * theirs:.2f} ms",
        theirs / ours,
    )


def fit_large_classifier() -> float:
    features = np.random.default_rng(0).random((50_000, 12_800), np.float32)
    return timed(
        lambda: vision.OneVsRest(standardize=True).fit(features, features[:, :10].argmax(axis=1))
    )[0]


def large_classifier(data: Path) -> None:
    seconds, gibibytes = in_fresh_process(fit_large_classifier)
    report("Classifier, 50,000 × 12,800", f"{seconds:.0f} s", f"{gibibytes:.2f} GiB")


if __name__ == "__main__":
    run_parts(
        __doc__,
        default,
        against_release,
        many_images,
        scenes,
        cifar,
        layers,
        llc_speed,
        scspm_speed,
        kmeans_speed,
        sift_speed,
        large_classifier,
    )
