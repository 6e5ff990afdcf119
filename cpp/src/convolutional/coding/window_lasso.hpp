#pragma once

#include "convolutional/recordings.hpp"
#include "linalg/precision.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// What all windows of one call share.
struct LassoJob {
  const Recordings& recordings;
  const Filters& filters;
  const Lasso& options;
  Tolerance tolerance;
  CodeCells& codes;
  Correlator<float> screen{filters.unit().rows(), filters.shape()};
};

/// The Lasso at a box of positions, with the rest of the code held.
///
/// A pass in float over every atom and position finds those that could enter. The best of each
/// small block join the code's atoms in a working set, which the exact Lasso solves.
class WindowLasso {
 public:
  explicit WindowLasso(const LassoJob& job) : job_(job) {}

  /// The box must be of whole cells. Returns the worst error that it found in the optimality
  /// conditions, over what the certificate allows. If that is above 1, it has improved the code.
  double improve(Index signal, const Box& positions);

 private:
  void set_weights();
  void screen();
  void admit_best_of_blocks();
  double admit_violators();
  [[nodiscard]] double error_of(const Activation& member) const;
  bool solve();

  const LassoJob& job_;
  Index signal_ = 0;
  Box positions_;
  /// The signal less the rest of the code, and less all of it.
  Patch target_;
  Patch residual_;
  /// The code's atoms, and then the others, whose values are zero.
  std::vector<Activation> members_;
  // One entry for each atom.
  std::vector<double> weights_;
  std::vector<double> allowances_;
  bool is_limited_by_rounding_ = false;

  /// By how much each correlation exceeds its weight.
  Correlations<float> excesses_;
  /// At each position, the most of that and its atom.
  Array<float> best_;
  Array<float> best_atoms_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
