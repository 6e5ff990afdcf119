#pragma once

#include "regression/scaled_problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// How the variance of a feature's correlation with the residuals r is estimated.
enum class ScoreVariance : std::uint8_t {
  /// Σ xᵢ²·rᵢ², which holds for heavy-tailed errors and a feature with few nonzeros.
  Sandwich,
  /// At least Σ xᵢ²·mean(r²), as the sandwich is too small where skewed errors share one sign.
  Conservative,
};

/// The largest squared correlation of a feature with the residuals of `fit`, over its variance.
double compute_max_score_statistic(const ScaledProblem& problem, const LinearFit& fit,
                                   ScoreVariance estimator);

/// The p-value of the largest correlation of a feature with the residuals of `fit`, among those
/// with `permutation_count` seeded permutations of the residuals.
double compute_permutation_p_value(const ScaledProblem& problem, const LinearFit& fit,
                                   Index permutation_count);

}  // namespace sparsecode::SPARSECODE_LEVEL
