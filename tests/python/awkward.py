"""What must hold of each coder's answer to an awkward problem.

The property tests draw a few hundred. To draw many more: ``python tests/python/awkward.py 100000``.
"""

import sys
import traceback
import warnings

import awkward_structure
import numpy as np
import references as ref
from awkward_problems import KINDS, Problem, Reported, make_problem

import sparsecode as sc

SOLVERS = ["auto", "lars", "cd", "fista"]


def check_lasso(p):
    largest = np.abs(p.D64 @ p.x64).max()
    alpha = largest * p.rng.choice([1, 0.5, 0.25, 10 ** p.rng.uniform(-6, 0), 0.01, 0])
    if p.rng.random() < 0.2:
        alpha = alpha * p.rng.choice([0, 0.5, 1, 2], len(p.D))
    l2 = p.rng.choice([0, 0, 10 ** p.rng.uniform(-6, 1)]) * np.median(p.norms) ** 2
    positive = bool(p.rng.random() < 0.3)
    solver = str(p.rng.choice(SOLVERS))
    code = p.encode(sc.Lasso(alpha, l2, positive, solver))
    assert not positive or code.min() >= 0

    assert_lasso_optimal(p, code, alpha, l2, positive)


def check_nnls(p):
    assert_lasso_optimal(p, p.encode(sc.NNLS()), 0, positive=True)


def assert_lasso_optimal(p, code, alpha, l2=0.0, positive=False):
    stored = p.floor(code) / (p.size or 1) / 8
    assert ref.lasso_violation(p.x64, p.D64, code, alpha, l2, positive) <= max(p.exact, stored)
    other = ref.lasso(p.x64, p.D64, alpha, l2, positive)
    rivals = [other] * bool(p.thinness(other) > 1024 * p.eps) + [*p.fits()] * (not positive)
    p.assert_unbeaten(code, rivals, lambda c: np.sum(alpha * np.abs(c)) + l2 * c @ c / 2)

    floor = p.floor(code, other)
    ours, theirs = (ref.lasso_objective(p.x64, p.D64, c, alpha, l2) for c in (code, other))
    excess = floor * (floor + p.error(code) * np.finfo(float).eps / p.eps)
    assert ours <= theirs * (1 + p.slack) + excess or not p.thinness(other) > 1024 * p.eps


def check_orthogonal_pursuit(p):
    """Ties make the support ambiguous, so this checks what holds whichever way they fall."""
    limit = int(p.rng.integers(1, p.D.shape[1] + 3))
    bound = p.rng.choice([0, p.size**2 * 10 ** p.rng.uniform(-10, 0)])
    positive = bool(p.rng.random() < 0.3)
    is_ls = not positive and p.rng.random() < 0.5
    code = p.encode(sc.LSOMP(limit, bound) if is_ls else sc.OMP(limit, bound, positive))
    support = np.flatnonzero(code)
    assert len(support) <= min(limit, *p.D.shape)
    assert not positive or code.min() >= 0

    atoms = ref.unit_rows(p.D64)
    best = ref.refit(p.x64, atoms, support) / np.where(p.norms > 0, p.norms, 1)
    error, floor = p.error(code), p.floor(code)
    assert error <= p.error(best) * (1 + p.slack) + floor
    p.assert_unbeaten(code, p.fits(support))
    if len(support) < limit and error > np.sqrt(bound) * (1 + p.slack) + floor:
        pulls = atoms @ ref.residual(p.x64, p.D64, code)
        assert (pulls if positive else np.abs(pulls)).max() <= floor / p.thinness(code)
        for atom in p.rng.permutation(len(p.D))[: 0 if positive else 8]:
            p.assert_unbeaten(code, p.fits(np.union1d(support, atom)))


def check_least_squares_pick(p):
    """LS-OMP's last pick is the best that it could have made."""
    limit = int(p.rng.integers(1, min(p.D.shape) + 1))
    before, code = (p.encode(sc.LSOMP(count)) for count in (limit, limit + 1))
    if p.is_ill_conditioned(p.D64) and np.all(p.encode(sc.OMP(limit + 1))[code != 0]):
        return  # its own picks left no atom independent, so it took OMP's
    p.slack *= 2  # as elsewhere, a pursuit is held to its error and not the square
    for atom in p.rng.permutation(len(p.D))[:12]:
        if np.all(code[before != 0]):  # a tie may fall another way on another route
            p.assert_unbeaten(code, p.fits(np.union1d(np.flatnonzero(before), atom)))


def check_matching_pursuit(p):
    bound = p.size**2 * 10 ** p.rng.uniform(-6, 0)
    code = p.encode(sc.MP(max_squared_error=bound))
    least = p.encode(sc.OMP(max_squared_error=bound))
    pulls = np.abs(ref.unit_rows(p.D64) @ ref.residual(p.x64, p.D64, code))
    reached = p.error(code) <= max(np.sqrt(bound), p.error(least)) * (1 + p.slack) + p.floor(code)
    assert reached or pulls.max() <= p.floor(code, least)


def check_lars(p):
    """The active atoms' correlations are equal, and no other is larger."""
    limit = int(p.rng.integers(1, p.D.shape[1] + 2))
    code = p.encode(sc.LARS(limit))
    assert np.count_nonzero(code) <= limit
    pulls = np.abs(p.D64 @ ref.residual(p.x64, p.D64, code))
    doubts = (p.floor(code) + p.slack * p.size) * p.norms
    assert np.all((pulls + doubts)[code != 0] >= (pulls - doubts).max())
    p.assert_unbeaten(code, p.fits() if limit > min(p.D.shape) else [])


def check_paths(p):
    """The error falls along each path, to least squares, and the Lasso's points are optimal."""
    p = Problem(p.x64, p.D64, p.rng)
    kind = p.rng.choice(["lasso", "lars", "grid"])
    ratio = p.rng.choice([1, 0.5, 0.999]) if kind == "grid" else 1
    grid = np.abs(p.D @ p.x).max() / len(p.x) * np.append(np.geomspace(1, 1e-12, 13), 0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        alphas, coefs = (
            sc.regression.lars_path(p.D.T, p.x)
            if kind == "lars"
            else sc.regression.lasso_path(p.D.T, p.x, grid if kind == "grid" else None, ratio)
        )
    assert alphas[-1] == 0
    errors = np.array([p.error(code) for code in coefs.T])
    assert errors.max() <= p.size * (1 + p.slack)
    if caught:
        assert p.is_ill_conditioned(p.D) or any(p.is_ill_conditioned(p.D[c != 0]) for c in coefs.T)
        raise Reported
    assert np.all(np.diff(errors) <= 1e-3 * errors[1:] + p.exact * p.size)
    p.assert_unbeaten(coefs[:, -1], p.fits())
    for point in p.rng.permutation(len(alphas))[: 0 if kind == "lars" else 3]:
        # Between two knots the path is straight.
        ends = slice(point, point + 1 + (kind == "lasso" and p.rng.random() < 0.5))
        penalty = len(p.x) * alphas[ends].mean()
        assert_lasso_optimal(p, coefs[:, ends].mean(axis=1), penalty * ratio, penalty * (1 - ratio))


def check_basis_pursuit(p):
    """No Lasso code within the bound has a smaller norm."""
    alpha = np.abs(p.D64 @ p.x64).max() * 10 ** p.rng.uniform(-4, 0)
    rival = ref.lasso(p.x64, p.D64, alpha)
    if p.rng.random() < 0.5:
        rival = p.rng.integers(-1, 2, len(p.D)) * p.size / (p.norms.max() or 1)
        p = Problem((rival @ p.D64).astype(p.x.dtype), p.D, p.rng)
        bound = 0
    else:
        bound = p.error(rival) ** 2 * (1 + 1e-6)
    # Rounding a planted signal can move it out of the atoms' span, which is then reported.
    code = p.encode(sc.BasisPursuit(bound))
    assert p.error(code) <= np.sqrt(bound) * (1 + p.slack) + p.floor(code, rival) + 1e-10 * p.size
    if np.isclose(p.error(rival), np.sqrt(bound), rtol=1e-3, atol=0):
        assert np.abs(code).sum() <= np.abs(rival).sum() * (1 + p.slack)


def check_exact_fit(p):
    """A signal is fitted exactly, or else as well as least squares can and with a warning."""
    coder = p.rng.choice([sc.BasisPursuit(), sc.FOCUSS(p.rng.choice([0.2, 0.5, 1.5, 2]))])
    code = p.encode(coder)
    if p.warning:
        assert "cannot be fitted" in p.warning
        assert p.error(code) > p.exact * p.size / 1000
        p.slack = 0.01
        p.assert_unbeaten(code, p.fits()[: 0 if p.is_ill_conditioned(p.D64) else None])
    else:
        assert p.error(code) <= 2 * p.exact * p.size


def check_focuss(p):
    power = p.rng.choice([0.2, 0.5, 0.8, 1.5, 2])
    planted = p.rng.standard_normal(len(p.D)) * (p.size or 1) / (p.norms.max() or 1)
    exact = Problem((planted @ p.D64).astype(p.x.dtype), p.D, p.rng)
    code = exact.encode(sc.FOCUSS(power))
    assert exact.error(code) <= 2 * p.exact * exact.size + exact.floor(planted)

    # No small change to a penalised code lowers its objective, nor for p > 1 does any change.
    unit = (p.size or 1) / (p.norms.max() or 1)
    alpha = (p.size or 1) ** 2 / unit**power * 10 ** p.rng.uniform(-8, 0)
    code = p.encode(sc.FOCUSS(power, alpha))
    rivals = [code * 0.99, code * 1.01, code * p.rng.uniform(0.99, 1.01, len(code))]
    if power > 1:
        rivals += [
            *p.fits(),
            *(ref.ridge(p.x64, p.D64, alpha * (unit * s) ** -0.5) for s in (1, 99)),
        ]
    p.assert_unbeaten(code, rivals, lambda c: alpha / power * np.sum(np.abs(c) ** power))


def check_ridge(p):
    l2 = (p.norms.max() or 1) ** 2 * 10 ** p.rng.uniform(-24, 0) * (p.rng.random() < 0.6)
    code = p.encode(sc.Ridge(l2))
    rival = ref.ridge(p.x64, p.D64, l2)
    is_resolved = np.abs(rival) @ p.norms < p.size / (1024 * p.eps) and l2 > 0
    p.assert_unbeaten(code, [*p.fits(), *[rival] * bool(is_resolved)], lambda c: l2 * c @ c / 2)


def check_linear(p):
    l2 = (p.norms.max() or 1) ** 2 * 10 ** p.rng.uniform(-8, 4)
    u, s, vt = np.linalg.svd(p.D64, full_matrices=False)
    gains = s / (s**2 + l2)
    doubt = 64 * p.eps * p.size * gains.max() + 1e-7 * p.size * gains.max()
    assert np.abs(p.encode(sc.Ridge(l2)) - u @ (gains * (vt @ p.x64))).max() <= doubt

    products = p.D64 @ p.x64
    alpha = np.median(np.abs(products))
    expected = np.sign(products) * np.maximum(np.abs(products) - alpha, 0)
    assert np.all(np.abs(p.encode(sc.Threshold(alpha)) - expected) <= p.floor() * p.norms)


def check_local(p):
    if p.rng.random() < 0.7:  # Mostly bring the signal among the atoms.
        spread = p.D64.std(axis=0).max() * p.rng.choice([0, 1e-4, 1])
        p = Problem(
            (p.rng.choice(p.D64) + spread * p.x64 / (p.size or 1)).astype(p.x.dtype), p.D, p.rng
        )
    distances = np.linalg.norm(p.D64 - p.x64, axis=1)
    ranked = np.sort(distances)
    assert distances @ p.encode(sc.VQ()) <= ranked[0] * (1 + 1e-12)
    triangle = np.maximum(0, distances.mean() - distances)
    assert np.abs(p.encode(sc.Triangle()) - triangle).max() <= 256 * p.eps * ranked[-1]

    count = min(len(p.D), int(p.rng.integers(1, 8)))
    code = p.encode(sc.LLC(count))
    support = np.flatnonzero(code)
    assert len(support) == count
    assert distances[support].max() <= ranked[count - 1] * (1 + 1e-12)
    assert np.allclose(code[support], ref.llc(p.x64, p.D64[support], count), atol=p.slack / 10)

    alpha, sigma = (ranked[-1] or 1) ** 2 * 10 ** p.rng.uniform(-4, 1), ranked[-1] or 1
    expected = ref.exact_llc(p.x64, p.D64, alpha, sigma)
    assert np.allclose(p.encode(sc.ExactLLC(alpha, sigma)), expected, atol=p.slack)


def check_unregularised_llc(p):
    """Both forms, with so little of a penalty that only the objective can be compared."""
    atom = p.rng.choice(p.D64)
    spread = 10 ** p.rng.uniform(-4, 0) * (np.linalg.norm(atom) or 1) / (p.size or 1)
    p = Problem((atom + spread * p.x64).astype(p.x.dtype), p.D, p.rng)
    distances = np.linalg.norm(p.D64 - p.x64, axis=1)
    if p.rng.random() < 0.5:
        penalties, code = np.zeros(len(p.D)), p.encode(sc.LLC(len(p.D), 0))
    else:
        alpha = distances.min() ** 2 * 10 ** p.rng.uniform(-16, 0)
        sigma = (distances.max() or 1) * 10 ** p.rng.uniform(-2, 0)
        penalties = np.sqrt(alpha) * np.exp((distances - distances.max()) / sigma)
        code = p.encode(sc.ExactLLC(alpha, sigma))
    assert abs(code.sum() - 1) <= p.slack + p.eps * np.abs(code).sum()

    # Up to a factor, the code is the least-squares fit of (0, h) by these rows, for any h.
    rows = np.hstack([p.D64 - p.x64, np.diag(penalties)])
    height = np.linalg.norm(rows, axis=1).min()
    if height > 0:
        rows = np.column_stack([rows, np.full(len(rows), height)])
        affine = Problem(height * np.eye(rows.shape[1])[-1], rows, p.rng)
        affine.eps, affine.slack, affine.exact = p.eps, 2 * p.slack, 2 * p.exact
        rivals = [p.stored(fit / fit.sum()) for fit in affine.fits()]
        best = lambda c: c * (c @ rows @ affine.x) / np.sum((c @ rows) ** 2)  # noqa: E731
        affine.assert_unbeaten(best(code), map(best, rivals))


def check_mask(p):
    observed = p.rng.random(len(p.x)) < 0.6
    observed[0] = True
    part = Problem(p.x[observed], p.D[:, observed], p.rng)
    alpha = np.abs(part.D64 @ part.x64).max() * 10 ** p.rng.uniform(-3, 0)
    holed = Problem(np.where(observed, p.x, np.nan), p.D, p.rng)
    solver = str(p.rng.choice(SOLVERS))
    codes = (
        holed.encode(sc.Lasso(alpha, solver=solver), observed=observed),
        ref.lasso(part.x64, part.D64, alpha),
    )
    ours, theirs = (ref.lasso_objective(part.x64, part.D64, code, alpha) for code in codes)
    assert ours <= theirs * (1 + p.slack) + part.floor(*codes) ** 2


CHECKS = [
    check_lasso,
    check_orthogonal_pursuit,
    check_least_squares_pick,
    check_matching_pursuit,
    check_lars,
    check_paths,
    check_basis_pursuit,
    check_exact_fit,
    check_focuss,
    check_ridge,
    check_linear,
    check_local,
    check_unregularised_llc,
    check_mask,
    check_nnls,
    *awkward_structure.CHECKS,
]


def run(check, arguments):
    """Return whether the problem was solved, as against reported."""
    try:
        check(make_problem(*arguments))
    except Reported:
        return False
    return True


def draw(seed):
    rng = np.random.default_rng([seed, 1])
    largest = 150 if rng.random() < 0.2 else 24
    return rng.choice([*CHECKS, check_lasso, check_lasso, check_orthogonal_pursuit]), (
        seed,
        str(rng.choice(KINDS)),
        int(rng.integers(1, largest)),
        int(rng.integers(1, largest * 2 // 3 + 6)),
        rng.choice(["float32", "float64"]).item(),
        *(rng.integers(-40, 41, 2) * (rng.random() < 0.5)).tolist(),
    )


def main(count, first=0):
    warnings.simplefilter("error")
    n_failed = n_reported = 0
    for seed in range(first, first + count):
        check, arguments = draw(seed)
        try:
            n_reported += not run(check, arguments)
        except (AssertionError, Warning, ValueError) as error:
            n_failed += 1
            print(
                check.__name__,
                arguments,
                repr(error),
                [frame.lineno for frame in traceback.extract_tb(error.__traceback__)[2:4]],
            )
    print(f"{count - n_failed} passed, {n_reported} of them as reported; {n_failed} failed")
    return int(n_failed > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
