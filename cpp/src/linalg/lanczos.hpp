#pragma once

#include <array>

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The leading eigenvector of a positive semi-definite operator, by Lanczos steps from a guess.
/// The result's Rayleigh quotient is never below the guess's.
template <class T>
class Lanczos {
 public:
  explicit Lanczos(Index size) : size_(size), basis_(kMaxSteps + 1, size) {}

  /// `apply(in, out)` is the operator, and `vector` has unit norm.
  template <class Apply>
  void refine(const Apply& apply, T* vector) {
    for (int restart = 0; restart < kMaxRestarts; ++restart) {
      std::copy_n(vector, size_, basis_[0]);
      Index n_steps = 0;
      bool has_converged = false;
      while (!has_converged && n_steps < kMaxSteps) {
        T* next = basis_[n_steps + 1];
        apply(basis_[n_steps], next);
        diagonal_[n_steps] = dot(basis_[n_steps], next, size_);
        ++n_steps;
        for (int pass = 0; pass < 2; ++pass) {
          dot_rows(n_steps, rows_of(basis_), next, size_, weights_.data());
          subtract_rows(size_, from(next), n_steps, weights_.data(), rows_of(basis_), into(next));
        }
        off_diagonal_[n_steps - 1] = normalize(next, size_);
        const double value = solve_tridiagonal(n_steps);
        has_converged = !(off_diagonal_[n_steps - 1] * ritz_[n_steps - 1] > kTolerance * value);
      }
      std::copy_n(ritz_.begin(), n_steps, weights_.begin());
      add_rows(size_, from_zero<T>(), n_steps, weights_.data(), rows_of(basis_), into(vector));
      normalize(vector, size_);
      if (has_converged) return;
    }
  }

 private:
  static constexpr Index kMaxSteps = 24;
  static constexpr int kMaxRestarts = 8;
  static constexpr double kTolerance = sizeof(T) == 4 ? 1e-5 : 1e-11;

  /// Returns the tridiagonal matrix's largest eigenvalue, with its unit vector in ritz_.
  /// It is the one shift at which the pivots, taken from the bottom, are positive up to a last of
  /// zero. That pivot's slope is the vector's squared norm: Newton's method, guarded by bisection.
  double solve_tridiagonal(Index size) {
    double low = size == 1 ? diagonal_[0] : value_;
    double high = size == 1
                      ? low
                      : (std::max(low, diagonal_[size - 1]) + off_diagonal_[size - 2]) * (1 + 1e-9);
    double squared_length = 1;
    ritz_[0] = 1;
    value_ = low;
    for (int iteration = 0; size > 1 && iteration < 200; ++iteration) {
      double pivot = value_ - diagonal_[size - 1];
      Index i = size - 1;
      for (; i > 0 && pivot > 0; --i) {
        ratios_[i] = off_diagonal_[i - 1] / pivot;
        pivot = value_ - diagonal_[i - 1] - off_diagonal_[i - 1] * ratios_[i];
      }
      (i == 0 && pivot > 0 ? high : low) = value_;
      double next = (low + high) / 2;
      if (i == 0) {
        squared_length = 1;
        for (Index j = 1; j < size; ++j) {
          ritz_[j] = ritz_[j - 1] * ratios_[j];
          squared_length += ritz_[j] * ritz_[j];
        }
        const double step = -pivot / squared_length;
        if (std::abs(step) <= 4 * kEpsilon<double> * value_) break;
        if (value_ + step > low && value_ + step < high) next = value_ + step;
      }
      value_ = next > low ? next : high;
    }
    for (Index j = 0; j < size; ++j) ritz_[j] /= std::sqrt(squared_length);
    return value_;
  }

  Index size_;
  Matrix<T> basis_;
  double value_ = 0;
  std::array<double, kMaxSteps> diagonal_ = {};
  std::array<double, kMaxSteps> off_diagonal_ = {};
  std::array<double, kMaxSteps> ratios_ = {};
  std::array<double, kMaxSteps> ritz_ = {};
  std::array<T, kMaxSteps> weights_ = {};
};

}  // namespace sparsecode::SPARSECODE_LEVEL
