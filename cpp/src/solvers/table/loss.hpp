#pragma once

#include "design/samples.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Xw + b, with one row an output.
Matrix<double> scores_of(const Samples& samples, const LinearFit& fit);

/// The weighted sum over the samples: of half the squared errors, or of the logistic losses.
double total_loss(const Samples& samples, const Matrix<double>& scores);

/// The intercepts that are best where there are no coefficients.
std::vector<double> null_intercepts(const Samples& samples);

/// That sum to second order, about some scores.
class LossExpansion {
 public:
  explicit LossExpansion(const Samples& samples);

  /// It takes the scores, and leaves other values of that shape.
  void move_to(Matrix<double>& scores);

  /// The negative gradient.
  [[nodiscard]] const Matrix<double>& residuals() const { return residuals_; }
  /// The Hessian's diagonal.
  [[nodiscard]] const double* curvatures(Index output) const {
    return is_quadratic() ? samples_.weights.data() : curvatures_[output];
  }
  [[nodiscard]] bool is_quadratic() const { return samples_.loss == Loss::Squared; }

  /// In place.
  void apply_hessian(Matrix<double>& moves) const;
  /// A bound on how far the loss at other scores lies above its tangent here.
  [[nodiscard]] double rise_above_tangent(const Matrix<double>& scores) const;

 private:
  [[nodiscard]] bool is_multinomial() const { return !is_quadratic() && samples_.n_outputs() > 1; }
  void find_probabilities();

  const Samples& samples_;
  Matrix<double> scores_;
  Matrix<double> residuals_;
  Matrix<double> probabilities_;
  Matrix<double> curvatures_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
