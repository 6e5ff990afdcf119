// Signals whose distances are to be compared: as points, or else as directions.
#pragma once

#include <numeric>

#include "learners/coded_signals.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// What unit rows are multiplied by, given the lengths that they had. Faint ones, being mostly
/// noise, stay short.
inline std::vector<double> shortenings(const std::vector<double>& lengths) {
  constexpr double kFaintShare = 0.3;
  // The longest hundredth may be outliers.
  std::vector<double> usual = lengths;
  std::ranges::sort(usual);
  usual.resize(usual.size() - usual.size() / 100);
  const double norm = std::accumulate(usual.begin(), usual.end(), 0.0, [](double sum, double next) {
    return std::hypot(sum, next);
  });
  const double faint = kFaintShare * (norm / std::sqrt(static_cast<double>(usual.size())));
  std::vector<double> factors(lengths.size());
  std::ranges::transform(lengths, factors.begin(),
                         [faint](double own) { return own < faint ? own / faint : 1; });
  return factors;
}

template <class T>
class DensePoints {
 public:
  DensePoints(const Data<T>& data, bool is_euclidean)
      : points_(read(data, is_euclidean)), packed_(points_) {}

  [[nodiscard]] Index size() const { return points_.rows(); }
  /// The columns that products need.
  [[nodiscard]] Index width() const { return packed_.width(); }
  [[nodiscard]] T squared_length(Index i) const { return squared_norm(points_[i], points_.cols()); }

  /// Writes some points' inner products with all, from row `first` of `out` on.
  void multiply(std::span<const Index> rows, Matrix<T>& out, Index first) const {
    Matrix<T> left(length(rows), points_.cols());
    for (Index i = 0; i < length(rows); ++i) std::copy_n(points_[rows[i]], left.cols(), left[i]);
    Array<T> scratch;
    packed_.multiply(left[0], left.stride(), length(rows), out[first], out.stride(), scratch);
  }

 private:
  static Matrix<T> read(const Data<T>& data, bool is_euclidean) {
    Matrix<T> rows(data.size(), data.signals.cols(), typename Matrix<T>::Uncleared{});
    for (Index i = 0; i < rows.rows(); ++i) data.read(i, rows[i], nullptr);
    checkpoint();
    if (is_euclidean) return std::move(CentredAtoms<T>(rows).rows);
    std::vector<double> lengths(rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) {
      check_cancellation_at_row(i, rows.cols());
      lengths[i] = normalize(rows[i], rows.cols());
    }
    const std::vector<double> factors = shortenings(lengths);
    for (Index i = 0; i < rows.rows(); ++i) {
      check_cancellation_at_row(i, rows.cols());
      scale(rows[i], static_cast<T>(factors[i]), rows.cols());
    }
    return rows;
  }

  Matrix<T> points_;
  PackedRows<T> packed_;
};

/// The same, but never centred.
template <class T>
class SparsePoints {
 public:
  SparsePoints(const Data<T>& data, bool is_euclidean)
      : n_features_(data.signals.cols()), points_(data.size()) {
    std::vector<double> lengths(size());
    for (Index i = 0; i < size(); ++i) {
      points_[i].assign(data.nonzeros(i));
      lengths[i] = std::sqrt(squared_norm(points_[i].nonzeros())) * points_[i].scale();
    }
    const double longest = std::ranges::max(lengths);
    const std::vector<double> factors = shortenings(lengths);
    for (Index i = 0; i < size(); ++i) {
      const double scale = points_[i].scale();
      if (lengths[i] > 0)
        points_[i].shrink(
            static_cast<T>(is_euclidean ? scale / longest : scale / lengths[i] * factors[i]));
    }
  }

  [[nodiscard]] Index size() const { return length(points_); }
  [[nodiscard]] Index width() const { return size(); }
  [[nodiscard]] T squared_length(Index i) const {
    return static_cast<T>(squared_norm(points_[i].nonzeros()));
  }

  void multiply(std::span<const Index> rows, Matrix<T>& out, Index first) const {
    ScatteredRow<T> room;
    for (Index i = 0; i < length(rows); ++i) {
      checkpoint();
      const T* left = room.assign(points_[rows[i]].nonzeros(), n_features_);
      for (Index j = 0; j < size(); ++j)
        out[first + i][j] = static_cast<T>(dot(points_[j].nonzeros(), left));
    }
  }

 private:
  Index n_features_;
  std::vector<ScaledRow<T>> points_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
