#include "solvers/duality/verified_solver.hpp"

#include "solvers/duality/loss_model.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// The relative rounding error of an objective.
constexpr double kObjectiveRounding = 1e-14;
/// The limit on the sum of the cubed sizes of all barrier solves. It takes a few seconds.
constexpr double kMaxWork = 400.0 * 400 * 400;

}  // namespace

bool VerifiedSolver::verify_subset(const LinearFit& fit, Strength strength,
                                   std::span<const Index> block_ids, double relative_slack) {
  if (strength.l1 == 0) return false;
  const GapMeasurement measurement =
      measure_duality_gap(problem_, problem_.restrict_fit(fit, strength, block_ids), criterion_);
  return measurement.bounds.satisfies(criterion_) &&
         measurement.dual_shift * problem_.max_norm_per_weight() <= relative_slack * strength.l1;
}

LinearFit VerifiedSolver::verify_or_refine(LinearFit fit, Strength strength) {
  // A logistic score that must grow to 40 gains about 1 in each iteration.
  constexpr int kMaxIterations = 100;
  // A step that only reaches a wall gains nothing, but lets the next one follow it.
  constexpr int kMaxStalls = 2;
  if (has_failed_) {
    fit.status = Status::Unverified;
    return fit;
  }
  int stall_count = 0;
  bool is_solved = measure_all_blocks(fit, strength);
  for (int iteration = 0; !is_solved && iteration < kMaxIterations; ++iteration) {
    const bool has_grown = grow_working_set(fit, strength);
    RestrictedPoint point = problem_.restrict_fit(fit, strength, working_set_);
    work_ += std::pow(point.size(), 3);
    if (point.size() == 0 || work_ > kMaxWork) break;
    const bool has_descended = take_newton_step(point);
    // The model of the squared loss is exact, so repeating a step only removes rounding errors.
    const bool is_inexact = problem_.samples().loss != Loss::Squared;
    fit = point.to_fit(fit.status);
    is_solved = measure_all_blocks(fit, strength);
    stall_count = (has_descended && is_inexact) || has_grown ? 0 : stall_count + 1;
    if (stall_count == kMaxStalls) break;
  }
  has_failed_ = !is_solved;
  fit.status = is_solved ? Status::Solved : Status::Unverified;
  return fit;
}

bool VerifiedSolver::measure_all_blocks(const LinearFit& fit, Strength strength) {
  const RestrictedPoint point = problem_.restrict_fit(fit, strength, problem_.list_all_blocks());
  measurement_ = measure_duality_gap(problem_, point, criterion_);
  return measurement_.bounds.satisfies(criterion_);
}

/// Adds the nonzero blocks of `fit`, and the worst violators. Returns whether any was new.
bool VerifiedSolver::grow_working_set(const LinearFit& fit, Strength strength) {
  constexpr Index kMinAdded = 16;
  const Index previous_size = length(working_set_);
  const auto add_block = [&](Index id) {
    if (std::ranges::find(working_set_, id) == working_set_.end()) working_set_.push_back(id);
  };
  const RestrictedPoint point = problem_.restrict_fit(fit, strength, problem_.list_all_blocks());
  for (const PenaltyBlock& block : point.blocks) {
    if (block.id >= 0 && point.compute_block_norm(block) > 0) add_block(block.id);
  }
  const Index max_size = length(working_set_) + std::max(kMinAdded, length(working_set_) / 2);
  for (const Index id : measurement_.violators) {
    if (length(working_set_) < max_size) add_block(id);
  }
  return length(working_set_) > previous_size;
}

/// Returns whether the objective fell by more than its rounding error.
bool VerifiedSolver::take_newton_step(RestrictedPoint& point) {
  const LossModel<DoubleDouble> loss(problem_, point);
  ++newton_step_count_;
  model_.loss = loss.loss();
  model_.correlations = loss.correlate_columns(point.variables, loss.residuals());
  model_.hessian.reserve(point.size(), point.size());
  if (problem_.samples().loss != Loss::Squared) hessian_size_ = 0;
  for (Index& i = hessian_size_; i < point.size(); ++i) {
    const auto row = loss.compute_hessian_row(std::span(point.variables).first(i + 1));
    for (Index j = 0; j <= i; ++j) model_.hessian[i][j] = model_.hessian[j][i] = row[j];
  }

  const double objective = loss.loss() + point.compute_penalty();
  RestrictedPoint target = point;
  target.values = minimize_with_barrier(model_, point);
  double reached = compute_objective(target);
  // Rounding coefficients that cancel may raise the objective, within what the gap then accepts.
  if (reached <= objective + criterion_.get_max_violation(objective)) {
    point = std::move(target);
  } else {
    reached = search_line(point, target.values, objective);
  }
  return reached < objective * (1 - kObjectiveRounding);
}

/// Moves `point` toward `target`, and returns its objective. Unlike backtracking, this ends close
/// to a steep wall, such as an outlying row's logistic loss, so that the next model includes it.
double VerifiedSolver::search_line(RestrictedPoint& point, const std::vector<double>& target,
                                   double objective) const {
  const std::vector<double> start = point.values;
  RestrictedPoint candidate = point;
  double step_size = 0;
  for (int bit = 1; bit <= std::numeric_limits<double>::digits; ++bit) {
    const double next_size = step_size + std::ldexp(1, -bit);
    for (Index j = 0; j < point.size(); ++j)
      candidate.values[j] = std::lerp(start[j], target[j], next_size);
    const double reached = compute_objective(candidate);
    if (!(reached <= objective * (1 + kObjectiveRounding))) continue;
    point.values = candidate.values;
    step_size = next_size;
    objective = std::min(objective, reached);
  }
  return objective;
}

double VerifiedSolver::compute_objective(const RestrictedPoint& point) const {
  return LossModel<DoubleDouble>(problem_, point).loss() + point.compute_penalty();
}

}  // namespace sparsecode::SPARSECODE_LEVEL
