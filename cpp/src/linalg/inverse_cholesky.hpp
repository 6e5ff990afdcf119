#pragma once

#include "linalg/kernels.hpp"
#include "linalg/storage.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The lower-triangular R with RᵀR = G⁻¹, for a Gram matrix G that gains and loses atoms.
///
/// Holding the inverse of the Cholesky factor turns each solve into two products, which vectorise
/// where triangular solves would wait on every entry. Row i holds the coefficients of the i-th
/// orthonormalised atom. Entries above the diagonal are always zero.
template <class T>
class InverseCholesky {
 public:
  InverseCholesky() { reserve(32); }

  void clear() { size_ = 0; }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] const T* row(Index i) const { return rows_[i]; }

  /// Writes G⁻¹·rhs to `out`, which may be `rhs`, and returns rhsᵀ·G⁻¹·rhs. Padding must be zero.
  T solve(const T* rhs, T* out) { return solve(rhs, out, work_.data()); }

  /// The same with the caller's work space, so that threads can share the factor.
  T solve(const T* rhs, T* out, T* half) const {
    const auto row = rows_of(rows_);
    dot_rows(size_, row, rhs, [](Index i) { return i + 1; }, half);
    auto start = from_zero<T>();
    Vec<T> energy = {};
    auto finish = [&](Index at, Vec<T> v) {
      energy += v * load(rhs + at);
      store(out + at, v);
    };
    for_each_run<T>(size_, [&]<int N>(Index at) {
      combine_run<Sign::Plus, N>(at, start, at, size_, half, row, finish);
    });
    return lane_sum(energy);
  }

  /// Adds an atom, given its coefficients on the others and its squared distance from their span.
  void append(const T* coefficients, T squared_pivot) {
    reserve(size_ + 1);
    const T inverse = 1 / std::sqrt(squared_pivot);
    T* row = rows_[size_];
    for_each_vector<T>(size_,
                       [&](Index at) { store(row + at, load(coefficients + at) * -inverse); });
    row[size_++] = inverse;
  }

  /// Givens rotations gather the atom's column into one row, which is then dropped.
  void remove(Index atom) {
    T* gathered = work_.data();
    std::copy_n(rows_[atom], padded<T>(size_), gathered);
    T norm = gathered[atom];
    T energy = norm * norm;
    for (Index i = atom + 1; i < size_; ++i) {
      const T* below = rows_[i];
      T* row = rows_[i - 1];
      energy += below[atom] * below[atom];
      const T previous = std::exchange(norm, std::sqrt(energy));
      const T cosine = previous / norm;
      const T sine = below[atom] / norm;
      for_each_vector<T>(i + 1, [&](Index at) {
        const Vec<T> a = load(gathered + at);
        const Vec<T> b = load(below + at);
        store(row + at, cosine * b - sine * a);
        store(gathered + at, cosine * a + sine * b);
      });
      std::copy(row + atom + 1, row + i + 1, row + atom);
      row[i] = 0;
    }
    --size_;
  }

  /// trace(G⁻¹), which bounds how far an error in the right-hand side can move the fit.
  [[nodiscard]] T inverse_trace() const {
    Vec<T> sum = {};
    for (Index i = 0; i < size_; ++i) {
      for_each_vector<T>(i + 1,
                         [&](Index at) { sum += load(rows_[i] + at) * load(rows_[i] + at); });
    }
    return lane_sum(sum);
  }

 private:
  void reserve(Index size) {
    rows_.reserve(size, size);
    work_.reserve(size);
  }

  Matrix<T> rows_;
  Array<T> work_;
  Index size_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
