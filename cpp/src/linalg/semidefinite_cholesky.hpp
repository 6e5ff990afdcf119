#pragma once

#include "linalg/double_double.hpp"
#include "linalg/kernels.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A = L·Lᵀ for a positive semidefinite A, in double or DoubleDouble, built one row at a time. A
/// row whose pivot is within rounding error of zero is dependent: solutions are zero there.
template <class S>
class SemidefiniteCholesky {
 public:
  [[nodiscard]] Index size() const { return length(inverse_pivots_); }
  [[nodiscard]] bool is_dependent(Index i) const { return double{inverse_pivots_[i]} == 0; }

  void clear() {
    rows_.clear();
    inverse_pivots_.clear();
  }

  /// `row` holds the next row of A, up to its diagonal.
  void append(const S* row) {
    const Index index = size();
    if (index > 64) checkpoint();
    Array<S>& lower = rows_.emplace_back(index);
    for (Index j = 0; j < index; ++j)
      lower[j] = (row[j] - dot(rows_[j].data(), lower.data(), j)) * inverse_pivots_[j];
    const S squared_pivot = row[index] - dot(lower.data(), lower.data(), index);
    using std::sqrt;
    const bool is_independent = double{squared_pivot} > kMinSquaredPivot * double{row[index]};
    inverse_pivots_.push_back(is_independent ? 1 / sqrt(squared_pivot) : 0);
  }

  [[nodiscard]] Array<S> solve(std::span<const S> rhs) const {
    Array<S> solution(size());
    for (Index i = 0; i < size(); ++i)
      solution[i] = (rhs[i] - dot(rows_[i].data(), solution.data(), i)) * inverse_pivots_[i];
    for (Index i = size() - 1; i >= 0; --i) {
      solution[i] = solution[i] * inverse_pivots_[i];
      for (Index j = 0; j < i; ++j) solution[j] -= solution[i] * rows_[i][j];
    }
    return solution;
  }

  /// Estimates the largest ‖L⁻¹·g‖ over all g with |g| ≤ `magnitudes`. As in LINPACK's condition
  /// estimator, each sign is chosen so that the solution grows.
  [[nodiscard]] double estimate_max_solution_norm(std::span<const double> magnitudes) const {
    Array<S> solution(size());
    for (Index i = 0; i < size(); ++i) {
      const S sum = -dot(rows_[i].data(), solution.data(), i);
      solution[i] = (sum + std::copysign(magnitudes[i], double{sum})) * inverse_pivots_[i];
    }
    return std::sqrt(double{dot(solution.data(), solution.data(), size())});
  }

 private:
  /// Relative to the diagonal. The rounding error of a pivot grows with the inverse of the earlier
  /// ones, so double keeps half of its digits. DoubleDouble keeps what data in double can resolve.
  static constexpr double kMinSquaredPivot = std::is_same_v<S, double> ? 1e-8 : 1e-28;

  std::vector<Array<S>> rows_;
  std::vector<S> inverse_pivots_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
