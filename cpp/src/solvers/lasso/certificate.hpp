#pragma once

#include "solvers/active_set/careful_active_set.hpp"
#include "solvers/active_set/gram_active_set.hpp"
#include "solvers/optimality/criterion.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The optimality conditions as inner products show them.
template <class T>
struct GramConditions {
  GramActiveSet<T>* active = nullptr;
  /// A bound on the error in any condition, rounding included.
  T error = 0;
  /// Among the atoms outside the code. It is negative if all have room to spare.
  T worst_violation = 0;
};

/// The same, measured in double once a float code has been made stationary there.
struct PolishedConditions {
  bool keeps_signs = false;
  double worst_violation = 0;
  double min_weight = 0;
};

/// The same for one signal in each lane, in the caller's units.
struct LaneConditions {
  Vec<double> error;
  Vec<double> signal_norm;
  /// ‖c‖₁.
  Vec<double> code_size;
  /// From inner products, so it can cancel.
  Vec<double> objective;
};

/// What an error in those conditions can cost, for any signal over one dictionary.
struct ErrorSensitivity {
  double least_weight = kHuge<double>;
  /// It moves the fit by at most this many times its size. There is no bound over dependent atoms.
  double of_fit = std::numeric_limits<double>::infinity();
  /// A move of this share of the signal is only the data's rounding.
  double negligible = 0;
};

/// Applies the OptimalityCriterion to each Lasso solver's evidence. The KKT conditions are that
/// each active atom's correlation with the residual, less its ridge term, equals sign·weight, and
/// that no other atom's exceeds its weight.
struct LassoCertificate {
  OptimalityCriterion criterion;

  template <class T>
  [[nodiscard]] bool holds(const Problem<T>& problem, const GramConditions<T>& found) const {
    const auto& [active, error, worst_violation] = found;
    if (!criterion.accepts_residual<double>(error, problem.norm())) return false;
    if (criterion.accepts_gap(bound_gap_by_weight<double>(error, active->penalty().least_weight())))
      return true;
    // Otherwise the excess is quadratic in the error, on the atoms that might be in the code.
    const T least_objective = active->squared_error() / 2 + active->penalty_value() -
                              error * (problem.norm() + active->code_norm());
    if (!(least_objective > 0)) return false;
    const T inverse_trace = worst_violation < -error
                                ? active->factor().inverse_trace()
                                : active->inverse_trace_with_near_violators(error);
    return criterion.accepts_gap(
        bound_gap_by_curvature<double>(error * error * inverse_trace, least_objective));
  }

  [[nodiscard]] bool holds(const Problem<float>& problem, const PolishedConditions& found) const {
    return found.keeps_signs &&
           criterion.accepts<double>(
               found.worst_violation, problem.norm(),
               bound_gap_by_weight(found.worst_violation, found.min_weight)) != 0;
  }

  [[nodiscard]] bool holds(const Problem<double>& /*problem*/,
                           const OptimalityBounds& bounds) const {
    return bounds.satisfies(criterion);
  }

  /// A code that rounding could spoil when it is stored is left to a route that tests for that.
  [[nodiscard]] Mask<double> holds(const ErrorSensitivity& sensitivity,
                                   const LaneConditions& found) const {
    const auto& [error, norm, code_size, reached] = found;
    const Vec<double> shift = error * sensitivity.of_fit;
    // The third bound is for an exact fit, whose objective has no relative accuracy.
    const Mask<double> has_small_gap =
        criterion.accepts_gap(bound_gap_by_weight(error, splat(sensitivity.least_weight))) |
        criterion.accepts_gap(
            bound_gap_by_curvature(shift * shift, reached - error * (norm + code_size))) |
        (shift <= sensitivity.negligible * norm);
    return criterion.accepts_residual(error, norm) & has_small_gap &
           (norm < std::sqrt(kHuge<double>)) & (code_size <= kHarmlessCancellation * norm);
  }

  /// On a basis the residual is the exact projection, so the gap is only the rounding of the fit,
  /// unless an atom was skipped as dependent. With no penalty, an exact fit leaves nothing to
  /// prove.
  [[nodiscard]] bool holds(const Problem<double>& problem, CarefulActiveSet& active) const {
    if (active.has_arbitrary_rank()) return false;
    const Penalty<double>& penalty = active.penalty();
    const double objective = active.squared_error() / 2 + active.penalty_value();
    if (penalty.least_weight() == 0 && !penalty.has_ridge()) {
      // Positive coefficients cannot cancel the entries that dominate.
      return penalty.is_positive() ||
             problem.precision().is_exact_fit(2 * objective, problem.squared_norm()) ||
             !active.has_skipped_dominated_atom();
    }
    return criterion.accepts_gap(
               bound_gap_by_curvature(std::pow(problem.noise(0), 2), objective)) &&
           !active.has_skipped_dominated_atom();
  }
};

}  // namespace sparsecode::SPARSECODE_LEVEL
