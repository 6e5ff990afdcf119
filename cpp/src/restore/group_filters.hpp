#pragma once

#include <array>
#include <numbers>

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Filters a group of similar patches, one a row, in place and about their common mean level. Each
/// rule returns how many dimensions it let through: the fewer, the less noise is left.
///
/// Both rules are functions of the group's small Gram matrix, and neither needs its eigenvectors:
/// with U = τ·(G + τ·I)⁻¹, whose eigenvalues lie in (0, 1], they are polynomials in U.
template <class T>
class GroupFilters {
 public:
  GroupFilters(Index count, Index size, double sigma)
      : count_(count),
        size_(size),
        variance_(static_cast<T>(sigma * sigma)),
        inverse_(count, count),
        first_(count, count),
        second_(count, count),
        transposed_(size, count),
        result_(count, size),
        ones_(size),
        column_(count) {
    std::fill_n(ones_.data(), size, T{1});
    fit_shrinker();
  }

  /// Shrinks each singular value by Gavish and Donoho's rule.
  T shrink(Matrix<T>& noisy) {
    const T level = remove_level(noisy);
    invert_gram(noisy, static_cast<T>(noise_edge()) * variance_);

    // Clenshaw's recurrence in 2U − I: b ← c + 2·(2U − I)·b − b_before, and half of that at the
    // end.
    for (Index i = 0; i < count_; ++i) {
      scale(inverse_[i], T{4}, count_);
      inverse_[i][i] -= 2;
    }
    first_.clear();
    second_.clear();
    for (int degree = kDegree; degree >= 0; --degree) {
      const T factor = degree > 0 ? 1 : T{0.5};
      for (Index i = 0; i < count_; ++i) {
        T* row = second_[i];
        product_row(
            inverse_[i], first_, degree == kDegree ? 0 : count_,
            [&](Index at, Vec<T> product) { store(row + at, factor * product - load(row + at)); });
        row[i] += chebyshev_[degree];
      }
      std::swap(first_, second_);
    }
    rebuild(first_, noisy, 1, level, result_);
    std::swap(noisy, result_);
    return std::max(trace(first_), T{0});
  }

  /// Y ← Y·Zᵀ·(ZZᵀ + count·σ²·I)⁻¹·Z. It uses up the pilot, Z.
  T wiener(Matrix<T>& noisy, Matrix<T>& pilot) {
    remove_level(pilot);
    const T level = remove_level(noisy);
    const T ridge = static_cast<T>(count_) * variance_;
    invert_gram(pilot, ridge);
    for (Index i = 0; i < count_; ++i) {
      product_row(noisy[i], transposed_, size_, into(first_[i]));
      product_row(first_[i], inverse_, count_, into(second_[i]));
    }
    rebuild(second_, pilot, 1 / ridge, level, noisy);
    return std::max(static_cast<T>(count_) - trace(inverse_), T{0});
  }

 private:
  static constexpr int kDegree = 10;

  /// The largest eigenvalue that noise alone gives the Gram matrix, over σ².
  [[nodiscard]] double noise_edge() const {
    return std::pow(std::sqrt(size_) + std::sqrt(count_), 2);
  }

  /// The shrinker's gain, as a Chebyshev series in 2u − 1. The series rounds off its corner.
  void fit_shrinker() {
    constexpr int kNodes = 64;
    const auto longer = static_cast<double>(std::max(size_, count_));
    const double aspect = static_cast<double>(std::min(size_, count_)) / longer;
    for (int node = 0; node < kNodes; ++node) {
      const double angle = std::numbers::pi * (node + 0.5) / kNodes;
      const double u = (1 + std::cos(angle)) / 2;
      const double energy = noise_edge() * (1 / u - 1) / longer;
      const double gain =
          u < 0.5 ? std::sqrt(std::pow(energy - aspect - 1, 2) - 4 * aspect) / energy : 0;
      for (int degree = 0; degree <= kDegree; ++degree) {
        chebyshev_[degree] +=
            static_cast<T>(gain * std::cos(degree * angle) * (degree > 0 ? 2 : 1) / kNodes);
      }
    }
    // Strong components must pass whole, or the error would grow with the contrast.
    T strongest = 0;
    for (int degree = 0; degree <= kDegree; ++degree)
      strongest += degree % 2 == 0 ? chebyshev_[degree] : -chebyshev_[degree];
    for (T& coefficient : chebyshev_) coefficient /= strongest;
  }

  /// Hands over Σ weights[k]·matrix[k].
  template <class Finish>
  [[gnu::always_inline]] static void product_row(const T* weights, const Matrix<T>& matrix,
                                                 Index count, Finish finish) {
    add_rows(matrix.cols(), from_zero<T>(), count, weights, rows_of(matrix), finish);
  }

  /// Sets inverse_ to U by Gauss-Jordan elimination, which needs no pivoting here.
  void invert_gram(const Matrix<T>& rows, T ridge) {
    for (Index i = 0; i < count_; ++i) {
      for (Index f = 0; f < size_; ++f) transposed_[f][i] = rows[i][f];
    }
    for (Index i = 0; i < count_; ++i) {
      product_row(rows[i], transposed_, size_,
                  [out = inverse_[i], factor = 1 / ridge](Index at, Vec<T> v) {
                    store(out + at, v * factor);
                  });
      inverse_[i][i] += 1;
    }
    T* column = column_.data();
    for (Index k = 0; k < count_; ++k) {
      T* pivot_row = inverse_[k];
      for (Index i = 0; i < count_; ++i)
        column[i] = std::exchange(inverse_[i][k], static_cast<T>(i == k));
      scale(pivot_row, 1 / column[k], count_);
      for (Index i = 0; i < count_; ++i) {
        if (i != k) add_scaled(inverse_[i], -column[i], pivot_row, count_);
      }
    }
  }

  /// out = level + factor·weights·rows.
  void rebuild(const Matrix<T>& weights, const Matrix<T>& rows, T factor, T level,
               Matrix<T>& out) const {
    for (Index i = 0; i < count_; ++i) {
      product_row(weights[i], rows, count_, [&, row = out[i]](Index at, Vec<T> product) {
        store(row + at, level * load(&ones_[at]) + factor * product);
      });
    }
  }

  T remove_level(Matrix<T>& group) const {
    T level = 0;
    for (Index i = 0; i < count_; ++i) level += dot(group[i], ones_.data(), size_);
    level /= static_cast<T>(count_ * size_);
    for (Index i = 0; i < count_; ++i) add_scaled(group[i], -level, ones_.data(), size_);
    return level;
  }

  [[nodiscard]] T trace(const Matrix<T>& matrix) const {
    T sum = 0;
    for (Index i = 0; i < count_; ++i) sum += matrix[i][i];
    return sum;
  }

  Index count_;
  Index size_;
  T variance_;
  std::array<T, kDegree + 1> chebyshev_ = {};
  Matrix<T> inverse_;
  Matrix<T> first_;
  Matrix<T> second_;
  Matrix<T> transposed_;
  Matrix<T> result_;
  Array<T> ones_;
  std::vector<T> column_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
