"""Tell the boundaries of objects from other edges (Mairal and others, 2008).

At each of three scales, one dictionary is learnt from patches on boundaries, and one from patches
on other edges. A linear classifier weighs how well each rebuilds a new patch.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import sparsecode as sc

SCALES, DISC = (1, 2, 4), np.hypot(*np.ogrid[-4:5, -4:5]) <= 4  # A match may be 4 pixels off.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="with train/ and test/, of x.jpg and x_edges.png")
parser.add_argument("--picture", default="edges.png")
arguments = parser.parse_args()


class Photograph:
    def __init__(self, file: Path) -> None:
        self.pixels = sc.datasets.load_image(file)
        self.marked = sc.datasets.load_image(file.with_name(f"{file.stem}_edges.png")).any(axis=2)
        slopes = np.array(np.gradient(ndimage.gaussian_filter(self.pixels.mean(axis=2), 2)))
        size = np.hypot(*slopes)
        grid, step = np.indices(size.shape), slopes / (size + 1e-9)
        beside = ndimage.map_coordinates(size, np.stack([grid + step, grid - step], 1), order=1)
        self.peaks = np.argwhere((size >= beside.max(axis=0)) & (size > 0.004)).T
        self.gradient = size[*self.peaks]
        self.is_right = ndimage.binary_dilation(self.marked, DISC)[*self.peaks]

    def patches(self, scale: int, step: int) -> np.ndarray:
        smooth = ndimage.gaussian_filter(self.pixels, scale / 2, axes=(0, 1))
        padded = np.pad(smooth, [(4 * scale,) * 2, (4 * scale,) * 2, (0, 0)], "reflect")
        windows = sliding_window_view(padded, (8 * scale + 1,) * 2, (0, 1))[..., ::scale, ::scale]
        chosen = windows[*self.peaks[:, ::step]]
        return (chosen - chosen.mean(axis=(2, 3), keepdims=True)).reshape(len(chosen), -1)

    def errors(self, step: int) -> np.ndarray:
        errors = []
        for scale, pair in dictionaries.items():
            X = self.patches(scale, step)
            fits = [sc.encode(X, D, sc.OMP(k), dense=True) @ D for D in pair for k in (1, 3, 8)]
            errors += [np.square(X - fit).sum(axis=1) for fit in (0, *fits)]
        return np.log(np.transpose(errors) + 1e-4)


train = [Photograph(file) for file in sorted(arguments.folder.glob("train/*.jpg"))]
test = [Photograph(file) for file in sorted(arguments.folder.glob("test/*.jpg"))]
labels, dictionaries = np.concatenate([photo.is_right[::8] for photo in train]), {}
for scale in SCALES:
    X = np.vstack([photo.patches(scale, 8) for photo in train])
    learner = sc.KSVD(64, sc.OMP(3), n_iter=5, random_state=0)
    dictionaries[scale] = [learner.fit(X[side]).components_ for side in (labels, ~labels)]
model = sc.regression.SparseClassifier(1e-5).fit(np.vstack([p.errors(8) for p in train]), labels)

figure, axes = plt.subplots(1, 3, figsize=(12, 3), layout="constrained")
axes[0].imshow(test[-1].pixels)
axes[0].set_axis_off()
for ax, name in zip(axes[1:], ("Smoothed gradient", "Dictionaries"), strict=True):
    scores, nearby = [], []
    for photo in test:
        is_learnt, strengths = name == "Dictionaries", np.full(photo.marked.shape, -np.inf)
        scores.append(model.decision_function(photo.errors(1)) if is_learnt else photo.gradient)
        strengths[*photo.peaks] = scores[-1]
        nearby.append(ndimage.maximum_filter(strengths, footprint=DISC)[photo.marked])
    scores, nearby, is_right = map(np.concatenate, (scores, nearby, [p.is_right for p in test]))
    levels = np.quantile(scores, np.linspace(0, 0.99, 100))
    measures = [2 / (1 / is_right[scores >= t].mean() + 1 / np.mean(nearby >= t)) for t in levels]
    print(f"{name}: the best F-measure is {max(measures):.3f}.")
    ax.imshow(strengths >= levels[np.argmax(measures)], cmap="gray_r")
    ax.set(title=name, xticks=[], yticks=[])
figure.savefig(arguments.picture)
