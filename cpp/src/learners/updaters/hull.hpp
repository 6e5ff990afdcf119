#pragma once

#include "learners/updaters/corners.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The convex hull of the signals, as far as it has been needed: a few of them, its *corners*, that
/// passes over the data add to (column generation).
template <class T>
class Hull {
 public:
  /// It starts from the corners in `rows`, and keeps that list up to date.
  Hull(const Data<T>& data, std::vector<Index>& rows, Team& team)
      : data_(data), size_(data.signals.cols()), rows_(rows), team_(team) {
    std::erase_if(rows, [&](Index row) { return row < 0 || row >= data.size(); });
  }

  /// Moves a point to the nearest that the corners span.
  void project(T* point) {
    if (rows_.empty()) rows_.push_back(0);
    if (!corners_) corners_ = std::make_unique<Corners<T>>(data_, rows_);
    const Codes<T> weights = corners_->project(point, team_);
    for (const Atom index : weights.indices) used_.push_back(rows_[index]);
  }

  /// For each row of `directions`, adds a few signals that lie farther that way than the point in
  /// the same row. False if there are none.
  bool extend(const Matrix<T>& points, const Matrix<T>& directions) {
    constexpr Index kAddedADirection = 4;
    const Index count = points.rows();
    std::vector<std::vector<Scored>> found = scan(
        count,
        [&](const T* signal, T* scores) {
          dot_rows(count, rows_of(directions), signal, size_, scores);
        },
        [&](const SparseRow<T>& signal, Index j) { return dot(signal, directions[j]); });
    const Index n_before = length(rows_);
    for (Index j = 0; j < count; ++j) {
      const T reached = dot(points[j], directions[j], size_);
      const Index n_best = std::min(kAddedADirection, length(found[j]));
      std::ranges::partial_sort(found[j], found[j].begin() + n_best, std::greater());
      for (const auto& [score, row] : std::span(found[j]).first(n_best)) {
        if (score > reached) add(row);
      }
    }
    return length(rows_) > n_before;
  }

  void add_nearest(const T* point) {
    const std::vector<std::vector<Scored>> found = scan(
        1, [&](const T* signal, T* score) { *score = -squared_distance(signal, point, size_); },
        [&](const SparseRow<T>& signal, Index) {
          return 2 * dot(signal, point) - squared_norm(signal);
        });
    add(std::ranges::max(found.front()).second);
  }

  /// Replaces the corners by the signals in `rows`.
  void reset_corners(std::span<const Index> rows) {
    used_.assign(rows.begin(), rows.end());
    prune();
  }

  /// Drops the corners that no projection has used since the last call.
  void prune() {
    std::ranges::sort(used_);
    rows_.assign(used_.begin(), std::unique(used_.begin(), used_.end()));
    used_.clear();
    corners_.reset();
  }

  /// So that what comes next depends on the list of corners alone.
  void forget_use() { used_.clear(); }

 private:
  /// A score, and its signal's row.
  using Scored = std::pair<double, Index>;

  /// For each of `count` scores, the best signal in each range of rows. Those are more varied than
  /// the best of all would be.
  template <class ScoreDense, class ScoreSparse>
  std::vector<std::vector<Scored>> scan(Index count, ScoreDense score_dense,
                                        ScoreSparse score_sparse) {
    const Index grain = std::max<Index>(64, data_.size() / 256);
    std::vector best(count, std::vector<Scored>((data_.size() + grain - 1) / grain));
    team_.for_ranges(data_.size(), grain, [&](Index first, Index last, int) {
      Array<T> signal(data_.is_sparse() ? 0 : size_);
      std::vector<T> scores(count);
      std::vector<Scored> own(count, {-std::numeric_limits<double>::infinity(), first});
      for (Index row = first; row < last; ++row) {
        check_cancellation_at_row(row, count * size_);
        if (data_.is_sparse()) {
          const SparseRow<T> nonzeros = data_.nonzeros(row);
          for (Index j = 0; j < count; ++j) scores[j] = static_cast<T>(score_sparse(nonzeros, j));
        } else {
          data_.signals.read(row, signal.data());
          score_dense(signal.data(), scores.data());
        }
        for (Index j = 0; j < count; ++j) {
          if (scores[j] > own[j].first) own[j] = {scores[j], row};
        }
      }
      for (Index j = 0; j < count; ++j) best[j][first / grain] = own[j];
    });
    return best;
  }

  void add(Index row) {
    if (std::ranges::find(rows_, row) != rows_.end()) return;
    rows_.push_back(row);
    corners_.reset();
  }

  const Data<T>& data_;
  Index size_;
  std::vector<Index>& rows_;
  Team& team_;
  std::unique_ptr<Corners<T>> corners_;
  std::vector<Index> used_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
