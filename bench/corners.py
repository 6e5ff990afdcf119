"""Start-up, the commands, and the functions of corner_jobs."""

import subprocess
import sys
import warnings
from pathlib import Path

from common import race, report, run_parts, test_image, timed

import numpy as np
from corner_jobs import FOLDER, JOBS
from PIL import Image


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)


def start_up(data: Path) -> None:
    (base, _), (first, _), (usage, _) = race(
        lambda: python("-c", "import numpy, scipy.sparse"),
        lambda: python("-c", "import sparsecode as sc; sc.encode([1.0], [[1.0]], sc.OMP())"),
        lambda: python("-m", "sparsecode", "--help"),
        rounds=7,
    )
    report("Import and a first encode", first, f"{first / base:.2f} times NumPy and scipy.sparse")
    report("sparsecode --help", usage)


def functions(data: Path) -> None:
    report("Job", "Small, ms", "Large, ms", "Ten times that, ms", "Times as fast as the peer")
    warnings.simplefilter("ignore")
    for name, (make, sizes) in JOBS.items():
        times = []
        for size in sizes:
            *calls, is_right = make(size)
            seconds, results = zip(*race(*filter(None, calls), rounds=2, patience=0.5), strict=True)
            if not is_right(*results):
                raise AssertionError(f"{name}: the answer is wrong at size {size}")
            times.append(1e3 * np.array(seconds))
        ratios = ", ".join(f"{pair[1] / pair[0]:.2g}" for pair in times if len(pair) == 2)
        report(name, *(pair[0] for pair in times), ratios)


def commands(data: Path) -> None:
    def seconds(*arguments: object) -> float:
        return timed(lambda: python("-m", "sparsecode", *arguments))[0]

    report("Images", "train, s", "evaluate", "predict", "features", "Pixels", "denoise")
    files = sorted((data / "scene15" / "test").glob("*/*.jpg"))
    for step, side in ((100, 100), (10, 500), (1, 1581)):
        folder, model = FOLDER / f"scenes{step}", FOLDER / "model"
        for file in files[::step]:
            (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
            (folder / file.parent.name / file.name).symlink_to(file.resolve())
        clean = np.tile(test_image(data, "boat"), (4, 4))[:side, :side]
        noisy = np.random.default_rng(0).normal(clean, 20).clip(0, 255)
        Image.fromarray(noisy.astype(np.uint8)).save(FOLDER / "noisy.png")
        report(
            len(files[::step]),
            seconds("train", folder, "-o", model),
            seconds("evaluate", model, folder),
            seconds("predict", model, folder),
            seconds("features", model, folder, "-o", FOLDER / "features.npz"),
            side**2,
            seconds("denoise", FOLDER / "noisy.png", FOLDER / "clean.png"),
        )
    report("info", seconds("info"), "demo", seconds("demo", "--out", FOLDER))


if __name__ == "__main__":
    run_parts(__doc__, start_up, functions, commands)
