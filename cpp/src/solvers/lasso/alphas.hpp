#pragma once

#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A Lasso's `alpha`, which is one number or one for each atom, as a factor times their weights.
/// The options must outlive it.
struct Alphas {
  explicit Alphas(const Lasso& options) {
    if (const auto* alpha = std::get_if<double>(&options.alpha)) {
      factor = *alpha;
    } else {
      weights = std::get<std::vector<double>>(options.alpha);
    }
  }

  double operator[](Index atom) const { return weights.empty() ? factor : weights[atom]; }
  [[nodiscard]] double least() const {
    return weights.empty() ? factor : std::ranges::min(weights);
  }

  double factor = 1;
  /// Empty for one number.
  std::span<const double> weights;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
