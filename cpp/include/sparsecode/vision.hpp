// The inner loops of image classification. Each call handles one image on the calling thread.
#pragma once

#include <span>
#include <vector>

#include "sparsecode/encode.hpp"

namespace sparsecode {

/// Histograms of gradient orientation on a grid of patches: 4 × 4 bilinear cells of 8 orientations.
struct GradientDescriptor {
  enum class Kind : std::uint8_t {
    /// Orientations over 360°, weighted by max(0, cos)⁹.
    Sift,
    /// Orientations over 180°, each gradient shared linearly between the two nearest.
    Hog,
  };
  static constexpr Index kSize = 128;

  Kind kind = Kind::Sift;
  Index patch_size = 16;
  /// Takes each entry's square root, and restores the norm.
  bool root = true;
};

/// One descriptor for each pair of a top and a left edge, row-major. Pixels span 0 to 1, and the
/// tops must ascend.
SPARSECODE_API Buffer<float> describe(const MatrixView<float>& image, std::span<const Index> tops,
                                      std::span<const Index> lefts,
                                      const GradientDescriptor& descriptor);

/// For each descriptor, one row that lists the cells it falls in, such as one a pyramid level.
struct Cells {
  std::span<const std::int32_t> indices;
  Index n_levels = 1;
  Index n_cells = 1;
};

enum class Pooling : std::uint8_t { Sum, Max };

/// The soft threshold's positive parts, then its negative parts, pooled over each cell:
/// (n_cells, 2, n_atoms). The codes, which are dense, are never stored.
SPARSECODE_API std::vector<float> pool_thresholded(const MatrixView<float>& descriptors,
                                                   const Dictionary<float>& dictionary,
                                                   double alpha, const Cells& cells,
                                                   Pooling pooling = Pooling::Sum);

/// Soft assignment to a diagonal Gaussian mixture. With y = (x², x, 1), each row of `components`
/// gives a log-likelihood as its product with y. The `n_best` largest share each descriptor by
/// their softmax. Returns the shared y, summed for each cell: (n_cells, n_components, size of y).
SPARSECODE_API std::vector<float> pool_moments(const MatrixView<float>& descriptors,
                                               const Dictionary<float>& components, Index n_best,
                                               const Cells& cells);

/// Σ min(a, b) for each pair of rows: (a.rows(), b.rows()).
SPARSECODE_API Buffer<float> histogram_intersections(const MatrixView<float>& a,
                                                     const MatrixView<float>& b,
                                                     const Execution& execution = {});

}  // namespace sparsecode
