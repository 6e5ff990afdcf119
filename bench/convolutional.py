"""Shift-invariant coding and learning, beside SPORCO and alphacsc.

They run in the Python that OLDER_PYTHON names.
"""

import os
import subprocess
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from common import (
    Array,
    in_fresh_process,
    memory_status,
    race,
    report,
    require_no_worse,
    run_parts,
    test_image,
    timed,
)

import numpy as np
from events import beats, quiet_events
from PIL import Image
from scipy import ndimage, signal

import sparsecode as sc
from sparsecode.convolutional import ConvolutionalLearning, encode, reconstruct


def ask(job: str, **problem: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "problem.npz", **problem)
        peers = Path(__file__).with_name("convolutional_peers.py")
        subprocess.run([os.environ["OLDER_PYTHON"], peers, job, folder], check=True)
        return {name: array[()] for name, array in np.load(Path(folder) / "answer.npz").items()}


def objective(X: Array, D: Array, coder: sc.Lasso, codes: Any = None) -> float:
    codes = (encode(X, D, coder) if codes is None else codes).astype(float)
    error = np.square(X - reconstruct(codes, D.astype(float), X.shape[2:])).sum()
    return float(error / 2 + coder.alpha * abs(codes).sum())


def high_passed(picture: Array, size: int) -> Array:
    """Return the detail, in a border of zeros: SPORCO's atoms wrap round, and ours do not."""
    detail = (picture - ndimage.gaussian_filter(picture, 2)) / 255
    return np.pad(detail[12 : size - 12, 12 : size - 12], 12)[None]


def pictures(data: Path) -> None:
    filters, coder = ask("sporcos_filters")["D"], sc.Lasso(0.05)
    barbara, boat = test_image(data, "barbara"), test_image(data, "boat")
    large = np.block([[barbara, boat], [boat.T, barbara.T]])
    cases = [("House", test_image(data, "house")), ("Peppers", test_image(data, "peppers"))]
    for (name, picture), dtype in [*product(cases, "fd"), (("Barbara and Boat", large), "f")]:
        X, D = high_passed(picture, len(picture))[None].astype(dtype), filters.astype(dtype)
        [(seconds, codes)] = race(lambda: encode(X, D, coder), patience=3)
        ours = objective(X, D, coder, codes)
        peer = ask("sporco_codes", X=X, D=D, alpha=coder.alpha, optimum=ours)
        require_no_worse(name, ours, peer["objective"], 0)
        report(name, picture.shape, X.dtype, codes.nnz, seconds, peer["seconds"] / seconds)


def heartbeats(data: Path) -> None:
    raw = np.load(data / "signals" / "ecg.npz")["X"][None, :, :108_000] / 200
    X, coder = raw - ConvolutionalLearning(4, 128).baseline(raw), sc.Lasso(0.8, positive=True)
    model = ConvolutionalLearning(4, 128, coder, detrend=False, n_iter=20, random_state=0)
    [(seconds, _)] = race(lambda: model.fit(X))
    D = model.components_
    peer = ask("alphacsc_learns", X=X, D=D, alpha=coder.alpha, n_iter=20)
    ours, theirs = objective(X, D, coder), objective(X, peer["D"], coder)
    report("Learning, 20 iterations each", seconds, peer["seconds"] / seconds, ours / theirs)
    for alpha in (0.8, 0.2):
        coder = sc.Lasso(alpha, positive=True)
        [(seconds, codes)] = race(lambda: encode(X, D, coder))
        ours = objective(X, D, coder, codes)
        peer = ask("alphacsc_codes", X=X, D=D, alpha=alpha, optimum=ours)
        require_no_worse("ECG", ours, peer["objective"], 0)
        report(f"Coding, alpha {alpha}", codes.nnz, seconds, peer["seconds"] / seconds)


def filters(data: Path) -> None:
    """The peer takes 100 iterations. We take the fewest that reach its filters' objective."""
    files = sorted((data / "edges" / "train").glob("*.jpg"))[:10]
    greys = (np.asarray(Image.open(file).convert("L"), float)[:256, :256] for file in files)
    X, coder = np.array([high_passed(grey, 256) for grey in greys], "f"), sc.Lasso(0.2)
    start = np.random.default_rng(0).standard_normal((32, 1, 12, 12)).astype("f")
    peer = ask("sporco_learns", X=X, D=start, alpha=coder.alpha, n_iter=100)
    theirs = objective(X, peer["D"], coder)
    for n_iter in (5, 10, 20, 40):
        model = ConvolutionalLearning(
            32, (12, 12), coder, detrend=False, n_iter=n_iter, random_state=0
        )
        seconds, _ = timed(lambda: model.fit(X))
        share = objective(X, model.components_, coder) / theirs
        report(f"{n_iter} iterations", seconds, peer["seconds"] / seconds, share)
        if share <= 1:
            break


def waveforms(kind: str, rng: np.random.Generator) -> Array:
    times = np.linspace(0, 1, 64)
    if kind == "random":
        atoms = rng.standard_normal((4, 1, 64))
    elif kind == "smooth, in 2 channels":
        atoms = ndimage.gaussian_filter1d(rng.standard_normal((5, 2, 64)), 2) * np.hanning(64)
    else:
        bump, ring = np.exp(-60 * (times - 0.5) ** 2), np.sin(50 * times) * np.exp(-5 * times)
        atoms = np.array([bump, ring, signal.square(4 * np.pi * times), np.sin(60 * times**2)])[
            :, None
        ]
    return atoms / np.linalg.norm(atoms, axis=(1, 2), keepdims=True)


def planted(data: Path) -> None:
    """Each row has 30 seeds. Events cover half of the recording, and have norms from 1 to 3."""
    for kind, (noise, drift) in product(
        ("random", "smooth, in 2 channels", "shapes"), ((0.02, 0), (0.1, 3))
    ):
        worst, seconds = [], 0.0
        for seed in range(30):
            rng = np.random.default_rng(seed)
            atoms = waveforms(kind, rng)
            shape = 1, len(atoms) * (30_000 - 63)
            codes = rng.uniform(1, 3, shape) * (rng.random(shape) < 0.5 / 64 / len(atoms))
            X = reconstruct(codes, atoms, 30_000) + drift * (100 + np.sin(np.arange(30_000) / 400))
            X += noise * rng.standard_normal(X.shape)
            taken, model = timed(
                lambda: ConvolutionalLearning(len(atoms), 64, random_state=seed).fit(X)
            )
            matches = [
                [
                    np.abs(sum(map(signal.correlate, atom, found, strict=True))).max()
                    for found in model.components_
                ]
                for atom in atoms
            ]
            worst.append(np.max(matches, axis=1).min())
            seconds += taken / 30
        report(
            kind,
            f"noise {noise}, drift {drift}",
            seconds,
            min(worst),
            f"{np.sum(np.less(worst, 0.97))} under 0.97",
        )


def code_an_hour(file: Path, atoms: Array, coder: sc.Lasso) -> tuple[float, int, float]:
    audio = np.load(file, mmap_mode="r")
    before = memory_status("VmRSS")
    seconds, codes = timed(lambda: encode(audio, atoms, coder))
    held = (audio.nbytes + codes.data.nbytes + codes.indices.nbytes) / 2**30
    return seconds, codes.nnz, memory_status("VmHWM") - before - held


def audio(data: Path) -> None:
    """The spoken digits, at 16 kHz and repeated to fill an hour."""
    speech = signal.resample_poly(
        np.load(data / "signals" / "spoken_digits.npz")["samples"] / 2, 2, 1
    )
    hour = np.resize(speech.astype(np.int16), (1, 1, 3600 * 16_000))
    minute = hour[..., : len(speech)].reshape(-1)[: 60 * 100_000].reshape(60, 1, -1)[..., :16_000]
    seconds, model = timed(lambda: ConvolutionalLearning(32, 256, random_state=0).fit(minute))
    report("Learning 32 atoms of 256 from a minute", seconds)
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder) / "hour.npy", hour)
        (seconds, n_nonzero, memory), _ = in_fresh_process(
            code_an_hour, file, model.components_, model.coder_
        )
    report("An hour", n_nonzero, seconds, f"{memory:.2f} GiB beyond the input and the codes")


if __name__ == "__main__":
    run_parts(__doc__, pictures, heartbeats, filters, planted, audio, beats, quiet_events)
