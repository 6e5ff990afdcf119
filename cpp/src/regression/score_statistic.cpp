#include "regression/score_statistic.hpp"

#include <random>

#include "solvers/table/loss.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

double compute_max_score_statistic(const ScaledProblem& problem, const LinearFit& fit,
                                   ScoreVariance estimator) {
  const Samples& samples = problem.samples;
  const Index n_rows = samples.n_rows();
  LossExpansion loss(samples);
  Matrix<double> scores = scores_of(samples, fit);
  loss.move_to(scores);
  Array<double> squared_weights(n_rows);
  for (Index i = 0; i < n_rows; ++i) squared_weights[i] = samples.weights[i] * samples.weights[i];
  const double weight_norm = squared_norm(samples.weights.data(), n_rows);

  Array<double> squared_residuals(n_rows);
  double max_statistic = 0;
  for (Index k = 0; k < samples.n_outputs(); ++k) {
    checkpoint();
    // Each residual is already multiplied by its sample's weight.
    const double* residuals = loss.residuals()[k];
    for (Index i = 0; i < n_rows; ++i) squared_residuals[i] = residuals[i] * residuals[i];
    const double mean_square = squared_norm(residuals, n_rows) / weight_norm;
    for (Index j = 0; j < samples.n_features(); ++j) {
      const Column& column = (*samples.table)[j];
      const double correlation = column.dot_with(residuals);
      if (correlation == 0 || (correlation < 0 && problem.penalty.groups.positive)) continue;
      double variance = column.energy(squared_residuals.data());
      if (estimator == ScoreVariance::Conservative)
        variance = std::max(variance, mean_square * column.energy(squared_weights.data()));
      max_statistic = std::max(max_statistic, correlation * correlation / variance);
    }
  }
  return max_statistic;
}

double compute_permutation_p_value(const ScaledProblem& problem, const LinearFit& fit,
                                   Index permutation_count) {
  const Samples& samples = problem.samples;
  LossExpansion loss(samples);
  Matrix<double> scores = scores_of(samples, fit);
  loss.move_to(scores);
  std::vector<double> centers(samples.n_features());
  std::vector<double> norms(samples.n_features());
  for (Index j = 0; j < samples.n_features(); ++j) {
    centers[j] = samples.centre_of((*samples.table)[j]);
    norms[j] = samples.norm_about(centers[j], (*samples.table)[j]);
  }
  std::vector<Index> rows;
  for (Index i = 0; i < samples.n_rows(); ++i) {
    if (samples.weights[i] > 0) rows.push_back(i);
  }

  // Row rows[i] keeps its weight, and takes the unweighted residual of row sources[i].
  std::vector<Index> sources = rows;
  Array<double> residuals(samples.n_rows());
  const auto compute_max_correlation = [&] {
    double max_correlation = 0;
    for (Index k = 0; k < samples.n_outputs(); ++k) {
      checkpoint();
      double sum = 0;
      for (Index i = 0; i < length(rows); ++i) {
        const double residual = loss.residuals()[k][sources[i]] / samples.weights[sources[i]];
        sum += residuals[rows[i]] = residual * samples.weights[rows[i]];
      }
      for (Index j = 0; j < samples.n_features(); ++j) {
        if (norms[j] == 0) continue;
        const double product = (*samples.table)[j].dot_with(residuals.data()) - centers[j] * sum;
        const double usable = problem.penalty.groups.positive ? product : std::abs(product);
        max_correlation = std::max(max_correlation, usable / norms[j]);
      }
    }
    return max_correlation;
  };

  // Discrete data give ties, which must count against the features whatever the rounding.
  const double threshold = (1 - 1e-9) * compute_max_correlation();
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the result must be reproducible.
  std::mt19937_64 generator(0);
  Index exceeding_count = 0;
  for (Index round = 0; round < permutation_count; ++round) {
    // Fisher-Yates, as the order that std::shuffle gives depends on the standard library.
    for (std::size_t size = sources.size(); size > 1; --size)
      std::swap(sources[size - 1], sources[generator() % size]);
    exceeding_count += compute_max_correlation() >= threshold ? 1 : 0;
  }
  return static_cast<double>(exceeding_count + 1) / static_cast<double>(permutation_count + 1);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
