#pragma once

#include <random>

#include "learners/points.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// k-means++: each pick is drawn in proportion to its squared distance from the earlier ones, or
/// from their lines. Of a few such draws, it keeps the one that brings the rest closest.
///
/// Many are drawn ahead, so that their distances are one product. Each then stands only with the
/// probability that the picks since have left it, which gives the same distribution.
template <class T, class Points>
class SpreadPicker {
 public:
  SpreadPicker(const Points& points, bool is_euclidean, std::mt19937_64& random, Team& team)
      : is_euclidean_(is_euclidean),
        random_(random),
        team_(team),
        points_(points),
        norms_(size()),
        nearest_(size()),
        products_(kDrawnAhead, points.width()) {
    for (Index i = 0; i < size(); ++i) {
      norms_[i] = points.squared_length(i);
      nearest_[i] = is_euclidean ? kHuge<T> : norms_[i];
    }
  }

  Index pick() {
    Index best = 0;
    double least_total = std::numeric_limits<double>::infinity();
    for (int n_draws = 0; n_draws < kDraws; ++n_draws) {
      const Index row = draw();
      // A draw always brings itself close, which would only favour outliers.
      trial_[row] = nearest_[row];
      Vec<T> sums = {};
      for_each_vector<T>(size(), [&](Index at) { sums += load(&trial_[at]); });
      if (const double total = lane_sum(sums); total < least_total) {
        least_total = total;
        best = row;
        std::swap(trial_, best_trial_);
      }
    }
    std::swap(nearest_, best_trial_);
    nearest_[best] = 0;
    return best;
  }

 private:
  static constexpr int kDraws = 4;
  static constexpr Index kDrawnAhead = 64;
  static constexpr Index kDrawsATask = 32;

  struct Draw {
    Index row;
    /// It stands while its distance is at least this.
    double least_distance;
  };

  [[nodiscard]] Index size() const { return points_.size(); }
  double uniform() { return std::generate_canonical<double, 53>(random_); }

  /// Returns a row, and sets trial_ to what nearest_ would be with it.
  Index draw() {
    for (;; draws_.pop_back()) {
      if (draws_.empty()) draw_ahead();
      if (nearest_[draws_.back().row] >= draws_.back().least_distance) break;
    }
    const Index row = draws_.back().row;
    draws_.pop_back();
    const T* products = products_[length(draws_)];
    const T norm = std::max(norms_[row], std::numeric_limits<T>::min());
    trial_.reserve(size());
    for_each_vector<T>(size(), [&](Index at) {
      const Vec<T> product = load(products + at);
      const Vec<T> closeness = is_euclidean_ ? 2 * product - norm : product * (product / norm);
      const Vec<T> distance = larger(load(&norms_[at]) - closeness, Vec<T>{});
      store(&trial_[at], smaller(distance, load(&nearest_[at])));
    });
    return row;
  }

  void draw_ahead() {
    checkpoint();
    std::vector<double> cumulative(size());
    std::inclusive_scan(nearest_.data(), nearest_.data() + size(), cumulative.begin(), std::plus(),
                        0.0);
    std::array<Index, kDrawnAhead> rows = {};
    for (Index& row : rows) {
      const auto found = std::ranges::upper_bound(cumulative, uniform() * cumulative.back());
      row = std::min<Index>(found - cumulative.begin(), size() - 1);
      draws_.push_back({row, uniform() * nearest_[row]});
    }
    team_.for_ranges(kDrawnAhead, kDrawsATask, [&](Index first, Index last, int) {
      points_.multiply(std::span(rows).subspan(first, last - first), products_, first);
    });
  }

  bool is_euclidean_;
  std::mt19937_64& random_;
  Team& team_;
  const Points& points_;
  // Squares, one for each point.
  Array<T> norms_;
  Array<T> nearest_;
  Array<T> trial_;
  Array<T> best_trial_;
  // One row for each draw that is waiting.
  std::vector<Draw> draws_;
  Matrix<T> products_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
