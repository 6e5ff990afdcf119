#pragma once

#include <numbers>

#include "linalg/ridge.hpp"
#include "solvers/budget.hpp"
#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A code that reweighting no longer moves.
struct FixedPoint {
  double squared_error = 0;
  /// Whether its last step was a ridge regression with a penalty, and was proved.
  bool is_penalised_optimum = false;
};

/// FOCUSS: solve ridge regression over atoms stretched by |c|^(1 − p/2), and repeat. Each round
/// minimises a quadratic bound on the objective. Coefficients that vanish never return.
class Reweighting {
 public:
  using Scalar = double;

  explicit Reweighting(const Focuss& options) : options_(options) {}

  Stop solve(Problem<double>& problem, Solution& code) {
    problem_ = &problem;
    alpha_ =
        options_.alpha > 0 ? options_.alpha * std::pow(problem.signal().scale, options_.p - 2) : 0;
    start(code);
    const Stop stop = iterate(code);
    // Below p = 1 the zero code is always a local minimum, and it may be the better one.
    if (alpha_ > 0 && objective(code) >= problem.squared_norm() / 2) code.clear();
    found_ = {squared_error(code), alpha_ > 0 && is_proved_};
    return stop;
  }

  [[nodiscard]] const FixedPoint& evidence() const { return found_; }

 private:
  static constexpr Index kMaxIterations = 10000;
  static constexpr int kMaxIdleRounds = 5;

  /// Starts near the least-squares code of least norm.
  void start(Solution& code) {
    for (Atom j = 0; j < problem_->n_atoms(); ++j) {
      if (problem_->can_use(j)) code.atoms.push_back(j);
    }
    const Index size = length(code.atoms);
    stretched_.reserve(size, problem_->n_features());
    for (Array<double>* array : {&stretches_, &solved_}) array->reserve(size);
    residual_.reserve(problem_->n_features());
    stretches_.fill(1);
    solve_stretched(code.atoms, 0);
    const double largest = max_magnitude(solved_.data(), size);
    for (Index i = 0; i < size; ++i) {
      // Above p = 1 no coefficient stays at zero. Below it, atoms that tie would stay on a saddle.
      const double tie_break = std::fmod(code.atoms[i] * std::numbers::phi, 1) / 1000;
      code.values.push_back(options_.p > 1 ? std::max(std::abs(solved_[i]), largest / 100)
                                           : solved_[i] * (1 + tie_break));
    }
  }

  /// Reweights until the code is a fixed point, which is to say a stationary one.
  Stop iterate(Solution& code) {
    const bool is_float = problem_->precision().epsilon > kEpsilon<double>;
    const double tolerance = options_.tol.value_or(is_float ? 1e-6 : 1e-10);
    Budget budget(options_.max_iter.value_or(kMaxIterations));
    double least_objective = std::numeric_limits<double>::infinity();
    // The objective only falls, so rounds that do not lower it are moving on rounding alone.
    for (int n_idle = 0; !code.atoms.empty() && n_idle < kMaxIdleRounds;) {
      if (!budget.spend()) return options_.max_iter ? Stop::OutOfBudget : Stop::Stuck;
      const double divisor = find_stretches(code);
      solve_stretched(code.atoms, std::min(alpha_ / divisor / divisor, kHuge<double>));
      if (take_solved(code) <= tolerance) break;
      const double reached = objective(code);
      n_idle = reached < least_objective ? 0 : n_idle + 1;
      least_objective = std::min(least_objective, reached);
    }
    return alpha_ > 0 ? Stop::Finished : Stop::ClosestFit;
  }

  /// Returns the divisor that brought them to about 1.
  double find_stretches(const Solution& code) {
    clear_padding(stretches_.data(), length(code.atoms));
    for (Index i = 0; i < length(code.atoms); ++i)
      stretches_[i] = std::pow(given_size(code, i), 1 - options_.p / 2) /
                      problem_->inverse_norms()[code.atoms[i]];
    return rescale(stretches_.data(), length(code.atoms));
  }

  void solve_stretched(Support atoms, double l2) {
    if (atoms.empty()) return;
    for (Index i = 0; i < length(atoms); ++i) {
      problem_->design().read(atoms[i], stretched_[i]);
      scale(stretched_[i], stretches_[i], problem_->n_features());
    }
    is_proved_ = ridge_solve(stretched_, length(atoms), problem_->signal().values, l2,
                             problem_->precision(), solved_.data());
  }

  /// Undoes the stretches and prunes. Returns the code's relative change.
  double take_solved(Solution& code) {
    const double negligible = std::max(problem_->precision().epsilon, 1e-13);
    double change = 0;
    Index n_kept = 0;
    for (Index i = 0; i < length(code.atoms); ++i) {
      const double value = solved_[i] * stretches_[i];
      if (std::abs(value) <= negligible) continue;
      // Below p = 1, a coefficient that is still shrinking is on its way to zero, however small.
      const double measure = options_.p < 1 ? std::max(std::abs(value), 1e-4) : 1;
      change = std::max(change, std::abs(value - code.values[i]) / measure);
      code.atoms[n_kept] = code.atoms[i];
      code.values[n_kept++] = value;
    }
    code.atoms.resize(n_kept);
    code.values.resize(n_kept);
    return change;
  }

  /// A coefficient's magnitude for its atom as given.
  [[nodiscard]] double given_size(const Solution& code, Index i) const {
    return std::abs(code.values[i]) * problem_->inverse_norms()[code.atoms[i]];
  }

  double objective(const Solution& code) {
    double sum = 0;
    for (Index i = 0; i < length(code.atoms); ++i) sum += std::pow(given_size(code, i), options_.p);
    return alpha_ > 0 ? squared_error(code) / 2 + alpha_ / options_.p * sum : sum;
  }

  double squared_error(const Solution& code) {
    return squared_norm(problem_->residual(code.atoms, code.values.data(), residual_.data()),
                        problem_->n_features());
  }

  const Focuss& options_;
  const Problem<double>* problem_ = nullptr;
  /// In the problem's units.
  double alpha_ = 0;
  Matrix<double> stretched_;
  Array<double> stretches_;
  Array<double> solved_;
  Array<double> residual_;
  bool is_proved_ = true;
  FixedPoint found_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
