#include "solvers/duality/duality_gap.hpp"

#include "linalg/semidefinite_cholesky.hpp"
#include "solvers/duality/loss_model.hpp"
#include "solvers/penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Builds a dual point θ from the residual r, in the scalar S.
///
/// With e the distance of Xᵀθ from the penalty's subdifferential, the gap is at most
///   fenchel_gap(r, θ) + 2·max(‖e_g‖ / weight_g)·objective + Σ ‖e_g‖² / (2·ridge_g),
/// where each block may split its e between the last two terms. Where the weight is too small for
/// that, as for an intercept or beside an outlying row, the variable is *projected*: θ takes the
/// Newton step that makes its e zero, at a cost to the first term.
template <class S>
class DualPoint {
 public:
  DualPoint(const ConvexProblem& problem, const RestrictedPoint& point,
            const OptimalityCriterion& criterion)
      : problem_(problem),
        point_(point),
        criterion_(criterion),
        model_(problem, point),
        objective_(model_.loss() + point.compute_penalty()),
        dual_(model_.residuals().copy()),
        projected_index_(point.size(), -1),
        errors_(point.size()) {
    const Samples& samples = problem.samples();
    double squared_terms = std::pow(problem.target_norm(), 2);
    for (Index j = 0; j < point.size(); ++j)
      squared_terms += std::pow(point.values[j] * point.variables[j].column_norm, 2);
    const double relative_epsilon = double{kEpsilon<S>} / kEpsilon<double>;
    relative_rounding_ = product_rounding<double>(samples.n_rows()) * relative_epsilon;
    data_rounding_ = product_rounding<double>(samples.n_rows()) *
                     compute_dual_norm([&](Index k, Index i) { return double{dual_[k][i]}; });
    correlation_rounding_ = data_rounding_ * relative_epsilon;
    storage_rounding_ = product_rounding<double>(point.size()) * std::sqrt(squared_terms);
    // Shifting or normalizing the caller's columns has rounded them once already.
    score_rounding_ =
        storage_rounding_ * relative_epsilon + kEpsilon<double> / 2 * std::sqrt(squared_terms);
  }

  GapMeasurement measure() {
    if (objective_ <= problem_.exact_fit_objective()) {
      // The minimum is about zero, so the gap has no relative accuracy, and the objective bounds
      // it.
      correlations_ = model_.correlate_columns(point_.variables, dual_);
      OptimalityBounds bounds = bound_gap().bounds;
      bounds.gap = {0, objective_};
      if (bounds.satisfies(criterion_)) return {bounds};
    }
    for (const PenaltyBlock& block : point_.blocks) {
      for (Index j = block.begin; block.is_unconstrained() && j < block.end; ++j) project(j, 0);
    }
    GapMeasurement result;
    for (int round = 0; round < kMaxRounds; ++round) {
      if (!correct_dual()) break;
      correlations_ = model_.correlate_columns(point_.variables, dual_);
      result = bound_gap();
      if (result.bounds.satisfies(criterion_) || !project_weak_blocks()) break;
    }
    result.violators = std::move(violators_);
    return result;
  }

 private:
  static constexpr int kMaxRounds = 6;
  /// Factoring this many takes a few seconds.
  static constexpr Index kMaxProjected = std::is_same_v<S, double> ? 4096 : 1024;

  /// Returns the norm of the dual vector `get_entry(output, row)`, which bounds its correlation
  /// with a unit column.
  template <class GetEntry>
  [[nodiscard]] double compute_dual_norm(GetEntry get_entry) const {
    double sum = 0;
    for (Index k = 0; k < dual_.rows(); ++k) {
      const double* weights = problem_.get_weights(k);
#pragma omp simd reduction(+ : sum)
      for (Index i = 0; i < dual_.cols(); ++i)
        sum += weights[i] > 0 ? std::pow(get_entry(k, i), 2) / weights[i] : 0;
    }
    return std::sqrt(sum);
  }

  /// `subgradient` is the value that the variable's correlation must take.
  void project(Index j, S subgradient) {
    if (projected_index_[j] >= 0 || length(projected_) == kMaxProjected) return;
    projected_index_[j] = length(projected_);
    projected_.push_back(point_.variables[j]);
    subgradients_.push_back(subgradient);
  }

  /// Nonzero blocks go first, since until then the correlations of the others are unreliable.
  /// Returns false if there is nothing to add.
  bool project_weak_blocks() {
    const Index previous_count = length(projected_);
    for (const bool is_zero : {false, true}) {
      for (const PenaltyBlock* block : weak_blocks_) {
        for (Index j = block->begin; j < block->end; ++j) {
          if ((point_.values[j] == 0) == is_zero) project(j, correlations_[j] - errors_[j]);
        }
      }
      if (length(projected_) > previous_count) return true;
    }
    return false;
  }

  /// Also updates projected_roundings_. They follow the terms of each correlation, which are far
  /// below the norms where a class is separated or absent.
  std::vector<S> compute_projected_errors() {
    std::vector<S> errors = model_.correlate_columns(projected_, dual_);
    projected_roundings_.resize(projected_.size());
    for (Index i = 0; i < length(errors); ++i) {
      errors[i] -= subgradients_[i];
      const double terms = model_.sum_term_magnitudes(projected_[i], dual_);
      projected_roundings_[i] = std::max(projected_roundings_[i], relative_rounding_ * terms);
    }
    return errors;
  }

  /// Whether a projected variable's error is only the rounding of its correlation.
  [[nodiscard]] bool is_converged(Index i, S error) const {
    return std::abs(double{error}) <= projected_roundings_[i];
  }

  /// Solves for θ by iterative refinement. Returns false unless θ is then in the dual's domain.
  bool correct_dual() {
    constexpr int kMaxRefinements = 8;
    constexpr int kMaxClippings = 12;
    for (int clipping = 0; clipping < kMaxClippings; ++clipping) {
      while (factor_.size() < length(projected_))
        factor_.append(
            model_.compute_hessian_row(std::span(projected_).first(factor_.size() + 1)).data());
      for (int refinement = 0; refinement < kMaxRefinements; ++refinement) {
        const std::vector<S> errors = compute_projected_errors();
        bool has_converged = true;
        for (Index i = 0; i < length(errors); ++i)
          has_converged &= factor_.is_dependent(i) || is_converged(i, errors[i]);
        if (has_converged) break;
        Matrix<S> step = model_.combine_columns(projected_, factor_.solve(errors).data());
        model_.apply_hessian(step);
        for (Index k = 0; k < step.rows(); ++k) {
          for (Index i = 0; i < step.cols(); ++i) dual_[k][i] -= step[k][i];
        }
      }
      if (model_.clip_infeasible_probabilities(dual_)) return true;
      dual_ = model_.residuals().copy();
      factor_.clear();
      projected_roundings_.clear();
    }
    return false;
  }

  GapMeasurement bound_gap() {
    // The exact projection lies this far from θ, because the correlations are rounded.
    const double hidden_shift = 2 * factor_.estimate_max_solution_norm(projected_roundings_);
    const double shift = std::sqrt(2 * model_.compute_fenchel_gap(dual_));
    GapMeasurement result{.dual_shift = shift + hidden_shift + 2 * storage_rounding_};

    double gap = std::pow(shift + hidden_shift + score_rounding_, 2) / 2;
    double max_relative_violation = 0;
    std::vector<std::pair<double, Index>> violators;
    weak_blocks_.clear();
    for (const PenaltyBlock& block : point_.blocks) {
      const double violation = measure_violation(block, correlation_rounding_ + hidden_shift);
      const double weight = block.weight + block.l1;
      const double covered =
          std::min(violation, kWeightFraction * criterion_.get_max_violation(weight));
      if (covered > 0) max_relative_violation = std::max(max_relative_violation, covered / weight);
      if (violation <= covered) continue;
      const double ridge_gap = std::pow(violation - covered, 2) / (2 * block.ridge);
      gap += block.ridge > 0 ? ridge_gap : kHuge<double>;
      const auto block_count = static_cast<double>(point_.blocks.size());
      if (block.ridge > 0 &&
          criterion_.accepts_gap<double>({ridge_gap * block_count / kRidgeFraction, objective_}))
        continue;
      weak_blocks_.push_back(&block);
      if (block.id >= 0 && point_.compute_block_norm(block) == 0)
        violators.emplace_back(-violation / point_.variables[block.begin].column_norm, block.id);
    }
    gap += bound_gap_by_weight(max_relative_violation, 1.0).gap * objective_;

    for (Index j = 0; j < point_.size(); ++j) {
      result.bounds.kkt_residual =
          std::max(result.bounds.kkt_residual,
                   std::abs(double{errors_[j]}) / point_.variables[j].column_norm);
    }
    // Storing coefficients that cancel disturbs the conditions, and the gap bounds what that costs.
    const double distance = compute_dual_norm(
        [&](Index k, Index i) { return double{dual_[k][i] - model_.residuals()[k][i]}; });
    result.bounds.kkt_residual += std::max(0.0, distance - storage_rounding_);
    result.bounds.signal_norm = problem_.target_norm();
    result.bounds.gap = {std::max(0.0, gap - problem_.negligible_gap()), objective_};
    if (std::isnan(gap)) result.bounds.gap = {kHuge<double>, 0};
    std::ranges::sort(violators);
    for (const auto& [rank, id] : violators) violators_.push_back(id);
    return result;
  }

  /// Writes the block's errors_, and returns a bound on their norm at the exact projection. A unit
  /// column's correlation is uncertain by `margin`.
  double measure_violation(const PenaltyBlock& block, double margin) {
    const double norm = point_.compute_block_norm(block);
    const double slope = block.ridge + (norm > 0 ? block.weight / norm : 0);
    bool has_projected = false;
    double squared_error = 0;
    double squared_bound = 0;
    for (Index j = block.begin; j < block.end; ++j) {
      const double value = point_.values[j];
      const double uncertainty = margin * point_.variables[j].column_norm;
      const S smooth = correlations_[j] - slope * value - std::copysign(block.l1, value);
      const double correlation{correlations_[j]};
      const double excess = soft_threshold(correlation, block.l1, block.is_positive);
      const double directed = block.is_positive ? correlation : std::abs(correlation);
      errors_[j] = value != 0 ? smooth : excess;
      squared_error += excess * excess;
      squared_bound += std::pow(value != 0 ? std::abs(double{smooth}) + uncertainty
                                           : std::max(0.0, directed + uncertainty - block.l1),
                                2);
      has_projected |= projected_index_[j] >= 0;
    }
    if (norm == 0 && squared_error > 0) {
      // The subdifferential at zero is a ball, whose radius is the weight.
      const double outside = std::max(0.0, 1 - block.weight / std::sqrt(squared_error));
      for (Index j = block.begin; j < block.end; ++j) errors_[j] = errors_[j] * outside;
    }
    if (has_projected) return measure_projected_violation(block, margin);
    return std::max(0.0, std::sqrt(squared_bound) - (norm > 0 ? 0 : block.weight));
  }

  /// A projected variable has no violation, unless its column depends on the others. It is then
  /// exempt only as far as θ is exactly feasible for a column within the data's own rounding.
  double measure_projected_violation(const PenaltyBlock& block, double margin) {
    constexpr double kDataRoundingMultiple = 8;
    double squared_bound = 0;
    for (Index j = block.begin; j < block.end; ++j) {
      const Index i = projected_index_[j];
      const Variable& variable = point_.variables[j];
      if (i < 0) {
        const double slack = point_.values[j] == 0 ? get_slack(block, j) : 0;
        squared_bound += std::pow(
            std::max(0.0, std::abs(double{errors_[j]}) + margin * variable.column_norm - slack), 2);
        continue;
      }
      errors_[j] = correlations_[j] - subgradients_[i];
      if (!factor_.is_dependent(i) && is_converged(i, errors_[j])) continue;
      const double exemption =
          kDataRoundingMultiple * data_rounding_ *
          problem_.samples().compute_typical_norm(problem_.get_column(variable));
      const double error = std::abs(double{errors_[j]}) + projected_roundings_[i];
      squared_bound += std::pow(std::max(0.0, error - exemption), 2);
    }
    return std::sqrt(squared_bound);
  }

  /// How far the correlation of a coefficient at zero may move before l1 and its bound release it.
  [[nodiscard]] double get_slack(const PenaltyBlock& block, Index j) const {
    const double correlation{correlations_[j]};
    return std::max(0.0, block.l1 - (block.is_positive ? correlation : std::abs(correlation)));
  }

  /// The fractions of the accepted gap that the weights' and the ridges' terms may take.
  static constexpr double kWeightFraction = 0.6;
  static constexpr double kRidgeFraction = 0.2;

  const ConvexProblem& problem_;
  const RestrictedPoint& point_;
  const OptimalityCriterion& criterion_;
  LossModel<S> model_;
  double objective_;
  Matrix<S> dual_;

  /// The rounding error of an inner product in S, relative to the magnitudes of its terms.
  double relative_rounding_ = 0;
  // Rounding errors, as norms of scores or as correlations of a unit column.
  /// Of a correlation, from storing the column in double, and from computing it in S.
  double data_rounding_ = 0;
  double correlation_rounding_ = 0;
  /// Of the scores, from storing the coefficients in double, and from computing them in S.
  double storage_rounding_ = 0;
  double score_rounding_ = 0;

  // One entry per projected variable.
  std::vector<Variable> projected_;
  std::vector<S> subgradients_;
  std::vector<double> projected_roundings_;
  SemidefiniteCholesky<S> factor_;
  // One entry per variable.
  std::vector<Index> projected_index_;
  std::vector<S> correlations_;
  std::vector<S> errors_;
  /// The blocks whose violation neither their weight nor their ridge covers.
  std::vector<const PenaltyBlock*> weak_blocks_;
  /// Of all rounds, as projecting a block removes its violation.
  std::vector<Index> violators_;
};

}  // namespace

GapMeasurement measure_duality_gap(const ConvexProblem& problem, const RestrictedPoint& point,
                                   const OptimalityCriterion& criterion) {
  GapMeasurement result = DualPoint<double>(problem, point, criterion).measure();
  if (result.bounds.satisfies(criterion)) return result;
  return DualPoint<DoubleDouble>(problem, point, criterion).measure();
}

}  // namespace sparsecode::SPARSECODE_LEVEL
