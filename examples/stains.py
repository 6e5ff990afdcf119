"""Separate the two stains of a tissue slide, and normalise its colours (Vahadane and others, 2016).

Stains add up in optical density. So each pixel is a sparse, non-negative code over two atoms.
"""

import argparse
import time
from importlib.util import find_spec

import matplotlib.pyplot as plt
import numpy as np

import sparsecode as sc

# Haematoxylin and eosin, as Ruifrok and Johnston (2001) measured them.
STANDARD = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("slide", help="a colour picture of stained tissue")
parser.add_argument("--crop", nargs=4, type=int, default=[None] * 4, help="top bottom left right")
parser.add_argument("--picture", default="stains.png")
arguments = parser.parse_args()

top, bottom, left, right = arguments.crop
slide = sc.datasets.load_image(arguments.slide)[top:bottom, left:right]
densities = -np.log(slide.reshape(-1, 3).clip(1 / 256))
tissue = densities[densities.max(axis=1) > 0.15]


def separate(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the stains, haematoxylin first, and how much of each every pixel has."""
    coder = sc.Lasso(0.1, positive=True)
    learner = sc.DictionaryLearning(2, coder, positive_atoms=True, tol=0, random_state=seed)
    stains = learner.fit(tissue).components_
    stains = stains[np.argsort(-stains[:, 0])]
    return stains, sc.encode(densities, stains, sc.Lasso(0.01, positive=True), dense=True)


found = np.array([separate(seed)[0] for seed in range(10)])
angle = np.degrees(np.arccos(np.einsum("aki,bki->abk", found, found).clip(max=1))).max()
started = time.perf_counter()
stains, amounts = separate(0)
print(f"Over 10 seeds, the stains differ by at most {angle:.2f}°.")
print(f"sparsecode takes {time.perf_counter() - started:.3f} s.")

if find_spec("spams"):
    import spams

    started = time.perf_counter()
    options = {"posAlpha": True, "posD": True, "iter": 300, "batchsize": 512, "verbose": False}
    theirs = spams.trainDL(tissue.T, K=2, lambda1=0.1, **options)
    spams.lasso(densities.T, D=theirs, lambda1=0.01, pos=True).toarray()
    print(f"SPAMS takes {time.perf_counter() - started:.3f} s, on as many batches.")

normalised = amounts / np.quantile(amounts, 0.99, axis=0) * [1.9, 1.0] @ STANDARD
panels = {
    "The slide": densities,
    "Haematoxylin": amounts[:, :1] * stains[0],
    "Eosin": amounts[:, 1:] * stains[1],
    "In standard colours": normalised,
}
figure, axes = plt.subplots(1, 4, figsize=(12, 2.7), layout="constrained")
for ax, (title, panel) in zip(axes, panels.items(), strict=True):
    ax.imshow(np.exp(-panel).reshape(slide.shape))
    ax.set_title(title)
    ax.set_axis_off()
figure.savefig(arguments.picture)
