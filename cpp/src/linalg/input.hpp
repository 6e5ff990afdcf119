// Reading the caller's matrices into padded storage, and refusing values that are not finite.
#pragma once

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// require_finite for a padded row, at the cost of one vector pass.
template <class T>
void require_finite_row(std::string_view name, Index row, const T* values, Index size) {
  if (!all_finite(values, size)) require_finite(name, row, values, size);
}

template <class T>
Matrix<T> read_finite(std::string_view name, const MatrixView<T>& matrix) {
  Matrix<T> copy(matrix.rows(), matrix.cols(), typename Matrix<T>::Uncleared{});
  copy.for_each_row([&](Index i) {
    matrix.read(i, copy[i]);
    require_finite_row(name, i, copy[i], copy.cols());
  });
  return copy;
}

/// Reads and checks one row of X.
template <class T>
void read_signal(const MatrixView<T>& signals, Index row, T* out) {
  signals.read(row, out);
  require_finite_row("X", row, out, signals.cols());
}

/// The same where there may be a mask. If there is, `known` gets its row, and missing values become
/// zero.
template <class T>
void read_signal(const MatrixView<T>& signals, const MatrixView<bool>& observed, Index row, T* out,
                 bool* known) {
  if (!observed.has_data()) return read_signal(signals, row, out);
  const Index size = signals.cols();
  signals.read(row, out);
  observed.read(row, known);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(known);  // bools do not vectorise
  for (Index f = 0; f < size; ++f) out[f] = bytes[f] != 0 ? out[f] : T{0};
  require_finite_row("X", row, out, size);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
