#include "regression/scaled_problem.hpp"

#include "linalg/input.hpp"
#include "regression/read_table.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

Array<double> read_weights(std::span<const double> given, Index n_samples) {
  Array<double> weights(n_samples);
  const double largest = given.empty() ? 1 : std::ranges::max(given);
  for (Index i = 0; i < n_samples; ++i) weights[i] = given.empty() ? 1 : given[i] / largest;
  return weights;
}

/// One row for each class, or of two, for the second alone.
Matrix<double> indicators(const double* classes, Index n_samples) {
  const double last = max_magnitude(classes, n_samples);
  for (const double number : std::span(classes, n_samples)) {
    if (number < 0 || number != std::floor(number) || number >= static_cast<double>(n_samples))
      reject("y contains ", number,
             "; classes must be numbered from 0, and be no more than the samples");
  }
  if (std::ranges::min(std::span(classes, n_samples)) == last)
    reject("y has only one class, ", last, "; it must have at least two");
  const Index first = last == 1 ? 1 : 0;
  Matrix<double> rows(static_cast<Index>(last) + 1 - first, n_samples);
  for (Index i = 0; i < n_samples; ++i) {
    if (classes[i] >= static_cast<double>(first))
      rows[static_cast<Index>(classes[i]) - first][i] = 1;
  }
  return rows;
}

GroupPenalty read_groups(std::span<const std::int32_t> labels, Index n_features) {
  if (!labels.empty()) return GroupPenalty::of_labels(labels, 1);
  GroupPenalty groups{.atoms = first_numbers(n_features),
                      .starts = std::vector<Index>(n_features + 1)};
  std::iota(groups.starts.begin(), groups.starts.end(), 0);
  groups.weights.assign(n_features, 1);
  return groups;
}

void require_equal_within_groups(std::span<const double> penalty_weights,
                                 const GroupPenalty& groups) {
  for (Index g = 0; !penalty_weights.empty() && g < groups.n_groups(); ++g) {
    const Atom first = groups[g].front();
    for (const Atom j : groups[g]) {
      if (penalty_weights[j] == penalty_weights[first]) continue;
      reject("penalty_weights has ", penalty_weights[first], " for feature ", first, " and ",
             penalty_weights[j], " for feature ", j, "; those of one group must be equal");
    }
  }
}

/// Whether the rows of `samples` with nonzero weight differ only by rounding in a dense `column`,
/// from which `shift` was subtracted. Values that are all exact in float32 have that type's
/// precision, unless they are integers that it counts exactly.
bool is_constant_up_to_rounding(const Samples& samples, const Column& column, double shift) {
  constexpr double kMaxUlps = 16;
  constexpr double kMaxFloatInteger = 1 << std::numeric_limits<float>::digits;
  if (!column.is_dense) return false;
  double min_value = std::numeric_limits<double>::max();
  double max_value = std::numeric_limits<double>::lowest();
  bool is_float = true;
  bool is_integer = true;
  const auto is_range_within = [&](double epsilon) {
    return max_value - min_value <= kMaxUlps * epsilon * std::max(max_value, -min_value);
  };
  for (Index i = 0; i < samples.n_rows(); ++i) {
    if (samples.weights[i] == 0) continue;
    const double value = column.values[i] + shift;
    min_value = std::min(min_value, value);
    max_value = std::max(max_value, value);
    if (!is_range_within(kEpsilon<float>)) return false;
    is_float = is_float && std::abs(value) <= std::numeric_limits<float>::max() &&
               static_cast<float>(value) == value;
    is_integer = is_integer && std::abs(value) < kMaxFloatInteger && std::floor(value) == value;
  }
  return (is_float && !is_integer) || is_range_within(kEpsilon<double>);
}

/// The weighted standard deviation of each column of `samples`, or 0 for a constant one.
std::vector<double> compute_deviations(const Samples& samples, bool is_centered) {
  std::vector<double> deviations(samples.n_features());
  for (Index j = 0; j < samples.n_features(); ++j) {
    if (j % 256 == 0) checkpoint();
    const Column& column = (*samples.table)[j];
    const double mean =
        is_centered ? 0 : column.dot_with(samples.weights.data()) / samples.total_weight;
    deviations[j] = samples.norm_about(mean, column) / std::sqrt(samples.total_weight);
  }
  return deviations;
}

}  // namespace

ScaledProblem::ScaledProblem(const RegressionData& data, const RegressionOptions& options,
                             Team& team)
    : is_standardized_(options.standardize) {
  const Index n_samples = data.y.rows();
  Array<double> weights = read_weights(data.weights, n_samples);
  const Median median(weights.data(), n_samples);
  const auto table = std::make_shared<Table>(read_table(
      data.X, data.is_transposed, options.fit_intercept ? &median : nullptr, shifts, team));

  Matrix<double> targets = transposed(read_finite("y", data.y));
  if (options.loss == Loss::Logistic) targets = indicators(targets[0], n_samples);
  if (targets.rows() * table->n_columns() > std::numeric_limits<std::int32_t>::max()) {
    reject("y has ", targets.rows(), " targets or classes, and X ", table->n_columns(),
           " features; a fit may have at most 2147483647 coefficients");
  }
  target_shifts.resize(targets.rows());
  if (options.loss == Loss::Squared) {
    for (Index k = 0; options.fit_intercept && k < targets.rows(); ++k) {
      target_shifts[k] = median(targets[k]);
      for (Index i = 0; i < n_samples; ++i) targets[k][i] -= target_shifts[k];
    }
    const double peak = max_magnitude(targets);
    if (std::isinf(peak)) reject("y spans more than the range of float64");
    target_scale = peak > 0 ? binary_scale(peak) : 1;
    for (Index k = 0; k < targets.rows(); ++k) scale(targets[k], 1 / target_scale, n_samples);
  }
  samples = Samples{table, std::make_shared<Matrix<double>>(std::move(targets)), options.loss,
                    options.fit_intercept}
                .reweighted(std::move(weights));

  penalty.groups = read_groups(options.feature_groups, table->n_columns());
  penalty.groups.positive = options.positive;
  require_equal_within_groups(options.penalty_weights, penalty.groups);
  penalty_weights.assign(options.penalty_weights.begin(), options.penalty_weights.end());
  for (Index j = 0; j < length(penalty_weights); ++j) {
    if (!std::isinf(penalty_weights[j])) continue;
    // An empty column has a zero coefficient under any finite weight.
    (*table)[j] = {};
    penalty_weights[j] = 1;
  }
  for (Index j = 0; j < table->n_columns(); ++j) scales.push_back((*table)[j].factor);
  clear_constant_columns(samples, *table);
  if (is_standardized_) standardize(compute_deviations(samples, false), *table);
  build_penalty(*table);
}

ScaledProblem::ScaledProblem(const ScaledProblem& whole, const Fold& fold)
    : penalty(whole.penalty),
      shifts(whole.shifts),
      scales(whole.scales),
      penalty_weights(whole.penalty_weights),
      target_shifts(whole.target_shifts),
      target_scale(whole.target_scale),
      is_standardized_(whole.is_standardized_) {
  samples = fold.to_fit().copy();
  const auto table = std::make_shared<Table>(*samples.table);
  samples.table = table;

  clear_constant_columns(fold.train, *table);
  if (is_standardized_) {
    // Compressed columns give the same deviations from fewer rows, if they were centered.
    const bool is_centered = fold.compressed && fold.train.has_intercept;
    const bool has_same_norms = is_centered || !fold.compressed;
    standardize(compute_deviations(has_same_norms ? samples : fold.train, is_centered),
                *fold.train.table);
  }
  build_penalty(*table);
}

void ScaledProblem::clear_constant_columns(const Samples& train, Table& table) const {
  for (Index j = 0; train.has_intercept && j < table.n_columns(); ++j) {
    if (is_constant_up_to_rounding(train, (*train.table)[j], shifts[j])) table[j] = {};
  }
}

void ScaledProblem::standardize(std::span<const double> deviations, const Table& table) {
  for (Index j = 0; j < length(scales); ++j)
    scales[j] = deviations[j] > 0 ? deviations[j] : table[j].factor;
}

void ScaledProblem::build_penalty(Table& table) {
  constexpr double kMax = std::numeric_limits<double>::max();
  penalty.ridges.resize(penalty.groups.n_groups());
  column_ratios_.resize(scales.size());
  for (Index g = 0; g < penalty.groups.n_groups(); ++g) {
    const Support features = penalty.groups[g];
    // A group's norm needs its columns on one scale, which is that of the largest.
    double group_scale = kMax;
    for (const Atom j : features) group_scale = std::min(group_scale, scales[j]);
    for (const Atom j : features) {
      column_ratios_[j] = group_scale / std::exchange(scales[j], group_scale);
      table[j].factor *= column_ratios_[j];
    }
    const double weight = penalty_weights.empty() ? 1 : penalty_weights[features.front()];
    const double size_factor = std::sqrt(static_cast<double>(features.size()));
    penalty.groups.weights[g] = std::min(size_factor * weight * group_scale, kMax);
    penalty.ridges[g] = std::min(weight * group_scale * group_scale, kMax);
  }
}

LinearFit ScaledProblem::convert_from_whole(LinearFit fit) const {
  for (auto& coefficient : fit.coefficients)
    coefficient.value /= column_ratios_[coefficient.feature];
  return fit;
}

LinearFit ScaledProblem::convert_to_whole(LinearFit fit) const {
  for (auto& coefficient : fit.coefficients)
    coefficient.value *= column_ratios_[coefficient.feature];
  return fit;
}

Strength ScaledProblem::strength(const Samples& fold, double alpha, double l1_ratio) const {
  constexpr double kMost = std::numeric_limits<double>::max();
  const double total = std::min(alpha * fold.total_weight, kMost);
  return {std::min(total * l1_ratio / target_scale, kMost), total * (1 - l1_ratio)};
}

double ScaledProblem::mean_loss(double total, const Samples& own) const {
  const double mean = total / own.total_weight;
  if (own.loss == Loss::Logistic) return mean;
  return 2 * mean / static_cast<double>(own.n_outputs()) * target_scale * target_scale;
}

void ScaledProblem::append(LinearFit fit, LinearFits& fits) const {
  fit.intercepts.resize(samples.n_outputs());
  for (Index k = 0; k < samples.n_outputs(); ++k)
    fit.intercepts[k] = fit.intercepts[k] * target_scale + target_shifts[k];
  std::ranges::sort(fit.coefficients, {},
                    [](const auto& own) { return Index{own.output} << 32 | own.feature; });
  Codes<double>& coefs = fits.coefs;
  Index end = length(coefs.values);
  coefs.indices.resize(end + fit.coefficients.size());
  coefs.values.resize(end + fit.coefficients.size());
  for (const auto& [output, feature, value] : fit.coefficients) {
    const double coefficient = value * (*samples.table)[feature].factor * target_scale;
    if (!std::isfinite(coefficient))
      reject("the coefficient of feature ", feature,
             " is outside the range of float64; rescale X or y");
    fit.intercepts[output] -= coefficient * shifts[feature];
    coefs.indices[end] = static_cast<std::int32_t>(output * samples.n_features() + feature);
    coefs.values[end++] = coefficient;
  }
  const Index row = coefs.n_samples();
  coefs.n_atoms = samples.n_outputs() * samples.n_features();
  coefs.indptr.resize(row + 2);
  coefs.indptr[0] = 0;
  coefs.indptr[row + 1] = end;
  coefs.status.resize(row + 1);
  coefs.status[row] = fit.status;

  // Probabilities do not change if all classes' intercepts do.
  const bool is_multinomial = samples.loss == Loss::Logistic && samples.n_outputs() > 1;
  const double sum = is_multinomial ? std::reduce(fit.intercepts.begin(), fit.intercepts.end()) : 0;
  for (const double intercept : fit.intercepts)
    fits.intercepts.push_back(intercept - sum / static_cast<double>(samples.n_outputs()));
}

}  // namespace sparsecode::SPARSECODE_LEVEL
