// The passes that denoising and inpainting are made of. Each works on one tile of an image.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "sparsecode/encode.hpp"

namespace sparsecode {

/// Estimates of overlapping patches, added up for each pixel. The image is sums / weights.
template <class T>
struct Overlay {
  /// One row-major plane after another.
  std::vector<T> sums;
  /// One plane.
  std::vector<T> weights;
  /// Of the coded patches.
  StatusCounts outcomes = {};
};

/// Codes square patches, less their means and over the root of their number of known pixels, so
/// that a pursuit's error bound is a mean square. Patches are `step` apart. With `observed`,
/// those that know more count more, and those that know next to nothing are left out.
template <class T>
SPARSECODE_API Overlay<T> overlay_coded_patches(const MatrixView<T>& plane,
                                                const MatrixView<bool>& observed,
                                                const Dictionary<T>& dictionary, const Coder& coder,
                                                Index step, const Execution& execution = {});

/// Filtering similar patches together. They are found in the pilot's first plane.
struct GroupFilter {
  enum class Rule : std::uint8_t {
    /// Shrinks the noisy group's singular values (Gavish and Donoho, 2017).
    Shrink,
    /// The Wiener filter whose covariance is the pilot group's.
    Wiener,
  };
  Rule rule = Rule::Wiener;
  double sigma = 1;
  Index patch_size = 8;
  Index group_size = 32;
  /// How far apart the patches are that each gather a group, and how far each looks.
  Index step = 4;
  Index radius = 16;
  /// Each plane is a stack of this many frames, one below another.
  Index n_frames = 1;
  /// A group also takes patches from this many frames on each side. Each frame is searched within
  /// `motion_radius` of the best match in the one before.
  Index frame_radius = 6;
  Index motion_radius = 3;
  SPARSECODE_FIELDS(rule, sigma, patch_size, group_size, step, radius, n_frames, frame_radius,
                    motion_radius)
};
constexpr auto names_of(GroupFilter::Rule /*any*/) { return std::array{"shrink", "wiener"}; }

template <class T>
SPARSECODE_API Overlay<T> overlay_filtered_groups(std::span<const MatrixView<T>> noisy,
                                                  std::span<const MatrixView<T>> pilot,
                                                  const GroupFilter& filter,
                                                  const Execution& execution = {});

}  // namespace sparsecode
