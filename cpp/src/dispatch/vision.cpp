#include "dispatch/engine.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"

namespace sparsecode {
namespace {

void require_inside(std::string_view name, std::span<const Index> starts, Index patch_size,
                    Index side) {
  const auto fits = [&](Index start) { return start >= 0 && start + patch_size <= side; };
  if (!std::ranges::all_of(starts, fits) || !std::ranges::is_sorted(starts)) {
    reject(name, " must ascend, and keep patches of ", patch_size, " pixels inside a side of ",
           side);
  }
}

void require_cells(const Cells& cells, Index n_descriptors) {
  const auto is_cell = [&](std::int32_t cell) { return cell >= 0 && cell < cells.n_cells; };
  if (std::ssize(cells.indices) != n_descriptors * cells.n_levels ||
      !std::ranges::all_of(cells.indices, is_cell)) {
    reject("cells must list ", cells.n_levels, " of the ", cells.n_cells,
           " cells for each descriptor");
  }
}

}  // namespace

Buffer<float> describe(const MatrixView<float>& image, std::span<const Index> tops,
                       std::span<const Index> lefts, const GradientDescriptor& descriptor) {
  require_data("image", image);
  require_at_least("patch_size", descriptor.patch_size, 4);
  require_at_least("the image's shorter side", std::min(image.rows(), image.cols()),
                   descriptor.patch_size);
  require_inside("tops", tops, descriptor.patch_size, image.rows());
  require_inside("lefts", lefts, descriptor.patch_size, image.cols());
  require_memory("the descriptors", static_cast<double>(tops.size() * lefts.size()) *
                                        GradientDescriptor::kSize * sizeof(float));
  return level().vision.describe(image, tops, lefts, descriptor);
}

std::vector<float> pool_thresholded(const MatrixView<float>& descriptors,
                                    const Dictionary<float>& dictionary, double alpha,
                                    const Cells& cells, Pooling pooling) {
  require_signals(descriptors, dictionary.n_features());
  require_non_negative("alpha", alpha);
  require_cells(cells, descriptors.rows());
  return level().vision.pool_thresholded(descriptors, dictionary.prepared(), alpha, cells, pooling);
}

std::vector<float> pool_moments(const MatrixView<float>& descriptors,
                                const Dictionary<float>& components, Index n_best,
                                const Cells& cells) {
  require_signals(descriptors, (components.n_features() - 1) / 2);
  require_at_least("n_best", n_best, 1);
  require_cells(cells, descriptors.rows());
  return level().vision.pool_moments(descriptors, components.prepared(), n_best, cells);
}

Buffer<float> histogram_intersections(const MatrixView<float>& a, const MatrixView<float>& b,
                                      const Execution& execution) {
  require_data("b", b);
  require_signals(a, b.cols());
  require_memory("the kernel matrix",
                 static_cast<double>(a.rows()) * static_cast<double>(b.rows()) * sizeof(float));
  Team team(execution);
  return level().vision.intersect(a, b, team);
}

}  // namespace sparsecode
