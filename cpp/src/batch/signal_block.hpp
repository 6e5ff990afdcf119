#pragma once

#include "batch/job.hpp"
#include "linalg/sparse_rows.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Up to a block of checked and scaled signals of type T, with their correlations in type Scalar.
template <class T, class Scalar = T>
class SignalBlock {
 public:
  SignalBlock(const Job<T>& job, const UnitAtoms<Scalar>& atoms)
      : SignalBlock(job, atoms, job.block_size()) {}

  SignalBlock(const Job<T>& job, const UnitAtoms<Scalar>& atoms, Index capacity)
      : job_(job),
        atoms_(atoms),
        n_features_(atoms.n_features()),
        is_sparse_(job.is_sparse() && sizeof(Scalar) >= sizeof(T)) {
    signals_.reserve(capacity);
    if (is_sparse_) {
      sparse_rows_.resize(capacity);
      correlations_ = Matrix<Scalar>(capacity, atoms.n_atoms());
      return;
    }
    values_ = Matrix<Scalar>(capacity, n_features_);
    if (job.is_masked()) observed_ = Matrix<bool>(capacity, n_features_);
    if constexpr (!std::is_same_v<T, Scalar>) given_ = Matrix<T>(capacity, n_features_);
  }

  void fetch(Index begin, Index end) {
    read(begin, end);
    correlate();
  }

  // The steps of fetch(), for rows that need no correlations or are not consecutive.
  void read(Index begin, Index end) {
    clear();
    for (Index row = begin; row < end; ++row) add(row);
  }

  void clear() { signals_.clear(); }

  void add(Index row) {
    const Index i = length(signals_);
    check_cancellation_at_row(i, n_features_ + atoms_.n_atoms());
    Signal<Scalar>& signal = signals_.emplace_back();
    signal.excluded = job_.excluded(row);
    is_sparse_ ? read_sparse(row, i, signal) : read_dense(row, i, signal);
  }

  /// Brings all signals to the scale of the largest, so that they can be added up.
  void share_scale() {
    double largest = 0;
    for (Index i = 0; i < length(signals_); ++i) {
      Signal<Scalar>& signal = signals_[i];
      if (!is_sparse_) signal.squared_norm = squared_norm(values_[i], n_features_);
      if (signal.squared_norm > 0) largest = std::max(largest, signal.scale);
    }
    for (Index i = 0; largest > 0 && i < length(signals_); ++i) {
      Signal<Scalar>& signal = signals_[i];
      const double ratio = std::exchange(signal.scale, largest) / largest;
      if (ratio >= 1) continue;
      const auto factor = static_cast<Scalar>(ratio);
      is_sparse_ ? sparse_rows_[i].shrink(factor) : scale(values_[i], factor, n_features_);
      signal.squared_norm = signal.squared_norm.value_or(0) * factor * factor;
    }
  }

  void correlate() {
    if (!is_sparse_) atoms_.packed().multiply(values_, length(signals_), correlations_, scratch_);
    for (Index i = 0; i < length(signals_); ++i) {
      if (is_sparse_)
        SPARSECODE_LEVEL::correlate(signals_[i].nonzeros, atoms_.columns(), correlations_[i]);
      signals_[i].correlations = correlations_[i];
    }
  }

  [[nodiscard]] std::span<const Signal<Scalar>> signals() const { return signals_; }
  /// Only of dense signals.
  [[nodiscard]] const Matrix<Scalar>& values() const { return values_; }

 private:
  void read_dense(Index row, Index i, Signal<Scalar>& signal) {
    if constexpr (std::is_same_v<T, Scalar>) {
      signal.scale = read_scaled(row, i, values_[i]);
    } else {
      signal.scale = read_scaled(row, i, given_[i]);
      std::copy_n(given_[i], n_features_, values_[i]);
    }
    if constexpr (sizeof(Scalar) < sizeof(T)) signal.precise = given_[i];
    if (job_.is_masked()) signal.observed = observed_[i];
    signal.values = values_[i];
  }

  /// Returns the scale.
  T read_scaled(Index row, Index i, T* out) {
    read_signal(job_.signals, job_.restrictions.observed, row, out, observed_[i]);
    return rescale(out, n_features_);
  }

  [[gnu::noinline]] void read_sparse(Index row, Index i, Signal<Scalar>& signal) {
    sparse_rows_[i].assign(read_nonzeros(job_.signals, row));
    signal.scale = sparse_rows_[i].scale();
    signal.nonzeros = sparse_rows_[i].nonzeros();
    signal.squared_norm = static_cast<Scalar>(squared_norm(signal.nonzeros));
  }

  const Job<T>& job_;
  const UnitAtoms<Scalar>& atoms_;
  Index n_features_;
  /// A Polisher needs dense signals.
  bool is_sparse_;
  std::vector<Signal<Scalar>> signals_;
  std::vector<ScaledRow<Scalar>> sparse_rows_;
  Matrix<T> given_;
  Matrix<Scalar> values_;
  Matrix<Scalar> correlations_;
  Matrix<bool> observed_;
  Array<Scalar> scratch_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
