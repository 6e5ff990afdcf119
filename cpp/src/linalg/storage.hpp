// Aligned arrays and matrices whose padding is zero.
#pragma once

#include <vector>

#include "linalg/simd.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

inline constexpr std::size_t kCacheLine = 64;

/// Values that start on a cache line and are padded to whole vectors.
template <class T>
class Array {
 public:
  struct Uncleared {};

  Array() = default;
  explicit Array(Index size, T value = T{}) : Array(size, Uncleared{}) {
    // The first write to each page is slow, so a large array polls for cancellation.
    constexpr Index kEntriesPerPoll = Index{1} << 22;
    for (Index begin = 0; begin < size_; begin += kEntriesPerPoll) {
      if (begin > 0) checkpoint();
      std::fill_n(data_ + begin, std::min(kEntriesPerPoll, size_ - begin), value);
    }
  }
  Array(Index size, Uncleared /*unused*/) : size_(padded<T>(size)) {
    std::size_t space = static_cast<std::size_t>(size_) * sizeof(T);
    const std::size_t bytes = space;
    const std::size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
    if (alignment == kHugePage) require_memory("a work array", static_cast<double>(bytes));
    space += alignment;
    owner_ = std::make_unique_for_overwrite<std::byte[]>(space);
    void* start = owner_.get();
    data_ = static_cast<T*>(std::align(alignment, bytes, start, space));
    if (alignment == kHugePage) prefer_huge_pages(data_, bytes);
  }

  /// Makes room for `size` values, keeping those that there are. New ones are zero.
  void reserve(Index size) {
    if (size <= size_) return;
    Array grown(std::max(size, 2 * size_));
    std::copy_n(data_, size_, grown.data_);
    *this = std::move(grown);
  }

  void fill(T value) { std::fill_n(data_, size_, value); }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  T& operator[](Index i) { return data_[i]; }
  const T& operator[](Index i) const { return data_[i]; }

 private:
  std::unique_ptr<std::byte[]> owner_;
  T* data_ = nullptr;
  Index size_ = 0;
};

/// A row-major matrix whose rows are padded to whole vectors.
template <class T>
class Matrix {
 public:
  using Uncleared = typename Array<T>::Uncleared;

  Matrix() = default;
  Matrix(Index rows, Index cols)
      : rows_(rows), cols_(cols), stride_(stride_for(cols)), values_(rows * stride_) {}
  /// Clears the padding alone.
  Matrix(Index rows, Index cols, Uncleared tag)
      : rows_(rows), cols_(cols), stride_(stride_for(cols)), values_(rows * stride_, tag) {
    for_each_row([&](Index i) { std::fill((*this)[i] + cols, (*this)[i] + padded<T>(cols), T{}); });
  }

  /// Makes room for a larger shape, keeping the values that there are. New ones are zero.
  void reserve(Index rows, Index cols) {
    if (rows <= rows_ && cols <= cols_) return;
    Matrix grown(rows > rows_ ? std::max(rows, rows_ * 3 / 2) : rows_,
                 cols > cols_ ? std::max(cols, cols_ * 3 / 2) : cols_);
    for (Index i = 0; i < rows_; ++i) std::copy_n((*this)[i], padded<T>(cols_), grown[i]);
    *this = std::move(grown);
  }

  [[nodiscard]] Matrix copy() const {
    Matrix twin(rows_, cols_, Uncleared{});
    for_each_row([&](Index i) { std::copy_n((*this)[i], stride_, twin[i]); });
    return twin;
  }

  /// Calls `visit(i)` for each row, and polls for cancellation if the matrix is large.
  template <class Visit>
  void for_each_row(Visit visit) const {
    for (Index i = 0; i < rows_; ++i) {
      check_cancellation_at_row(i, stride_);
      visit(i);
    }
  }

  [[nodiscard]] MatrixView<T> view() const { return view(rows_); }

  /// Of the first rows.
  [[nodiscard]] MatrixView<T> view(Index n_rows) const {
    if (stride_ == cols_ && cols_ > 0) return {values_.data(), n_rows, cols_};
    return {[this](Index row, T* out) { std::copy_n((*this)[row], cols_, out); }, n_rows, cols_};
  }

  void clear() { values_.fill(0); }
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] Index stride() const { return stride_; }
  T* operator[](Index row) { return values_.data() + row * stride_; }
  const T* operator[](Index row) const { return values_.data() + row * stride_; }

 private:
  // Rows a large power of two apart would all compete for the same cache sets.
  static Index stride_for(Index cols) {
    const Index stride = padded<T>(cols);
    return stride * sizeof(T) % 1024 == 0 ? stride + Index{kCacheLine / sizeof(T)} : stride;
  }

  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
  Array<T> values_;
};

template <class To, class T>
Matrix<To> converted(const Matrix<T>& matrix) {
  Matrix<To> result(matrix.rows(), matrix.cols());
  matrix.for_each_row([&](Index i) { std::copy_n(matrix[i], matrix.cols(), result[i]); });
  return result;
}

template <class T>
Matrix<T> transposed(const Matrix<T>& matrix) {
  Matrix<T> result(matrix.cols(), matrix.rows());
  matrix.for_each_row([&](Index i) {
    for (Index f = 0; f < matrix.cols(); ++f) result[f][i] = matrix[i][f];
  });
  return result;
}

/// Row-major, with no padding.
template <class T>
std::vector<T> flattened(const Matrix<T>& matrix) {
  std::vector<T> values;
  values.reserve(matrix.rows() * matrix.cols());
  matrix.for_each_row(
      [&](Index i) { values.insert(values.end(), matrix[i], matrix[i] + matrix.cols()); });
  return values;
}

template <class Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

}  // namespace sparsecode::SPARSECODE_LEVEL
