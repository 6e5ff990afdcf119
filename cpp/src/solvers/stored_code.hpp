// The last test of a code. It is certified in double, but the caller gets it in the input's
// type, and where large coefficients cancel, rounding them moves the fit.
#pragma once

#include <functional>
#include <span>

#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A fit, signal ≈ Σ values[i]·atom i, whose atoms have unit norm.
struct Combination {
  const double* signal;
  Index n_features;
  std::span<double> values;
  /// Writes atom i, and returns what values[i] is multiplied by to be stored.
  std::function<double(Index i, double* out)> read_atom;
};

/// Rounds the values as they will be stored, and returns the status that the stored code deserves.
/// One that would fit worse than the zero code becomes zero.
Status certify_stored(const Combination& fit, Precision precision, Status status);
Status certify_stored(const Problem<double>& problem, Solution& code, Status status);

}  // namespace sparsecode::SPARSECODE_LEVEL
