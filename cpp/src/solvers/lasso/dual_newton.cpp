#include "solvers/lasso/dual_newton.hpp"

#include <numeric>

namespace sparsecode::SPARSECODE_LEVEL {

bool DualNewton::solve(Problem<double>& problem, const Penalty<double>& penalty, Solution& code) {
  problem_ = &problem;
  penalty_ = &penalty;
  regressions_.forget();
  first_l2_ = penalty.l2();
  set_to_residual(present_, code);
  return ascend(code);
}

bool DualNewton::solve_next(Problem<double>& problem, const Penalty<double>& penalty,
                            Solution& code) {
  const double weight = penalty.least_weight();
  const bool goes_on = present_.weight > 0 && weight > 0;
  penalty_ = &penalty;
  if (goes_on) {
    extrapolate_to(weight);
  } else {
    previous_.weight = 0;
  }
  const bool is_solved = goes_on ? ascend(code) : solve(problem, penalty, code);
  present_.weight = is_solved ? weight : 0;
  return is_solved;
}

/// The residual over the weight is nearly linear in the weight's logarithm.
void DualNewton::extrapolate_to(double weight) {
  double reach = 0;
  if (previous_.weight > present_.weight) {
    reach = std::log(present_.weight / weight) / std::log(previous_.weight / present_.weight);
    reach = std::clamp(reach, 0.0, 1.0);
  }
  combine(previous_, reach > 0 ? -reach * weight / previous_.weight : 0, present_,
          (1 + reach) * weight / present_.weight);
  std::swap(previous_, present_);
}

void DualNewton::set_to_residual(Point& point, const Solution& code) {
  point.theta.reserve(problem_->n_features());
  point.correlations.reserve(problem_->n_atoms());
  problem_->design().correlate(
      problem_->residual(code.atoms, code.values.data(), point.theta.data()),
      point.correlations.data());
}

void DualNewton::combine(Point& point, double own_factor, const Point& other, double factor) const {
  for (const auto& [part, size] : {std::pair(&Point::theta, problem_->n_features()),
                                   std::pair(&Point::correlations, problem_->n_atoms())}) {
    (point.*part).reserve(size);
    scale((point.*part).data(), own_factor, size);
    add_scaled((point.*part).data(), factor, (other.*part).data(), size);
  }
}

bool DualNewton::ascend(Solution& code) {
  constexpr int kMaxIterations = 30;
  constexpr OptimalityCriterion kCriterion = {.conditions = 1e-10,
                                              .objective = kDoubleCriterion.objective};
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    solve_piece(code);
    set_to_residual(newton_, code);
    measure_conditions(code);
    const bool is_done = conditions_.satisfies(kCriterion);
    combine(newton_, 1, present_, -1);
    combine(present_, 1, newton_, is_done ? 1 : line_search());
    if (is_done) return true;
  }
  return false;
}

/// How far a correlation lies past the atom's weight, in a direction that it may take.
double DualNewton::excess(Atom atom, double correlation) const {
  return soft_threshold(correlation, penalty_->weights()[atom], penalty_->is_positive());
}

/// The stationary code on the atoms that θ makes active. Its linear term is folded into the signal,
/// which leaves plain ridge regression.
void DualNewton::solve_piece(Solution& code) {
  code.clear();
  shifts_.clear();
  for (Atom j = 0; j < problem_->n_atoms(); ++j) {
    const double correlation = present_.correlations[j];
    if (excess(j, correlation) == 0) continue;
    code.atoms.push_back(j);
    shifts_.push_back(-std::copysign(penalty_->weights()[j], correlation) / penalty_->ridge(j));
  }
  const Index count = length(code.atoms);
  const Index size = problem_->n_features();
  if (count == 0) return;

  const auto stretch = [&](Index i) {
    return 1 / (std::sqrt(first_l2_) * problem_->inverse_norms()[code.atoms[i]]);
  };
  rows_.reserve(count, size);
  for (Index i = 0; i < count; ++i) {
    problem_->design().read(code.atoms[i], rows_[i]);
    scale(rows_[i], stretch(i), size);
  }
  solved_.reserve(count);
  target_.reserve(size);
  regressions_.solve(rows_, code.atoms,
                     problem_->residual(code.atoms, shifts_.data(), target_.data()),
                     penalty_->l2() / first_l2_, problem_->precision(), solved_.data());
  for (Index i = 0; i < count; ++i) code.values.push_back(solved_[i] * stretch(i) + shifts_[i]);
}

void DualNewton::measure_conditions(const Solution& code) {
  const double noise = problem_->noise(std::sqrt(
      std::inner_product(code.values.begin(), code.values.end(), code.values.begin(), 0.0)));
  double objective = squared_norm(newton_.theta.data(), problem_->n_features()) / 2;
  double kkt_residual = 0;
  double excess = 0;
  Index i = 0;
  for (Atom j = 0; j < problem_->n_atoms(); ++j) {
    const double value = i < length(code.atoms) && code.atoms[i] == j ? code.values[i++] : 0;
    const double weight = penalty_->weights()[j];
    const double correlation = newton_.correlations[j];
    double error = penalty_->sign_of(correlation) * correlation - weight;
    if (value != 0) {
      const double ridge = penalty_->ridge(j);
      const bool is_feasible = penalty_->sign_of(value) * value > 0;
      error = is_feasible ? std::abs(correlation - ridge * value - std::copysign(weight, value))
                          : kHuge<double>;
      objective += std::abs(value) * (weight + ridge * std::abs(value) / 2);
    }
    if (error <= -noise) continue;
    kkt_residual = std::max(kkt_residual, error);
    excess += (error + noise) * (error + noise) / penalty_->ridge(j) / 2;
  }
  conditions_ = {kkt_residual, problem_->norm(), bound_gap_by_curvature(excess, objective)};
}

/// Bisects for where the dual stops rising along the move.
double DualNewton::line_search() const {
  const Index size = problem_->n_features();
  const double* move = newton_.theta.data();
  const double initial =
      dot(problem_->signal().values, move, size) - dot(present_.theta.data(), move, size);
  const double curvature = squared_norm(move, size);
  const auto rises_at = [&](double step) {
    double slope = initial - step * curvature;
    for (Atom j = 0; j < problem_->n_atoms(); ++j) {
      const double change = newton_.correlations[j];
      const double past = excess(j, present_.correlations[j] + step * change);
      if (past != 0) slope -= past * change / penalty_->ridge(j);
    }
    return slope > 0;
  };
  if (rises_at(1)) return 1;
  double step = 0.5;
  for (int halving = 2; halving <= 14; ++halving)
    step += std::ldexp(rises_at(step) ? 1 : -1, -halving);
  return step;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
