// What a solver hands back. It says why it stopped, and never whether its code is right: that is
// for the coder's certificate to judge (batch/attempt.hpp).
#pragma once

#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A code over the unit atoms, for the scaled signal. Its atoms are distinct, and in any order.
struct Solution {
  std::vector<Atom> atoms;
  std::vector<double> values;

  void clear() {
    atoms.clear();
    values.clear();
  }

  template <class T>
  void assign(Support support, const T* coefficients) {
    atoms.assign(support.begin(), support.end());
    values.assign(coefficients, coefficients + support.size());
  }
};

enum class Stop : std::uint8_t {
  /// The algorithm came to its end.
  Finished,
  /// The same, and no code fits better. If this one is not close enough, none is.
  ClosestFit,
  /// The caller's `max_iter` ran out.
  OutOfBudget,
  /// Rounding kept it from going on, or it passed a limit of its own that only ill-conditioned
  /// atoms should reach.
  Stuck,
};

}  // namespace sparsecode::SPARSECODE_LEVEL
