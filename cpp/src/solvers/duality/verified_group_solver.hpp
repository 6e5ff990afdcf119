#pragma once

#include "solvers/groups/group_solver.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The solver stage after GroupSolver, for one signal or a set. It poses the problem as a
/// regression of the signals on the atoms, and passes the previous codes to a VerifiedSolver.
class VerifiedGroupSolver {
 public:
  using Scalar = double;
  static constexpr bool kResumes = true;

  explicit VerifiedGroupSolver(const GroupSettings& settings) : settings_(settings) {}

  Stop solve(Problem<double>& problem, Solution& code) { return solve({&problem, 1}, {&code, 1}); }
  Stop solve(std::span<Problem<double>> problems, std::span<Solution> codes);

  [[nodiscard]] const OptimalityBounds& evidence() const { return bounds_; }

 private:
  const GroupSettings& settings_;
  OptimalityBounds bounds_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
