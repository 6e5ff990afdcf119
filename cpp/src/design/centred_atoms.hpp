#pragma once

#include "linalg/byte_rows.hpp"
#include "linalg/kernels.hpp"
#include "linalg/product.hpp"
#include "runtime/lazy.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Atoms less their mean and scaled to about 1, for distances: ‖x‖² − 2x·d + ‖d‖² then cancels
/// little, wherever the data lies.
template <class T>
struct CentredAtoms {
  explicit CentredAtoms(const Matrix<T>& given)
      : mean(given.cols()), half_squares(given.rows(), kHuge<T>), rows(centre(given)) {}

  /// Applies to a signal the map that the atoms went through.
  void transform(const T* from, T* to, Index size) const {
    for_each_vector<T>(size, [&](Index at) {
      store(to + at, (load(from + at) * shrink - load(mean.data() + at)) * stretch);
    });
  }

  /// The length, in the caller's units, of 1 after transform().
  [[nodiscard]] double unit() const { return 1 / (static_cast<double>(shrink) * stretch); }

  [[nodiscard]] const PackedRows<T>& packed() const {
    return packed_.get([&] { return PackedRows<T>(rows); });
  }

  [[nodiscard]] const PackedBytes& bytes() const {
    return bytes_.get([&] { return PackedBytes(rows); });
  }

  T shrink = 1;
  Array<T> mean;
  T stretch = 1;
  /// ½‖d‖², and huge in the padding.
  Array<T> half_squares;
  Matrix<T> rows;

 private:
  Matrix<T> centre(const Matrix<T>& given) {
    const Index size = given.cols();
    const auto inverse_peak = [](const Matrix<T>& matrix) {
      const T peak = max_magnitude(matrix);
      return peak > 0 ? 1 / binary_scale(peak) : T{1};
    };
    shrink = inverse_peak(given);
    given.for_each_row([&](Index i) { add_scaled(mean.data(), shrink, given[i], size); });
    scale(mean.data(), 1 / static_cast<T>(given.rows()), size);

    Matrix<T> centred(given.rows(), size, typename Matrix<T>::Uncleared{});
    given.for_each_row([&](Index i) { transform(given[i], centred[i], size); });
    stretch = inverse_peak(centred);
    for (Index i = 0; i < given.rows(); ++i) {
      scale(centred[i], stretch, size);
      half_squares[i] = squared_norm(centred[i], size) / 2;
    }
    return centred;
  }

  Lazy<PackedRows<T>> packed_;
  Lazy<PackedBytes> bytes_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
