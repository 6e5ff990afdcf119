// This level's side of <sparsecode/vision.hpp>, on checked arguments.
#pragma once

#include "design/atoms.hpp"
#include "sparsecode/vision.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

Buffer<float> describe_patches(const MatrixView<float>& image, std::span<const Index> tops,
                               std::span<const Index> lefts, const GradientDescriptor& descriptor);
std::vector<float> pool_soft_threshold(const MatrixView<float>& descriptors,
                                       const Atoms<float>& atoms, double alpha, const Cells& cells,
                                       Pooling pooling);
std::vector<float> sum_moments(const MatrixView<float>& descriptors, const Atoms<float>& components,
                               Index n_best, const Cells& cells);
Buffer<float> intersect(const MatrixView<float>& a, const MatrixView<float>& b, Team& team);

}  // namespace sparsecode::SPARSECODE_LEVEL
