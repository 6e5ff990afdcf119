// Verifies a point by a duality gap that is measured from its residual, with no input from the
// solver that found it.
#pragma once

#include "solvers/duality/convex_problem.hpp"
#include "solvers/optimality/criterion.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

struct GapMeasurement {
  OptimalityBounds bounds = {};
  /// How far the dual point may lie from the residual. A unit column's correlation differs between
  /// the two by at most this.
  double dual_shift = 0;
  /// The blocks of zeros whose condition is violated at the dual point, worst first. Some
  /// may be listed twice.
  std::vector<Index> violators = {};
};

/// Measures the gap of the problem that is restricted to `point.blocks`: in double, and if
/// `criterion` does not accept that, in double-double.
GapMeasurement measure_duality_gap(const ConvexProblem& problem, const RestrictedPoint& point,
                                   const OptimalityCriterion& criterion);

}  // namespace sparsecode::SPARSECODE_LEVEL
