#include "regression/folds.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

bool Folds::is_tall() const {
  constexpr Index kFewFeatures = 256;
  const Index size = all_.n_features() + all_.n_outputs();
  return all_.loss == Loss::Squared && all_.n_rows() >= 2 * all_.n_features() &&
         all_.n_rows() > size && (size <= kFewFeatures || all_.table->n_stored() >= size * size);
}

void Folds::compress(Team& team) {
  if (moments_) return;
  Matrix<double> moments = moments_of(all_, team);
  whole_.compressed = Compressed::of(all_, moments, moments);
  moments_ = std::move(moments);
}

Fold Folds::of(const Split& split, Team& team) const {
  Fold fold{.train = weighted(split.train), .test = weighted(split.test)};
  if (!whole_.compressed || !moments_) return fold;
  bool is_partition = true;
  for (Index i = 0; i < all_.n_rows(); ++i)
    is_partition &= fold.train.weights[i] + fold.test->weights[i] == all_.weights[i];
  fold.test = gathered(*fold.test);
  if (is_partition) {
    // To take the test samples out of the sums is cheaper than to sum the rest.
    Matrix<double> moments = moments_of(*fold.test, team);
    for (Index j = 0; j < moments.rows(); ++j) {
      scale(moments[j], -1.0, moments.cols());
      add_scaled(moments[j], 1.0, (*moments_)[j], moments.cols());
    }
    fold.compressed = Compressed::of(fold.train, moments, *moments_);
  }
  if (!fold.compressed) {
    const Matrix<double> moments = moments_of(fold.train, team);
    fold.compressed = Compressed::of(fold.train, moments, moments);
  }
  return fold;
}

Samples Folds::weighted(std::span<const Index> rows) const {
  Array<double> weights(all_.n_rows());
  for (const Index row : rows) {
    if (row < 0 || row >= all_.n_rows())
      reject("a split has sample ", row, ", but there are ", all_.n_rows());
    weights[row] += all_.weights[row];
  }
  Samples samples = all_.reweighted(std::move(weights));
  if (samples.total_weight == 0) reject("a split has no weight on one of its sides");
  return samples;
}

/// The rows that have weight, as a table of their own.
Samples Folds::gathered(const Samples& samples) const {
  std::vector<Index> rows;
  for (Index i = 0; i < all_.n_rows(); ++i) {
    if (samples.weights[i] > 0) rows.push_back(i);
  }
  Matrix<double> targets(all_.n_outputs(), length(rows));
  Array<double> weights(length(rows));
  for (Index i = 0; i < length(rows); ++i) {
    weights[i] = samples.weights[rows[i]];
    for (Index k = 0; k < targets.rows(); ++k) targets[k][i] = (*all_.targets)[k][rows[i]];
  }
  return Samples{std::make_shared<Table>(all_.table->of_rows(rows)),
                 std::make_shared<Matrix<double>>(std::move(targets)), all_.loss,
                 all_.has_intercept}
      .reweighted(std::move(weights));
}

}  // namespace sparsecode::SPARSECODE_LEVEL
