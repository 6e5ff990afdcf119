#pragma once

#include "design/dense_design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The atoms cut to each signal's observed features, and brought back to unit norm.
template <class T>
class MaskedDesign final : public Design<T> {
 public:
  explicit MaskedDesign(const UnitAtoms<T>& atoms)
      : Design<T>(atoms.n_atoms(), atoms.n_features()),
        atoms_(atoms),
        whole_(atoms, InnerProducts::FromAtoms),
        mask_(atoms.n_features()),
        gains_(atoms.n_atoms()),
        masked_inverse_norms_(gains_.size()),
        correlations_(atoms.n_atoms()) {
    this->inverse_norms_ = masked_inverse_norms_.data();
  }

  [[nodiscard]] bool has_fixed_norms() const override { return false; }

  void adapt(Signal<T>& signal) override {
    list_observed(signal.observed);
    find_gains();
    if (signal.correlations == nullptr) return;
    std::copy_n(signal.correlations, correlations_.size(), correlations_.data());
    multiply(correlations_.data(), gains_.data(), this->n_atoms());
    signal.correlations = correlations_.data();
  }

  void read(Atom atom, T* out) const override {
    whole_.read(atom, out);
    multiply(out, mask_.data(), this->n_features());
    scale(out, gains_[atom], this->n_features());
  }

  void correlate(const T* vector, T* out) override {
    checkpoint_before_pass(*this);
    sum_observed(atoms_.columns(), vector, out);
    multiply(out, gains_.data(), this->n_atoms());
  }

  void dots(Support atoms, const T* vector, T* out) override {
    whole_.dots(atoms, vector, out);
    for (Index i = 0; i < length(atoms); ++i) out[i] *= gains_[atoms[i]];
  }

  void subtract(Support atoms, const T* values, const T* start, T* out) override {
    weights_.reserve(length(atoms));
    for (Index i = 0; i < length(atoms); ++i) weights_[i] = values[i] * gains_[atoms[i]];
    whole_.subtract(atoms, weights_.data(), start, out);
    multiply(out, mask_.data(), this->n_features());
  }

 private:
  void list_observed(const bool* is_observed) {
    observed_.resize(this->n_features());
    Index n_observed = 0;
    for (Index f = 0; f < this->n_features(); ++f) {
      mask_[f] = static_cast<T>(is_observed[f]);
      observed_[n_observed] = f;
      n_observed += static_cast<Index>(is_observed[f]);
    }
    observed_.resize(n_observed);
  }

  void find_gains() {
    const Index size = gains_.size();
    T* gains = gains_.data();
    sum_observed(atoms_.squared_columns(), mask_.data(), gains);
    // Below this the squares underflow, and the atom counts as unobserved.
    constexpr T kLeast = std::numeric_limits<T>::min() / kEpsilon<T>;
#pragma omp simd
    for (Index j = 0; j < size; ++j)
      gains[j] = static_cast<T>(gains[j] > kLeast) / std::sqrt(gains[j] + kLeast * kEpsilon<T>);
    std::transform(gains, gains + size, atoms_.inverse_norms(), masked_inverse_norms_.data(),
                   std::multiplies<double>());
  }

  /// out = Σ weights[f]·columns[f], over the observed features alone.
  void sum_observed(const Matrix<T>& columns, const T* weights, T* out) {
    const Index count = length(observed_);
    weights_.reserve(count);
    rows_.resize(count);
    for (Index i = 0; i < count; ++i) {
      weights_[i] = weights[observed_[i]];
      rows_[i] = columns[observed_[i]];
    }
    add_rows(this->n_atoms(), from_zero<T>(), count, weights_.data(), listed(rows_.data()),
             into(out));
  }

  const UnitAtoms<T>& atoms_;
  DenseDesign<T> whole_;
  std::vector<Index> observed_;
  Array<T> mask_;
  /// What brings each masked atom back to unit norm.
  Array<T> gains_;
  Array<double> masked_inverse_norms_;
  Array<T> correlations_;
  Array<T> weights_;
  std::vector<const T*> rows_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
