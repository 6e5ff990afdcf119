#pragma once

#include "linalg/ridge.hpp"
#include "solvers/lasso/certificate.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The elastic net by Newton's method on its dual, whose variable is the residual θ:
/// maximise x·θ − ½‖θ‖² − ½·Σ soft(d·θ, weight)²/ridge. That is smooth and piecewise quadratic.
/// A step costs one ridge regression, however many atoms join and however many are active.
class DualNewton {
 public:
  /// Starts from the residual of a guess. False unless the code that it leaves was proved optimal.
  bool solve(Problem<double>& problem, const Penalty<double>& penalty, Solution& code);
  /// The same for the next penalty of a path, on one problem. Once it has solved one, it starts
  /// where the path is heading.
  bool solve_next(Problem<double>& problem, const Penalty<double>& penalty, Solution& code);

  [[nodiscard]] const OptimalityBounds& evidence() const { return conditions_; }

 private:
  /// A residual, and each atom's product with it.
  struct Point {
    Array<double> theta;
    Array<double> correlations;
    /// Along a path, the least weight under which it was optimal.
    double weight = 0;
  };

  void extrapolate_to(double weight);
  void set_to_residual(Point& point, const Solution& code);
  void combine(Point& point, double own_factor, const Point& other, double factor) const;
  bool ascend(Solution& code);
  void solve_piece(Solution& code);
  void measure_conditions(const Solution& code);
  [[nodiscard]] double excess(Atom atom, double correlation) const;
  [[nodiscard]] double line_search() const;

  Problem<double>* problem_ = nullptr;
  const Penalty<double>* penalty_ = nullptr;
  Point present_;
  Point previous_;
  /// The residual of the last piece's code, and then the move to it.
  Point newton_;
  OptimalityBounds conditions_;
  RidgeSequence regressions_;
  /// The ridge that the regressions' rows are scaled for.
  double first_l2_ = 0;
  Matrix<double> rows_;
  Array<double> target_;
  Array<double> solved_;
  std::vector<double> shifts_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
