#pragma once

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// In each lane, a Gram matrix G under the sweep operator (Goodnight, 1979).
///
/// Once swept on a support S, the column of another atom holds its least-squares coefficients in
/// S's rows, and in the others the inner products of what is left of it. Each lane names an atom by
/// its number, or none by −1.
template <class T, int kAtoms>
class SweptGram {
 public:
  using V = Vec<T>;

  template <class Gram>
  void start(const Gram& gram) {
    for_each_entry([&](int i, int j, V& entry) { entry = gram(i, j); });
  }

  /// Returns the column's diagonal entry: for an atom outside the support, its squared pivot.
  V read_column(V atom, V* column) {
    Mask<T> is_atom[kAtoms];
    unrolled<kAtoms>([&](int j) {
      is_atom[j] = atom == static_cast<T>(j);
      column[j] = V{};
    });
    for_each_entry([&](int i, int j, const V& entry) {
      column[i] = is_atom[j] ? entry : column[i];
      if (i != j) column[j] = is_atom[i] ? entry : column[j];
    });
    V diagonal = {};
    unrolled<kAtoms>([&](int j) { diagonal = is_atom[j] ? column[j] : diagonal; });
    return diagonal;
  }

  /// Takes an atom into the support, or out of it, given what read_column() found. The column is
  /// used up.
  void sweep(V atom, V* column, V diagonal, Mask<T> leaves) {
    // With its own entry lessened so, one update of rank one also gives the atom's row and column.
    const V direction = leaves ? splat<T>(-1) : splat<T>(1);
    const V inverse = atom >= 0 ? 1 / diagonal : V{};
    V scaled[kAtoms];
    unrolled<kAtoms>([&](int j) {
      const V own = atom == static_cast<T>(j) ? direction : V{};
      column[j] -= own;
      scaled[j] = column[j] * inverse;
      at(j, j) -= 2 * own;
    });
    for_each_entry([&](int i, int j, V& entry) { entry -= scaled[i] * column[j]; });
  }

  /// Writes G⁻¹·rhs on the support, outside which `rhs` must be zero.
  void solve(const V* rhs, V* out) {
    unrolled<kAtoms>([&](int j) { out[j] = V{}; });
    for_each_entry([&](int i, int j, const V& entry) {
      out[i] -= entry * rhs[j];
      if (i != j) out[j] -= entry * rhs[i];
    });
  }

 private:
  V& at(int i, int j) { return lower_[i * (i + 1) / 2 + j]; }

  template <class Visit>
  void for_each_entry(Visit visit) {
    unrolled<kAtoms>([&](int i) {
      unrolled<kAtoms>([&](int j) {
        if (j <= i) visit(i, j, at(i, j));
      });
    });
  }

  V lower_[kAtoms * (kAtoms + 1) / 2];
};

}  // namespace sparsecode::SPARSECODE_LEVEL
