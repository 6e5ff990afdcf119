// Least-angle regression is the homotopy without drops, on the correlations of the atoms as given.
#pragma once

#include "solvers/lasso/careful_homotopy.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
class GramLeastAngle {
 public:
  using Scalar = T;

  explicit GramLeastAngle(const Lars& options) : n_nonzero_(options.n_nonzero) {}

  Stop solve(Problem<T>& problem, Solution& code) {
    penalty_.set(problem, 0);
    active_.start(problem, penalty_);
    path_.start(active_, Homotopy<T>::Slopes::AsGiven, false);
    if (!(path_.time() < kFarApart * problem.norm())) return Stop::Stuck;
    while (path_.advance() != Knot::End) {
      if (active_.size() >= n_nonzero_ && path_.can_join()) break;
      if (!path_.turn()) return Stop::Stuck;
    }
    active_.write(code);
    // Inner products cannot tell the path's true end from one that rounding has brought forward.
    const bool is_clear = path_.time() > 0 || problem.are_others_apart(active_.atoms()) ||
                          problem.fits_exactly(active_.atoms(), active_.values());
    return is_clear ? Stop::Finished : Stop::Stuck;
  }

  [[nodiscard]] const GramActiveSet<T>& evidence() const { return active_; }

 private:
  /// Past this ratio of atom norms, the short atoms' knots are lost in the long ones' rounding.
  static constexpr T kFarApart = 1000;

  Index n_nonzero_;
  Penalty<T> penalty_;
  GramActiveSet<T> active_;
  Homotopy<T> path_;
};

class CarefulLeastAngle {
 public:
  using Scalar = double;

  explicit CarefulLeastAngle(const Lars& options) : n_nonzero_(options.n_nonzero) {}

  Stop solve(Problem<double>& problem, Solution& code) {
    penalty_.set(problem, 0);
    active_.start(problem, penalty_);
    path_.start(active_, false);
    while (path_.advance() != Knot::End && active_.size() < n_nonzero_) path_.turn();
    active_.write(code);
    return Stop::Finished;
  }

  [[nodiscard]] CarefulHomotopy& evidence() { return path_; }

 private:
  Index n_nonzero_;
  Penalty<double> penalty_;
  CarefulActiveSet active_;
  CarefulHomotopy path_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
