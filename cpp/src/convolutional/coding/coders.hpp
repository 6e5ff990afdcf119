#pragma once

#include "convolutional/recordings.hpp"
#include "linalg/precision.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

struct Accuracy {
  Tolerance tolerance;
  /// A window's neighbours are solved again only if its errors were this many times the tolerance.
  /// Above 1, nothing is proved.
  double slack = 1;
};

/// Each returns a status for each signal. The Lasso goes on from the codes that there are.
std::vector<Status> solve_lasso(const Recordings& recordings, const Filters& filters,
                                const Lasso& options, Accuracy accuracy, CodeCells& codes,
                                Team& team);
std::vector<Status> pursue(const Recordings& recordings, const Filters& filters, const Mp& options,
                           CodeCells& codes, Team& team);

/// Refuses a coder that is neither, and options that do not suit the atoms.
void check_shift_coder(const Coder& coder, Index n_atoms);

inline std::vector<Status> code_shifts(const Recordings& recordings, const Filters& filters,
                                       const Coder& coder, Accuracy accuracy, CodeCells& codes,
                                       Team& team) {
  codes.resize(recordings.layout().n_cells());
  if (const auto* lasso = std::get_if<Lasso>(&coder))
    return solve_lasso(recordings, filters, *lasso, accuracy, codes, team);
  return pursue(recordings, filters, std::get<Mp>(coder), codes, team);
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
