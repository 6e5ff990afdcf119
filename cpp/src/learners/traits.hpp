#pragma once

#include "sparsecode/learn.hpp"

namespace sparsecode {

/// What the loop needs to know of a learner, beside its steps.
struct LearnerTraits {
  Coder coder;
  /// Atoms are compared by distance, as points, and not by angle.
  bool atoms_are_points = false;
  /// Each code has one atom, so that CᵀC is diagonal.
  bool is_clustering = false;
  /// It learns online, from this many signals at a time.
  std::optional<Index> batch_size = std::nullopt;
  /// It can learn from a stream, one batch after another.
  bool takes_streams = false;
  bool takes_masks = false;
  /// Its weakest atoms are moved now and then, to get out of local minima.
  bool moves_weak_atoms = false;
  /// It is monotone, but creeps: over all the data, the loop goes on past each update.
  bool extrapolates = false;
};

/// How many of the worst-fitted signals a Sums keeps. Many of them ask for the same atom.
inline Index n_candidates(Index n_atoms) { return std::min<Index>(8 * n_atoms, 256); }

}  // namespace sparsecode
