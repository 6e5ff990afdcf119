#pragma once

#include "solvers/active_set/gram_active_set.hpp"
#include "solvers/budget.hpp"
#include "solvers/pursuit/goal.hpp"
#include "solvers/pursuit/remainders.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Orthogonal pursuit on the Lasso's active set, with no penalty. It is slower than
/// OrthogonalPursuit, but can drop atoms to stay non-negative, and leave one out.
template <class T>
class ActiveSetPursuit {
 public:
  using Scalar = T;

  explicit ActiveSetPursuit(const Goal& goal)
      : goal_(goal), penalty_(goal.rule == PickRule::Positive) {}

  Stop solve(Problem<T>& problem, Solution& code) {
    start(problem);
    const T bound = goal_.bound(problem);
    Budget steps(active_.step_limit());
    while (fit_.squared_error > bound && active_.size() < goal_.max_picks) {
      const std::optional<Violator<T>> best = pick(problem);
      if (!best) return Stop::Stuck;
      const T margin = kPickMargin * problem.noise(active_.code_norm());
      if (best->violation < -margin ||
          (best->violation <= margin &&
           (is_exact(problem) || problem.are_others_apart(active_.atoms()))))
        break;
      if (best->violation <= margin || !steps.spend() ||
          !active_.enter(best->atom, best->correlation))
        return Stop::Stuck;
      fit_.record(best->correlation, active_.squared_error());
    }
    fit_.code_norm = active_.code_norm();
    fit_.inverse_trace = active_.factor().inverse_trace();
    active_.write(code);
    return Stop::Finished;
  }

  [[nodiscard]] const InferredFit<T>& evidence() const { return fit_; }

 private:
  void start(Problem<T>& problem) {
    penalty_.set(problem, 0);
    active_.start(problem, penalty_);
    fit_ = {.squared_error = problem.squared_norm()};
    if (goal_.rule == PickRule::LeastSquares) remainders_.start(problem.n_atoms());
  }

  bool is_exact(Problem<T>& problem) {
    fit_.code_norm = active_.code_norm();
    fit_.is_exact =
        fit_.may_be_exact(problem) && problem.fits_exactly(active_.atoms(), active_.values());
    return fit_.is_exact;
  }

  /// None if rounding has lost some atom's LS-OMP score.
  std::optional<Violator<T>> pick(Problem<T>& problem) {
    const Violator<T> most_correlated = active_.correlate();
    if (goal_.rule != PickRule::LeastSquares) return most_correlated;
    remainders_.deflate(active_.size(), [&](Index k, T* overlaps) {
      problem.correlate_step(active_.atoms().first(k + 1), active_.factor().row(k), overlaps);
    });
    for (Atom j = 0; j < problem.n_atoms(); ++j) {
      if (remainders_.is_lost(j, 16 * problem.rounding()) && active_.can_enter(j))
        return std::nullopt;
    }
    return remainders_.pick(active_, 0);
  }

  Goal goal_;
  Penalty<T> penalty_;
  GramActiveSet<T> active_;
  Remainders<T> remainders_;
  InferredFit<T> fit_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
