#pragma once

#include "runtime/check.hpp"
#include "runtime/memory.hpp"
#include "sparsecode/learn.hpp"

namespace sparsecode {

/// Checks a fit that is to go on, over atoms of so many features.
template <class T>
void require_fit(const Fit<T>& fit, const Training<T>& training, Index n_features) {
  require_at_least("n_atoms", fit.n_atoms, 1);
  if (training.n_iter != kAutomatic) require_at_least("n_iter", training.n_iter, 0);
  require_at_least("n_init", training.n_init, 1);
  require_non_negative("tol", training.tol);
  const double n_values = static_cast<double>(fit.n_atoms) * static_cast<double>(n_features + 16);
  require_memory("the atoms", n_values * (3 * sizeof(T) + sizeof(double)));
  if (!fit.atoms.empty() && std::ssize(fit.atoms) != fit.n_atoms * n_features) {
    reject("init has ", fit.atoms.size(), " values; it must have shape (", fit.n_atoms, ", ",
           n_features, ")");
  }
  if (fit.history.size() != fit.sparsity.size())
    reject("the fit's history and sparsity must have the same length");
  if (!fit.trial_atoms.empty() && fit.trial_atoms.size() != fit.atoms.size())
    reject("the fit's trial_atoms must be empty, or as many as its atoms");
  if (!fit.previous_atoms.empty() && fit.previous_atoms.size() != fit.atoms.size())
    reject("the fit's previous_atoms must be empty, or as many as its atoms");
  require_non_negative("the fit's momentum", fit.momentum);
}

}  // namespace sparsecode
