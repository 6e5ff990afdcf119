#pragma once

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The value that this share of them are below, or zero if there are none.
inline double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + static_cast<Index>(share * length(values));
  std::ranges::nth_element(values, place);
  return values.empty() ? 0 : *place;
}

/// Scores at or below this count as absent.
template <class T>
inline constexpr T kNoScore = -kHuge<T> / 2;

/// A value that at least `count` of the scores reach, and few more: the count-th largest of the
/// lanes' maxima. It is kNoScore if the lanes run out.
template <class T, class Score>
T floor_of_largest(Index size, Index count, Score score) {
  constexpr int kVectors = 4;
  Vec<T> maxima[kVectors];
  unrolled<kVectors>([&](int v) { maxima[v] = splat(kNoScore<T>); });
  for (Index first = 0; first < size; first += kVectors * kLanes<T>) {
    unrolled<kVectors>([&](int v) {
      const Index at = first + v * kLanes<T>;
      if (at < size) maxima[v] = larger(score(at), maxima[v]);
    });
  }
  for (Index rank = 1;; ++rank) {
    const T top = lane_max(larger(larger(maxima[0], maxima[1]), larger(maxima[2], maxima[3])));
    if (rank == count || top == kNoScore<T>) return top;
    unrolled<kVectors>(
        [&](int v) { maxima[v] = maxima[v] == top ? splat(kNoScore<T>) : maxima[v]; });
  }
}

/// The same for a count that would use up the lanes: maxima over as many groups as it takes.
template <class T, class Score>
T floor_of_largest(Index size, Index count, Score score, Array<T>& maxima) {
  constexpr Index kFew = 12;
  if (count <= kFew) return floor_of_largest<T>(size, count, score);
  const Index n_groups = padded<T>(4 * count);
  maxima.reserve(n_groups);
  maxima.fill(kNoScore<T>);
  for (Index first = 0; first < size; first += n_groups) {
    for_each_vector<T>(std::min(n_groups, size - first), [&](Index at) {
      store(&maxima[at], larger(score(first + at), load(&maxima[at])));
    });
  }
  std::nth_element(maxima.data(), &maxima[count - 1], maxima.data() + n_groups, std::greater());
  return maxima[count - 1];
}

}  // namespace sparsecode::SPARSECODE_LEVEL
