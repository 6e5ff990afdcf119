"""Find the pure materials of a hyperspectral scene, and map how much of each every pixel holds.

Each pixel's spectrum is a mixture of a few endmembers, which are the archetypes of the scene.
"""

import argparse
import math

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

import sparsecode as sc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scene", help="an .npz file of a square scene: X, endmembers and abundances")
parser.add_argument("--picture", default="unmixing.png")
arguments = parser.parse_args()

scene = np.load(arguments.scene)
# Shade and slope change a pixel's brightness, but not what it is made of.
spectra, reference = normalize(scene["X"]), normalize(scene["endmembers"])


def matched(atoms: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the atoms in the reference's order, and their mean angle to it."""
    angles = np.degrees(np.arccos((reference @ normalize(atoms).T).clip(max=1)))
    rows, order = linear_sum_assignment(angles)
    return atoms[order], angles[rows, order].mean()


endmembers, angle = matched(sc.Archetypes(len(reference), random_state=0).fit(spectra).components_)
abundances = sc.encode(spectra, endmembers, sc.NNLS(sum_to_one=True), dense=True)
_, plain = matched(KMeans(len(reference), random_state=0).fit(spectra).cluster_centers_)
print(f"Mean angle to the reference endmembers: archetypes {angle:.1f}°, k-means {plain:.1f}°.")

side = math.isqrt(len(spectra))
figure, rows = plt.subplots(len(reference), 3, figsize=(9, 7), layout="constrained")
for k, (left, middle, right) in enumerate(rows):
    left.plot(endmembers[k], label="Found")
    left.plot(reference[k], "--", label="Reference")
    left.set_ylabel(f"Endmember {k + 1}")
    for ax, shares in ((middle, abundances), (right, scene["abundances"])):
        ax.imshow(shares[:, k].reshape(side, side), vmin=0, vmax=1)
        ax.set_axis_off()
for ax, title in zip(rows[0], ("Spectrum", "Abundance found", "Reference"), strict=True):
    ax.set_title(title)
rows[0, 0].legend()
rows[-1, 0].set_xlabel("Band")
figure.savefig(arguments.picture)
