#pragma once

#include "runtime/check.hpp"
#include "sparsecode/learn.hpp"

namespace sparsecode {

/// Calls `run(training)` with each of Training::n_init seeds, and returns the first result with the
/// lowest `compute_objective(result)`. A callback that ends one run also skips the remaining ones.
template <class T, class Run, class ComputeObjective>
auto select_best_restart(const Training<T>& training, const Run& run,
                         const ComputeObjective& compute_objective) {
  require_at_least("n_init", training.n_init, 1);
  if (training.n_init == 1) return run(training);

  Training<T> restart = training;
  restart.n_init = 1;
  bool should_continue = true;
  if (training.callback)
    restart.callback = [&](const Fit<T>& fit) { return should_continue = training.callback(fit); };

  auto best = run(restart);
  double min_objective = compute_objective(best);
  for (Index index = 1; should_continue && index < training.n_init; ++index) {
    restart.seed = training.seed + index;
    auto result = run(restart);
    if (const double objective = compute_objective(result); objective < min_objective) {
      min_objective = objective;
      best = std::move(result);
    }
  }
  return best;
}

}  // namespace sparsecode
