#pragma once

#include "solvers/active_set/careful_active_set.hpp"
#include "solvers/pursuit/goal.hpp"
#include "solvers/pursuit/remainders.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Orthogonal pursuit by any rule, on an orthonormal basis of the picks.
class CarefulPursuit {
 public:
  using Scalar = double;
  static constexpr bool kResumes = true;

  explicit CarefulPursuit(const Goal& goal)
      : goal_(goal), penalty_(goal.rule == PickRule::Positive) {}

  /// The atoms that `code` holds are taken as the first picks.
  Stop solve(Problem<double>& problem, Solution& code);

  [[nodiscard]] MeasuredFit evidence() const {
    return {active_.size(), active_.squared_error(), is_least_squares_};
  }

 private:
  void pursue(Problem<double>& problem, Solution& code);
  void repeat_picks(Support picks);
  std::optional<Violator<double>> pick(const Violator<double>& most_correlated);
  [[nodiscard]] bool is_done() const { return goal_.is_met(active_.problem(), evidence()); }
  [[nodiscard]] double least_gain() const {
    return active_.problem().resolution() * active_.problem().norm();
  }

  Goal goal_;
  Penalty<double> penalty_;
  CarefulActiveSet active_;
  Remainders<double> remainders_;
  bool is_least_squares_ = false;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
