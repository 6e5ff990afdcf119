#pragma once

#include "solvers/budget.hpp"
#include "solvers/solution.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The exact Lasso, by the active-set method (Osborne, Presnell and Turlach, 2000).
///
/// A stationary code is optimal once no other atom's correlation exceeds its weight. Until then,
/// such a violator enters: its coefficient grows until it violates no more, and any that reaches
/// zero on the way leaves (ActiveSet::raise_coefficient). Each entry lowers the objective, so ties
/// and duplicates cannot make it cycle.
///
/// GramLasso and CarefulLasso each supply the two steps, in their own arithmetic.
template <class Lasso>
Stop enter_violators(Lasso& lasso, Budget& budget) {
  while (lasso.find_violator()) {
    if (!budget.spend()) return Stop::OutOfBudget;
    if (!lasso.enter_violator()) return Stop::Stuck;
  }
  return Stop::Finished;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
