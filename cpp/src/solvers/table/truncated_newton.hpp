#pragma once

#include "solvers/table/curvature.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Newton's method on the free variables, by conjugate gradients. A block that would pass through
/// zero stops there.
class TruncatedNewton {
 public:
  enum class Step : std::uint8_t {
    Whole,
    /// Some blocks became zero.
    Projected,
    /// It had to be shortened as well, so the other variables are far from their optimum.
    Blocked,
    Failed,
  };

  explicit TruncatedNewton(Variables& variables) : variables_(variables), curvature_(variables) {}

  /// Follows Variables::regroup().
  void renumber(std::span<const Index> origins) { curvature_.renumber(origins); }
  /// Aims to bring the errors down to this many times their allowances.
  Step step(double goal);

 private:
  void find_bounds();
  void find_move(double goal);
  [[nodiscard]] double overshoot() const;
  [[nodiscard]] double first_crossing() const;
  void project(double share);

  Variables& variables_;
  Curvature curvature_;
  /// The sign that each variable must keep, or zero.
  Values signs_;
  /// The blocks of several variables that must keep to their side of zero.
  std::vector<const Variables::Block*> wide_;
  Values move_;
  Values trial_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
