// The exact solvers' paths.
#pragma once

#include "regression/path_problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

struct Grid {
  std::span<const double> alphas;
  std::span<const double> l2s;
  /// What each atom's alpha is multiplied by, if anything.
  std::span<const double> weights = {};
  bool positive = false;
  /// A guess at the first code.
  Solution start = {};
};

Path follow_path(PathProblem& path, PathKind kind);
Codes<double> solve_grid(PathProblem& path, const Grid& grid);
/// Many cost little more than one.
Codes<double> solve_ridges(PathProblem& path, std::span<const double> l2s);

}  // namespace sparsecode::SPARSECODE_LEVEL
