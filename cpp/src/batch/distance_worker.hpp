#pragma once

#include "batch/batch.hpp"
#include "batch/distance_block.hpp"
#include "batch/sparse_distances.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Runs a `Rule`, which has `void code(Block&, Index row, BlockCodes<T>&)`.
template <class T, class Rule, class Block>
class DistanceWorker final : public Worker<T> {
 public:
  template <class Options>
  DistanceWorker(const Job<T>& job, const Options& options, Index n_neighbors)
      : block_(job, n_neighbors), rule_(job.atoms, options) {}

  void code(Index begin, Index end, BlockCodes<T>& out) override {
    block_.fetch(begin, end);
    for (Index row = begin; row < end; ++row) rule_.code(block_, row, out);
  }

 private:
  Block block_;
  Rule rule_;
};

template <class Rule, class T, class Options>
Codes<T> code_by_distance(const Job<T>& job, const Options& options, Index n_neighbors = 0) {
  return code_in_blocks<T>(job, [&]() -> std::unique_ptr<Worker<T>> {
    if (job.is_sparse())
      return std::make_unique<DistanceWorker<T, Rule, SparseDistances<T>>>(job, options,
                                                                           n_neighbors);
    return std::make_unique<DistanceWorker<T, Rule, DistanceBlock<T>>>(job, options, n_neighbors);
  });
}

}  // namespace sparsecode::SPARSECODE_LEVEL
