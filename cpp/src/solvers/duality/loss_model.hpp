#pragma once

#include "linalg/double_double.hpp"
#include "solvers/duality/convex_problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The second-order expansion of the loss at a point, computed from the samples in the scalar S,
/// which is double or DoubleDouble. Matrices of scores have one row per output.
template <class S>
class LossModel {
 public:
  /// `problem` must outlive it.
  LossModel(const ConvexProblem& problem, const RestrictedPoint& point);

  [[nodiscard]] double loss() const { return loss_; }
  /// The negative gradient with respect to the scores.
  [[nodiscard]] const Matrix<S>& residuals() const { return residuals_; }

  /// Returns the scores Σ values[i]·column of variables[i].
  [[nodiscard]] Matrix<S> combine_columns(std::span<const Variable> variables,
                                          const S* values) const;
  /// Returns the inner product of each variable's column with its output's row of `scores`.
  [[nodiscard]] std::vector<S> correlate_columns(std::span<const Variable> variables,
                                                 const Matrix<S>& scores) const;
  /// Returns the sum of the magnitudes of that product's terms, for one variable.
  [[nodiscard]] double sum_term_magnitudes(const Variable& variable, const Matrix<S>& scores) const;
  /// Multiplies `scores` by the Hessian of the loss, in place.
  void apply_hessian(Matrix<S>& scores) const;
  /// Returns the Hessian's entries between the last of `variables` and each of them.
  [[nodiscard]] std::vector<S> compute_hessian_row(std::span<const Variable> variables) const;

  /// Returns the Fenchel-Young gap of the loss between its scores and `dual`, or an upper bound.
  [[nodiscard]] double compute_fenchel_gap(const Matrix<S>& dual) const;
  /// A logistic dual point must imply probabilities that are not negative. Wherever `dual` implies
  /// less than half of the model's, as Newton's method does for a separated sample, this sets the
  /// model's to zero, which fixes the dual there. Returns whether nothing was clipped.
  bool clip_infeasible_probabilities(const Matrix<S>& dual);

 private:
  [[nodiscard]] bool is_logistic() const { return probabilities_.rows() > 0; }
  /// Of two classes only the second has an output. The first is then the last row of probabilities.
  [[nodiscard]] double get_label(Index class_index, Index row) const;
  [[nodiscard]] Index find_label(Index row) const;
  [[nodiscard]] double get_dual_probability(const Matrix<S>& dual, Index class_index,
                                            Index row) const;
  void expand_logistic_loss(const Matrix<S>& scores);
  void update_logistic_residuals(Index row);

  const ConvexProblem& problem_;
  const Samples& samples_;
  double loss_ = 0;
  Matrix<S> residuals_;
  /// One row per class. It is empty for the squared loss.
  Matrix<double> probabilities_;
  /// The Fenchel-Young gap that clipping has added.
  double clipped_gap_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
