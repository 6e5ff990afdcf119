#pragma once

#include "regression/folds.hpp"
#include "solvers/table/table_penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The caller's data and penalty as the solvers take them, and the way back.
///
/// A column is stored as dense or sparse by its own non-zeros, however it was given. So a fit does
/// not depend on the format of X. A column that is excluded, or is constant up to rounding beside
/// an intercept, is stored as an empty one.
struct ScaledProblem {
  ScaledProblem(const RegressionData& data, const RegressionOptions& options, Team& team);
  /// The problem that the training rows of `fold` would give alone: they decide which columns are
  /// constant, and each standard deviation.
  ScaledProblem(const ScaledProblem& whole, const Fold& fold);

  // For the problem of a fold: convert coefficients between its columns and those of `whole`.
  [[nodiscard]] LinearFit convert_from_whole(LinearFit fit) const;
  [[nodiscard]] LinearFit convert_to_whole(LinearFit fit) const;

  [[nodiscard]] Strength strength(const Samples& fold, double alpha, double l1_ratio) const;
  /// Of a sum of losses over some samples.
  [[nodiscard]] double mean_loss(double total, const Samples& own) const;
  /// Adds a row in the caller's units, but for its losses.
  void append(LinearFit fit, LinearFits& fits) const;

  Samples samples;
  TablePenalty penalty;
  // One entry for each feature.
  /// What was taken from the caller's values.
  std::vector<double> shifts;
  /// What turns a coefficient on the table's column into the one that is penalised.
  std::vector<double> scales;
  /// The caller's, if the exact solvers can take them.
  std::vector<double> penalty_weights;

  std::vector<double> target_shifts;
  /// What the targets were divided by.
  double target_scale = 1;

 private:
  /// Empties each column of `table` that is constant over the rows of `train`.
  void clear_constant_columns(const Samples& train, Table& table) const;
  /// Sets `scales` to `deviations`. A constant column of `table` keeps the caller's units.
  void standardize(std::span<const double> deviations, const Table& table);
  /// Sets `penalty` from `scales`, and rescales the columns of each group to share one scale.
  void build_penalty(Table& table);

  bool is_standardized_;
  /// The factor by which build_penalty() multiplied each column.
  std::vector<double> column_ratios_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
