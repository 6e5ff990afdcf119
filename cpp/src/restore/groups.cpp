#include "restore/group_filters.hpp"
#include "restore/patch_matcher.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr Index kRowsABand = 8;

/// A patch's estimate is worst at its border, so that counts less.
template <class T>
std::vector<T> gaussian_window(Index size) {
  std::vector<T> window(size);
  for (Index x = 0; x < size; ++x)
    window[x] = std::exp(-std::pow(static_cast<T>(2 * x + 1) / static_cast<T>(size) - 1, T{2}));
  return window;
}

template <class T>
std::vector<Matrix<T>> read_planes(std::span<const MatrixView<T>> views) {
  std::vector<Matrix<T>> planes;
  for (const MatrixView<T>& view : views) {
    Matrix<T>& plane = planes.emplace_back(view.rows(), view.cols() + kLanes<T>);
    for (Index y = 0; y < view.rows(); ++y) {
      view.read(y, plane[y]);
      if (!(max_magnitude(plane[y], view.cols()) < 1e6 && all_finite(plane[y], view.cols())))
        reject("pixels must be finite and below 1e6 in size, and row ", y, " is not");
    }
  }
  return planes;
}

}  // namespace

template <class T>
Overlay<T> overlay_groups(std::span<const MatrixView<T>> noisy,
                          std::span<const MatrixView<T>> pilot, const GroupFilter& filter,
                          Team& team) {
  const std::vector<Matrix<T>> noisy_planes = read_planes(noisy);
  const std::vector<Matrix<T>> pilot_planes = read_planes(pilot);
  const Index height = noisy[0].rows() / filter.n_frames;
  const Index width = noisy[0].cols();
  const Index side = filter.patch_size;
  const std::vector<Index> tops = patch_starts(height, side, filter.step);
  const std::vector<Index> lefts = patch_starts(width, side, filter.step);
  const Index fewest_candidates =
      (std::min(filter.radius, height - side) + 1) * (std::min(filter.radius, width - side) + 1);
  const Index count = std::min(filter.group_size, fewest_candidates);

  const std::vector<T> window = gaussian_window<T>(side);
  // A task covers a band of rows in every frame, so it writes one Band per frame.
  std::vector<Band<T>> bands((tops.size() + kRowsABand - 1) / kRowsABand * filter.n_frames);
  team.for_ranges(length(tops), kRowsABand, [&](Index first, Index last, int) {
    const std::span frame_bands(&bands[first / kRowsABand * filter.n_frames], filter.n_frames);
    for (Index frame = 0; frame < filter.n_frames; ++frame) {
      frame_bands[frame] = Band<T>(
          length(noisy), frame * height + std::max<Index>(tops[first] - filter.radius, 0),
          frame * height + std::min(height, tops[last - 1] + filter.radius + side), width, window);
    }
    PatchMatcher<T> matcher(pilot_planes[0], width, filter, count);
    GroupFilters<T> filters(count, side * side, filter.sigma);
    Matrix<T> group(count, side * side);
    Matrix<T> guide(count, side * side);
    const auto filter_group = [&](Index frame, Index top, Index left) {
      const auto matches =
          matcher.find_matches({static_cast<std::int32_t>(frame), static_cast<std::int32_t>(top),
                                static_cast<std::int32_t>(left)});
      const auto for_each_match = [&](auto visit) {
        for (Index i = 0; i < count; ++i) {
          const auto& position = matches[i].position;
          visit(i, frame_bands[position.frame], position.frame * height + position.row,
                position.column);
        }
      };
      const auto gather = [&](const Matrix<T>& plane, Matrix<T>& rows) {
        for_each_match([&](Index i, Band<T>& /*band*/, Index row, Index column) {
          copy_patch(plane, row, column, side, rows[i]);
        });
      };
      T weight = 0;
      for (Index plane = 0; plane < length(noisy); ++plane) {
        const bool is_wiener = filter.rule == GroupFilter::Rule::Wiener;
        gather(noisy_planes[plane], group);
        if (is_wiener) gather(pilot_planes[plane], guide);
        const T rank = is_wiener ? filters.wiener(group, guide) : filters.shrink(group);
        if (plane == 0) weight = std::pow(1 + rank, T{-1.5});
        for_each_match([&](Index i, Band<T>& band, Index row, Index column) {
          band.add_patch(plane, row, column, group[i], weight);
        });
      }
      for_each_match([&](Index /*i*/, Band<T>& band, Index row, Index column) {
        band.add_weight(row, column, weight);
      });
    };
    for (Index frame = 0; frame < filter.n_frames; ++frame) {
      for (const Index top : std::span(tops).subspan(first, last - first)) {
        checkpoint();
        for (const Index left : lefts) filter_group(frame, top, left);
      }
    }
  });
  return Band<T>::join(bands, length(noisy), noisy[0].rows(), width);
}

template Overlay<float> overlay_groups(std::span<const MatrixView<float>>,
                                       std::span<const MatrixView<float>>, const GroupFilter&,
                                       Team&);
template Overlay<double> overlay_groups(std::span<const MatrixView<double>>,
                                        std::span<const MatrixView<double>>, const GroupFilter&,
                                        Team&);

}  // namespace sparsecode::SPARSECODE_LEVEL
