"""Plug-and-play deconvolution: half-quadratic splitting with group filters as the prior.

Each iteration takes a proximal step on the data term, under a white prior of variance σ²/λ, and
then one pass of a group filter for noise σ. Whatever the noise model, the step's noise has at most
σ/(2√λ) of amplitude at any frequency, so the filters need not know the model.
"""

from itertools import cycle

import numpy as np

from sparsecode._validation import Array
from sparsecode.restore.data_term import DataTerm
from sparsecode.restore.passes import GroupFilter, Planes

_N_ITERATIONS = 24
# λ above.
_PRIOR_WEIGHT = 0.25
# σ falls from this fraction of the image's range to this multiple of the noise level.
_INITIAL_SIGMA, _FINAL_SIGMA_OVER_NOISE = 0.2, 1.2
_MOMENTUM = 0.6
# The filters take turns. Their patch sizes and grids differ, so that no artifact is reinforced, and
# the result is the mean over the last cycle. Shrinkage finds structure; Wiener passes keep texture.
_FILTERS = (
    GroupFilter("shrink", 9, 32, step=6, radius=20),
    GroupFilter("wiener", 5, 24, step=3, radius=20),
    GroupFilter("wiener", 14, 32, step=7, radius=15),
    GroupFilter("shrink", 6, 24, step=4, radius=20),
    GroupFilter("wiener", 8, 32, step=5, radius=15),
    GroupFilter("wiener", 5, 24, step=3, radius=20),
)


def deconvolve(data_term: DataTerm, planes: Planes, n_threads: int | None) -> Array:
    """Return the scene, including its borders, for a data term whose pixels span ``planes``."""
    final_sigma = _FINAL_SIGMA_OVER_NOISE * data_term.compute_noise_level() / planes.scale
    sigmas = np.geomspace(max(_INITIAL_SIGMA, final_sigma), final_sigma, _N_ITERATIONS).tolist()
    scene = extrapolated = data_term.make_initial_scene()
    total = np.zeros_like(scene)
    for iteration, (sigma, group_filter) in enumerate(zip(sigmas, cycle(_FILTERS), strict=False)):
        prior_variance = (sigma * planes.scale) ** 2 / _PRIOR_WEIGHT
        noisy = data_term.compute_proximal_step(extrapolated, prior_variance)
        pilot = scene if group_filter.rule == "wiener" else noisy
        previous, scene = scene, _denoise(group_filter, noisy, pilot, planes, sigma, n_threads)
        extrapolated = scene + (_MOMENTUM if iteration else 0) * (scene - previous)
        if iteration >= _N_ITERATIONS - len(_FILTERS):
            total += scene
    return data_term.conserve_flux(total / len(_FILTERS))


def _denoise(
    group_filter: GroupFilter,
    noisy: Array,
    pilot: Array,
    planes: Planes,
    sigma: float,
    n_threads: int | None,
) -> Array:
    """Run one pass. Three channels share their groups of patches; others find their own."""
    planes = planes.precise_enough_for(sigma)
    n_parts = 1 if noisy.shape[2] == 3 else noisy.shape[2]
    parts = zip(*(np.split(planes.of(pixels), n_parts) for pixels in (noisy, pilot)), strict=True)
    filtered = [group_filter.apply(part, guide, sigma, n_threads) for part, guide in parts]
    return planes.to_pixels(np.concatenate(filtered))
