// The general form of the convex problems, in which their solutions are verified and refined:
//   minimize loss(X·c + b) + Σ_g (weight_g·‖c_g‖ + ½·ridge_g·‖c_g‖²) + l1·‖c‖₁, optionally c ≥ 0.
#pragma once

#include "solvers/table/table_penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One coefficient, or an intercept if `feature` is -1.
struct Variable {
  Atom feature;
  std::int32_t output;
  /// The weighted norm of its column.
  double column_norm;
};

/// The consecutive variables of one block, and their penalty. An intercept has `id` -1 and none.
struct PenaltyBlock {
  [[nodiscard]] bool is_unconstrained() const { return weight + l1 + ridge == 0 && !is_positive; }

  Index id;
  Index begin;
  Index end;
  double weight = 0;
  double ridge = 0;
  double l1 = 0;
  bool is_positive = false;
};

/// A point of the problem, restricted to the intercepts and a subset of the blocks.
struct RestrictedPoint {
  [[nodiscard]] Index size() const { return length(variables); }
  [[nodiscard]] double compute_block_norm(const PenaltyBlock& block) const;
  [[nodiscard]] double compute_penalty() const;
  [[nodiscard]] LinearFit to_fit(Status status) const;

  std::vector<Variable> variables;
  std::vector<PenaltyBlock> blocks;
  std::vector<double> values;
};

class ConvexProblem {
 public:
  /// The arguments must outlive it. For the squared loss, `output_weights` may give each output a
  /// row of weights that are at most the samples' own.
  ConvexProblem(const Samples& samples, const TablePenalty& penalty,
                const Matrix<double>* output_weights = nullptr);

  /// `block_ids` must include every block in which `fit` is nonzero.
  RestrictedPoint restrict_fit(const LinearFit& fit, Strength strength,
                               std::span<const Index> block_ids);
  [[nodiscard]] std::vector<Index> list_all_blocks() const;

  [[nodiscard]] const Samples& samples() const { return samples_; }
  [[nodiscard]] Column get_column(const Variable& variable) const;
  [[nodiscard]] const double* get_weights(Index output) const {
    return output_weights_ != nullptr ? (*output_weights_)[output] : samples_.weights.data();
  }
  /// The size of the residuals, to which the KKT tolerance is relative.
  [[nodiscard]] double target_norm() const { return target_norm_; }
  /// A gap below this is negligible, however small the objective.
  [[nodiscard]] double negligible_gap() const { return negligible_gap_; }
  /// An objective below this is an exact fit, or a separation of the classes.
  [[nodiscard]] double exact_fit_objective() const { return exact_fit_objective_; }
  /// An upper bound on any block's column norm divided by its weight in the TablePenalty.
  [[nodiscard]] double max_norm_per_weight() const { return max_norm_per_weight_; }

 private:
  const Samples& samples_;
  const TablePenalty& penalty_;
  const Matrix<double>* output_weights_;
  Blocks numbering_;
  Array<double> ones_;
  /// Negative until a feature is first used.
  std::vector<double> column_norms_;
  double target_norm_ = 0;
  double negligible_gap_ = 0;
  double exact_fit_objective_ = 0;
  double max_norm_per_weight_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
