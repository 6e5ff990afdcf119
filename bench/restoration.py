"""Denoising beside the bm3d package, deblurring, and inpainting beside scikit-image."""

from functools import partial
from pathlib import Path

from common import TEST_IMAGES, Array, in_fresh_process, report, run_parts, test_image, timed

import numpy as np
from PIL import Image
from restoration_grid import compute_psnr, generate_cells, load_contents
from scipy import ndimage, signal

import sparsecode as sc


def psnr(image: Array, clean: Array) -> float:
    return float(10 * np.log10(255**2 / np.mean((image.clip(0, 255) - clean) ** 2)))


def read(path: Path, mode: str = "L") -> Array:
    with Image.open(path) as picture:
        return np.asarray(picture.convert(mode))


def grey_sets(data: Path) -> dict[str, list[Array]]:
    return {
        name: [read(path).astype(float) for path in sorted(data.glob(pattern))]
        for name, pattern in (("Set12", "denoise/set12/*.png"), ("BSDS test", "edges/test/*.jpg"))
    }


def with_noise(image: Array, sigma: float, seed: int) -> Array:
    return image + np.random.default_rng(seed).normal(0, sigma, image.shape)


def white(data: Path) -> None:
    import bm3d

    methods = {
        "best": sc.denoise,
        "best, σ measured": lambda image, _: sc.denoise(image),
        "bm3d": bm3d.bm3d,
        "ksvd": partial(sc.denoise, method="ksvd"),
        "dct": partial(sc.denoise, method="dct"),
    }
    report("σ = 25", "Method", "PSNR", "Seconds")
    for set_name, images in grey_sets(data).items():
        for name, method in methods.items():
            runs = [
                timed(partial(method, with_noise(image, 25, seed), 25))
                for seed, image in enumerate(images)
            ]
            scores = [psnr(result, image) for (_, result), image in zip(runs, images, strict=True)]
            report(set_name, name, np.mean(scores), sum(seconds for seconds, _ in runs))


def camera(data: Path) -> None:
    gains = []
    for path in sorted(data.glob("denoise/camera/*_real.JPG")):
        noisy = read(path, "RGB")
        clean = read(path.with_name(path.name.replace("_real", "_mean")), "RGB").astype(float)
        results = sc.denoise(noisy), ndimage.gaussian_filter(noisy.astype(float), (1, 1, 0))
        gains.append([psnr(result, clean) - psnr(noisy, clean) for result in results])
    # Two pictures in five chose the settings.
    unseen = [gain for number, gain in enumerate(gains) if number % 5 not in (1, 2)]
    report("Gain, dB", "denoise", "One-pixel blur", "Worst of denoise")
    for name, rows in (("all", gains), ("unseen", unseen)):
        report(f"{name} {len(rows)}", *np.mean(rows, axis=0), np.min(rows, axis=0)[0])


def clean_pictures(data: Path) -> None:
    report("No noise added", "Median PSNR", "Least")
    for name, images in grey_sets(data).items():
        scores = [psnr(sc.denoise(image), image) for image in images]
        report(name, np.median(scores), min(scores))


def denoise_grid(data: Path) -> None:
    """Blind PSNR beside the better of the input and a one-pixel Gaussian, and the true model."""
    true_models = {
        "white": sc.NoiseModel(5**2),
        "clipped white": sc.NoiseModel(25**2, clip_limits=(0, 255)),
        "correlated": sc.NoiseModel(10**2, correlation=np.exp(-1 / 4)),
        "Poisson-Gaussian": sc.NoiseModel((3**2, 2, 0)),
        "few photons": sc.NoiseModel((0, 50, 0)),
        "speckle": sc.NoiseModel((0, 0, 1 / 16)),
    }
    report("Content", "Degradation", "denoise", "Baseline", "True model")
    clean_scores, margins, gaps = [], [], []
    for content, degradation, clean, degraded in generate_cells(data, "held-out"):
        score = compute_psnr(sc.denoise(degraded), clean)
        if degradation == "none":
            clean_scores.append(score)
            report(content, degradation, score, "", "")
            continue
        smoothed = ndimage.gaussian_filter(degraded.astype(float), 1)
        baseline = max(compute_psnr(image, clean) for image in (degraded, smoothed))
        margins.append(score - baseline)
        model = true_models.get(degradation)
        oracle = model and compute_psnr(sc.denoise(degraded, model), clean)
        gaps += [oracle - score] if oracle else []
        report(content, degradation, score, baseline, oracle or "")
    report("Lowest clean PSNR", "Least over baseline", "Mean over baseline", "Below true model")
    report(min(clean_scores), min(margins), np.mean(margins), np.mean(gaps))


def photon_counts(data: Path) -> None:
    """The total flux after blind denoising, over that of the counts."""
    rng = np.random.default_rng(0)
    contents = load_contents(data, "held-out", 128).values()
    report("Photons a pixel", "Least flux ratio", "Greatest")
    for mean_count in (0.2, 1, 5):
        images = [rng.poisson(mean_count * x / x.mean()).astype(np.uint16) for x in contents]
        ratios = [sc.denoise(counts).sum(dtype=float) / counts.sum() for counts in images]
        report(mean_count, min(ratios), max(ratios))


def stacks(data: Path) -> None:
    """A video as one stack, beside frame by frame."""
    paths = sorted(data.glob("tracking/*.jpg"))
    clean = np.stack([read(path) for path in paths]).astype(float)
    noisy = with_noise(clean, 25, 0)
    report("σ = 25", "PSNR", "Seconds")
    for name, method in (
        ("frame by frame", lambda: np.stack([sc.denoise(frame) for frame in noisy])),
        ("stack", lambda: sc.denoise(noisy)),
    ):
        seconds, result = timed(method)
        report(name, psnr(result, clean), seconds)


def deblurring(data: Path) -> None:
    kernels = np.load(data / "denoise/levin_kernels.npz")
    rows = []
    for number, image in enumerate(grey_sets(data)["Set12"][:8]):
        kernel = kernels[f"arr_{number}"]
        blurred = with_noise(signal.convolve(image, kernel, "valid"), 2.55, number)
        border = len(kernel) // 2
        sharp = image[border:-border, border:-border]
        seconds, result = timed(partial(sc.deblur, blurred, kernel))
        denoising_seconds = timed(partial(sc.denoise, with_noise(sharp, 25, number)))[0]
        rows.append((psnr(blurred, sharp), psnr(result, sharp), seconds, denoising_seconds))
    report("Blurred", "deblur", "Seconds", "Seconds to denoise")
    report(*np.mean(rows, axis=0))


def inpainting(data: Path) -> None:
    from skimage.restoration import inpaint_biharmonic

    for name, method in (
        ("inpaint", lambda image, known: sc.inpaint(image, observed=known)),
        ("biharmonic", lambda image, known: inpaint_biharmonic(image, ~known)),
    ):
        scores, total = [], 0.0
        for image in (test_image(data, name) for name in TEST_IMAGES):
            known = np.random.default_rng(0).random(image.shape) < 0.5
            seconds, result = timed(lambda: method(image * known, known))
            scores.append(psnr(result, image))
            total += seconds
        report("half missing", name, *scores, np.mean(scores), total)

    for copies in (1, 8):
        image = np.tile(test_image(data, "boat"), (copies, copies))
        known = np.ones(image.shape, bool)
        known[250:253, 200:260] = False
        seconds = timed(partial(sc.inpaint, image, observed=known))[0]
        report(f"one scratch in {len(image)}² pixels", "inpaint", seconds)


def denoise_photograph(tile: Array) -> float:
    photograph = np.tile(tile, (8, 12, 1))[:4000, :6000]
    return timed(lambda: sc.denoise(photograph, verbose=True))[0]


def large(data: Path) -> None:
    colours = test_image(data, "boat")[..., None].repeat(3, axis=2)
    for name, tile in (
        ("camera noise", read(min(data.glob("denoise/camera/*_real.JPG")), "RGB")),
        ("white noise", with_noise(colours, 15, 0).clip(0, 255).astype(np.uint8)),
    ):
        seconds, gibibytes = in_fresh_process(denoise_photograph, tile)
        report(f"24 megapixels, {name}", f"{seconds:.0f} s", f"{gibibytes:.2f} GiB")


if __name__ == "__main__":
    run_parts(
        __doc__,
        white,
        camera,
        clean_pictures,
        denoise_grid,
        photon_counts,
        stacks,
        deblurring,
        inpainting,
        large,
    )
