#pragma once

#include <Eigen/Core>
#include <Eigen/Householder>

#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A Gram matrix as Q·T·Qᵀ, with T tridiagonal. A penalty only adds to T's diagonal, so each costs
/// a few products with vectors, and no factorisation. Eigen's reduction could not be cancelled.
class Tridiagonal {
 public:
  explicit Tridiagonal(Eigen::MatrixXd lower)
      : reflectors_(std::move(lower)), scales_(size()), below_(size()) {
    for (Index k = 0; k + 1 < size(); ++k) {
      checkpoint();
      auto v = reflectors_.col(k).tail(size() - k - 1);
      v.makeHouseholderInPlace(scales_[k], below_[k]);
      v[0] = 1;
      auto rest = reflectors_.bottomRightCorner(v.size(), v.size()).selfadjointView<Eigen::Lower>();
      Eigen::VectorXd w = rest * v * scales_[k];
      w -= scales_[k] / 2 * w.dot(v) * v;
      rest.rankUpdate(v, w, -1);
    }
  }

  /// A lower bound on the least eigenvalue, within a factor of two unless rounding may have
  /// swamped it.
  [[nodiscard]] double least_eigenvalue() const {
    const double trace = reflectors_.trace();
    for (int halvings = 0; halvings < 36; ++halvings) {
      const double shift = std::ldexp(trace, -halvings);
      if ((pivots_at(-shift).array() > 0).all()) return shift;
    }
    return 0;
  }

  /// Replaces `side` by (Gram matrix + l2)⁻¹·side.
  void solve(double l2, Eigen::VectorXd& side) const {
    for (Index k = 0; k + 1 < size(); ++k) reflect(k, side);
    const Eigen::VectorXd pivots = pivots_at(l2);
    for (Index k = 1; k < size(); ++k) side[k] -= below_[k - 1] / pivots[k - 1] * side[k - 1];
    side[size() - 1] /= pivots[size() - 1];
    for (Index k = size() - 2; k >= 0; --k)
      side[k] = (side[k] - below_[k] * side[k + 1]) / pivots[k];
    for (Index k = size() - 2; k >= 0; --k) reflect(k, side);
  }

 private:
  [[nodiscard]] Index size() const { return reflectors_.rows(); }

  /// Of the Gaussian elimination of T + shift.
  [[nodiscard]] Eigen::VectorXd pivots_at(double shift) const {
    Eigen::VectorXd pivots = reflectors_.diagonal().array() + shift;
    for (Index k = 1; k < size(); ++k) pivots[k] -= below_[k - 1] / pivots[k - 1] * below_[k - 1];
    return pivots;
  }

  void reflect(Index k, Eigen::VectorXd& side) const {
    const auto v = reflectors_.col(k).tail(size() - k - 1);
    side.tail(v.size()) -= scales_[k] * v.dot(side.tail(v.size())) * v;
  }

  /// Below T's diagonal, the Householder vectors that make up Q.
  Eigen::MatrixXd reflectors_;
  Eigen::VectorXd scales_;
  Eigen::VectorXd below_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
