// The Lasso's solver on each route. Each ends by looking at every atom.
#pragma once

#include "solvers/lasso/alphas.hpp"
#include "solvers/lasso/careful_lasso.hpp"
#include "solvers/lasso/dual_newton.hpp"
#include "solvers/lasso/gram_lasso.hpp"
#include "solvers/lasso/homotopy.hpp"
#include "solvers/polisher.hpp"
#include "solvers/proximal/coordinate_descent.hpp"
#include "solvers/proximal/fista.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

struct LassoSettings {
  const Lasso& options;
  LassoCertificate certificate;
  /// The first route hands a code of this many atoms over to DenseCodeSolver.
  Index dense_size = std::numeric_limits<Index>::max();

  template <class T>
  [[nodiscard]] Penalty<T> penalty() const {
    return Penalty<T>(options.positive, options.l2);
  }

  template <class T>
  void set_weights(Penalty<T>& penalty, const Problem<T>& problem) const {
    const Alphas alphas(options);
    penalty.set(problem, alphas.factor, alphas.weights);
  }

  /// `max_iter` limits the solver that was chosen, and not the exact descent after another.
  [[nodiscard]] Budget exact_budget() const {
    return Budget(options.solver == LassoSolver::Auto ? options.max_iter : std::nullopt);
  }
};

/// With no guess, the chosen solver first gets near the optimum.
template <class T>
class GramLassoSolver {
 public:
  using Scalar = T;
  static constexpr bool kResumes = true;

  explicit GramLassoSolver(const LassoSettings& settings)
      : GramLassoSolver(settings, Stopping::once(settings.certificate)) {}

  Stop solve(Problem<T>& problem, Solution& code) {
    settings_.set_weights(penalty_, problem);
    return descend(problem, code);
  }

  [[nodiscard]] const GramConditions<T>& evidence() const { return lasso_.evidence(); }

 protected:
  GramLassoSolver(const LassoSettings& settings, const Stopping& stopping)
      : settings_(settings), penalty_(settings.penalty<T>()), lasso_(limited(stopping, settings)) {}

  Stop descend(Problem<T>& problem, Solution& code) {
    lasso_.start(problem, penalty_);
    if (code.atoms.empty() && !approach(problem, code)) return Stop::OutOfBudget;
    if (kIsFirst && length(code.atoms) >= settings_.dense_size) return Stop::Stuck;
    if (!code.atoms.empty()) lasso_.active().adopt(code);
    Budget budget = settings_.exact_budget();
    const Stop stop = lasso_.descend(budget);
    lasso_.active().write(code);
    return stop;
  }

  const LassoSettings& settings_;
  Penalty<T> penalty_;
  GramLasso<T> lasso_;

 private:
  static constexpr bool kIsFirst = std::is_same_v<T, float>;

  static Stopping limited(Stopping stopping, const LassoSettings& settings) {
    if (kIsFirst) stopping.most_atoms = settings.dense_size;
    return stopping;
  }

  /// False if the budget ran out.
  bool approach(Problem<T>& problem, Solution& code) {
    Budget budget(settings_.options.max_iter);
    switch (settings_.options.solver) {
      case LassoSolver::Lars:
        return follow_path(budget, code);
      case LassoSolver::Cd:
        return descent_.approach(problem, penalty_, budget, code);
      case LassoSolver::Fista:
        return fista_.approach(problem, penalty_, budget, code);
      default:
        return true;
    }
  }

  /// The path moves the active set itself, and writes a code only if it is cut short.
  bool follow_path(Budget& budget, Solution& code) {
    GramActiveSet<T>& active = lasso_.active();
    homotopy_.start(active, Homotopy<T>::Slopes::Equal, true);
    while (homotopy_.advance() != Knot::End) {
      if (!budget.spend()) {
        active.write(code);
        return false;
      }
      if (budget.spent() > active.step_limit()) {
        active.settle();
        break;
      }
      homotopy_.turn();
    }
    active.lift_bans();
    return true;
  }

  Homotopy<T> homotopy_;
  CoordinateDescent<T> descent_;
  Fista<T> fista_;
};

/// For double input: finds the support in float, and then the coefficients in double.
class PolishedLassoSolver : GramLassoSolver<float> {
 public:
  using Scalar = float;

  PolishedLassoSolver(const LassoSettings& settings, Polisher polisher)
      : GramLassoSolver(settings, Stopping::for_polishing()), polisher_(std::move(polisher)) {}

  Stop solve(Problem<float>& problem, Solution& code) {
    settings_.set_weights(penalty_, problem);
    if (penalty_.least_weight() < kLeastWeight * problem.norm()) return Stop::Stuck;
    const Stop stop = descend(problem, code);
    if (stop != Stop::Finished) return stop;

    GramActiveSet<float>& active = lasso_.active();
    const auto target = [&](Index i, double value) {
      return active.signs()[i] * penalty_.precise_weight(code.atoms[i]) +
             penalty_.precise_ridge(code.atoms[i]) * value;
    };
    const double moved =
        polisher_.refine(problem, code, target, [&](float* v) { return active.solve(v, v); });
    if (!(moved < problem.norm())) return Stop::Stuck;
    measure_conditions(problem, code, moved);
    return Stop::Finished;
  }

  [[nodiscard]] const PolishedConditions& evidence() const { return conditions_; }

 private:
  /// Below this share of the signal, float cannot tell the support.
  static constexpr float kLeastWeight = 1e-4F;

  /// Float correlations that are below their weights by more than rounding and the refinement's
  /// move are below them for certain. Only the rest are measured in double.
  void measure_conditions(const Problem<float>& problem, const Solution& code, double moved) {
    const GramActiveSet<float>& active = lasso_.active();
    conditions_ = {.keeps_signs = true, .min_weight = penalty_.least_weight()};
    for (Index i = 0; i < active.size(); ++i)
      conditions_.keeps_signs &= code.values[i] * active.signs()[i] > 0;

    const auto margin = static_cast<float>(2 * (problem.noise(active.code_norm()) + moved));
    const auto is_near = [margin, violations = active.violations()](Index at) {
      return violations(at) > -margin;
    };
    bool has_residual = false;
    for_each_where<float>(problem.n_atoms(), is_near, [&](Index index) {
      if (!std::exchange(has_residual, true)) polisher_.find_residual(problem, code);
      const auto atom = static_cast<Atom>(index);
      double correlation = 0;
      polisher_.correlate(problem, {&atom, 1}, &correlation);
      conditions_.worst_violation = std::max(conditions_.worst_violation,
                                             std::abs(correlation) - penalty_.precise_weight(atom));
    });
  }

  Polisher polisher_;
  PolishedConditions conditions_;
};

/// For an elastic net with so many atoms that one at a time is too slow.
class DenseCodeSolver {
 public:
  using Scalar = double;
  static constexpr bool kResumes = true;

  explicit DenseCodeSolver(const LassoSettings& settings)
      : settings_(settings), penalty_(settings.penalty<double>()) {}

  static bool takes(const LassoSettings& settings, const Solution& guess) {
    return length(guess.atoms) >= settings.dense_size;
  }

  Stop solve(Problem<double>& problem, Solution& code) {
    settings_.set_weights(penalty_, problem);
    Solution found = code;
    if (!newton_.solve(problem, penalty_, found)) return Stop::Stuck;
    code = std::move(found);
    return Stop::Finished;
  }

  [[nodiscard]] const OptimalityBounds& evidence() const { return newton_.evidence(); }

 private:
  const LassoSettings& settings_;
  Penalty<double> penalty_;
  DualNewton newton_;
};

class CarefulLassoSolver {
 public:
  using Scalar = double;
  static constexpr bool kResumes = true;

  explicit CarefulLassoSolver(const LassoSettings& settings)
      : settings_(settings), penalty_(settings.penalty<double>()) {}

  Stop solve(Problem<double>& problem, Solution& code) {
    settings_.set_weights(penalty_, problem);
    lasso_.start(problem, penalty_);
    if (!code.atoms.empty()) lasso_.active().adopt(code);
    Budget budget = settings_.exact_budget();
    const Stop stop = lasso_.descend(budget);
    lasso_.active().write(code);
    return stop;
  }

  [[nodiscard]] CarefulActiveSet& evidence() { return lasso_.evidence(); }

 private:
  const LassoSettings& settings_;
  Penalty<double> penalty_;
  CarefulLasso lasso_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
