"""Deblurring with no sigma over the restoration grid, beside Wiener and Richardson-Lucy filters.

Each baseline has its parameter chosen against the true image, and treats the scene beyond the
borders as unknown. All images are clipped to 0 to 255 before they are scored.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from common import Array, parse_arguments, report

import numpy as np
from restoration_grid import DEGRADATIONS, Split, compute_psnr, load_contents
from scipy import fft, optimize, signal
from scipy.sparse.linalg import LinearOperator, cg

import sparsecode as sc

_MAX_RICHARDSON_LUCY_ITERATIONS = 500


class BlurredCell(NamedTuple):
    kernel_name: str
    content: str
    degradation: str
    kernel: Array
    sharp: Array
    blurred: Array

    def compute_score(self, image: Array) -> float:
        return compute_psnr(image.clip(0, 255), self.sharp)


def load_kernels(data: Path, split: Split) -> dict[str, Array]:
    """Return three square kernels of odd size, which differ between the two splits."""
    half = int(split == "held-out")
    radius = 3 + half
    profile = signal.windows.gaussian(13, (2.0, 1.6)[half])
    kernels = {
        "shake": np.load(data / "denoise/levin_kernels.npz")[f"arr_{2 - half}"],
        "disk": np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius,
        "Gaussian": np.outer(profile, profile),
    }
    return {name: kernel / kernel.sum() for name, kernel in kernels.items()}


def generate_blurred_cells(data: Path, split: Split, size: int = 128) -> Iterator[BlurredCell]:
    rng = np.random.default_rng(int(split == "held-out"))
    contents = load_contents(data, split, size)
    for kernel_name, kernel in load_kernels(data, split).items():
        margin = len(kernel) // 2
        for content, scene in contents.items():
            sharp = scene[margin:-margin, margin:-margin]
            noiseless = signal.convolve(scene, kernel, "valid")
            for degradation, degrade in DEGRADATIONS.items():
                blurred = degrade(noiseless, rng)
                yield BlurredCell(kernel_name, content, degradation, kernel, sharp, blurred)


class PaddedProblem:
    """A cell on a periodic grid, on which only the pixels of the blurred image are observed."""

    def __init__(self, cell: BlurredCell) -> None:
        margin = len(cell.kernel) // 2
        self.shape = [fft.next_fast_len(side + 2 * margin + 4, True) for side in cell.sharp.shape]
        self.window = tuple(slice(side) for side in cell.sharp.shape)
        self.mask, self.blurred, kernel = np.zeros((3, *self.shape))
        self.mask[self.window], self.blurred[self.window] = 1, cell.blurred
        kernel[: len(cell.kernel), : len(cell.kernel)] = cell.kernel
        self.transfer = fft.rfft2(np.roll(kernel, -margin, (0, 1)))

    def apply_filter(self, image: Array, gains: Array) -> Array:
        return fft.irfft2(fft.rfft2(image.reshape(self.shape)) * gains, self.shape)


def score_wiener(cell: BlurredCell, order: int) -> float:
    """Return the best PSNR with a penalty on the gradient (order 1) or the Laplacian (order 2)."""
    problem = PaddedProblem(cell)
    shape, transfer = problem.shape, problem.transfer
    rows, columns = fft.fftfreq(shape[0]), fft.rfftfreq(shape[1])
    roughness = np.add.outer(*(4 * np.sin(np.pi * f) ** 2 for f in (rows, columns))) ** order
    rhs = problem.apply_filter(problem.blurred, transfer.conj()).ravel()
    make_operator = partial(LinearOperator, (rhs.size, rhs.size), dtype=float)
    scene = np.full(rhs.size, cell.blurred.mean())

    def compute_loss(log_weight: float) -> float:
        penalty = 10**log_weight * roughness

        def apply_normal_matrix(values: Array) -> Array:
            spectrum = fft.rfft2(values.reshape(shape))
            observed = fft.rfft2(problem.mask * fft.irfft2(spectrum * transfer, shape))
            return fft.irfft2(observed * transfer.conj() + penalty * spectrum, shape).ravel()

        gains = 1 / (np.abs(transfer) ** 2 + penalty + 1e-3)
        preconditioner = make_operator(lambda values: problem.apply_filter(values, gains).ravel())
        matrix = make_operator(apply_normal_matrix)
        scene[:] = cg(matrix, rhs, scene, M=preconditioner, rtol=1e-5, maxiter=100)[0]
        return -cell.compute_score(scene.reshape(shape)[problem.window])

    return -optimize.minimize_scalar(compute_loss, bounds=(-6, 3), options={"xatol": 0.15}).fun


def score_richardson_lucy(cell: BlurredCell) -> float:
    """Return the best PSNR of any iteration, with Bertero and Boccacci's border weights."""
    problem = PaddedProblem(cell)
    transfer, counts = problem.transfer, problem.blurred.clip(0)
    coverage = problem.apply_filter(problem.mask, transfer.conj()).clip(1e-6)
    scene, scores = np.full(problem.shape, cell.blurred.mean()), []
    for iteration in range(_MAX_RICHARDSON_LUCY_ITERATIONS):
        ratios = counts / problem.apply_filter(scene, transfer).clip(1e-9)
        scene *= problem.apply_filter(ratios, transfer.conj()).clip(0) / coverage
        scores.append(cell.compute_score(scene[problem.window]))
        if iteration > 2 * np.argmax(scores) + 10:
            break
    return max(scores)


def score_best_baseline(cell: BlurredCell) -> float:
    return max(score_wiener(cell, 1), score_wiener(cell, 2), score_richardson_lucy(cell))


def report_split(data: Path, split: Split) -> None:
    cells = [*generate_blurred_cells(data, split)]
    scores = np.array(
        [
            [
                cell.compute_score(cell.blurred),
                score_best_baseline(cell),
                cell.compute_score(sc.deblur(cell.blurred, cell.kernel)),
            ]
            for cell in cells
        ]
    )
    gains = scores[:, 2] - scores[:, 0]
    report(split, "Blurred", "Wiener or Richardson-Lucy", "deblur", "Least gain over blurred")
    for labels in np.array([cell[:3] for cell in cells]).T:
        for label in dict.fromkeys(labels):
            report(label, *scores[labels == label].mean(axis=0), gains[labels == label].min())
    report(f"all {len(cells)} cells", *scores.mean(axis=0), gains.min())
    for index in np.flatnonzero(gains <= 0):
        report(f"no gain: {', '.join(cells[index][:3])}", *scores[index], gains[index])


if __name__ == "__main__":
    arguments = parse_arguments(__doc__, ["tuning", "held-out"])
    for name in arguments.only:
        report_split(arguments.data, name)
