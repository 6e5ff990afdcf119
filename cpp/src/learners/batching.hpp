// Resolves the options that depend on the number of signals.
#pragma once

#include "sparsecode/learn.hpp"

namespace sparsecode {

inline constexpr Index kDefaultIterationCount = 20;

/// Returns `learner` with another batch size, if it has that option.
Learner replace_batch_size(Learner learner, std::optional<Index> batch_size);

/// Returns `training` with an automatic n_iter set from `plan`. Online, that count is there to
/// visit every signal, so tol does not cut it short.
template <class T>
Training<T> resolve_iteration_count(Training<T> training,
                                    const BatchPlan& plan = {{}, kDefaultIterationCount}) {
  if (training.n_iter != kAutomatic) return training;
  training.n_iter = plan.n_iter;
  if (plan.batch_size) training.tol = std::min(training.tol, 0.0);
  return training;
}

}  // namespace sparsecode
