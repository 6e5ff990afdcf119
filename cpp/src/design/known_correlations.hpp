#pragma once

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Every atom's correlations with a few directions. Along a path, each residual lies near the span
/// of the earlier ones, and what lies outside moves a unit atom's correlation by at most its norm.
template <class T>
class KnownCorrelations {
 public:
  [[nodiscard]] bool is_empty() const { return count_ == 0; }

  /// Splits a residual into coordinates and the part outside the span, and returns that norm.
  T project(const T* residual, Index size) {
    outside_.reserve(size);
    dot_rows(count_, rows_of(directions_), residual, size, coordinates_.data());
    subtract_rows(size, from(residual), count_, coordinates_.data(), rows_of(directions_),
                  into(outside_.data()));
    return std::sqrt(squared_norm(outside_.data(), size));
  }

  /// Hands `finish` each vector of the atoms' correlations with the part inside.
  template <class Finish>
  void estimate(Index n_atoms, Finish finish) const {
    add_rows(n_atoms, from_zero<T>(), count_, coordinates_.data(), rows_of(correlations_), finish);
  }

  /// Takes the residual that was last projected into the span, by one `correlate(vector, out)`.
  /// Estimates are then exact. A full span starts anew.
  template <class Correlate>
  void extend(const T* residual, Index size, Index n_atoms, Correlate correlate) {
    if (count_ == kMostDirections) count_ = 0;
    directions_.reserve(count_ + 1, size);
    correlations_.reserve(count_ + 1, n_atoms);
    std::copy_n(count_ == 0 ? residual : outside_.data(), size, directions_[count_]);
    coordinates_[count_] = static_cast<T>(normalize(directions_[count_], size));
    correlate(directions_[count_], correlations_[count_]);
    ++count_;
  }

 private:
  static constexpr Index kMostDirections = 12;

  Index count_ = 0;
  Matrix<T> directions_;
  Matrix<T> correlations_;
  Array<T> coordinates_{kMostDirections};
  Array<T> outside_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
