#pragma once

#include <cmath>

namespace sparsecode::SPARSECODE_LEVEL {

/// Where an atom stands in relation to the active ones.
template <class T>
struct Projection {
  /// Its squared distance from their span.
  T squared_pivot;
  /// A squared pivot up to this is rounding: the atom is in their span.
  T noise;

  [[nodiscard]] bool is_independent() const { return squared_pivot > noise; }

  /// How far the least-squares fit would move if it joined, given its product with that residual.
  [[nodiscard]] T gain(T product) const {
    return is_independent() ? std::abs(product) / std::sqrt(squared_pivot) : 0;
  }
};

}  // namespace sparsecode::SPARSECODE_LEVEL
