#include "solvers/duality/loss_model.hpp"

#include <Eigen/Core>

namespace sparsecode::SPARSECODE_LEVEL {

template <class S>
LossModel<S>::LossModel(const ConvexProblem& problem, const RestrictedPoint& point)
    : problem_(problem), samples_(problem.samples()) {
  const std::vector<S> values(point.values.begin(), point.values.end());
  residuals_ = combine_columns(point.variables, values.data());
  if (samples_.loss == Loss::Logistic) {
    expand_logistic_loss(residuals_);
    for (Index i = 0; i < samples_.n_rows(); ++i) update_logistic_residuals(i);
    return;
  }
  loss_ = samples_.error_left_out / 2;
  for (Index k = 0; k < samples_.n_outputs(); ++k) {
    const double* weights = problem.get_weights(k);
    for (Index i = 0; i < samples_.n_rows(); ++i) {
      const S error = (*samples_.targets)[k][i] - residuals_[k][i];
      residuals_[k][i] = weights[i] * error;
      loss_ += double{residuals_[k][i]} * double{error} / 2;
    }
  }
}

template <class S>
void LossModel<S>::expand_logistic_loss(const Matrix<S>& scores) {
  // Smaller log-odds would only lead to subnormal numbers.
  constexpr double kMinLogOdds = -200;
  const Index class_count = std::max<Index>(2, scores.rows());
  probabilities_ = Matrix<double>(class_count, scores.cols());
  const auto get_row = [&](Index k) {
    return Eigen::Map<Eigen::ArrayXd>(probabilities_[k], scores.cols());
  };
  // Scores are rounded to double only after their common part, which can be huge, is removed.
  for (Index i = 0; i < scores.cols(); ++i) {
    const S reference = scores.rows() > 1 ? scores[find_label(i)][i] : 0;
    for (Index k = 0; k < scores.rows(); ++k)
      probabilities_[k][i] = double{scores[k][i] - reference};
  }
  Eigen::ArrayXd peaks = get_row(0);
  for (Index k = 1; k < class_count; ++k) peaks = peaks.max(get_row(k));
  Eigen::ArrayXd totals = Eigen::ArrayXd::Zero(scores.cols());
  for (Index k = 0; k < class_count; ++k) {
    get_row(k) -= peaks;
    for (Index i = 0; i < scores.cols(); ++i)
      loss_ -= samples_.weights[i] * get_label(k, i) * probabilities_[k][i];
    totals += get_row(k) = get_row(k).max(kMinLogOdds).exp();
  }
  for (Index k = 0; k < class_count; ++k) get_row(k) /= totals;
  loss_ += (Eigen::Map<const Eigen::ArrayXd>(samples_.weights.data(), scores.cols()) * totals.log())
               .sum();
}

/// The label's residual is the sum of the other probabilities, as 1 − p would cancel.
template <class S>
void LossModel<S>::update_logistic_residuals(Index row) {
  S others = 0;
  for (Index k = 0; k < probabilities_.rows(); ++k)
    others += (1 - get_label(k, row)) * probabilities_[k][row];
  for (Index k = 0; k < residuals_.rows(); ++k)
    residuals_[k][row] =
        samples_.weights[row] * (get_label(k, row) > 0 ? others : S(-probabilities_[k][row]));
}

template <class S>
double LossModel<S>::get_label(Index class_index, Index row) const {
  const Matrix<double>& labels = *samples_.targets;
  return class_index < labels.rows() ? labels[class_index][row] : 1 - labels[0][row];
}

template <class S>
Index LossModel<S>::find_label(Index row) const {
  Index label = 0;
  while (get_label(label, row) == 0) ++label;
  return label;
}

template <class S>
double LossModel<S>::get_dual_probability(const Matrix<S>& dual, Index class_index,
                                          Index row) const {
  const bool has_output = class_index < dual.rows();
  const Index output = has_output ? class_index : 0;
  const double change{residuals_[output][row] - dual[output][row]};
  return probabilities_[class_index][row] + (has_output ? change : -change) / samples_.weights[row];
}

template <class S>
Matrix<S> LossModel<S>::combine_columns(std::span<const Variable> variables,
                                        const S* values) const {
  checkpoint();
  Matrix<S> scores(samples_.n_outputs(), samples_.n_rows());
  for (Index j = 0; j < length(variables); ++j) {
    if (double{values[j]} == 0) continue;
    check_cancellation_at_row(j, samples_.n_rows());
    const Column column = problem_.get_column(variables[j]);
    column.for_each_entry([out = scores[variables[j].output], multiple = values[j] * column.factor](
                              Index i, double entry) { out[i] += multiple * entry; });
  }
  return scores;
}

template <class S>
std::vector<S> LossModel<S>::correlate_columns(std::span<const Variable> variables,
                                               const Matrix<S>& scores) const {
  std::vector<S> correlations(variables.size());
  for (Index j = 0; j < length(variables); ++j) {
    check_cancellation_at_row(j, samples_.n_rows());
    const Column column = problem_.get_column(variables[j]);
    const S* row = scores[variables[j].output];
    if constexpr (std::is_same_v<S, double>) {
      correlations[j] = column.dot_with(row);
    } else {
      S sums[4];
      column.for_each_entry([&](Index i, double entry) { sums[i % 4] += row[i] * entry; });
      correlations[j] = ((sums[0] + sums[1]) + (sums[2] + sums[3])) * column.factor;
    }
  }
  return correlations;
}

template <class S>
double LossModel<S>::sum_term_magnitudes(const Variable& variable, const Matrix<S>& scores) const {
  const Column column = problem_.get_column(variable);
  double sum = 0;
  column.for_each_entry([&, row = scores[variable.output]](Index i, double entry) {
    sum += std::abs(double{row[i]} * entry);
  });
  return sum * column.factor;
}

/// For one sample, the logistic Hessian is diag(p) − p·pᵀ. Scores are taken relative to the
/// label's, which the Hessian ignores, so that a probability near 1 causes no cancellation.
template <class S>
void LossModel<S>::apply_hessian(Matrix<S>& scores) const {
  if (!is_logistic() || scores.rows() == 1) {
    for (Index k = 0; k < scores.rows(); ++k) {
      const double* weights = problem_.get_weights(k);
      for (Index i = 0; i < scores.cols(); ++i) {
        const double curvature = is_logistic() ? probabilities_[0][i] * probabilities_[1][i] : 1;
        scores[k][i] = scores[k][i] * (weights[i] * curvature);
      }
    }
    return;
  }
  for (Index i = 0; i < scores.cols(); ++i) {
    const Index label = find_label(i);
    const S label_score = scores[label][i];
    S mean = 0;
    for (Index k = 0; k < scores.rows(); ++k)
      mean += (scores[k][i] -= label_score) * probabilities_[k][i];
    S total = 0;
    for (Index k = 0; k < scores.rows(); ++k) {
      if (k == label) continue;
      total += scores[k][i] = (scores[k][i] - mean) * probabilities_[k][i] * samples_.weights[i];
    }
    scores[label][i] = -total;
  }
}

template <class S>
std::vector<S> LossModel<S>::compute_hessian_row(std::span<const Variable> variables) const {
  const S one = 1;
  Matrix<S> scores = combine_columns(variables.last(1), &one);
  apply_hessian(scores);
  return correlate_columns(variables, scores);
}

/// For the logistic loss the gap is a Kullback-Leibler divergence, which the χ² divergence bounds.
template <class S>
double LossModel<S>::compute_fenchel_gap(const Matrix<S>& dual) const {
  double gap = clipped_gap_;
  for (Index k = 0; k < dual.rows(); ++k) {
    const double* weights = problem_.get_weights(k);
    for (Index i = 0; i < dual.cols(); ++i) {
      const double change{dual[k][i] - residuals_[k][i]};
      const double variance =
          !is_logistic() ? 2 : probabilities_[k][i] * (dual.rows() == 1 ? probabilities_[1][i] : 1);
      gap += change != 0 ? change * change / (weights[i] * variance) : 0;
    }
  }
  return gap;
}

template <class S>
bool LossModel<S>::clip_infeasible_probabilities(const Matrix<S>& dual) {
  bool is_feasible = true;
  for (Index k = 0; k < probabilities_.rows(); ++k) {
    for (Index i = 0; i < dual.cols(); ++i) {
      if (samples_.weights[i] == 0 || get_dual_probability(dual, k, i) >= probabilities_[k][i] / 2)
        continue;
      is_feasible = false;
      // Conditioning on the other classes diverges from p by −log(1 − p).
      const double remainder = 1 - std::exchange(probabilities_[k][i], 0);
      clipped_gap_ -= samples_.weights[i] * std::log(remainder);
      for (Index other = 0; remainder > 0 && other < probabilities_.rows(); ++other)
        probabilities_[other][i] /= remainder;
      update_logistic_residuals(i);
    }
  }
  return is_feasible;
}

template class LossModel<double>;
template class LossModel<DoubleDouble>;

}  // namespace sparsecode::SPARSECODE_LEVEL
