#pragma once

#include "linalg/inverse_cholesky.hpp"
#include "linalg/precision.hpp"
#include "linalg/updated_qr.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Ridge regression over rows of any rank, condition and spread of norms.
///
/// Gram–Schmidt with pivoting gives A = L·Δ·Q, where Q has orthonormal rows, the diagonal Δ takes
/// all of the ill condition, and no entry of L exceeds 1. Then c = L·(LᵀL + l2·Δ⁻²)⁻¹·Δ⁻¹·Q·x,
/// whose normal equations are harmless. A row's rounding is relative to its own norm, so a short
/// row is never lost beside a long one.
class PivotedRidge {
 public:
  /// The rows must outlive it.
  PivotedRidge(const Matrix<double>& rows, Index n_rows, double l2, Precision precision);

  /// Keeps L, Δ and Q. A penalty that is raised so proves no more than the first could.
  void set_penalty(double l2);

  /// Writes the c of least norm that minimises ‖x − cA‖² + l2·‖c‖², and returns whether that is
  /// proved. Any number of threads may call it.
  bool solve(const double* x, double* c) const;

 private:
  void orthogonalise();

  const Matrix<double>& rows_;
  Index n_rows_;
  double l2_;
  Precision precision_;
  /// Of the pivot rows, scaled to unit norm.
  UpdatedQr<double> basis_;
  /// Δ.
  std::vector<double> pivots_;
  /// Lᵀ.
  Matrix<double> multipliers_;
  /// The lower half of LᵀL.
  Matrix<double> products_;
  InverseCholesky<double> normal_;
  /// False if rows were left out as dependent, and others nearly as dependent were kept.
  bool is_rank_clear_ = true;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
