// The Lasso over a few atoms, for one signal in each lane of a vector.
#pragma once

#include "design/unit_atoms.hpp"
#include "solvers/lasso/certificate.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Runs LaneDescent on signals as they are given, and certifies its codes in double. Over atoms
/// that are well conditioned the descent is in float, which has twice the lanes, and is then
/// refined.
class LassoInLanes {
 public:
  /// Past this, one signal at a time is faster.
  static constexpr int kMostAtoms = kLanes<double> > 2 ? 16 : 8;

  LassoInLanes(const UnitAtoms<double>& atoms, const Lasso& options,
               const LassoCertificate& certificate, Precision precision);

  /// False where the certificate would refuse nearly every code.
  [[nodiscard]] bool is_promising() const;

  /// Rows are atoms, and columns up to 64 signals, padded for float. Returns one bit for each
  /// signal whose code is not certified.
  std::uint64_t solve(const Matrix<double>& correlations, const double* squared_norms, Index count,
                      Matrix<double>& codes) const;

 private:
  template <class T, int kAtoms>
  class Lanes;

  Index n_atoms_;
  bool is_positive_;
  bool suits_float_ = false;
  double rounding_;
  int n_refinements_;
  LassoCertificate certificate_;
  /// With the ridge term on its diagonal.
  double gram_[kMostAtoms][kMostAtoms] = {};
  double weights_[kMostAtoms] = {};
  ErrorSensitivity sensitivity_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
