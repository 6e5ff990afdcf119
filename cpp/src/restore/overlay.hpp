#pragma once

#include "design/atoms.hpp"
#include "sparsecode/restore.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
Overlay<T> overlay_patches(const MatrixView<T>& plane, const Atoms<T>& atoms,
                           const MatrixView<bool>& observed, const Coder& coder, Index step,
                           Team& team);

template <class T>
Overlay<T> overlay_groups(std::span<const MatrixView<T>> noisy,
                          std::span<const MatrixView<T>> pilot, const GroupFilter& filter,
                          Team& team);

/// Where patches start along one side: `step` apart, with one at each end.
inline std::vector<Index> patch_starts(Index side, Index patch_size, Index step) {
  std::vector<Index> starts;
  for (Index start = 0; start < side - patch_size; start += step) starts.push_back(start);
  starts.push_back(side - patch_size);
  return starts;
}

/// Calls `visit(size)`, with a constant if it is the usual size, whose rows are whole vectors.
template <class Visit>
void with_patch_size(Index size, Visit visit) {
  size == 8 ? visit(std::integral_constant<Index, 8>()) : visit(size);
}

template <class T>
void copy_patch(const Matrix<T>& plane, Index top, Index left, Index patch_size, T* out) {
  with_patch_size(patch_size, [&](auto size) {
    for (Index y = 0; y < size; ++y)
      std::memcpy(out + y * size, plane[top + y] + left, size * sizeof(T));
  });
}

/// One task's share of an Overlay, over a band of rows. Bands are added in order, so that the
/// result does not depend on the threads.
template <class T>
class Band {
 public:
  Band() = default;
  /// `window` weighs a patch's rows, and its columns too. It must outlive the band.
  Band(Index n_planes, Index first_row, Index last_row, Index width, std::span<const T> window)
      : first_row_(first_row),
        height_(last_row - first_row),
        patch_size_(length(window)),
        window_(window),
        sums_(n_planes * height_, width),
        corner_weights_(height_, width) {}

  void add_weight(Index top, Index left, T weight) {
    corner_weights_[top - first_row_][left] += weight;
  }

  void note(Status status) { count(outcomes_, status); }

  void add_patch(Index plane, Index top, Index left, const T* patch, T weight) {
    with_patch_size(patch_size_, [&](auto size) {
      for (Index y = 0; y < size; ++y) {
        T* row = sums_[plane * height_ + top - first_row_ + y] + left;
        const T row_weight = weight * window_[y];
#pragma omp simd
        for (Index x = 0; x < Index{size}; ++x)
          row[x] += row_weight * window_[x] * patch[y * size + x];
      }
    });
  }

  static Overlay<T> join(const std::vector<Band>& bands, Index n_planes, Index height,
                         Index width) {
    Overlay<T> overlay{std::vector<T>(n_planes * height * width), std::vector<T>(height * width)};
    const auto add = [](const T* from, Index count, T* to, T weight = 1) {
      for (Index i = 0; i < count; ++i) to[i] += weight * from[i];
    };
    std::vector<T> spread(width);
    for (const Band& band : bands) {
      checkpoint();
      std::ranges::transform(band.outcomes_, overlay.outcomes, overlay.outcomes.begin(),
                             std::plus());
      for (Index y = 0; y < band.height_; ++y) {
        const Index row = band.first_row_ + y;
        for (Index plane = 0; plane < n_planes; ++plane)
          add(band.sums_[plane * band.height_ + y], width,
              &overlay.sums[(plane * height + row) * width]);
        if (y + band.patch_size_ > band.height_) continue;
        std::ranges::fill(spread, T{0});
        for (Index x = 0; x < band.patch_size_; ++x)
          add(band.corner_weights_[y], width - x, &spread[x], band.window_[x]);
        for (Index below = 0; below < band.patch_size_; ++below)
          add(spread.data(), width, &overlay.weights[(row + below) * width], band.window_[below]);
      }
    }
    return overlay;
  }

 private:
  Index first_row_ = 0;
  Index height_ = 0;
  Index patch_size_ = 0;
  std::span<const T> window_;
  Matrix<T> sums_;
  /// Each patch's weight, at its top left pixel.
  Matrix<T> corner_weights_;
  StatusCounts outcomes_ = {};
};

}  // namespace sparsecode::SPARSECODE_LEVEL
