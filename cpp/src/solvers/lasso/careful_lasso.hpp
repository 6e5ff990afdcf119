#pragma once

#include "solvers/active_set/careful_active_set.hpp"
#include "solvers/lasso/descent.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The exact Lasso (descent.hpp) on an orthonormal basis. An atom that turns out to gain nothing is
/// banned until the objective next falls.
class CarefulLasso {
 public:
  /// Starts from the zero code. Both arguments must outlive the solve.
  void start(Problem<double>& problem, const Penalty<double>& penalty) {
    active_.start(problem, penalty);
  }
  /// Follows a change in the penalty's weights, keeping the code.
  void reweigh() { active_.reweigh(); }

  Stop descend(Budget& budget) {
    active_.correlate();
    least_objective_ = objective();
    n_steps_ = 0;
    return enter_violators(*this, budget);
  }

  [[nodiscard]] CarefulActiveSet& active() { return active_; }
  [[nodiscard]] CarefulActiveSet& evidence() { return active_; }

  // The steps of descend().
  bool find_violator() {
    if (2 * objective() <= least_gain() * least_gain()) return false;
    const auto found = active_.visible_or_hidden(active_.worst_violator(), least_gain());
    if (found) violator_ = found->atom;
    return found.has_value();
  }

  bool enter_violator() {
    const Index size = active_.size();
    if (active_.enter(violator_, least_gain())) {
      // Winning back what a refused atom cost is no progress, and must not let that atom retry.
      const double reached = objective();
      if (reached < least_objective_ * (1 - 1024 * kEpsilon<double>)) active_.lift_bans();
      least_objective_ = std::min(least_objective_, reached);
      ++n_steps_;
    } else {
      active_.ban(violator_);
      if (active_.size() == size) return true;
    }
    active_.correlate();
    return n_steps_ < active_.step_limit();
  }

 private:
  [[nodiscard]] double objective() const {
    return active_.squared_error() / 2 + active_.penalty_value();
  }
  [[nodiscard]] double least_gain() const { return active_.problem().noise(0); }

  CarefulActiveSet active_;
  Atom violator_ = 0;
  double least_objective_ = 0;
  Index n_steps_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
