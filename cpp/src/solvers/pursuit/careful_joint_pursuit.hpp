#pragma once

#include "solvers/active_set/careful_active_set.hpp"
#include "solvers/pursuit/goal.hpp"
#include "solvers/pursuit/remainders.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// JointPursuit on an orthonormal basis for each signal, which may have a mask of its own.
class CarefulJointPursuit {
 public:
  using Scalar = double;

  explicit CarefulJointPursuit(const Goal& goal) : goal_(goal) {}

  Stop solve(std::span<Problem<double>> problems, std::span<Solution> codes) {
    const Problem<double>& whole = problems.front();
    fits_.resize(problems.size());
    for (Index i = 0; i < length(fits_); ++i) {
      check_cancellation_at_row(i, whole.n_atoms());
      fits_[i].start(problems[i]);
    }
    least_gain_ = whole.resolution() * whole.norm();
    is_tried_.assign(whole.n_atoms(), false);
    picks_.clear();
    fit_ = {.squared_error = whole.squared_norm()};

    for (bool has_moved = true; !goal_.is_met(whole, fit_);) {
      checkpoint();
      if (has_moved) score(whole);
      const auto best = static_cast<Atom>(std::ranges::max_element(scores_) - scores_.begin());
      fit_.is_least_squares = is_tried_[best] || !(scores_[best] > 0);
      if (fit_.is_least_squares) break;
      is_tried_[best] = true;
      scores_[best] = 0;
      has_moved = pick(best);
    }
    for (Index i = 0; i < length(fits_); ++i) fits_[i].active.write(codes[i]);
    return Stop::Finished;
  }

  [[nodiscard]] const MeasuredFit& evidence() const { return fit_; }

 private:
  struct SignalFit {
    void start(Problem<double>& problem) {
      penalty.set(problem, 0);
      active.start(problem, penalty);
      remainders.start(problem.n_atoms());
    }

    Penalty<double> penalty;
    CarefulActiveSet active;
    Remainders<double> remainders;
  };

  void score(const Problem<double>& whole) {
    scores_.assign(whole.n_atoms(), 0);
    const bool divides = goal_.rule == PickRule::LeastSquares;
    for (auto& [penalty, active, remainders] : fits_) {
      checkpoint();
      active.correlate();
      if (divides) remainders.follow(active);
      const double noise = active.correlation_noise();
      const double floor = whole.resolution() * whole.resolution();
      for (Atom j = 0; j < whole.n_atoms(); ++j) {
        const double correlation = std::abs(active.correlations()[j]);
        if (is_tried_[j] || !active.can_enter(j) || correlation <= noise) continue;
        scores_[j] += correlation * correlation / std::max(remainders[j], floor);
      }
    }
  }

  /// False if no signal gains by the atom. One that gains nothing now may after a later pick.
  bool pick(Atom atom) {
    picks_.push_back(atom);
    bool is_used = false;
    fit_.squared_error = 0;
    for (SignalFit& own : fits_) {
      if (fits_.size() > 64) checkpoint();
      CarefulActiveSet& active = own.active;
      const auto enters = [&](Atom pick) {
        return active.can_enter(pick) && active.enter(pick, least_gain_);
      };
      if (enters(atom)) {
        is_used = true;
        while (std::ranges::any_of(picks_, enters)) checkpoint();
      }
      fit_.squared_error += active.squared_error();
    }
    if (!is_used) picks_.pop_back();
    fit_.n_picks = length(picks_);
    return is_used;
  }

  Goal goal_;
  MeasuredFit fit_;
  double least_gain_ = 0;
  std::vector<SignalFit> fits_;
  std::vector<Atom> picks_;
  std::vector<bool> is_tried_;
  std::vector<double> scores_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
