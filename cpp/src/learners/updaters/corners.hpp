#pragma once

#include <numeric>

#include "learners/coded_signals.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Some signals as a dictionary, on the features that any of them has.
template <class T>
class Corners {
 public:
  Corners(const Data<T>& data, std::span<const Index> rows)
      : size_(data.signals.cols()), features_(features_of(data, rows)), atoms_(read(data, rows)) {}

  /// Moves a point to the nearest in their convex hull. Returns its weights.
  Codes<T> project(T* point, Team& team) const {
    const Index count = length(features_);
    Array<T> own(count + 1);
    for (Index f = 0; f < count; ++f) own[f] = point[features_[f]];
    // A point is often inside, and an exact fit is slow to prove. One more feature, which no corner
    // has, lifts it out of the hull and changes no weight.
    constexpr T kLift = 1e-3F;
    own[count] = kLift * max_magnitude(own.data(), count);

    const MatrixView<T> signal(own.data(), 1, count + 1);
    Codes<T> weights = code(Job<T>{signal, atoms_, {}, team}, Nnls{.sum_to_one = true});
    const auto corner = [&](Index k) { return atoms_.given()[weights.indices[k]]; };
    add_rows(count, from_zero<T>(), length(weights.values), weights.values.data(), corner,
             into(own.data()));
    std::fill_n(point, size_, T{0});
    SparseRow<T>{features_, {own.data(), features_.size()}}.scatter(point);
    return weights;
  }

 private:
  static std::vector<std::int32_t> features_of(const Data<T>& data, std::span<const Index> rows) {
    std::vector<std::int32_t> features(data.is_sparse() ? 0 : data.signals.cols());
    std::iota(features.begin(), features.end(), 0);
    if (!data.is_sparse()) return features;
    for (const Index row : rows)
      std::ranges::copy(data.nonzeros(row).columns, std::back_inserter(features));
    std::ranges::sort(features);
    features.erase(std::unique(features.begin(), features.end()), features.end());
    return features;
  }

  [[nodiscard]] Matrix<T> read(const Data<T>& data, std::span<const Index> rows) const {
    Matrix<T> corners(length(rows), length(features_) + 1);
    for (Index i = 0; i < length(rows); ++i) {
      if (!data.is_sparse()) {
        data.read(rows[i], corners[i], nullptr);
        continue;
      }
      const auto [columns, values] = data.nonzeros(rows[i]);
      for (Index k = 0; k < length(columns); ++k)
        corners[i][std::ranges::lower_bound(features_, columns[k]) - features_.begin()] = values[k];
    }
    return corners;
  }

  Index size_;
  std::vector<std::int32_t> features_;
  Atoms<T> atoms_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
