#pragma once

#include "design/unit_atoms.hpp"
#include "solvers/lasso/certificate.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// LassoInLanes for codes that sum to one. Each lane has the Gram matrix of its own lifted atoms
/// (design/lifted.hpp), which here keep their norms.
class SimplexInLanes {
 public:
  static constexpr int kMostAtoms = 8;

  SimplexInLanes(const UnitAtoms<double>& atoms, const LassoCertificate& certificate,
                 Precision precision);

  /// False unless the atoms are the corners of a true simplex, of ordinary size.
  [[nodiscard]] bool is_promising() const { return sensitivity_.of_fit < kHuge<double>; }

  std::uint64_t solve(const Matrix<double>& correlations, const double* squared_norms, Index count,
                      Matrix<double>& codes) const;

 private:
  template <int kAtoms>
  class Lanes;

  Index n_atoms_;
  const double* norms_;
  double inverse_longest_;
  double rounding_;
  LassoCertificate certificate_;
  /// Of the atoms over the longest norm.
  double gram_[kMostAtoms][kMostAtoms] = {};
  /// For a signal of zeros.
  ErrorSensitivity sensitivity_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
