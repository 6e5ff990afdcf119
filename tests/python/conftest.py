import os
import subprocess
import sys
from unittest import mock

import matplotlib
import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from sklearn.datasets import load_sample_image

from sparsecode.cli import main

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=[np.float32, np.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture(scope="session")
def photograph():
    return load_sample_image("china.jpg")


@pytest.fixture(scope="session")
def grey(photograph):
    return np.asarray(Image.fromarray(photograph).convert("L"))


@pytest.fixture(scope="session")
def patches(grey):
    windows = np.lib.stride_tricks.sliding_window_view(grey / 255, (8, 8))[::7, ::7].reshape(-1, 64)
    return np.random.default_rng(0).permutation(windows - windows.mean(axis=1, keepdims=True))


@pytest.fixture(scope="session")
def stripes():
    """Noisy 8-bit gratings, in one class for each direction."""
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[:48, :48]
    directions = {"across": rows, "down": columns, "slant": (rows + columns) / 1.4}
    labels = np.repeat([*directions], 10)
    waves = np.array(
        [np.sin(directions[name] * rng.uniform(0.5, 0.9) + rng.uniform(0, 6)) for name in labels]
    )
    return (128 + 80 * waves + rng.normal(0, 12, waves.shape)).clip(0, 255).astype(np.uint8), labels


@pytest.fixture
def stripes_folder(stripes, tmp_path):
    for number, (image, label) in enumerate(zip(*stripes, strict=True)):
        (tmp_path / "images" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "images" / label / f"{number:02}.png")
    return tmp_path / "images"


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert main([*map(str, arguments)]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def run_python():
    def run(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)

    return run


@pytest.fixture(scope="module", autouse=True)
def _restore_environment():
    """Starting Dask's workers sets OMP_NUM_THREADS=1 here, which later programs would inherit."""
    with mock.patch.dict(os.environ):
        yield
