#pragma once

#include "solvers/active_set/careful_active_set.hpp"
#include "solvers/lasso/homotopy.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Homotopy's path for the atoms as given, on an orthonormal basis of the active ones.
///
/// Each piece heads straight for the least-squares fit on the active atoms, which shrinks all their
/// correlations in proportion. So the error only falls, rounding shrinks along with the bound, and
/// the path ends at least squares.
class CarefulHomotopy {
 public:
  /// As in Homotopy::start.
  void start(CarefulActiveSet& active, bool drops);
  /// Moves to the next knot.
  Knot advance();
  /// Makes the change that the knot calls for.
  void turn();

  /// The bound on the caller's correlations at this knot.
  [[nodiscard]] double bound() const { return bound_ * problem_->signal().scale; }
  /// Whether the code at this knot is proved to lie on the path.
  [[nodiscard]] bool is_on_path();

 private:
  /// An atom whose correlation meets its bound once that has shrunk to `share` of what it is.
  struct Joiner {
    double share = 0;
    Atom atom = 0;
    double sign = 0;
  };

  Joiner first_joiner();
  void match_code_to_residual();

  Problem<double>* problem_ = nullptr;
  CarefulActiveSet* active_ = nullptr;
  bool drops_ = true;
  double bound_ = 0;
  Knot knot_ = Knot::End;
  Joiner joiner_;
  Index leaver_ = 0;
  Array<double> residual_;
  Array<double> direction_;
  Array<double> drift_;
  /// Each atom's correlation at the end of this piece, and what the piece takes from it.
  Array<double> ends_;
  Array<double> falls_;
  /// What was left of the piece at the last knot.
  double share_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
