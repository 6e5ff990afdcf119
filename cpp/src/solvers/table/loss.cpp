#include "solvers/table/loss.hpp"

#include <Eigen/Core>

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Odds beyond this are as good as certain, and would only lead to subnormal numbers.
constexpr double kMostLogOdds = 200;

auto row_of(Matrix<double>& matrix, Index row) {
  return Eigen::Map<Eigen::ArrayXd>(matrix[row], matrix.cols());
}

auto row_of(const Matrix<double>& matrix, Index row) {
  return Eigen::Map<const Eigen::ArrayXd>(matrix[row], matrix.cols());
}

auto weights_of(const Samples& samples) {
  return Eigen::Map<const Eigen::ArrayXd>(samples.weights.data(), samples.n_rows());
}

/// Each sample's largest score. Of two classes only the second has an output, and the first has 0.
Eigen::ArrayXd peak_scores(const Matrix<double>& scores) {
  Eigen::ArrayXd peaks = row_of(scores, 0);
  if (scores.rows() == 1) return peaks.max(0.0);
  for (Index k = 1; k < scores.rows(); ++k) peaks = peaks.max(row_of(scores, k));
  return peaks;
}

}  // namespace

Matrix<double> scores_of(const Samples& samples, const LinearFit& fit) {
  Matrix<double> scores(samples.n_outputs(), samples.n_rows());
  std::vector<std::vector<Atom>> features(scores.rows());
  std::vector<std::vector<double>> values(scores.rows());
  for (const auto& [output, feature, value] : fit.coefficients) {
    features[output].push_back(feature);
    values[output].push_back(value);
  }
  for (Index k = 0; k < scores.rows(); ++k) {
    if (samples.has_intercept) row_of(scores, k) = fit.intercepts[k];
    samples.table->add(features[k], values[k].data(), scores[k]);
  }
  return scores;
}

double total_loss(const Samples& samples, const Matrix<double>& scores) {
  Eigen::ArrayXd losses = Eigen::ArrayXd::Zero(scores.cols());
  if (samples.loss == Loss::Squared) {
    for (Index k = 0; k < scores.rows(); ++k)
      losses += (row_of(scores, k) - row_of(*samples.targets, k)).square();
    return ((weights_of(samples) * losses).sum() + samples.error_left_out) / 2;
  }
  const Eigen::ArrayXd peaks = peak_scores(scores);
  // Of two classes, one has the peak, and the other lies |score| = 2·peak − score below it.
  const bool is_binary = scores.rows() == 1;
  Eigen::ArrayXd odds = Eigen::ArrayXd::Constant(scores.cols(), is_binary ? 1 : 0);
  for (Index k = 0; k < scores.rows(); ++k) {
    odds += (row_of(scores, k) - peaks * (is_binary ? 2 : 1)).max(-kMostLogOdds).exp();
    losses -= row_of(*samples.targets, k) * row_of(scores, k);
  }
  return (weights_of(samples) * (losses + peaks + odds.log())).sum();
}

std::vector<double> null_intercepts(const Samples& samples) {
  // A class that a fold lacks starts so rare that it need not get any rarer.
  constexpr double kLeastShare = 1e-20;
  std::vector<double> intercepts;
  for (Index k = 0; samples.has_intercept && k < samples.n_outputs(); ++k) {
    const double mean = samples.centre_of(samples.target(k));
    const double rest = samples.n_outputs() > 1 ? 1 : std::max(1 - mean, kLeastShare);
    intercepts.push_back(
        samples.loss == Loss::Squared ? mean : std::log(std::max(mean, kLeastShare) / rest));
  }
  return intercepts;
}

LossExpansion::LossExpansion(const Samples& samples)
    : samples_(samples),
      scores_(samples.n_outputs(), samples.n_rows()),
      residuals_(scores_.copy()) {
  if (is_quadratic()) return;
  probabilities_ = scores_.copy();
  curvatures_ = scores_.copy();
}

void LossExpansion::move_to(Matrix<double>& scores) {
  std::swap(scores_, scores);
  if (!is_quadratic()) find_probabilities();
  const Matrix<double>& expected = is_quadratic() ? scores_ : probabilities_;
  for (Index k = 0; k < scores_.rows(); ++k) {
    const auto own = row_of(expected, k);
    row_of(residuals_, k) = weights_of(samples_) * (row_of(*samples_.targets, k) - own);
    if (!is_quadratic())
      row_of(curvatures_, k) = weights_of(samples_) * own * (1 - own).max(kEpsilon<double>);
  }
}

void LossExpansion::find_probabilities() {
  if (!is_multinomial()) {
    row_of(probabilities_, 0) =
        1 / (1 + (-row_of(scores_, 0)).max(-kMostLogOdds).min(kMostLogOdds).exp());
    return;
  }
  const Eigen::ArrayXd peaks = peak_scores(scores_);
  Eigen::ArrayXd totals = Eigen::ArrayXd::Zero(scores_.cols());
  for (Index k = 0; k < scores_.rows(); ++k)
    totals += row_of(probabilities_, k) = (row_of(scores_, k) - peaks).max(-kMostLogOdds).exp();
  for (Index k = 0; k < scores_.rows(); ++k) row_of(probabilities_, k) /= totals;
}

void LossExpansion::apply_hessian(Matrix<double>& moves) const {
  if (!is_multinomial()) {
    for (Index k = 0; k < moves.rows(); ++k) multiply(moves[k], curvatures(k), moves.cols());
    return;
  }
  Eigen::ArrayXd means = Eigen::ArrayXd::Zero(moves.cols());
  for (Index k = 0; k < moves.rows(); ++k) means += row_of(probabilities_, k) * row_of(moves, k);
  for (Index k = 0; k < moves.rows(); ++k)
    row_of(moves, k) =
        weights_of(samples_) * row_of(probabilities_, k) * (row_of(moves, k) - means);
}

/// A short move would be lost in the rounding of the loss itself. But while log-odds move by m ≤ 1,
/// the mean curvature grows by less than m/2 of itself.
double LossExpansion::rise_above_tangent(const Matrix<double>& scores) const {
  const auto move = [&](Index k) { return row_of(scores, k) - row_of(scores_, k); };
  double reach = 0;
  for (Index k = 0; !is_quadratic() && k < scores.rows(); ++k)
    reach = std::max(reach, move(k).abs().maxCoeff() * (is_multinomial() ? 2 : 1));
  double rise = 0;
  if (reach > 1) {
    for (Index k = 0; k < scores.rows(); ++k) rise += (row_of(residuals_, k) * move(k)).sum();
    const double rounding = 1 + 64 * kEpsilon<double>;
    return rise + total_loss(samples_, scores) - rounding * total_loss(samples_, scores_);
  }
  Matrix<double> moves(scores.rows(), scores.cols(), {});
  for (Index k = 0; k < scores.rows(); ++k) row_of(moves, k) = move(k);
  apply_hessian(moves);
  for (Index k = 0; k < scores.rows(); ++k) rise += (row_of(moves, k) * move(k)).sum();
  return rise / 2 * (1 + reach / 2);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
