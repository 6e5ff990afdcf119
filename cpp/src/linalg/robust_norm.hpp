#pragma once

#include "linalg/table.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The norm of `column`, capped so that outliers cannot inflate it. A rounding threshold that is
/// relative to the plain norm would let one entry of 1e20 hide all of the others.
///
/// The cap is the norm if every nonzero were 1e4 times the first decile of their magnitudes, which
/// ordinary data stay well below. `weights` multiply the squares, and may be null.
inline double compute_robust_norm(const Column& column, const double* weights) {
  constexpr double kMaxDecileMultiple = 1e4;
  const auto for_each_nonzero = [&](auto visit) {
    column.for_each_entry([&](Index row, double value) {
      const double weight = weights != nullptr ? weights[row] : 1;
      if (value != 0 && weight != 0) visit(std::abs(value * column.factor), weight);
    });
  };
  Index nonzero_count = 0;
  double total_weight = 0;
  double sum_of_squares = 0;
  for_each_nonzero([&](double magnitude, double weight) {
    ++nonzero_count;
    total_weight += weight;
    sum_of_squares += weight * magnitude * magnitude;
  });
  const double norm = std::sqrt(sum_of_squares);
  const double cap_per_decile = kMaxDecileMultiple * std::sqrt(total_weight);
  // Only a decile among these magnitudes caps the norm, so ordinary data need no selection.
  std::vector<double> small_magnitudes;
  for_each_nonzero([&](double magnitude, double /*weight*/) {
    if (cap_per_decile * magnitude < norm) small_magnitudes.push_back(magnitude);
  });
  if (length(small_magnitudes) <= nonzero_count / 10) return norm;
  const auto decile = small_magnitudes.begin() + nonzero_count / 10;
  std::ranges::nth_element(small_magnitudes, decile);
  return cap_per_decile * *decile;
}

/// Whether some entries make up most of the column's norm, and dwarf the others.
inline bool has_dominant_entries(const Column& column) {
  double sum_of_squares = 0;
  column.for_each_entry(
      [&](Index /*row*/, double value) { sum_of_squares += std::pow(value * column.factor, 2); });
  return 2 * compute_robust_norm(column, nullptr) < std::sqrt(sum_of_squares);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
