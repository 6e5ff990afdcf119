// The acceptance rule of every convex coder, path and regression.
#pragma once

#include <optional>

#include "linalg/precision.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// An upper bound, gap / objective, on the relative excess of the objective over its minimum. It is
/// kept as a fraction so that testing it needs no division. V is a scalar, or one signal per lane.
template <class V>
struct GapBound {
  V gap;
  V objective;
};

/// The first-order bound. If each KKT violation is at most `violation` / `weight` of its penalty
/// weight, convexity bounds the gap by that fraction of the penalty at the point and at the
/// optimum.
template <class V>
GapBound<V> bound_gap_by_weight(V violation, V weight) {
  return {2 * violation, weight};
}

/// The second-order bound, from the squared Newton decrement gᵀ·H⁻¹·g of the violations g. The gap
/// is half of that; the remaining factor of 4 covers the rounding of H⁻¹ and of the stored code.
template <class V>
GapBound<V> bound_gap_by_curvature(V squared_decrement, V objective) {
  return {2 * squared_decrement, objective};
}

/// A point is accepted if its KKT residual is small relative to the signal, and some GapBound is
/// small. The arguments must include their own rounding errors: the rule makes no allowance for
/// them.
struct OptimalityCriterion {
  static constexpr OptimalityCriterion from_tolerance(Tolerance tolerance) {
    return {tolerance.conditions, tolerance.objective};
  }

  /// A caller's `tol` replaces the whole rule by a bound on the KKT residual.
  static constexpr OptimalityCriterion from_option(std::optional<double> tol, Tolerance tolerance) {
    return tol ? OptimalityCriterion{.conditions = tol} : from_tolerance(tolerance);
  }

  /// `kkt_residual` is the largest violation of a unit atom's condition.
  template <class V>
  [[nodiscard]] auto accepts_residual(V kkt_residual, V signal_norm) const {
    return kkt_residual <= conditions.value_or(kHuge<double>) * signal_norm;
  }

  template <class V>
  [[nodiscard]] auto accepts_gap(const GapBound<V>& bound) const {
    const auto always = V{} == 0;
    return objective ? bound.gap <= 2 * *objective * bound.objective : always;
  }

  template <class V>
  [[nodiscard]] auto accepts(V kkt_residual, V signal_norm, const GapBound<V>& bound) const {
    return accepts_residual(kkt_residual, signal_norm) & accepts_gap(bound);
  }

  /// The largest violation that the first-order bound accepts under a penalty `weight`. Solvers
  /// derive their stopping rules from it.
  [[nodiscard]] double get_max_violation(double weight) const {
    return objective ? *objective * weight : kHuge<double>;
  }

  /// The same under both parts of the rule.
  [[nodiscard]] double get_max_violation(double weight, double signal_norm) const {
    return std::min(get_max_violation(weight), conditions.value_or(kHuge<double>) * signal_norm);
  }

  /// The largest KKT residual, relative to ‖x‖. It is not tested if absent.
  std::optional<double> conditions = std::nullopt;
  /// Half of the largest relative gap. It is not tested if absent.
  std::optional<double> objective = std::nullopt;
};

/// For problems that are posed in double, whatever the caller's type.
inline constexpr auto kDoubleCriterion =
    OptimalityCriterion::from_tolerance(Precision::of<double>().tolerance);

/// The arguments of OptimalityCriterion::accepts. By default nothing is proved.
struct OptimalityBounds {
  [[nodiscard]] bool satisfies(const OptimalityCriterion& criterion) const {
    return criterion.accepts(kkt_residual, signal_norm, gap) != 0;
  }

  double kkt_residual = 0;
  double signal_norm = 0;
  GapBound<double> gap = {kHuge<double>, 0};
};

}  // namespace sparsecode::SPARSECODE_LEVEL
