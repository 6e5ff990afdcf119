#pragma once

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A = L·Q for rows A that come and go: Q has orthonormal rows, and L is lower-triangular.
///
/// Unlike a Gram matrix's factor, it never squares the condition number. Whatever it gives is exact
/// for rows within rounding of the true ones (Daniel, Gragg, Kaufman and Stewart, 1976).
/// *Coordinates* refer to the rows of Q, and *coefficients* to those of A. Padding must be zero.
template <class T>
class UpdatedQr {
 public:
  void clear(Index length) {
    size_ = 0;
    length_ = length;
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] const T* direction(Index i) const { return directions_[i]; }

  /// Writes the vector's coordinates, and leaves in it the part outside the span.
  void split(T* vector, T* coordinates) {
    std::fill_n(coordinates, padded<T>(size_), T{0});
    work_.reserve(size_);
    // The second pass takes out what the first one's rounding left inside.
    for (int pass = 0; pass < 2 && size_ > 0; ++pass) {
      dot_rows(size_, rows_of(directions_), vector, length_, work_.data());
      subtract_rows(length_, from(vector), size_, work_.data(), rows_of(directions_), into(vector));
      for (Index i = 0; i < size_; ++i) coordinates[i] += work_[i];
    }
  }

  /// Writes the first `count` entries of the vector that has these coordinates.
  void combine(const T* coordinates, Index count, T* out) const {
    add_rows(count, from_zero<T>(), size_, coordinates, rows_of(directions_), into(out));
  }

  /// Turns a vector's coordinates into its coefficients.
  void to_coefficients(T* values) const {
    for (Index i = size_ - 1; i >= 0; --i) {
      const T coefficient = values[i] / triangle_[i][i];
      add_scaled(values, -coefficient, triangle_[i], i);
      values[i] = coefficient;
    }
  }

  /// Turns a vector's products with the rows of A into its coordinates.
  void to_coordinates(T* values) const {
    for (Index i = 0; i < size_; ++i) {
      const T product = std::exchange(values[i], 0);
      values[i] = (product - dot(triangle_[i], values, i)) / triangle_[i][i];
    }
  }

  /// Adds a row, as split() left it.
  void append(const T* outside, const T* coordinates) {
    directions_.reserve(size_ + 1, length_);
    triangle_.reserve(size_ + 1, size_ + 1);
    std::fill_n(directions_[size_], directions_.cols(), T{0});
    std::copy_n(outside, length_, directions_[size_]);
    std::fill(std::copy_n(coordinates, size_, triangle_[size_]),
              triangle_[size_] + triangle_.cols(), T{0});
    triangle_[size_][size_] = static_cast<T>(normalize(directions_[size_], length_));
    ++size_;
  }

  /// Each later row then reaches one past the diagonal, which a Givens rotation mends.
  void remove(Index row) {
    --size_;
    for (Index i = row; i < size_; ++i) std::copy_n(triangle_[i + 1], i + 2, triangle_[i]);
    for (Index i = row; i < size_; ++i) {
      const T norm = std::hypot(triangle_[i][i], triangle_[i][i + 1]);
      const auto rotate = [cosine = triangle_[i][i] / norm, sine = triangle_[i][i + 1] / norm](
                              T& a, T& b) {
        b = cosine * b - sine * std::exchange(a, cosine * a + sine * b);
      };
      for (Index below = i; below < size_; ++below)
        rotate(triangle_[below][i], triangle_[below][i + 1]);
      triangle_[i][i + 1] = 0;
      for (Index f = 0; f < length_; ++f) rotate(directions_[i][f], directions_[i + 1][f]);
    }
  }

  // These add or take out a column in which all rows are zero.
  void append_column() { directions_.reserve(size_, ++length_); }
  void remove_column(Index column) {
    for (Index i = 0; i < size_; ++i)
      *std::shift_left(directions_[i] + column, directions_[i] + length_, 1) = 0;
    --length_;
  }

  /// trace((AAᵀ)⁻¹), which is about the inverse square of A's least singular value.
  T inverse_trace() {
    T sum = 0;
    work_.reserve(size_);
    for (Index i = 0; i < size_; ++i) {
      work_.fill(0);
      work_[i] = 1;
      to_coefficients(work_.data());
      sum += squared_norm(work_.data(), size_);
    }
    return sum;
  }

 private:
  Matrix<T> directions_;
  Matrix<T> triangle_;
  Array<T> work_;
  Index size_ = 0;
  Index length_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
