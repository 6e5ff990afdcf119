#pragma once

#include "convolutional/learning/windows.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// An atom with the margins into which it might be moved.
inline Shape with_margins(Shape atom) {
  const Box box = covered_by(nearby_shifts(atom), atom);
  return {atom.n_channels, box.height, box.width};
}

/// Codes the signals over atoms of unit norm, going on from `codes`, and returns what an update
/// needs. Its code_products are Σ z·z′ for each pair of atoms and each lag, laid out as overlaps
/// are. Its signal_products are Σ z·(the residual under the atom, with margins).
Sums code_and_sum(const Recordings& recordings, const Matrix<double>& atoms, const Coder& coder,
                  CodeCells& codes, Team& team);

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
