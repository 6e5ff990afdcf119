#include "solvers/pursuit/careful_pursuit.hpp"

#include "solvers/budget.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

Stop CarefulPursuit::solve(Problem<double>& problem, Solution& code) {
  pursue(problem, code);
  if (goal_.rule != PickRule::LeastSquares || !is_least_squares_ || !active_.has_arbitrary_rank())
    return Stop::Finished;

  // LS-OMP can pick atoms so alike that none is independent of them any more. OMP avoids those.
  CarefulPursuit plain(Goal(goal_.max_picks, goal_.max_squared_error, problem.n_features()));
  Solution rival;
  plain.pursue(problem, rival);
  if (plain.is_done() && plain.active_.squared_error() < active_.squared_error())
    code = std::move(rival);
  return Stop::Finished;
}

void CarefulPursuit::pursue(Problem<double>& problem, Solution& code) {
  penalty_.set(problem, 0);
  active_.start(problem, penalty_);
  is_least_squares_ = false;
  if (goal_.rule == PickRule::LeastSquares) remainders_.start(problem.n_atoms());
  repeat_picks(code.atoms);

  Budget steps(active_.step_limit() + problem.n_atoms() * problem.n_features());
  for (bool has_moved = true; !is_done() && steps.spend();) {
    const auto best = pick(has_moved ? active_.correlate() : active_.worst_violator());
    is_least_squares_ = !best;
    if (!best) break;
    const Index size = active_.size();
    const bool has_joined = active_.enter(best->atom, least_gain());
    has_joined ? active_.lift_bans() : active_.ban(best->atom);
    has_moved = has_joined || active_.size() != size;
  }
  active_.write(code);
}

void CarefulPursuit::repeat_picks(Support picks) {
  for (const Atom atom : picks) {
    if (is_done() || !active_.can_enter(atom) || !active_.enter(atom, least_gain())) return;
  }
}

/// None if no atom can lower the error.
std::optional<Violator<double>> CarefulPursuit::pick(const Violator<double>& most_correlated) {
  if (goal_.rule != PickRule::LeastSquares)
    return active_.visible_or_hidden(most_correlated, least_gain());
  remainders_.follow(active_);
  return active_.visible_or_hidden(remainders_.pick(active_, active_.correlation_noise()),
                                   least_gain());
}

}  // namespace sparsecode::SPARSECODE_LEVEL
