#pragma once

#include "linalg/fixed_point.hpp"
#include "linalg/product.hpp"
#include "runtime/lazy.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The Gram matrix of unit atoms, or as many of its first rows as the memory allows. `Entry` is
/// their own type, or Fixed.
template <class Entry>
class KeptGram {
 public:
  explicit KeptGram(Index n_atoms);

  [[nodiscard]] bool fits() const { return n_rows_ == n_atoms_; }

  /// Counts work that the rows would spare, in rows of the whole. True once it would repay them.
  [[nodiscard]] bool is_repaid_by(Index n_rows) const;
  template <class T>
  void make(const Matrix<T>& atoms, const PackedRows<T>& packed, Team& team) const;

  /// Null until they are made.
  [[nodiscard]] const Matrix<Entry>* rows() const { return rows_.peek(); }

 private:
  Index n_atoms_;
  Index n_rows_;
  Lazy<Matrix<Entry>> rows_;
  mutable std::atomic<Index> n_rows_wanted_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
