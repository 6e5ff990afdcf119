// Only the normal equations matter to a squared loss, so a tall table can give way to the Cholesky
// factor of its Gram matrix.
#pragma once

#include "design/samples.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The weighted inner products of the features, the targets and a column of ones, in that order.
Matrix<double> moments_of(const Samples& samples, Team& team);

struct Compressed {
  /// None if that would lose too many digits. `summed` holds the moments from which these were
  /// taken by subtracting, or these again: their rounding is in proportion to it.
  static std::optional<Compressed> of(const Samples& samples, const Matrix<double>& moments,
                                      const Matrix<double>& summed);

  /// Makes a fit to the compressed samples one to the original.
  void restore_intercepts(LinearFit& fit) const;

  /// With as many rows as features, and no intercept.
  Samples samples;
  /// Of the features and then the targets, if there is an intercept.
  std::vector<double> means;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
