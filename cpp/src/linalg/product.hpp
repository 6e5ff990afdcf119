// Products of a few rows with one large, fixed matrix.
#pragma once

#include "linalg/storage.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A matrix laid out once in the order that Eigen's product kernel reads it.
///
/// Every entry of a product is summed in the same order, so it does not depend on which other
/// rows were multiplied alongside.
template <class T>
class PackedRows {
 public:
  explicit PackedRows(const Matrix<T>& rows);

  /// The columns that the result of multiply() must have room for.
  [[nodiscard]] Index width() const { return width_; }

  static Index panel();

  /// out[i][j] = left[i]·rows[j] for `count` rows of `left`. The padding of `out` becomes zero.
  /// Columns before `first`, a multiple of panel(), are left alone.
  void multiply(const T* left, Index left_stride, Index count, T* out, Index out_stride,
                Array<T>& scratch, Index first = 0) const;

  /// The same for the first rows of a matrix. `out` is made anew unless it fits them all.
  void multiply(const Matrix<T>& left, Index count, Matrix<T>& out, Array<T>& scratch) const {
    if (out.rows() < left.rows() || out.cols() < width_)
      out = Matrix<T>(left.rows(), width_, typename Matrix<T>::Uncleared{});
    multiply(left[0], left.stride(), count, out[0], out.stride(), scratch);
  }

 private:
  Index width_;
  Index depth_;
  Array<T> packed_;
};

/// Rows `first` to `last` of out −= left·right, for a right side that keeps changing.
template <class T>
void subtract_product(const Matrix<T>& left, const Matrix<T>& right, Index first, Index last,
                      Matrix<T>& out);

}  // namespace sparsecode::SPARSECODE_LEVEL
