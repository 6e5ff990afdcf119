#pragma once

#include "learners/coded_signals.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Codes the data a chunk at a time, and returns minus the coder's objective for each signal.
template <class T>
SampleScores score_signals(const Data<T>& data, const Atoms<T>& atoms, const Coder& coder,
                           Team& team) {
  const Pass<T> pass{.data = data, .atoms = atoms, .wants_candidates = false};
  const Objective objective = objective_of(coder);
  const Index chunk_size = data.choose_chunk_size();
  SampleScores scores;
  scores.values.reserve(data.size());
  CodedSignals<T> coded;
  Sums sums;
  for (Index begin = 0; begin < data.size(); begin += chunk_size) {
    const Index count = std::min(chunk_size, data.size() - begin);
    coded.code(pass, begin, begin + count, {.coder = coder}, sums, team);
    for (Index i = 0; i < count; ++i) {
      check_cancellation_at_row(i, atoms.n_features());
      scores.values.push_back(-coded.compute_objective(atoms.given(), objective, i));
    }
  }
  scores.outcomes = sums.outcomes;
  return scores;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
