#include "learners/random.hpp"

#include <set>

#include "sparsecode/learn.hpp"

namespace sparsecode {

std::vector<Index> starting_rows(Index n_samples, Index n_atoms, std::uint64_t seed) {
  // Floyd's sampling, which takes all rows if there are few enough.
  const Index count = std::min(n_samples, std::max<Index>(4 * n_atoms, 2048));
  std::mt19937_64 random = random_stream(seed, kSamplingStage);
  std::set<Index> rows;
  for (Index last = n_samples - count; last < n_samples; ++last) {
    if (!rows.insert(random_below(random, last + 1)).second) rows.insert(last);
  }
  return {rows.begin(), rows.end()};
}

}  // namespace sparsecode
