// What a regression is fitted to, and what it finds. Each column and target has been scaled to
// about 1, and with an intercept, a dense one has been shifted to about its median.
#pragma once

#include <numeric>

#include "design/design.hpp"
#include "linalg/robust_norm.hpp"
#include "sparsecode/regression.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A fold shares the table of all samples, and gives some of them no weight.
struct Samples {
  [[nodiscard]] Index n_rows() const { return table->n_rows(); }
  [[nodiscard]] Index n_features() const { return table->n_columns(); }
  [[nodiscard]] Index n_outputs() const { return targets->rows(); }
  [[nodiscard]] Column target(Index output) const {
    return Column::dense((*targets)[output], n_rows());
  }

  [[nodiscard]] Samples reweighted(Array<double> own) const {
    const double total = std::accumulate(own.data(), own.data() + n_rows(), 0.0);
    return {table, targets, loss, has_intercept, std::move(own), total};
  }

  [[nodiscard]] Samples copy() const {
    Array<double> copied(n_rows());
    std::copy_n(weights.data(), n_rows(), copied.data());
    return {table,        targets,        loss,         has_intercept, std::move(copied),
            total_weight, error_left_out, is_compressed};
  }

  /// The weighted mean that an intercept takes out of a column.
  [[nodiscard]] double centre_of(const Column& column) const {
    return has_intercept ? column.dot_with(weights.data()) / total_weight : 0;
  }

  /// The weighted norm of a column less that. It is zero if only rounding is left.
  [[nodiscard]] double norm_about(double centre, const Column& column) const {
    const double energy = column.energy(weights.data());
    const double left = energy - total_weight * centre * centre;
    return left > 1e-12 * energy ? std::sqrt(left) : 0;
  }

  /// The norm to which a column's rounding error is relative. Outlying rows do not inflate it.
  /// Compressed samples were checked for them, and the sizes of their entries mean nothing.
  [[nodiscard]] double compute_typical_norm(const Column& column) const {
    return is_compressed ? std::sqrt(column.energy(weights.data()))
                         : compute_robust_norm(column, weights.data());
  }

  std::shared_ptr<const Table> table;
  /// One row an output. For the logistic loss, it is 1 where a sample is of that output's class.
  std::shared_ptr<const Matrix<double>> targets;
  Loss loss = Loss::Squared;
  bool has_intercept = false;
  Array<double> weights = {};
  /// Of the samples that the rows stand for.
  double total_weight = 0;
  /// If they were compressed: what every fit's squared error has lost by that.
  double error_left_out = 0;
  bool is_compressed = false;
};

struct LinearFit {
  struct Coefficient {
    std::int32_t output;
    Atom feature;
    double value;
  };

  /// Those that are not zero, in any order.
  std::vector<Coefficient> coefficients = {};
  /// One for each output, or none.
  std::vector<double> intercepts = {};
  Status status = Status::Solved;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
