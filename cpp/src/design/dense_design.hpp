#pragma once

#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Listens for a cancellation before a pass over all atoms, unless that is only a moment.
template <class T>
void checkpoint_before_pass(const Design<T>& design) {
  if (design.n_atoms() * design.n_features() > (1 << 16)) checkpoint();
}

/// The dictionary's own atoms, stored as rows.
template <class T>
class DenseDesign final : public Design<T> {
 public:
  DenseDesign(const UnitAtoms<T>& atoms, InnerProducts inner_products)
      : Design<T>(atoms.n_atoms(), atoms.n_features()), atoms_(atoms), gram_rows_(atoms) {
    this->inverse_norms_ = atoms.inverse_norms();
    if (inner_products == InnerProducts::FromGram && atoms.gram_fits()) this->gram_ = &gram_rows_;
  }

  [[nodiscard]] bool has_fixed_norms() const override { return true; }

  void adapt(Signal<T>& /*signal*/) override {}

  void read(Atom atom, T* out) const override {
    std::copy_n(atoms_[atom], padded<T>(this->n_features()), out);
  }

  void correlate(const T* vector, T* out) override {
    checkpoint_before_pass(*this);
    clear_padding(out, this->n_atoms());
    dot_rows(this->n_atoms(), rows_of(atoms_.rows()), vector, this->n_features(), out);
  }

  void dots(Support atoms, const T* vector, T* out) override {
    dot_rows(length(atoms), rows_at(atoms), vector, this->n_features(), out);
  }

  void subtract(Support atoms, const T* values, const T* start, T* out) override {
    subtract_rows(this->n_features(), from(start), length(atoms), values, rows_at(atoms),
                  into(out));
  }

 private:
  [[nodiscard]] auto rows_at(Support atoms) const {
    return [atoms, row = rows_of(atoms_.rows())](Index i) { return row(atoms[i]); };
  }

  const UnitAtoms<T>& atoms_;
  GramOfAtoms<T> gram_rows_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
