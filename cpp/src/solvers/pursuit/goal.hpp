// When a pursuit should stop, and the test that it did.
#pragma once

#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

enum class PickRule : std::uint8_t {
  /// The largest correlation.
  Correlation,
  /// The largest positive correlation, with a non-negative fit.
  Positive,
  /// The largest fall in the error.
  LeastSquares,
};

/// A fit whose residual was worked out from the atoms.
struct MeasuredFit {
  Index n_picks = 0;
  double squared_error = 0;
  /// Whether no further atom could lower the error.
  bool is_least_squares = false;

  /// Whether that is so, or the fit is exact.
  [[nodiscard]] bool is_final(const Problem<double>& problem) const {
    return is_least_squares || problem.precision().is_only_rounding(
                                   squared_error, problem.squared_norm(), problem.n_features());
  }
};

struct Goal {
  Goal(std::optional<Index> n_nonzero, std::optional<double> max_squared_error, Index n_features,
       PickRule rule = PickRule::Correlation)
      : max_picks(n_nonzero.value_or(max_squared_error ? kUnlimited
                                                       : std::max<Index>(1, n_features / 10))),
        max_squared_error(max_squared_error),
        rule(rule) {}

  /// The bound on ‖r‖² in the problem's units, summed over a set. It is negative if there is none.
  template <class T>
  [[nodiscard]] T bound(const Problem<T>& problem) const {
    const double scale = problem.signal().scale;
    const auto count = static_cast<double>(problem.n_signals());
    return max_squared_error ? static_cast<T>(std::min<double>(
                                   *max_squared_error / scale / scale * count, kHuge<T>))
                             : -problem.squared_norm();
  }

  [[nodiscard]] bool is_met(const Problem<double>& problem, const MeasuredFit& fit) const {
    return fit.n_picks >= max_picks || fit.is_final(problem) ||
           fit.squared_error <= bound(problem) * (1 + 4 * problem.rounding());
  }

  /// For choosing how to work. Under a bound on the error alone, it is a guess.
  [[nodiscard]] Index likely_picks() const {
    constexpr Index kMostLikely = 1024;
    return max_picks == kUnlimited ? 16 : std::min(max_picks, kMostLikely);
  }

  static constexpr Index kUnlimited = std::numeric_limits<Index>::max();

  Index max_picks;
  std::optional<double> max_squared_error;
  PickRule rule;
};

/// A correlation from Gram rows must exceed its rounding error this many times to be picked by.
inline constexpr int kPickMargin = 32;

template <class T>
T least_clear_pick(const Problem<T>& problem) {
  return std::max(kPickMargin * problem.noise(problem.norm()),
                  problem.resolution() * problem.norm());
}

/// A fit that is known from inner products alone.
template <class T>
struct InferredFit {
  /// As ‖x‖² less the part explained, which can cancel.
  T squared_error = 0;
  T previous_squared_error = kHuge<T>;
  T weakest_pick = kHuge<T>;
  T code_norm = 0;
  /// Of the picked atoms' Gram matrix.
  T inverse_trace = 0;
  /// Inner products cannot show this, so it is measured where they allow it.
  bool is_exact = false;
  /// Where either error was measured too, the rounding that it has left.
  T measured_noise = kHuge<T>;
  T previous_measured_noise = kHuge<T>;

  /// The rounding error in `squared_error`.
  [[nodiscard]] T error_noise(const Problem<T>& problem) const {
    return problem.noise(code_norm) * (problem.norm() + code_norm) / 2;
  }

  [[nodiscard]] bool may_be_exact(const Problem<T>& problem) const {
    return squared_error <= 2 * error_noise(problem);
  }

  void record(T correlation, T new_squared_error) {
    weakest_pick = std::min(weakest_pick, std::abs(correlation));
    previous_squared_error = std::exchange(squared_error, new_squared_error);
    previous_measured_noise = std::exchange(measured_noise, kHuge<T>);
  }

  [[nodiscard]] bool has_clear_picks(const Problem<T>& problem) const {
    return weakest_pick > kPickMargin * problem.noise(code_norm);
  }

  /// By how much rounding in the coefficients can raise the squared error.
  [[nodiscard]] T excess(const Problem<T>& problem) const {
    return problem.noise(code_norm) * problem.noise(code_norm) * inverse_trace;
  }

  [[nodiscard]] bool is_accurate(const Problem<T>& problem) const {
    constexpr T kRelativeExcess = sizeof(T) == 4 ? T{1e-4F} : static_cast<T>(1e-10);
    return excess(problem) <= kRelativeExcess * (squared_error - error_noise(problem));
  }
};

/// The pursuits' test: each pick stood clear of rounding, the pursuit stopped at the right step,
/// and rounding has not spoilt the fit.
struct PursuitCertificate {
  Goal goal;

  template <class T>
  [[nodiscard]] bool holds(const Problem<T>& problem, const InferredFit<T>& fit) const {
    const T bound = goal.bound(problem);
    const T noise = fit.error_noise(problem);
    if (!fit.has_clear_picks(problem) ||
        !(fit.previous_squared_error - bound > std::min(noise, fit.previous_measured_noise)))
      return false;
    return fit.is_exact ||
           (std::abs(fit.squared_error - bound) > std::min(noise, fit.measured_noise) &&
            fit.is_accurate(problem));
  }

  [[nodiscard]] bool holds(const Problem<double>& problem, const MeasuredFit& fit) const {
    return goal.is_met(problem, fit);
  }
};

}  // namespace sparsecode::SPARSECODE_LEVEL
