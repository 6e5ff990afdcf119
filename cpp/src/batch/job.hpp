#pragma once

#include "design/atoms.hpp"
#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Everything that one call of encode works on.
template <class T>
struct Job {
  const MatrixView<T>& signals;
  const Atoms<T>& atoms;
  const Restrictions& restrictions;
  Team& team;
  /// If not null, the codes go here, row-major, and the Codes that come back hold only statuses.
  T* dense = nullptr;
  /// Whether the codes are non-negative fits over the lifted atoms, to be scaled to a sum of one.
  bool sum_to_one = false;

  /// The columns of the codes.
  [[nodiscard]] Index n_atoms() const {
    return atoms.n_atoms() + (restrictions.identity_block ? atoms.n_features() : 0);
  }
  [[nodiscard]] bool is_masked() const { return restrictions.observed.has_data(); }
  /// Whether to work from the signals' non-zeros. A mask is as large as a dense signal anyway.
  [[nodiscard]] bool is_sparse() const { return signals.is_sparse() && !is_masked(); }
  /// Whether the atoms are the dictionary's own, so that its Gram matrix applies.
  [[nodiscard]] bool has_plain_atoms() const {
    return !is_masked() && !restrictions.identity_block;
  }
  [[nodiscard]] Atom excluded(Index row) const {
    return restrictions.excluded.empty() ? -1 : restrictions.excluded[row];
  }
  /// It depends on the number of signals alone, never on the threads.
  [[nodiscard]] Index block_size() const {
    return std::min(signals.rows(), std::clamp<Index>(round_up(signals.rows() / 8, 4), 4, 64));
  }
};

}  // namespace sparsecode::SPARSECODE_LEVEL
