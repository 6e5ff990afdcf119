"""A tour on the data that scikit-learn ships."""

import sys
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_digits, load_sample_image

import sparsecode as sc
from sparsecode._text import escape_text
from sparsecode._validation import Array
from sparsecode.cli.files import check_outputs
from sparsecode.io.image_files import Page, write_pages
from sparsecode.io.mosaic import atom_mosaic

_NOISE = 10


def _write(picture: Array, path: Path, zoom: int = 1) -> None:
    pixels = picture.clip(0, 255).round().astype(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)
    write_pages(path, [Page(pixels)])


def _learn_atoms(photograph: Array, out: Path, verbose: bool) -> str:
    patches, _ = sc.vision.Patches(size=12, step=2).extract(
        Image.fromarray(photograph).convert("L")
    )
    patches -= patches.mean(axis=1, keepdims=True)
    learner = sc.KSVD(256, sc.OMP(n_nonzero=4), n_iter=15, random_state=0, verbose=verbose).fit(
        patches
    )
    _write(255 * atom_mosaic(learner.components_), out / "atoms.png", zoom=3)
    return f"Learnt 256 atoms from {len(patches):,} patches: {escape_text(out / 'atoms.png')}"


def _denoise(photograph: Array, out: Path, verbose: bool) -> str:
    clean = photograph[40:340, 60:380]
    # Neighbouring pixels share a camera's noise, which makes it harder to remove than white noise.
    grain = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=clean.shape), (0.8, 0.8, 0)
    )
    noisy = (clean + _NOISE / grain.std() * grain).clip(0, 255)
    restored = sc.denoise(noisy, verbose=verbose).clip(0, 255)
    _write(np.hstack([noisy, restored]), out / "denoised.png")
    before, after = (
        10 * np.log10(255**2 / np.mean((image - clean) ** 2)) for image in (noisy, restored)
    )
    return f"Denoised from {before:.1f} dB to {after:.1f} dB: {escape_text(out / 'denoised.png')}"


def _classify_digits(photograph: Array, out: Path, verbose: bool) -> str:
    digits = load_digits()
    images = digits.images / 16
    train, test = sc.datasets.split_per_class(digits.target, 100, random_state=0)
    model = sc.vision.ImageClassifier("kmeans", n_atoms=200, random_state=0, verbose=verbose)
    accuracy = model.fit(images[train], digits.target[train]).score(
        images[test], digits.target[test]
    )
    return f"Classified {len(test)} unseen digits: {accuracy:.1%} right"


def demo(arguments: Namespace) -> None:
    arguments.out.mkdir(parents=True, exist_ok=True)
    pictures = [arguments.out / name for name in ("atoms.png", "denoised.png")]
    check_outputs(pictures, [], arguments.force)
    photograph = load_sample_image("china.jpg")
    for step in (_learn_atoms, _denoise, _classify_digits):
        started = time.perf_counter()
        message = step(photograph, arguments.out, sys.stderr.isatty())
        print(f"{message} ({time.perf_counter() - started:.1f} s)", flush=True)
