#pragma once

#include "linalg/table.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Finds a value near a column's weighted median, from a few rows.
///
/// Less that, a constant column is exactly zero, and one far from the origin loses no digits when a
/// fold's mean is taken out. The mean would not do, as it follows an outlier in another fold.
class Median {
 public:
  Median(const double* weights, Index n_rows);
  double operator()(const double* values) const;

 private:
  std::array<Index, 15> rows_ = {};
};

/// Reads X, and refuses values that are not finite. Each column's factor brings it to about 1. If
/// there is a `median`, each dense column is shifted by it.
Table read_table(const MatrixView<double>& X, bool is_transposed, const Median* median,
                 std::vector<double>& shifts, Team& team);

}  // namespace sparsecode::SPARSECODE_LEVEL
