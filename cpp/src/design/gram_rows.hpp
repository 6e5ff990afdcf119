#pragma once

#include "design/unit_atoms.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One thread's access to a Gram matrix, whose rows are stored or else worked out when asked for.
template <class T>
class GramRows {
 public:
  GramRows(const GramRows&) = delete;
  GramRows& operator=(const GramRows&) = delete;
  virtual ~GramRows() = default;

  /// It stays valid for as long as the signal.
  const T* operator[](Index atom) { return stored_ != nullptr ? (*stored_)[atom] : compute(atom); }

  /// Hands each vector of start − Σ values[i]·(the row of atoms[i]) to `finish`, as subtract_rows
  /// does.
  template <class Start, class Finish>
  [[gnu::always_inline]] void subtract(Start start, std::span<const std::int32_t> atoms,
                                       const T* values, Finish finish) {
    if (rows_.size() < atoms.size()) rows_.resize(2 * atoms.size());
    const T** rows = rows_.data();
    for (Index i = 0; i < length(atoms); ++i) rows[i] = (*this)[atoms[i]];
    subtract_rows(n_atoms_, start, length(atoms), values, listed(rows), finish);
  }

 protected:
  explicit GramRows(Index n_atoms) : n_atoms_(n_atoms) {}

  const Matrix<T>* stored_ = nullptr;

 private:
  virtual const T* compute(Index atom) = 0;

  Index n_atoms_;
  std::vector<const T*> rows_;
};

/// That of a dictionary's own atoms, which must fit in memory. Stored and computed rows agree to
/// the last bit, so a code does not depend on the size of its batch.
template <class T>
class GramOfAtoms final : public GramRows<T> {
 public:
  explicit GramOfAtoms(const UnitAtoms<T>& atoms) : GramRows<T>(atoms.n_atoms()), atoms_(atoms) {
    stored_ = atoms.stored_gram();
  }

 private:
  using GramRows<T>::stored_;

  const T* compute(Index atom) override {
    stored_ = atoms_.stored_gram();
    if (stored_ != nullptr) return (*stored_)[atom];
    if (!computed_) computed_ = atoms_.gram_rows();
    const auto multiply = [&] {
      checkpoint();
      const PackedRows<T>& right = atoms_.packed();
      Array<T> row(right.width(), typename Array<T>::Uncleared{});
      right.multiply(atoms_[atom], atoms_.n_features(), 1, row.data(), row.size(), scratch_);
      return row;
    };
    return (*computed_)[atom].get(multiply).data();
  }

  const UnitAtoms<T>& atoms_;
  std::shared_ptr<const typename UnitAtoms<T>::LazyRows> computed_;
  Array<T> scratch_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
