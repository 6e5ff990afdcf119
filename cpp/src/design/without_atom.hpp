#pragma once

#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A design of which each signal must leave out one atom. That atom keeps its place and its inner
/// products, so Gram rows still serve, and only its inverse norm of zero marks it.
template <class T>
class WithoutAtom final : public Design<T> {
 public:
  explicit WithoutAtom(std::unique_ptr<Design<T>> all)
      : Design<T>(all->n_atoms(), all->n_features()),
        all_(std::move(all)),
        kept_inverse_norms_(padded<T>(this->n_atoms())) {
    this->inverse_norms_ = kept_inverse_norms_.data();
    if (all_->has_gram()) this->gram_ = &all_->gram();
  }

  [[nodiscard]] bool has_fixed_norms() const override { return false; }

  void adapt(Signal<T>& signal) override {
    all_->adapt(signal);
    std::copy_n(all_->inverse_norms(), this->n_atoms(), kept_inverse_norms_.data());
    if (signal.excluded >= 0) kept_inverse_norms_[signal.excluded] = 0;
  }

  void read(Atom atom, T* out) const override { all_->read(atom, out); }
  void correlate(const T* vector, T* out) override { all_->correlate(vector, out); }
  void dots(Support atoms, const T* vector, T* out) override { all_->dots(atoms, vector, out); }
  void subtract(Support atoms, const T* values, const T* start, T* out) override {
    all_->subtract(atoms, values, start, out);
  }

 private:
  std::unique_ptr<Design<T>> all_;
  Array<double> kept_inverse_norms_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
