"""Random problems of every awkward kind."""

import warnings
from dataclasses import dataclass

import numpy as np
import references as ref
from scipy.spatial.distance import pdist

import sparsecode as sc

KINDS = [
    *("plain", "duplicates", "twins", "ties", "low rank", "coherent", "offset", "dead", "uneven"),
    *("decays", "peaks", "polynomials"),
]


class Reported(Exception):
    """A coder said with good cause that it could not prove its code, so no more is asked of it."""


@dataclass
class Problem:
    x: np.ndarray
    D: np.ndarray
    rng: np.random.Generator

    def encode_rows(self, X, coder, **options):
        """Return the codes, and what was warned of."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            sparse = sc.encode(X, self.D, coder, **options)
        assert sparse.dtype == X.dtype
        assert np.all(np.isfinite(sparse.data) & (sparse.data != 0))
        assert all(np.all(np.diff(row) > 0) for row in np.split(sparse.indices, sparse.indptr))
        return sparse.toarray().astype(float), " ".join(str(found.message) for found in caught)

    def encode(self, coder, **options):
        (code,), self.warning = self.encode_rows(self.x, coder, **options)
        if "could not be proved" in self.warning:
            self.accept_report(code, coder, options.get("observed", slice(None)))
        assert not self.warning or isinstance(coder, sc.BasisPursuit | sc.FOCUSS), self.warning
        return code

    def accept_report(self, code, coder, observed):
        x, D = self.x64[observed], self.D64[:, observed]
        if isinstance(coder, sc.LLC | sc.ExactLLC) or coder == sc.NNLS(sum_to_one=True):
            assert abs(code.sum() - 1) < 0.1
            distances = np.linalg.norm(D - x, axis=1)
            if distances.max() > 1000 * distances.min():  # far atoms' rounding swamps the near
                raise Reported
            D = np.column_stack([D - x, np.full(len(D), distances.min())])
        else:
            assert ref.squared_error(x, D, code) <= x @ x * (1 + self.slack)
        assert self.is_ill_conditioned(D) or self.is_ill_conditioned(D[code != 0])
        raise Reported

    def is_ill_conditioned(self, D):
        """Whether some combination of atoms is above their rounding, but too thin to be stored."""
        atoms = ref.unit_rows(D)
        values = np.append(np.linalg.svd(atoms, compute_uv=False), pdist(atoms))
        return np.any(
            (values > max(self.eps / 1000, 4e-16)) & (values < 10 * self.eps / self.exact)
        )

    def __post_init__(self):
        self.x64, self.D64 = self.x.astype(float), self.D.astype(float)
        self.eps = float(np.finfo(self.x.dtype).eps)
        self.slack = 1e-3 if self.x.dtype == np.float32 else 1e-6
        self.exact = 1e-4 if self.x.dtype == np.float32 else 1e-9
        self.size = np.linalg.norm(self.x64)
        self.norms = np.linalg.norm(self.D64, axis=1)

    def floor(self, *codes):
        """The error in a residual that comes of storing these codes in the input's precision."""
        return 64 * self.eps * (self.size + sum(np.abs(code) @ self.norms for code in codes) / 4)

    def stored(self, code):
        return code.astype(self.x.dtype).astype(float)

    def assert_unbeaten(self, code, rivals, penalty=lambda code: 0):
        """No rival that could be stored has a lower objective. A huge code gets no allowance."""

        def objective(code):
            return self.error(code) ** 2 / 2 + penalty(code)

        least = min(objective(self.stored(rival)) for rival in [0 * code, *rivals])
        # Rounding in double moves the fit of a huge code, which counts to first order.
        unseen = 16 * np.finfo(float).eps * (np.abs(code) @ self.norms) * self.error(code)
        allowed = least * self.slack + (self.exact * self.size) ** 2 + min(unseen, least / 200)
        assert objective(code) <= least + allowed, (objective(code), least, self.size**2)

    def fits(self, support=slice(None)):
        """Least-squares codes, on every number of directions that is well above the rounding."""
        norms = np.where(self.norms > 0, self.norms, 1)[support]
        u, s, vt = np.linalg.svd(self.D64[support] / norms[:, None], full_matrices=False)
        count = np.count_nonzero(s > 64 * self.eps * s.max(initial=0))
        codes = np.zeros((count, len(self.D)))
        codes[:, support] = (
            np.cumsum(u[:, :count] * (vt @ self.x64)[:count] / s[:count], 1).T / norms
        )
        return codes[-6:]

    def thinness(self, code):
        """The least singular value of the code's unit atoms. Near eps, rank is unclear."""
        return np.linalg.svd(ref.unit_rows(self.D64[code != 0]), compute_uv=False).min(initial=1)

    def error(self, code):
        return np.sqrt(ref.squared_error(self.x64, self.D64, code))


def make_atoms(rng, kind, n_atoms, n_features):
    D = rng.standard_normal((n_atoms, n_features))
    sources = rng.integers(0, max(1, n_atoms // 2), n_atoms)
    if kind == "duplicates":
        return D[sources] * rng.choice([-1, 1, 1, 2], (n_atoms, 1))
    if kind == "twins":
        return D[sources] + 10 ** rng.uniform(-12, -2) * rng.standard_normal(D.shape)
    if kind == "ties":
        return rng.integers(rng.choice([-1, 0]), 2, D.shape).astype(float)
    if kind == "low rank":
        rank = rng.integers(1, max(2, min(D.shape)))
        return D[:, :rank] @ rng.standard_normal((rank, n_features))
    if kind == "coherent":
        offsets = np.linspace(0, 1, n_atoms)[:, None] - np.linspace(0, 1, n_features)
        return np.exp(-((offsets / rng.uniform(0.15, 0.5)) ** 2))
    if kind == "offset":
        return D + 10 ** rng.uniform(1, 4.5)
    times = np.linspace(0, 1, n_features)
    if kind == "decays":
        return np.exp(-times / np.geomspace(10 ** rng.uniform(-3, -1), 5, n_atoms)[:, None])
    if kind == "peaks":  # spectra: a few Lorentzian lines on a sloping baseline
        centres, heights = rng.random((2, 4, n_atoms, 1))
        lines = heights / (1 + ((times - centres) / rng.uniform(0.03, 0.3)) ** 2)
        return lines.sum(axis=0) + 1 + times * rng.random((n_atoms, 1))
    if kind == "polynomials":
        start, width, top = rng.choice([(0, 1, 30), (-1, 2, 30), (0, 100, 8), (2000, 20, 5)])
        return (start + width * times) ** (np.arange(n_atoms) % top)[:, None]
    if kind == "dead":
        return D * (rng.random((n_atoms, 1)) < 0.6)
    return D * 10 ** rng.uniform(-3, 3, (n_atoms, 1)) if kind == "uneven" else D


def make_problem(seed, kind, n_atoms, n_features, dtype, x_exponent, d_exponent):
    rng = np.random.default_rng(seed)
    D = make_atoms(rng, kind, n_atoms, n_features)
    planted = (rng.integers(-2, 3, n_atoms) * (rng.random(n_atoms) < 3 / n_atoms)) @ D
    noise = rng.standard_normal(n_features)
    signals = [noise, planted, planted + 10 ** rng.uniform(-6, 0) * noise, np.round(2 * noise)]
    signals.append(np.sin(np.linspace(0, 6, n_features)) + noise / 100)
    x = signals[rng.integers(len(signals))]
    x = x / 2.0 ** np.frexp(np.abs(x).max())[1] if kind == "polynomials" else x
    # Powers of two keep ties exact.
    return Problem((x * 2.0**x_exponent).astype(dtype), (D * 2.0**d_exponent).astype(dtype), rng)
