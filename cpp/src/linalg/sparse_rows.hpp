// Kernels whose cost follows the non-zeros of a row.
#pragma once

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Reads and checks one row of a sparse X.
template <class T>
SparseRow<T> read_nonzeros(const MatrixView<T>& signals, Index row) {
  const SparseRow<T> found = signals.nonzeros(row);
  for (Index k = 0; k < length(found.values); ++k) {
    if (!std::isfinite(found.values[k])) reject_value("X", row, found.columns[k], found.values[k]);
  }
  return found;
}

template <class T, class Dense>
double dot(const SparseRow<T>& row, const Dense* dense) {
  double sum = 0;
  for (Index k = 0; k < length(row.values); ++k)
    sum += double{row.values[k]} * dense[row.columns[k]];
  return sum;
}

template <class T>
double squared_norm(const SparseRow<T>& row) {
  double sum = 0;
  for (const double value : row.values) sum += value * value;
  return sum;
}

/// y += factor·row.
template <class T, class Dense>
void add_scaled(Dense* y, Dense factor, const SparseRow<T>& row) {
  for (Index k = 0; k < length(row.values); ++k) y[row.columns[k]] += factor * row.values[k];
}

/// A row's inner products with all atoms, from a matrix that has one row a feature.
template <class T>
void correlate(const SparseRow<T>& row, const Matrix<T>& columns, T* out) {
  const auto feature = [&](Index k) { return columns[row.columns[k]]; };
  add_rows(columns.cols(), from_zero<T>(), length(row.values), row.values.data(), feature,
           into(out));
}

/// A sparse row in T, divided by the power of two that brings it to about 1.
template <class T>
class ScaledRow {
 public:
  template <class Given>
  void assign(const SparseRow<Given>& given) {
    Given peak = 0;
    for (const Given value : given.values) peak = std::max(peak, std::abs(value));
    const Given divisor = peak > 0 ? binary_scale(peak) : 1;
    scale_ = divisor;
    columns_ = given.columns;
    values_.resize(columns_.size());
    std::ranges::transform(given.values, values_.begin(), [factor = 1 / divisor](Given value) {
      return static_cast<T>(value * factor);
    });
  }

  void shrink(T factor) {
    for (T& value : values_) value *= factor;
    scale_ /= factor;
  }

  [[nodiscard]] SparseRow<T> nonzeros() const { return {columns_, values_}; }
  [[nodiscard]] double scale() const { return scale_; }

 private:
  std::span<const std::int32_t> columns_;
  std::vector<T> values_;
  double scale_ = 1;
};

/// Sparse rows as dense ones, one at a time, each at the cost of its non-zeros.
template <class T>
class ScatteredRow {
 public:
  const T* assign(const SparseRow<T>& row, Index size) {
    values_.reserve(size);
    for (const std::int32_t column : columns_) values_[column] = 0;
    columns_.assign(row.columns.begin(), row.columns.end());
    row.scatter(values_.data());
    return values_.data();
  }

 private:
  Array<T> values_;
  std::vector<std::int32_t> columns_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
