#pragma once

#include "linalg/double_double.hpp"
#include "solvers/duality/convex_problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// loss − correlationsᵀ·d + ½·dᵀ·hessian·d, for a step d from some point.
struct QuadraticModel {
  double loss = 0;
  std::vector<DoubleDouble> correlations;
  Matrix<DoubleDouble> hessian;
};

/// Returns the values that minimize `model` plus the penalty, starting from `point`.
///
/// It is the barrier method for second-order cones (Nesterov and Nemirovskii, 1994), which is
/// affine invariant, so only the precision limits its condition number. With the cone's variable
/// eliminated, weight·‖v‖ becomes s − μ·log(μ + s), where s = √(μ² + weight²·‖v‖²), and v ≥ 0
/// becomes −μ·log v. The central path is followed until the sum of the μ is negligible beside the
/// objective. Variables that then shrink with μ are set to zero, and the others solved for again.
std::vector<double> minimize_with_barrier(const QuadraticModel& model,
                                          const RestrictedPoint& point);

}  // namespace sparsecode::SPARSECODE_LEVEL
