#pragma once

#include "linalg/simd.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// How closely a code must be proved optimal.
struct Tolerance {
  /// The error in the optimality conditions, over ‖x‖. A residual this small is an exact fit.
  double conditions;
  /// The relative excess in the objective.
  double objective;
};

/// The rounding error in the inner product of two unit vectors: several standard deviations.
template <class T>
T product_rounding(Index n_features) {
  return kEpsilon<T> * (2 + std::sqrt(static_cast<T>(n_features)) / 4);
}

/// What follows from the type in which the caller gives data and gets codes.
struct Precision {
  template <class Given>
  static constexpr Precision of() {
    return {kEpsilon<Given>, sizeof(Given) == 4 ? Tolerance{1e-4, 5e-4} : Tolerance{1e-9, 5e-7}};
  }

  /// A combination of atoms that is shorter than this, relative to its terms, is the rounding of
  /// the data or of arithmetic in T. Those atoms count as dependent.
  template <class T>
  [[nodiscard]] T resolution(Index n_features) const {
    return static_cast<T>(4 * epsilon) + 2 * product_rounding<T>(n_features);
  }

  /// Whether a residual is below that resolution, so that no atom could lower it.
  template <class T>
  [[nodiscard]] bool is_only_rounding(T squared_error, T squared_norm, Index n_features) const {
    return squared_error <= resolution<T>(n_features) * resolution<T>(n_features) * squared_norm;
  }

  /// Whether a residual is too small to tell from an exact fit.
  [[nodiscard]] bool is_exact_fit(double squared_error, double squared_norm) const {
    return squared_error <= tolerance.conditions * tolerance.conditions * squared_norm;
  }

  double epsilon;
  Tolerance tolerance;
};

/// Storing a code up to this many times its signal's size moves the fit by only the signal's
/// rounding.
inline constexpr double kHarmlessCancellation = 64;

/// The rank is clear if the atoms kept are independent by this many times the resolution. If not,
/// the line between them and the dependent ones is arbitrary, and so is their least-squares fit.
inline constexpr double kClearRankGap = 100;

}  // namespace sparsecode::SPARSECODE_LEVEL
