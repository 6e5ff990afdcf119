#pragma once

#include "design/samples.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// out = factor·roots·(column − centre), where the roots are those of the weights.
void write_centred(const Column& column, double centre, const Array<double>& roots, double factor,
                   double* out);

/// The features of some samples as atoms. They are weighted, centred and brought to unit norm as
/// they are used, so a sparse table stays sparse and a fold is no copy.
struct CentredColumns {
  /// A coefficient on the table's column j, times `scales[j]`, is one on the atom "as given".
  CentredColumns(const Samples& samples, std::span<const double> scales, Team& team);

  void make_gram();
  /// The first target, weighted and centred likewise, as a matrix of one row.
  [[nodiscard]] Matrix<double> signal() const;
  /// The fit of that target that has these coefficients on the atoms as given.
  [[nodiscard]] LinearFit to_fit(Support atoms, const double* values, Status status) const;

  const Samples& samples;
  std::span<const double> scales;
  Team& team;
  std::vector<Atom> all;
  Array<double> roots;
  double target_centre;
  // One entry for each feature.
  Array<double> centres;
  /// What brings the table's centred column to unit norm.
  Array<double> units;
  Array<double> inverse_norms;
  std::optional<Matrix<double>> gram;
};

/// It takes inner products from the Gram matrix only if that was made.
std::unique_ptr<Design<double>> make_design(const CentredColumns& columns,
                                            InnerProducts inner_products);

}  // namespace sparsecode::SPARSECODE_LEVEL
