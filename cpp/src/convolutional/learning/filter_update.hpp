#pragma once

#include "convolutional/learning/statistics.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// Lowers the error of the codes behind the sums, over atoms of norm at most 1, by block coordinate
/// descent. Then brings them to unit norm, which smaller codes make up for.
void update_filters(Matrix<double>& atoms, Shape shape, const Sums& sums);

/// Moves an atom within its window, if that takes in more of its waveform or brings it off an edge.
/// False if it stays.
bool recentre(double* atom, Shape shape, const double* residual_products, double usage);

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
