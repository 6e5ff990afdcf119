#pragma once

#include <numeric>

#include "learners/scoring.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Greedy selection of vertices of the signals' convex hull: each is the signal farthest from the
/// hull of those before it. That distance is convex, so its maximum is at a vertex, and a hull with
/// k vertices is complete after k steps.
///
/// Distances only fall as the hull grows, so earlier ones are upper bounds, and a step recomputes
/// only those that could be the largest (lazy greedy selection; Minoux, 1978).
template <class T>
class VertexSearch {
 public:
  /// The first vertex is the signal farthest from `origin`.
  VertexSearch(const Data<T>& data, const T* origin, Team& team) : data_(data), team_(team) {
    Matrix<T> point(1, data.signals.cols());
    std::copy_n(origin, point.cols(), point[0]);
    origin_distances_ = compute_distances(data, Atoms<T>(std::move(point)));
    distance_bounds_.assign(data.size(), std::numeric_limits<double>::infinity());
    rows_.push_back(std::ranges::max_element(origin_distances_) - origin_distances_.begin());
  }

  /// Returns the rows of `count` vertices. Past the hull's own count, the others are arbitrary.
  const std::vector<Index>& select_vertices(Index count) {
    while (length(rows_) < count) rows_.push_back(find_farthest_row());
    return rows_;
  }

  [[nodiscard]] Matrix<T> read_vertices() const {
    Matrix<T> vertices(length(rows_), data_.signals.cols());
    for (Index j = 0; j < vertices.rows(); ++j) {
      check_cancellation_at_row(j, vertices.cols());
      data_.read(rows_[j], vertices[j], nullptr);
    }
    return vertices;
  }

  /// Returns half of each signal's squared distance from the convex hull of `points`.
  [[nodiscard]] std::vector<double> compute_distances(const Data<T>& data,
                                                      const Atoms<T>& points) const {
    std::vector<double> values =
        score_signals(data, points, Nnls{.sum_to_one = true}, team_).values;
    std::ranges::transform(values, values.begin(), std::negate());
    return values;
  }

 private:
  Index find_farthest_row() {
    constexpr Index kFirstBlockSize = 256;
    const double tie_fraction = 1 - std::sqrt(kEpsilon<T>);
    const Atoms<T> vertices(read_vertices());
    const auto has_larger_bound = [&](Index a, Index b) {
      return std::pair(distance_bounds_[a], b) > std::pair(distance_bounds_[b], a);
    };
    std::vector<Index> order(data_.size());
    std::iota(order.begin(), order.end(), 0);

    double max_distance = 0;
    std::span<Index> stale = order;
    for (Index block_size = kFirstBlockSize; !stale.empty(); block_size *= 2) {
      const std::span<Index> block = stale.first(std::min(block_size, length(stale)));
      std::ranges::nth_element(stale, stale.begin() + length(block) - 1, has_larger_bound);
      const double max_remaining_bound = distance_bounds_[block.back()];
      std::ranges::sort(block);
      const std::vector<double> distances =
          compute_distances({data_.signals, data_.observed, block}, vertices);
      for (Index i = 0; i < length(block); ++i) distance_bounds_[block[i]] = distances[i];
      max_distance = std::max(max_distance, std::ranges::max(distances));
      stale = stale.subspan(block.size());
      if (max_remaining_bound < tie_fraction * max_distance) break;
    }

    // A whole face can tie. The distance from the origin is strictly convex, so selects its vertex.
    return std::ranges::max(order, {}, [&](Index row) {
      return distance_bounds_[row] >= tie_fraction * max_distance ? origin_distances_[row] : -1;
    });
  }

  const Data<T>& data_;
  Team& team_;
  std::vector<Index> rows_;
  // One value for each signal.
  std::vector<double> origin_distances_;
  std::vector<double> distance_bounds_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
