"""Slow, plain references for each coder. They share nothing with the package."""

import numpy as np
from scipy.optimize import linprog, nnls


def unit_rows(matrix):
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.where(norms > 0, norms, 1)


def gaussian(n_samples, n_atoms, n_features, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    X = unit_rows(rng.standard_normal((n_samples, n_features)))
    return X.astype(dtype), unit_rows(rng.standard_normal((n_atoms, n_features))).astype(dtype)


def refit(x, D, support):
    code = np.zeros(len(D))
    code[support] = np.linalg.lstsq(D[support].T, x, rcond=None)[0]
    return code


def omp(x, D, n_nonzero=np.inf, max_squared_error=0.0, least_squares=False):
    support, code = [], np.zeros(len(D))
    while (
        len(support) < min(n_nonzero, *D.shape) and np.sum((x - code @ D) ** 2) > max_squared_error
    ):
        if least_squares:
            scores = [-np.linalg.norm(x - refit(x, D, [*support, j]) @ D) for j in range(len(D))]
        else:
            scores = np.abs(unit_rows(D) @ (x - code @ D))
        support.append(max(set(range(len(D))) - set(support), key=scores.__getitem__))
        code = refit(x, D, support)
    return code


def mp(x, D, n_picks):
    code = np.zeros(len(D))
    for _ in range(n_picks):
        residual = x - code @ D
        j = np.argmax(np.abs(unit_rows(D) @ residual))
        code[j] += D[j] @ residual / (D[j] @ D[j])
    return code


def lasso(x, D, alpha, l2=0.0, positive=False):
    """The Lasso's dual is a least-distance problem, which Lawson and Hanson reduce to NNLS."""
    A = np.hstack([D, np.sqrt(l2) * np.eye(len(D))])
    norms = np.linalg.norm(A, axis=1)
    norms[norms == 0] = 1
    size = np.linalg.norm(x) or 1
    signs = np.array([1] if positive else [1, -1])
    rows = np.vstack([sign * A / norms[:, None] for sign in signs])
    excess = (rows[:, : len(x)] @ x - np.tile(alpha / norms, len(signs))) / size
    system = np.vstack([rows.T, np.maximum(excess, -2)])
    weights = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(rows))[0]
    slack = 1 - system[-1] @ weights
    if slack <= 0:  # With no penalty, rounding can make the dual look infeasible.
        weights = nnls(rows.T, np.pad(x, (0, len(D))) / size, maxiter=100 * len(rows))[0]
    else:
        weights /= slack
    return signs @ weights.reshape(len(signs), -1) * size / norms


def ridge(x, D, l2):
    rows = np.hstack([D, np.sqrt(l2) * np.eye(len(D))])
    norms = np.linalg.norm(rows, axis=1)
    code = np.linalg.lstsq(unit_rows(rows).T, np.pad(x, (0, len(D))), rcond=None)[0]
    return code / np.where(norms > 0, norms, 1)


def residual(x, D, code):
    return x.astype(np.longdouble) - code.astype(np.longdouble) @ D.astype(np.longdouble)


def squared_error(x, D, code):
    return float(np.sum(residual(x, D, code) ** 2))


def lasso_objective(x, D, code, alpha, l2=0.0):
    code = code.astype(np.float64)
    return squared_error(x, D, code) / 2 + np.sum(alpha * np.abs(code)) + l2 * code @ code / 2


def lasso_violation(x, D, code, alpha, l2=0.0, positive=False):
    """The worst error in the optimality conditions, over ‖x‖·‖d‖."""
    D, code = D.astype(np.float64), code.astype(np.float64)
    gradient = D @ residual(x, D, code) - l2 * code
    outside = (gradient if positive else np.abs(gradient)) - alpha
    errors = np.where(code != 0, np.abs(gradient - alpha * np.sign(code)), outside)
    sizes = np.linalg.norm(x.astype(np.float64)) * np.linalg.norm(D, axis=1)
    return float(np.max(errors / np.where(sizes > 0, sizes, 1)))


def basis_pursuit_norm(x, D):
    return linprog(np.ones(2 * len(D)), A_eq=np.hstack([D.T, -D.T]), b_eq=x).fun


def llc_matrix(x, B, reg):
    differences = B.astype(np.float64) - x
    covariance = differences @ differences.T
    return covariance + reg * np.trace(covariance) * np.eye(len(B))


def llc(x, D, n_neighbors, reg=1e-4):
    neighbors = np.argsort(np.linalg.norm(D - x, axis=1), kind="stable")[:n_neighbors]
    matrix = llc_matrix(x, D[neighbors], reg)
    weights = np.linalg.solve(matrix if matrix.any() else np.eye(len(matrix)), np.ones(len(matrix)))
    code = np.zeros(len(D))
    code[neighbors] = weights / weights.sum()
    return code


def exact_llc(x, D, alpha, sigma):
    distances = np.linalg.norm(D - x, axis=1)
    penalties = alpha * np.exp((distances - distances.max()) / sigma) ** 2
    code = np.linalg.solve(llc_matrix(x, D, 0) + np.diag(penalties), np.ones(len(D)))
    return code / code.sum()


def simplex(x, D):
    """The nearest point of a convex hull, which Lawson and Hanson reduce to NNLS."""
    distances = np.linalg.norm(D - x, axis=1)
    if distances.min() == 0:
        return np.eye(len(D))[distances.argmin()]
    rows = np.column_stack([(D - x) / distances.min(), np.ones(len(D))])
    weights = nnls(unit_rows(rows).T, np.eye(rows.shape[1])[-1], maxiter=100 * len(D))[0]
    weights /= np.linalg.norm(rows, axis=1)
    return weights / weights.sum()


def shrunk(values, l1, positive):
    return (values - l1).clip(0) if positive else values - values.clip(-l1, l1)


def group_lasso(X, D, groups, alpha, l1, positive):
    """Proximal gradient descent, for atoms that are well conditioned."""
    members = groups == np.unique(groups)[:, None]
    step, codes = 1 / np.linalg.norm(D, 2) ** 2, np.zeros((len(X), len(D)))
    for _ in range(10_000):
        codes = shrunk(codes + step * (X - codes @ D) @ D.T, step * l1, positive)
        norms = np.sqrt(np.square(codes) @ members.T).clip(1e-100)
        codes *= (1 - step * alpha * np.sqrt(members.sum(axis=1)) / norms).clip(0) @ members
    return codes


def group_errors(X, D, codes, groups, weights, l1, l2, positive, mask):
    """The distance of the correlations from the subdifferential: by atom, and by group."""
    correlations = (residual(X, D, codes) * mask) @ D.T - l2 * codes
    errors = np.where(
        codes != 0, correlations - l1 * np.sign(codes), shrunk(correlations, l1, positive)
    )
    for group, weight in enumerate(weights):
        own, left = codes[:, groups == group], errors[:, groups == group]
        if own.any():
            left -= weight * own / np.linalg.norm(own)
        elif left.any():
            left *= max(0, 1 - weight / np.linalg.norm(left))
        errors[:, groups == group] = left
    shares = np.sqrt(np.bincount(groups, np.square(errors).sum(axis=0).astype(float)))
    return np.abs(errors).max(axis=0), shares


def simultaneous_omp(X, D, observed, n_nonzero, max_squared_error, least_squares):
    def fit(support):
        return np.array([refit(x[o], D[:, o], support) for x, o in zip(X, observed, strict=True)])

    def residuals(codes):
        return (X - codes @ D) * observed

    support, codes = [], np.zeros((len(X), len(D)))
    bound = len(X) * (max_squared_error or 0)
    while len(support) < (n_nonzero or np.inf) and np.square(residuals(codes)).sum() > bound:
        if least_squares:
            scores = [-np.linalg.norm(residuals(fit([*support, j]))) for j in range(len(D))]
        else:
            scores = (np.square(residuals(codes) @ D.T) / (observed @ np.square(D.T))).sum(axis=0)
        support.append(max(set(range(len(D))) - set(support), key=scores.__getitem__))
        codes = fit(support)
    return codes
