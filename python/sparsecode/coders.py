"""Coders: small values that say how to code. For a signal x and atoms D, r = x − cD."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(eq=False)
class Coder:
    """The base of all coders. It gives them scikit-learn's parameter protocol.

    Parameters are checked when a coder is used.
    """

    _kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if Coder in cls.__bases__:
            cls._kind = cls.__name__

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name, and return the coder."""
        known = self.get_params()
        if unknown := params.keys() - known.keys():
            raise ValueError(f"{self._kind} has no parameter {min(unknown)!r}; it has {[*known]}")
        vars(self).update(params)
        return self

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, getattr(other, name)) for name, value in self.get_params().items()
        )

    def __hash__(self) -> int:
        return hash(self._kind)


@dataclass(eq=False)
class MP(Coder):
    """Matching pursuit: take out the best atom's part of the residual, and never refit.

    Parameters
    ----------
    n_nonzero : int, optional
        The number of picks. An atom may be picked again, so a code can have fewer non-zeros.
    max_squared_error : float, optional
        Stop once ‖r‖² is no more than this. If 1,000 picks a feature do not get there, OMP
        finishes the code.
    """

    n_nonzero: int | None = None
    max_squared_error: float | None = None


@dataclass(eq=False)
class OMP(Coder):
    """Orthogonal matching pursuit: pick the largest ``abs(r·d)/‖d‖``, then refit.

    It stops at whichever limit comes first, or when no atom can lower the error.

    Parameters
    ----------
    n_nonzero : int, optional
        The most atoms in a code. With neither limit, ``max(1, n_features // 10)``.
    max_squared_error : float, optional
        Stop once ‖r‖² is no more than this. It is tested before the first pick too.
    positive : bool
        Pick the largest positive correlation, and keep the fit non-negative.
    """

    n_nonzero: int | None = None
    max_squared_error: float | None = None
    positive: bool = False


@dataclass(eq=False)
class LSOMP(Coder):
    """Order-recursive OMP: pick the atom that lowers ‖r‖ most. The limits are those of `OMP`.

    If its picks are so alike that no atom is independent of them, and OMP's fit better, it
    takes those.
    """

    n_nonzero: int | None = None
    max_squared_error: float | None = None


@dataclass(eq=False)
class LARS(Coder):
    """Plain least-angle regression, up to the knot at which one more atom would join.

    Where nearly dependent atoms make that code too large to store, it gives the path's end, least
    squares, if that takes no more atoms.

    Parameters
    ----------
    n_nonzero : int
        The most atoms in a code.
    """

    n_nonzero: int


@dataclass(eq=False)
class Lasso(Coder):
    """Minimise ½‖r‖² + alpha·‖c‖₁ + ½·l2·‖c‖².

    Parameters
    ----------
    alpha : float or array of shape (n_atoms,)
        The penalty, or one weight for each atom. Zero is allowed. None is for
        `DictionaryLearning`, which then sets it from the data.
    l2 : float
        The elastic net's ridge term.
    positive : bool
        Keep the coefficients non-negative.
    solver : {"auto", "lars", "cd", "fista"}
        ``"auto"`` is an exact active-set method, and the fastest. The others are the homotopy,
        coordinate descent and FISTA. Each ends in an exact solve and a check of all atoms.
    tol : float, optional
        Bounds the error in the optimality conditions, over ‖x‖·‖d‖. The default is 1e-4 in float32
        and 1e-9 in float64, and less where the objective needs it.
    max_iter : int, optional
        Limits steps, sweeps or iterations. Reaching it gives a `ConvergenceWarning`.
    """

    alpha: float | ArrayLike | None = 0.1
    l2: float = 0.0
    positive: bool = False
    solver: str = "auto"
    tol: float | None = None
    max_iter: int | None = None


@dataclass(eq=False)
class BasisPursuit(Coder):
    """Minimise ‖c‖₁ with ‖r‖² ≤ max_squared_error.

    A signal that no code fits so closely gets the one of least error, and a `ConvergenceWarning`.

    Parameters
    ----------
    max_squared_error : float
        Zero asks for an exact fit.
    tol : float, optional
        For the exact solver, bounds the relative excess in ‖c‖₁: by default 1e-7. For ADMM, the
        last step as a share of the code: by default 0.01.
    max_iter : int, optional
        Limits the steps of the active-set method, or the iterations of ADMM.
    solver : {"auto", "exact", "admm"}
        ADMM is only for an exact fit under ``occlusion=True``, where it is far faster to a few
        digits. Its codes are not proved optimal. ``"auto"`` takes it there, unless ``tol`` is
        under 0.001.
    """

    max_squared_error: float = 0.0
    tol: float | None = None
    max_iter: int | None = None
    solver: str = "auto"


@dataclass(eq=False)
class FOCUSS(Coder):
    """Find a local minimum of ½‖r‖² + (alpha/p)·Σ|c|ᵖ, by reweighted least squares.

    Parameters
    ----------
    p : float
        Above 0 and at most 2. At 1 the problem is `Lasso` or `BasisPursuit`, and is solved exactly.
    alpha : float
        Zero minimises Σ|c|ᵖ among exact fits.
    tol : float, optional
        Stop once no coefficient changes by more than this fraction.
    max_iter : int, optional
        Limits the reweightings.
    """

    p: float = 0.5
    alpha: float = 0.0
    tol: float | None = None
    max_iter: int | None = None


@dataclass(eq=False)
class Ridge(Coder):
    """Minimise ½‖r‖² + ½·l2·‖c‖². With ``l2=0``, the least-squares code of least norm."""

    l2: float = 1.0


@dataclass(eq=False)
class Threshold(Coder):
    """The soft threshold: ``sign(x·d)·max(abs(x·d) − alpha, 0)``."""

    alpha: float = 0.25


@dataclass(eq=False)
class LLC(Coder):
    """Locality-constrained linear coding.

    With B the nearest atoms and C = (B − x)(B − x)ᵀ, minimise cᵀ(C + reg·trace(C)·I)c with Σc = 1.

    Parameters
    ----------
    n_neighbors : int
        The number of atoms in B, or all of them if there are fewer.
    reg : float
        Larger values spread the weights more evenly.
    """

    n_neighbors: int = 5
    reg: float = 1e-4


@dataclass(eq=False)
class ExactLLC(Coder):
    """Minimise ‖r‖² + alpha·‖w ⊙ c‖² with Σc = 1, where w = exp((dist − max dist)/sigma)."""

    alpha: float
    sigma: float


@dataclass(eq=False)
class VQ(Coder):
    """Vector quantisation: 1 on the nearest atom, or on the nearest few. Ties go to the first."""

    n_neighbors: int = 1


@dataclass(eq=False)
class Triangle(Coder):
    """The triangle code: ``max(0, mean distance − distance)``."""


@dataclass(eq=False)
class NNLS(Coder):
    """Non-negative least squares: minimise ‖r‖ with c ≥ 0.

    Parameters
    ----------
    sum_to_one : bool
        Also hold Σc = 1, so that a code is a set of proportions. An atom of zeros then counts too.
    """

    sum_to_one: bool = False


@dataclass(eq=False)
class GroupLasso(Coder):
    """Minimise ½‖r‖² + alpha·Σ √(size of g)·‖c_g‖ + l1·‖c‖₁, over groups g of atoms.

    Parameters
    ----------
    groups : array of shape (n_atoms,)
        One label for each atom, in any order: numbers or names.
    alpha : float
        The penalty that takes whole groups out of a code.
    l1 : float
        The penalty that takes single atoms out of the groups that stay.
    positive : bool
        Keep the coefficients non-negative.
    """

    groups: ArrayLike
    alpha: float = 0.1
    l1: float = 0.0
    positive: bool = False


def check_coder(coder: Any) -> Coder:
    """Return ``coder``, if it is one."""
    if not isinstance(coder, Coder):
        raise TypeError(f"coder must be a coder such as sparsecode.OMP(n_nonzero=8), got {coder!r}")
    return coder
