#pragma once

#include <random>

#include "sparsecode/core.hpp"

namespace sparsecode {

/// The stages that are not iterations, which count from zero.
enum : std::int8_t { kStartStage = -1, kSamplingStage = -2, kBatchStage = -3 };

/// Each stage of a fit draws from a stream of its own, so a resumed fit needs only the seed.
inline std::mt19937_64 random_stream(std::uint64_t seed, Index stage) {
  constexpr std::uint64_t kOddMixer = 0x9E3779B97F4A7C15;
  return std::mt19937_64(seed ^ (kOddMixer * static_cast<std::uint64_t>(stage + 3)));
}

inline Index random_below(std::mt19937_64& random, Index limit) {
  return static_cast<Index>(random() % static_cast<std::uint64_t>(limit));
}

}  // namespace sparsecode
