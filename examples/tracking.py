"""Follow a target through a video by sparse codes over its templates (Jia, Lu and Yang, 2012).

Each part of a candidate box is coded over all parts of some earlier views of the target. In the
right box, parts are coded by their own counterparts. A hidden part spoils only its own vote.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from sklearn.preprocessing import normalize

import sparsecode as sc

N_TEMPLATES, REACH = 6, 5
GRID = np.stack(np.meshgrid(np.linspace(-0.5, 0.5, 16), np.linspace(-0.5, 0.5, 16), indexing="ij"))
STEPS = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1).T

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "video", type=Path, help="a folder of frames, and a .txt of x, y, width, height"
)
parser.add_argument("--picture", default="tracking.png")
arguments = parser.parse_args()

frames = [sc.datasets.load_image(file) for file in sorted(arguments.video.rglob("*.jpg"))]
boxes = np.loadtxt(next(arguments.video.glob("*.txt")))
size, truth = boxes[0, :1:-1], boxes[:, 1::-1] + boxes[:, :1:-1] / 2 - 1


def views(frame: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the box around each centre, shrunk to the grid."""
    places = centres.T[:, :, None, None] + (size[:, None, None] * GRID)[:, None]
    return ndimage.map_coordinates(frame.mean(axis=2), places, order=1)


def unit(pixels: np.ndarray) -> np.ndarray:
    rows = pixels.reshape(-1, pixels.shape[-2] * pixels.shape[-1])
    return normalize(rows - rows.mean(axis=1, keepdims=True))


def votes(candidates: np.ndarray, templates: np.ndarray) -> np.ndarray:
    X, D = (
        unit(sliding_window_view(boxes, (8, 8), (1, 2))[:, ::4, ::4])
        for boxes in (candidates, templates)
    )
    codes = sc.encode(X, D, sc.Lasso(0.05, positive=True), dense=True)
    return np.einsum("cptp->c", codes.reshape(len(candidates), 9, N_TEMPLATES, 9))


def track(scores_of: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    centres, templates = [truth[0]], views(frames[0], truth[:1]).repeat(N_TEMPLATES, axis=0)
    for number, frame in enumerate(frames[1:]):
        candidates = views(frame, centres[-1] + STEPS)
        best = scores_of(candidates, templates).argmax()
        centres.append(centres[-1] + STEPS[best])
        if number % 5 == 0:  # The first view stays, so that the track cannot drift away.
            templates[1 + number // 5 % (N_TEMPLATES - 1)] = candidates[best]
    return np.array(centres)


figure, axes = plt.subplot_mosaic("abc;ddd", figsize=(11, 5.5), layout="constrained")
methods = {"Sparse codes": votes, "Correlation": lambda X, T: unit(X) @ unit(T)[0]}
for (name, scores_of), colour in zip(methods.items(), ("C1", "C0"), strict=True):
    started = time.perf_counter()
    centres = track(scores_of)
    rate, misses = len(frames) / (time.perf_counter() - started), np.hypot(*(centres - truth).T)
    print(f"{name}: within 20 pixels in {np.mean(misses <= 20):.0%} of the frames,", end=" ")
    print(f"and {misses.mean():.1f} on average, at {rate:.0f} frames a second.")
    axes["d"].plot(misses, color=colour, label=name)
    for key, number in zip("abc", np.linspace(0, len(frames) - 1, 4, dtype=int)[1:], strict=True):
        axes[key].imshow(frames[number])
        corner = (centres[number] - size / 2)[::-1]
        axes[key].add_patch(
            plt.Rectangle(corner, *size[::-1], fill=False, color=colour, linewidth=2)
        )
        axes[key].set(title=f"Frame {number + 1}", xticks=[], yticks=[])
axes["d"].set(xlabel="Frame", ylabel="Pixels from the target")
axes["d"].legend()
figure.savefig(arguments.picture)
