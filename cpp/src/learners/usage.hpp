// An atom's usage is its sum of squared coefficients.
#pragma once

#include <numeric>

#include "linalg/select.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The mean, with a cap so that one huge signal cannot sway it.
inline double typical_usage(const std::vector<double>& usage) {
  const double cap = 100 * quantile(usage, 0.75);
  const auto add = [cap](double sum, double use) {
    return sum + (cap > 0 ? std::min(use, cap) : use);
  };
  return std::accumulate(usage.begin(), usage.end(), 0.0, add) / static_cast<double>(usage.size());
}

/// Online, a faint trace of old use counts as none.
inline std::vector<double> without_traces(std::vector<double> usage) {
  const double floor = 1e-6 * typical_usage(usage);
  std::ranges::replace_if(usage, [floor](double value) { return value <= floor; }, 0);
  return usage;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
