"""What must hold of codes on the simplex, in groups and in sets, for an awkward problem."""

import numpy as np
import references as ref
from awkward_problems import Problem, Reported

import sparsecode as sc


def maybe_masked(p):
    """Return the problem to pose, its options, and the problem that its answer must solve."""
    if p.rng.random() < 0.7:
        return p, {}, p
    observed = p.rng.random(len(p.x)) < 0.6
    observed[0] = True
    holed = Problem(np.where(observed, p.x, np.nan), p.D, p.rng)
    return holed, {"observed": observed}, Problem(p.x[observed], p.D[:, observed], p.rng)


def check_simplex(p):
    """No point of the hull is nearer, by Frank and Wolfe's gap or else by SciPy's answer."""
    mixture = p.rng.dirichlet(np.full(len(p.D), 0.3)) @ p.D64
    noise = p.x64 / (p.size or 1) * np.linalg.norm(mixture) * 10 ** p.rng.uniform(-6, 0)
    signals = p.x64, mixture, mixture + noise, mixture + noise, p.rng.choice(p.D64), 0 * p.x64
    posed, options, p = maybe_masked(Problem(p.rng.choice(signals).astype(p.x.dtype), p.D, p.rng))
    code = posed.encode(sc.NNLS(sum_to_one=True), **options)
    assert code.min() >= 0
    assert abs(code.sum() - 1) <= 4 * p.eps

    other = ref.simplex(p.x64, p.D64)
    rounding = p.floor(code, other) + p.exact * p.size * (p.error(other) < p.exact * p.size)
    assert p.error(code) <= p.error(other) * (1 + p.slack) + rounding


def assert_groups_optimal(p, X, codes, groups, weights, l1=0.0, l2=0.0, positive=False, mask=1):
    """The conditions hold, and the duality gap is small unless rounding hides the weights."""
    assert not positive or codes.min() >= 0
    size = np.linalg.norm(X * mask)
    rounding = p.floor(*codes) + 64 * p.eps * size
    errors, shares = ref.group_errors(X, p.D64, codes, groups, weights, l1, l2, positive, mask)
    assert np.all(errors <= max(2 * p.exact * size, rounding) * p.norms)
    for group, share in enumerate(shares):
        reach = np.linalg.norm(p.norms[groups == group]) * np.sqrt(len(X))
        assert share <= p.slack * (weights[group] + l1) + rounding * reach


def a_penalty(p, largest):
    return largest * p.rng.choice([1, 0.5, 0.1, 0.01, 10 ** p.rng.uniform(-6, 0)])


def check_groups(p):
    labels = p.rng.integers(0, p.rng.integers(1, len(p.D) + 1), len(p.D))
    _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    posed, options, p = maybe_masked(p)
    alpha = a_penalty(p, np.abs(p.D64 @ p.x64).max())
    l1 = alpha * p.rng.choice([0, 0, 10 ** p.rng.uniform(-2, 1)])
    positive = bool(p.rng.random() < 0.3)
    code = posed.encode(sc.GroupLasso(3 - 7 * labels, alpha, l1, positive), **options)
    weights = alpha * np.sqrt(sizes)
    assert_groups_optimal(p, p.x64[None], code[None], groups, weights, l1, 0, positive)


def a_set(p):
    """Return signals that are alike, equal, empty or faint, and perhaps a mask."""
    count = p.rng.integers(2, 7)
    planted = (p.rng.standard_normal((count, len(p.D))) * (p.rng.random(len(p.D)) < 0.2)) @ p.D64
    planted *= (p.size or 1) / (np.abs(planted).max() or 1) * p.rng.choice([0, 0.1, 1])
    X = ((p.x64 + planted) * p.rng.choice([1, 1, 1, -2, 0, 1e-3], (count, 1))).astype(p.x.dtype)
    mask = p.rng.random(X.shape) < 0.7
    mask[:, 0] = True  # Without their start, decays can be so faint that a coefficient overflows.
    return X, mask if p.rng.random() < 0.3 else None


def encode_set(p, X, coder, mask):
    holed = X if mask is None else np.where(mask, X, np.nan)
    codes, warning = p.encode_rows(holed, coder, observed=mask, joint=np.zeros(len(X)))
    if warning:
        assert "could not be proved" in warning
        views = [p.D64] if mask is None else [p.D64[:, known] for known in mask]
        assert any(p.is_ill_conditioned(D) or p.is_ill_conditioned(D[codes.any(0)]) for D in views)
        raise Reported
    return codes


def check_joint_lasso(p):
    X, mask = a_set(p)
    alpha = np.full(len(p.D), a_penalty(p, np.linalg.norm(X.astype(float) @ p.D64.T, axis=0).max()))
    if p.rng.random() < 0.2:
        alpha *= p.rng.choice([0, 0.5, 1, 2], len(p.D))
    l2 = p.rng.choice([0, 0, 10 ** p.rng.uniform(-6, 1)]) * np.median(p.norms) ** 2
    positive = bool(p.rng.random() < 0.3)
    codes = encode_set(p, X, sc.Lasso(alpha, l2, positive), mask)
    known = 1 if mask is None else mask
    atoms = np.arange(len(p.D))
    assert_groups_optimal(p, X.astype(float), codes, atoms, alpha, 0, l2, positive, known)


def check_joint_pursuit(p):
    """Each signal is fitted by least squares on the set's atoms, which are as many as it needs."""
    X, mask = a_set(p)
    limit = int(p.rng.integers(1, p.D.shape[1] + 3))
    codes = encode_set(p, X, p.rng.choice([sc.OMP, sc.LSOMP])(limit), mask)
    support = np.flatnonzero(codes.any(axis=0))
    assert len(support) <= limit
    whole = np.linalg.norm(X.astype(float))
    for i, code in enumerate(codes):
        known = slice(None) if mask is None else mask[i]
        own = Problem(X[i, known], p.D[:, known], p.rng)
        atoms = support if len(support) == limit else slice(None)
        rivals = [fit for fit in own.fits(atoms) if np.abs(fit) @ own.norms < 100 * own.size]
        least = min((own.error(fit) for fit in rivals), default=own.size)
        assert own.error(code) <= least * (1 + p.slack) + own.floor(code) + p.exact * whole


CHECKS = [check_simplex, check_groups, check_joint_lasso, check_joint_pursuit]
