#pragma once

#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A design of fixed norms, followed by one unit atom for each feature. Those are never stored.
template <class T>
class WithIdentity final : public Design<T> {
 public:
  explicit WithIdentity(std::unique_ptr<Design<T>> stored)
      : Design<T>(stored->n_atoms() + stored->n_features(), stored->n_features()),
        stored_(std::move(stored)),
        n_stored_(stored_->n_atoms()),
        all_inverse_norms_(padded<T>(this->n_atoms())),
        correlations_(this->n_atoms()) {
    std::fill_n(std::copy_n(stored_->inverse_norms(), n_stored_, all_inverse_norms_.data()),
                this->n_features(), 1.0);
    this->inverse_norms_ = all_inverse_norms_.data();
  }

  [[nodiscard]] bool has_fixed_norms() const override { return true; }

  void adapt(Signal<T>& signal) override {
    stored_->adapt(signal);
    if (signal.correlations == nullptr) return;
    std::copy_n(signal.values, this->n_features(),
                std::copy_n(signal.correlations, n_stored_, correlations_.data()));
    signal.correlations = correlations_.data();
  }

  void read(Atom atom, T* out) const override {
    if (atom < n_stored_) return stored_->read(atom, out);
    std::fill_n(out, padded<T>(this->n_features()), T{0});
    out[atom - n_stored_] = 1;
  }

  void correlate(const T* vector, T* out) override {
    clear_padding(out, this->n_atoms());
    stored_->correlate(vector, out);
    std::copy_n(vector, this->n_features(), out + n_stored_);
  }

  void dots(Support atoms, const T* vector, T* out) override {
    split(atoms);
    stored_->dots(stored_atoms(), vector, values_.data());
    for (Index k = 0; k < n_listed_; ++k) out[places_[k]] = values_[k];
    for (Index k = n_listed_; k < length(atoms); ++k)
      out[places_[k]] = vector[listed_[k] - n_stored_];
  }

  void subtract(Support atoms, const T* values, const T* start, T* out) override {
    split(atoms);
    for (Index k = 0; k < n_listed_; ++k) values_[k] = values[places_[k]];
    stored_->subtract(stored_atoms(), values_.data(), start, out);
    for (Index k = n_listed_; k < length(atoms); ++k)
      out[listed_[k] - n_stored_] -= values[places_[k]];
  }

 private:
  /// Lists a support's stored atoms from the front and its others from the back, with no branch.
  void split(Support atoms) {
    for (Array<Atom>* array : {&listed_, &places_}) array->reserve(length(atoms));
    values_.reserve(length(atoms));
    Index n_front = 0;
    for (Index i = 0; i < length(atoms); ++i) {
      const Index n_back = i - n_front;
      for (const Index k : {n_front, length(atoms) - 1 - n_back}) {
        listed_[k] = atoms[i];
        places_[k] = static_cast<Atom>(i);
      }
      n_front += static_cast<Index>(atoms[i] < n_stored_);
    }
    n_listed_ = n_front;
  }

  [[nodiscard]] Support stored_atoms() const {
    return {listed_.data(), listed_.data() + n_listed_};
  }

  std::unique_ptr<Design<T>> stored_;
  Index n_stored_;
  Array<double> all_inverse_norms_;
  Array<T> correlations_;
  /// The last support that was split, the place that each atom had, and how many are stored.
  Array<Atom> listed_;
  Array<Atom> places_;
  Index n_listed_ = 0;
  Array<T> values_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
