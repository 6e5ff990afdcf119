#pragma once

#include "solvers/active_set/gram_active_set.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

enum class Knot : std::uint8_t { Joins, Leaves, End };

/// The path of the solution as each atom's bound, weight + t·slope, falls with t to zero (Osborne,
/// Presnell and Turlach, 2000; Efron and others, 2004). Between knots the code is linear in t.
template <class T>
class Homotopy {
 public:
  enum class Slopes : std::uint8_t {
    /// Bounds fall together for the unit atoms.
    Equal,
    /// Bounds fall together for the atoms as given.
    AsGiven,
  };

  /// Starts at the largest t with a zero code. Without `drops`, coefficients cross zero freely:
  /// that is plain least-angle regression.
  void start(GramActiveSet<T>& active, Slopes slopes, bool drops);

  /// Moves to the next knot.
  Knot advance();
  /// Makes the change that the knot calls for. False if the joining atom lies in the span of the
  /// active ones; it is then passed over.
  bool turn();

  /// Takes out the rounding that the steps have left in the code and the correlations.
  void correct();
  /// Measures afresh how far the code is from its optimality conditions at this knot.
  T error();
  /// Whether the atom of a Knot::Joins is independent of the active ones.
  bool can_join() { return squared_pivot() > 0; }

  /// With Slopes::AsGiven, the bound on the caller's correlations at this knot.
  [[nodiscard]] double bound() const { return time_ * unit_ * problem_->signal().scale; }
  [[nodiscard]] T time() const { return time_; }

 private:
  T squared_pivot();

  Problem<T>* problem_ = nullptr;
  const Penalty<T>* penalty_ = nullptr;
  GramActiveSet<T>* active_ = nullptr;
  bool drops_ = true;
  T time_ = 0;
  double unit_ = 1;
  Knot knot_ = Knot::End;
  /// The atom that joins, or the position of the one that leaves.
  Index subject_ = 0;
  Array<T> slopes_;
  Array<T> correlations_;
  Array<T> changes_;
  Array<T> direction_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
