// Coders: small values that say how to code. For a signal x and atoms D, r = x − cD.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "sparsecode/core.hpp"
#include "sparsecode/fields.hpp"

namespace sparsecode {

/// Matching pursuit (Mallat and Zhang, 1993). `n_nonzero` counts picks, and an atom may be picked
/// again. The limits are otherwise those of Omp.
struct Mp {
  std::optional<Index> n_nonzero = std::nullopt;
  std::optional<double> max_squared_error = std::nullopt;
  SPARSECODE_OPTIONS("MP", n_nonzero, max_squared_error)
};

/// Orthogonal matching pursuit: picks the largest |r·d|/‖d‖ and refits. It stops at `n_nonzero`
/// atoms or once ‖r‖² ≤ `max_squared_error`; with neither, at max(1, n_features / 10) atoms.
struct Omp {
  std::optional<Index> n_nonzero = std::nullopt;
  std::optional<double> max_squared_error = std::nullopt;
  bool positive = false;
  SPARSECODE_OPTIONS("OMP", n_nonzero, max_squared_error, positive)
};

/// Order-recursive OMP: picks the atom that lowers ‖r‖ most. The limits are those of Omp.
struct LsOmp {
  std::optional<Index> n_nonzero = std::nullopt;
  std::optional<double> max_squared_error = std::nullopt;
  SPARSECODE_OPTIONS("LSOMP", n_nonzero, max_squared_error)
};

/// Least-angle regression (Efron and others, 2004), up to the knot where one more atom would join.
struct Lars {
  Index n_nonzero = 1;
  SPARSECODE_OPTIONS("LARS", n_nonzero)
};

/// Each ends in the same exact solve on the support, and the same check of all atoms.
enum class LassoSolver : std::uint8_t { Auto, Lars, Cd, Fista };
constexpr auto names_of(LassoSolver /*any*/) { return std::array{"auto", "lars", "cd", "fista"}; }

/// min ½‖r‖² + alpha·‖c‖₁ + ½·l2·‖c‖².
struct Lasso {
  /// One number, or one weight for each atom.
  std::variant<double, std::vector<double>> alpha = 0.1;
  double l2 = 0.0;
  bool positive = false;
  LassoSolver solver = LassoSolver::Auto;
  /// Bounds the error in the optimality conditions, over ‖x‖·‖d‖. The default is 1e-4 for float and
  /// 1e-9 for double, and less where the objective needs it.
  std::optional<double> tol = std::nullopt;
  /// Limits steps (Auto, Lars), sweeps (Cd) or iterations (Fista).
  std::optional<Index> max_iter = std::nullopt;
  SPARSECODE_OPTIONS("Lasso", alpha, l2, positive, solver, tol, max_iter)
};

enum class BasisPursuitSolver : std::uint8_t {
  /// Admm where it applies, unless `tol` is under 0.001. Otherwise Exact.
  Auto,
  /// A series of exact Lassos.
  Exact,
  /// Only for an exact fit with an identity block, over atoms of about unit norm. It gains its
  /// first digits far faster there, and the rest more slowly. Its codes are Status::Approximate.
  Admm,
};
constexpr auto names_of(BasisPursuitSolver /*any*/) { return std::array{"auto", "exact", "admm"}; }

/// min ‖c‖₁ with ‖r‖² ≤ max_squared_error.
struct BasisPursuit {
  double max_squared_error = 0.0;
  /// For Exact, bounds the relative excess in ‖c‖₁: by default 1e-7. For Admm, the last step as a
  /// share of the code: by default 0.01.
  std::optional<double> tol = std::nullopt;
  std::optional<Index> max_iter = std::nullopt;
  BasisPursuitSolver solver = BasisPursuitSolver::Auto;
  SPARSECODE_OPTIONS("BasisPursuit", max_squared_error, tol, max_iter, solver)
};

/// A local minimum of ½‖r‖² + (alpha/p)·Σ|c|ᵖ by reweighted least squares (Gorodnitsky and Rao,
/// 1997). With alpha = 0 it minimises Σ|c|ᵖ among exact fits.
struct Focuss {
  double p = 0.5;
  double alpha = 0.0;
  /// Stops once the code changes by less than this fraction.
  std::optional<double> tol = std::nullopt;
  std::optional<Index> max_iter = std::nullopt;
  SPARSECODE_OPTIONS("FOCUSS", p, alpha, tol, max_iter)
};

/// min ½‖r‖² + ½·l2·‖c‖².
struct Ridge {
  double l2 = 1.0;
  SPARSECODE_OPTIONS("Ridge", l2)
};

/// The soft threshold of x·d.
struct Threshold {
  double alpha = 0.25;
  SPARSECODE_OPTIONS("Threshold", alpha)
};

/// Locality-constrained linear coding (Wang and others, 2010). With B the nearest atoms and
/// C = (B − x)(B − x)ᵀ: min cᵀ(C + reg·trace(C)·I)c with Σc = 1.
struct Llc {
  Index n_neighbors = 5;
  double reg = 1e-4;
  SPARSECODE_OPTIONS("LLC", n_neighbors, reg)
};

/// min ‖r‖² + alpha·‖w ⊙ c‖² with Σc = 1, where w = exp((distance − largest distance)/sigma).
struct ExactLlc {
  double alpha = 1e-4;
  double sigma = 1.0;
  SPARSECODE_OPTIONS("ExactLLC", alpha, sigma)
};

/// 1 on the nearest atom, or on each of the nearest few.
struct Vq {
  Index n_neighbors = 1;
  SPARSECODE_OPTIONS("VQ", n_neighbors)
};

/// max(0, mean distance − distance) (Coates, Lee and Ng, 2011).
struct Triangle {
  SPARSECODE_OPTIONS("Triangle")
};

/// Non-negative least squares: min ‖r‖ with c ≥ 0, and Σc = 1 if asked.
struct Nnls {
  bool sum_to_one = false;
  SPARSECODE_OPTIONS("NNLS", sum_to_one)
};

/// min ½‖r‖² + alpha·Σ √(size of g)·‖c_g‖ + l1·‖c‖₁, over groups g of atoms (Yuan and Lin, 2006).
struct GroupLasso {
  /// One label for each atom, in any order.
  std::vector<std::int32_t> groups = {};
  double alpha = 0.1;
  double l1 = 0.0;
  bool positive = false;
  SPARSECODE_OPTIONS("GroupLasso", groups, alpha, l1, positive)
};

using Coder = std::variant<Mp, Omp, LsOmp, Lars, Lasso, BasisPursuit, Focuss, Ridge, Threshold, Llc,
                           ExactLlc, Vq, Triangle, Nnls, GroupLasso>;

}  // namespace sparsecode
