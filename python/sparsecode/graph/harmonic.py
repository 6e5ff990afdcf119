"""The harmonic solution on a graph, and its correction for few labels."""

import numpy as np
from scipy.sparse import csgraph, csr_array, diags_array
from scipy.sparse.linalg import cg, splu

from sparsecode._validation import Array
from sparsecode.parallel.threads import run_interruptibly

# Beyond this many unknowns a factorisation fills in, and conjugate gradients are tried first.
_MOST_FOR_DIRECT = 3000
# Keeps the system regular where a cluster hangs on by a link below rounding.
_LEAK = 1e-13


def as_shares(masses: Array) -> Array:
    totals = masses.sum(axis=1, keepdims=True)
    return masses / np.where(totals > 0, totals, 1)


def likeliest(distributions: Array) -> Array:
    """Return each row's likeliest class, or −1 for a row of zeros."""
    return np.where(distributions.any(axis=1), distributions.argmax(axis=1), -1)


def harmonic_solution(weights: csr_array, numbers: Array, n_classes: int) -> Array:
    """Return the chance that a random walk from each node meets each class's labels first."""
    known = numbers >= 0
    distributions = (numbers[:, None] == np.arange(n_classes)).astype(float)
    components = csgraph.connected_components(weights, directed=False)[1]
    unknown = np.flatnonzero(~known & np.isin(components, components[known]))
    if len(unknown):
        rows = weights[unknown]
        distributions[unknown] = as_shares(
            _solve_harmonic(rows[:, unknown], rows.sum(axis=1), rows @ distributions).clip(0)
        )
    return distributions


def balanced(harmonic: Array, weights: csr_array, numbers: Array) -> Array:
    """Take out of a harmonic solution the part that is the same everywhere.

    A walk forgets its start before it meets one of a few labels, so each class's chance is nearly
    a constant, and the largest constant takes all. What tells the classes apart is the deviation
    from it, as in Poisson learning (Calder and others, 2020). The correction fades as the solution
    grows decisive, so that classes which the graph parts well keep their unequal sizes.
    """
    distributions = harmonic.copy()
    components = csgraph.connected_components(weights, directed=False)[1]
    for component in np.unique(components[numbers >= 0]):
        rows = np.flatnonzero((components == component) & (numbers < 0))
        block = np.ix_(rows, np.flatnonzero(harmonic[rows].any(axis=0)))
        chances = harmonic[block]
        if min(chances.shape) < 2:
            continue
        means = chances.mean(axis=0)
        # Chances of only 0 and 1 would have a variance of mean·(1 − mean).
        flatness = max(0, 1 - chances.var(axis=0).sum() / (means @ (1 - means) or 1))
        # A class whose labels are weakly linked has a small mean, and small deviations too.
        deviations = (chances - flatness * means) / (len(means) * means) ** (flatness / 2)
        distributions[block] = as_shares((deviations + flatness / len(means)).clip(0))
    return distributions


def _solve_harmonic(weights: csr_array, degrees: Array, sources: Array) -> Array:
    """Solve (diag(degrees) − weights)·F = sources, scaled to a unit diagonal."""
    scaling = diags_array(degrees**-0.5)
    system = csr_array(diags_array(np.full(len(degrees), 1 + _LEAK)) - scaling @ weights @ scaling)
    sides = scaling @ sources
    if len(degrees) > _MOST_FOR_DIRECT:
        solutions, failures = zip(
            *(cg(system, side, rtol=1e-12, maxiter=5000) for side in sides.T), strict=True
        )
        if not any(failures):
            return scaling @ np.transpose(solutions)
    return scaling @ run_interruptibly(_solve_directly, system, sides)


def _solve_directly(system: csr_array, rhs: Array) -> Array:
    return splu(
        system.tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    ).solve(rhs)
