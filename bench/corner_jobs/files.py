"""Data sets and model files."""

import gzip
import struct

from common import Array

import joblib
import numpy as np
import scipy.io
import scipy.linalg
import scipy.special
import scipy.stats
from PIL import Image
from sklearn.model_selection import train_test_split

import sparsecode as sc

from .shared import FOLDER, Calls, job, pixels, samples


@job(20, 1000)
def load_folder(count: int) -> Calls:
    """The peer only lists the files."""
    root = FOLDER / f"images{count}"
    for number in range(count):
        (root / str(number % 5)).mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8)).save(root / str(number % 5) / f"{number}.png")
    return Calls(
        lambda: sc.datasets.load_folder(root)[1],
        lambda: sorted(root.glob("*/**/*.png")),
        lambda labels, files: [*map(str, labels)] == [file.parent.name for file in files],
    )


@job(100, 6000)
def load_idx(count: int) -> Calls:
    file, header = FOLDER / "idx.gz", struct.pack(">4B3I", 0, 0, 8, 3, count, 28, 28)
    file.write_bytes(gzip.compress(header + pixels(count, 28, 28).tobytes(), 1))
    return Calls(
        lambda: sc.datasets.load_idx(file),
        lambda: np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16).copy(),
        lambda a, b: np.array_equal(a.ravel(), b),
    )


@job(100, 5000)
def load_cifar(count: int) -> Calls:
    pixels(count, 3073).tofile(file := FOLDER / "batch.bin")

    def peer() -> Array:
        records = np.fromfile(file, np.uint8).reshape(count, -1)
        return np.concatenate([records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)])

    return Calls(lambda: sc.datasets.load_cifar(file)[0], peer, np.array_equal)


@job(100, 5000)
def load_mat(count: int) -> Calls:
    scipy.io.savemat(file := FOLDER / "data.mat", {"fea": pixels(count, 900), "gnd": pixels(count)})
    return Calls(
        lambda: sc.datasets.load_mat(file)[0], lambda: scipy.io.loadmat(file)["fea"], np.array_equal
    )


@job(300, 30_000)
def split_per_class(count: int) -> Calls:
    labels = np.arange(count) % (count // 30)
    return Calls(
        lambda: sc.datasets.split_per_class(labels, 0.5),
        lambda: train_test_split(np.arange(count), train_size=0.5, stratify=labels),
        lambda a, b: np.array_equal(np.sort(labels[a[0]]), np.sort(labels[b[0]])),
    )


@job(100, 20_000)
def save_and_load(count: int) -> Calls:
    """The peer neither checks its file nor waits for the disk."""
    model, file = sc.SRC().fit(*samples(count)), FOLDER / "model"
    return Calls(
        lambda: (sc.save(model, file), sc.load(file)),
        lambda: (joblib.dump(model, file), joblib.load(file)),
        lambda a, b: np.array_equal(a[1].components_, b[1].components_),
    )
