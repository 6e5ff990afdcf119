#pragma once

#include "restore/overlay.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Block matching: finds the patches near a reference that are closest to it.
///
/// The reference's own frame is searched within `radius`. Each neighboring frame is searched within
/// `motion_radius` of the best match in the frame before it, so the search follows the motion
/// (Dabov, Foi and Egiazarian, 2007). No match is farther than `radius` from the reference.
template <class T>
class PatchMatcher {
 public:
  /// The position of a patch's top left pixel. `row` counts within its frame.
  struct Position {
    std::int32_t frame;
    std::int32_t row;
    std::int32_t column;
  };

  struct Match {
    T distance;
    Position position;
  };

  /// `plane` holds the frames one below another. Its rows must be readable one vector past `width`.
  PatchMatcher(const Matrix<T>& plane, Index width, const GroupFilter& filter, Index match_count)
      : plane_(plane),
        filter_(filter),
        width_(width),
        height_(plane.rows() / filter.n_frames),
        match_count_(match_count),
        reference_(filter.patch_size * filter.patch_size),
        distances_(
            (2 * filter.radius + 1) + 2 * filter.frame_radius * (2 * filter.motion_radius + 1),
            2 * std::max(filter.radius, filter.motion_radius) + 1) {}

  /// Returns the closest matches in any order, with the reference among them.
  std::span<const Match> find_matches(Position reference) {
    copy_patch(plane_, reference.frame * height_ + reference.row, reference.column,
               filter_.patch_size, reference_.data());
    windows_.clear();
    const Window own = measure_window(reference, reference, filter_.radius);
    distances_[reference.row - own.first.row][reference.column - own.first.column] = -1;
    for (const int direction : {-1, 1}) {
      Position center = reference;
      for (Index distance = 1; distance <= filter_.frame_radius; ++distance) {
        center.frame += direction;
        if (center.frame < 0 || center.frame >= filter_.n_frames) break;
        center = find_closest(measure_window(reference, center, filter_.motion_radius));
      }
    }

    // Neighboring groups are about as tight, so the previous threshold is a good first guess.
    for (T threshold = threshold_ * T{1.25};; threshold = 2 * threshold + kEpsilon<T>) {
      collect_matches(std::min(threshold, kHuge<T> / 2));
      if (length(matches_) >= match_count_) break;
    }
    std::ranges::nth_element(matches_, matches_.begin() + match_count_ - 1, {}, &Match::distance);
    threshold_ = std::max(matches_[match_count_ - 1].distance, T{0});
    return std::span(matches_).first(match_count_);
  }

 private:
  /// A rectangle of candidates in one frame, whose distances start at row `offset` of distances_.
  struct Window {
    Position first;
    std::int32_t row_count;
    std::int32_t column_count;
    Index offset;
  };

  Window measure_window(Position reference, Position center, Index radius) {
    const auto clip_range = [&](Index own, Index middle, Index side) {
      const Index first = std::max({middle - radius, own - filter_.radius, Index{0}});
      const Index last =
          std::min({middle + radius, own + filter_.radius, side - filter_.patch_size});
      return std::pair(static_cast<std::int32_t>(first),
                       static_cast<std::int32_t>(last - first + 1));
    };
    const auto [row, row_count] = clip_range(reference.row, center.row, height_);
    const auto [column, column_count] = clip_range(reference.column, center.column, width_);
    const Index offset = windows_.empty() ? 0 : windows_.back().offset + windows_.back().row_count;
    const Index top = center.frame * height_ + row;
    if (column_count <= kLanes<T>) {
      // A narrow window interleaves its rows, as one sum alone would wait for each addition.
      constexpr int kRowsAtOnce = 4;
      Index y = 0;
      for (; y + kRowsAtOnce <= row_count || (y < row_count && row_count >= kRowsAtOnce);
           y += kRowsAtOnce) {
        const Index first = std::min<Index>(y, row_count - kRowsAtOnce);
        measure_candidates<kRowsAtOnce>(top + first, column, plane_.stride(),
                                        distances_[offset + first], distances_.stride());
      }
      for (; y < row_count; ++y)
        measure_candidates<1>(top + y, column, 0, distances_[offset + y], 0);
    } else {
      for (Index y = 0; y < row_count; ++y) {
        for_each_run<T>(column_count, [&, left = column]<int N>(Index at) {
          measure_candidates<N>(top + y, left + at, kLanes<T>, distances_[offset + y] + at,
                                kLanes<T>);
        });
      }
    }
    for (Index y = offset; y < offset + row_count; ++y)
      std::fill(distances_[y] + column_count, distances_[y] + padded<T>(column_count), kHuge<T>);
    return windows_.emplace_back(
        Window{{center.frame, row, column}, row_count, column_count, offset});
  }

  /// Writes the squared distances of N vectors of candidates, one per lane. The vectors are
  /// `plane_step` values apart in the plane, and `out_step` apart in `out`.
  template <int N>
  [[gnu::always_inline]] void measure_candidates(Index top, Index left, Index plane_step, T* out,
                                                 Index out_step) const {
    const Index size = filter_.patch_size;
    Vec<T> sums[N] = {};
    for (Index y = 0; y < size; ++y) {
      const T* row = plane_[top + y] + left;
      for (Index x = 0; x < size; ++x) {
        const T pixel = reference_[y * size + x];
        unrolled<N>([&](int v) {
          const Vec<T> difference = load(row + x + v * plane_step) - pixel;
          sums[v] += difference * difference;
        });
      }
    }
    unrolled<N>([&](int v) { store(out + v * out_step, sums[v]); });
  }

  [[nodiscard]] Position find_closest(const Window& window) const {
    Match closest{kHuge<T>, window.first};
    for (std::int32_t y = 0; y < window.row_count; ++y) {
      const T* row = distances_[window.offset + y];
      const Best<T> best =
          arg_max<T>(window.column_count, [row](Index at) { return -load(row + at); });
      if (-best.value < closest.distance)
        closest = {-best.value,
                   {window.first.frame, window.first.row + y, window.first.column + best.index}};
    }
    return closest.position;
  }

  void collect_matches(T max_distance) {
    matches_.clear();
    for (const Window& window : windows_) {
      const Position first = window.first;
      for (std::int32_t y = 0; y < window.row_count; ++y) {
        const T* row = distances_[window.offset + y];
        for_each_where<T>(
            window.column_count, [=](Index at) { return load(row + at) <= max_distance; },
            [&](Index x) {
              matches_.push_back(
                  {row[x],
                   {first.frame, first.row + y, first.column + static_cast<std::int32_t>(x)}});
            });
      }
    }
  }

  const Matrix<T>& plane_;
  const GroupFilter& filter_;
  Index width_;
  /// Of one frame.
  Index height_;
  Index match_count_;
  /// The largest distance in the previous group.
  T threshold_ = 0;
  Array<T> reference_;
  Matrix<T> distances_;
  std::vector<Window> windows_;
  std::vector<Match> matches_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
