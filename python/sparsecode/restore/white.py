"""Filters for white Gaussian noise of a known level."""

from collections.abc import Callable

import numpy as np
from sklearn.utils import gen_batches

from sparsecode._validation import Array
from sparsecode.coders import OMP
from sparsecode.encoding import Dictionary
from sparsecode.learners import KSVD, dct_dictionary
from sparsecode.parallel.lapack import multiply_matrices
from sparsecode.restore.passes import (
    LARGEST_PATCH,
    PATCH_SIZE,
    GroupFilter,
    Pass,
    Planes,
    code_patches,
    draw_windows,
    filter_groups,
)

Restorer = Callable[[Array], Array]

_N_ATOMS = 256
# A patch's code may leave this many times the noise (Elad and Aharon, 2006).
_NOISE_GAIN = 1.15
# The noisy image's weight beside the patches: the paper's 30/σ, for a range of 1.
_NOISY_WEIGHT = 30 / 255
# Large patches find the structure, and small ones bring back the texture. The weights are a
# least-squares fit on training pictures.
_PASSES = (
    Pass(GroupFilter("shrink", LARGEST_PATCH, 32, step=8, radius=27), 1.0, 0.87),
    Pass(GroupFilter("shrink", 9, 40, step=6, radius=39), 0.38, 0.35, weight=0.12),
    Pass(GroupFilter("shrink", 4, 24, step=3, radius=31), 0.4, 0.52, weight=0.1),
    Pass(GroupFilter("wiener", 14, 32, step=7, radius=15), 0.92, 0.94, weight=-0.37),
    Pass(GroupFilter("wiener", 5, 24, step=3, radius=47), 0.17, 0.37, weight=1.15),
)


def white_restorer(
    colours: Array | None,
    planes: Planes,
    noise: float,
    method: str,
    n_threads: int | None,
    prepare: Restorer = np.asarray,
) -> Restorer:
    """Return the function that denoises a tile, for noise of that level in the planes' units.

    Atoms are learnt from ``prepare(colours)``. With no ``colours`` they stay cosines.
    """
    noise = min(noise, 1e3)
    planes = planes.precise_enough_for(noise)
    atoms: Array = dct_dictionary(PATCH_SIZE, _N_ATOMS).astype(planes.dtype)
    bound = (_NOISE_GAIN * noise) ** 2
    if method != "dct" and colours is not None:
        # The group filters need only a rough pilot.
        n_patches, n_iter, update = (
            (250_000, 10, "svd") if method == "ksvd" else (20_000, 4, "approx")
        )
        patches = _centred_patches(draw_windows(colours, n_patches), planes, prepare)
        patches = patches[np.einsum("ij,ij->i", patches, patches) > 1.001 * bound * PATCH_SIZE**2]
        if len(patches) >= _N_ATOMS:
            coder = OMP(max_squared_error=bound * PATCH_SIZE**2)
            atoms = (
                KSVD(
                    _N_ATOMS,
                    coder,
                    update,
                    n_iter=n_iter,
                    tol=0,
                    init=atoms,
                    random_state=0,
                    n_threads=n_threads,
                )
                .fit(patches)
                .components_
            )
    dictionary, coder = Dictionary(atoms), OMP(max_squared_error=bound)

    def code_frames(plane: Array, step: int = 1, weight: float = 0) -> Array:
        """Average each frame's coded patches, and the frame itself with ``weight``."""
        result = np.empty_like(plane)
        for index in np.ndindex(plane.shape[:-2]):
            sums, weights = code_patches(plane[index], dictionary, coder, n_threads, step)
            result[index] = (sums + weight * plane[index]) / (weights + weight)
        return result

    def filter_planes(noisy: Array) -> Array:
        if method != "best":
            weight = _NOISY_WEIGHT * max(1 - 6 * noise, 0) / noise
            return np.array([code_frames(plane, weight=weight) for plane in noisy])
        # Groups are found in the first plane alone, so the others need no pilot yet.
        pilot = np.broadcast_to(code_frames(noisy[0], step=2), noisy.shape)
        return filter_groups(noisy, pilot, _PASSES, noise, n_threads)

    def restore(tile: Array) -> Array:
        noisy = planes.of(tile)
        if len(noisy) in (1, 3):
            return planes.to_pixels(filter_planes(noisy))
        return planes.to_pixels(_filter_principal_components(noisy, filter_planes, noise))

    return restore


def _filter_principal_components(noisy: Array, filter_planes: Restorer, sigma: float) -> Array:
    """Filter data channels in their principal axes, which keep the noise white.

    A component whose signal is stronger than the noise finds its own groups of patches. The weaker
    ones take those of the first.
    """
    means = noisy.reshape(len(noisy), -1).mean(axis=1, keepdims=True, dtype=float)
    centered = noisy.reshape(len(noisy), -1) - means.astype(noisy.dtype)
    variances, axes = np.linalg.eigh(multiply_matrices(centered, centered.T) / centered.shape[1])
    components = multiply_matrices(axes.T, centered).reshape(noisy.shape)
    first, *others = np.argsort(-variances)
    strong = [index for index in others if variances[index] > 2 * sigma**2]
    weak = [index for index in others if index not in strong]
    for indices in [[first, *weak], *([index] for index in strong)]:
        components[indices] = filter_planes(components[indices])
    return (multiply_matrices(axes, components.reshape(len(noisy), -1)) + means).reshape(
        noisy.shape
    )


def _centred_patches(windows: Array, planes: Planes, prepare: Restorer) -> Array:
    """Return the first plane of each window as a row, less its mean."""
    patches = np.concatenate(
        [planes.of(prepare(windows[rows]))[0] for rows in gen_batches(len(windows), 8192)]
    ).reshape(len(windows), -1)
    patches -= patches.mean(axis=1, keepdims=True)
    return patches
