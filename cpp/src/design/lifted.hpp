#pragma once

#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Turns least squares on the simplex into non-negative least squares (Lawson and Hanson, 1974).
///
/// Each atom d becomes (d − x, h), and the signal (0, h). For any h > 0, the non-negative fit of
/// that is a multiple of the best code that sums to one. With h a little over ‖x‖, the differences
/// cancel no more than the data's own rounding.
///
/// A lifted atom is slope·(the unit atom) + lift·(−x, 1), in units where h is 1. An atom of zeros
/// is a corner of the simplex like any other.
template <class T>
class Lifted final : public Design<T>, GramRows<T> {
 public:
  explicit Lifted(std::unique_ptr<Design<T>> flat)
      : Design<T>(flat->n_atoms(), padded<T>(flat->n_features()) + 1),
        GramRows<T>(flat->n_atoms()),
        flat_(std::move(flat)),
        size_(flat_->n_atoms()),
        last_(this->n_features() - 1),
        norms_(padded<T>(size_)),
        lifted_inverse_norms_(padded<T>(size_)),
        slopes_(size_),
        lifts_(size_),
        products_(size_),
        overlaps_(size_),
        target_(last_ + 1),
        slots_(size_, kAbsent) {
    target_[last_] = 1;
    this->inverse_norms_ = lifted_inverse_norms_.data();
    if (flat_->has_gram()) this->gram_ = this;
  }

  [[nodiscard]] bool has_fixed_norms() const override { return false; }

  void adapt(Signal<T>& signal) override {
    flat_->adapt(signal);
    if (signal.correlations == nullptr) {
      flat_->correlate(signal.values, products_.data());
      signal.correlations = products_.data();
    }
    if (!has_norms_) find_norms(signal.excluded);
    lift(signal);
    for (const Atom atom : slotted_) slots_[atom] = kAbsent;
    slotted_.clear();
    signal = {.values = target_.data(),
              .correlations = lifts_.data(),
              .excluded = signal.excluded,
              .squared_norm = 1};
  }

  void read(Atom atom, T* out) const override {
    flat_->read(atom, out);
    scale(out, slopes_[atom], last_);
    clear_padding(out, last_ + 1);
    add_base(lifts_[atom], out);
  }

  void correlate(const T* vector, T* out) override {
    flat_->correlate(vector, out);
    multiply(out, slopes_.data(), size_);
    add_scaled(out, dot_base(vector), lifts_.data(), size_);
  }

  void dots(Support atoms, const T* vector, T* out) override {
    flat_->dots(atoms, vector, out);
    const T base = dot_base(vector);
    for (Index i = 0; i < length(atoms); ++i)
      out[i] = slopes_[atoms[i]] * out[i] + lifts_[atoms[i]] * base;
  }

  void subtract(Support atoms, const T* values, const T* start, T* out) override {
    weights_.reserve(length(atoms));
    T lift = 0;
    for (Index i = 0; i < length(atoms); ++i) {
      weights_[i] = values[i] * slopes_[atoms[i]];
      lift += values[i] * lifts_[atoms[i]];
    }
    flat_->subtract(atoms, weights_.data(), start, out);
    store(out + last_, load(start + last_));
    add_base(-lift, out);
  }

 private:
  static constexpr Index kAbsent = -1;

  void find_norms(Atom excluded) {
    has_norms_ = flat_->has_fixed_norms();
    least_norm_ = std::numeric_limits<double>::infinity();
    has_zero_atom_ = false;
    for (Index j = 0; j < size_; ++j) {
      const double inverse = flat_->inverse_norms()[j];
      norms_[j] = inverse > 0 ? 1 / inverse : 0;
      if (inverse > 0) least_norm_ = std::min(least_norm_, norms_[j]);
      has_zero_atom_ |= inverse == 0 && j != excluded;
    }
    if (std::isinf(least_norm_)) least_norm_ = 1;
  }

  void lift(const Signal<T>& signal) {
    flat_signal_ = signal.values;
    const double squared_size =
        signal.squared_norm ? *signal.squared_norm : squared_norm(signal.values, last_);
    // h is about twice the signal's norm and the least atom's, kept as two factors within range.
    const double least = has_zero_atom_ && squared_size > 0 ? 0 : least_norm_;
    const double unit = std::max(squared_size > 0 ? signal.scale : 0, least);
    const double share = squared_size > 0 ? signal.scale / unit : 0;
    const double inverse_height = 1 / (2 * share * std::sqrt(squared_size) + least / unit);
    const double factor = share * inverse_height;
    const double squared_base = 1 + factor * factor * squared_size;
    signal_factor_ = static_cast<T>(factor);
    squared_base_ = static_cast<T>(squared_base);

    const double inverse_unit = 1 / unit;
#pragma omp simd
    for (Index j = 0; j < size_; ++j) {
      const double norm = smaller(norms_[j] * inverse_unit * inverse_height, kHuge<double>);
      const double overlap = -factor * signal.correlations[j];
      const double inverse = 1 / std::sqrt(norm * (norm + 2 * overlap) + squared_base);
      lifted_inverse_norms_[j] = inverse;
      slopes_[j] = static_cast<T>(norm * inverse);
      lifts_[j] = static_cast<T>(inverse);
      overlaps_[j] = static_cast<T>(overlap);
    }
    if (signal.excluded >= 0) lifted_inverse_norms_[signal.excluded] = 0;
  }

  // With the base, (−x, 1).
  [[nodiscard]] T dot_base(const T* vector) const {
    return vector[last_] - signal_factor_ * dot(flat_signal_, vector, last_);
  }
  void add_base(T factor, T* out) const {
    add_scaled(out, -factor * signal_factor_, flat_signal_, last_);
    out[last_] += factor;
  }

  const T* compute(Index atom) override {
    if (slots_[atom] != kAbsent) return rows_[slots_[atom]].data();
    slots_[atom] = length(slotted_);
    slotted_.push_back(static_cast<Atom>(atom));
    if (rows_.size() < slotted_.size()) rows_.emplace_back(size_);

    T* row = rows_[slots_[atom]].data();
    const T* flat_row = flat_->gram()[atom];
    const T slope = slopes_[atom];
    const T lift = lifts_[atom];
    const T with_base = slope * overlaps_[atom] + lift * squared_base_;
    for_each_vector<T>(size_, [&](Index at) {
      const Vec<T> with_unit_atoms = slope * load(flat_row + at) + lift * load(&overlaps_[at]);
      store(row + at, load(&slopes_[at]) * with_unit_atoms + load(&lifts_[at]) * with_base);
    });
    return row;
  }

  std::unique_ptr<Design<T>> flat_;
  Index size_;
  /// The added feature. It starts a vector of its own, which the flat design never touches.
  Index last_;
  bool has_norms_ = false;
  bool has_zero_atom_ = false;
  /// Of the others.
  double least_norm_ = 0;
  Array<double> norms_;

  const T* flat_signal_ = nullptr;
  T signal_factor_ = 0;
  T squared_base_ = 1;
  Array<double> lifted_inverse_norms_;
  Array<T> slopes_;
  Array<T> lifts_;
  Array<T> products_;
  /// Each unit atom's product with the base.
  Array<T> overlaps_;
  Array<T> target_;
  Array<T> weights_;

  // The Gram rows that this signal has asked for.
  std::vector<Index> slots_;
  std::vector<Atom> slotted_;
  std::vector<Array<T>> rows_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
