#include "batch/routes.hpp"
#include "coders/definition.hpp"
#include "solvers/linear/reweighting.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <>
struct Definition<Focuss> {
  static constexpr Abilities kAbilities = {};

  /// A fixed point of the reweighting is stationary, if the regression that found it was sound.
  /// With no penalty it must be an exact fit.
  struct Certificate {
    static bool holds(const Problem<double>& problem, const FixedPoint& found) {
      return found.is_penalised_optimum ||
             problem.precision().is_exact_fit(found.squared_error, problem.squared_norm());
    }
  };

  static void check(const Focuss& options, const Request& /*request*/) {
    check_limits(options.tol, options.max_iter);
    if (!(options.p > 0 && options.p <= 2))
      reject("p must be above 0 and at most 2, got ", options.p);
    require_non_negative("alpha", options.alpha);
  }

  static Objective objective(const Focuss& options) {
    if (options.alpha == 0) return {.max_squared_error = 0};
    const auto penalty = [options](const CodeView& code) {
      return options.alpha / options.p * code.sum_of_powers(options.p);
    };
    return {.penalty = penalty, .strength = {"alpha", options.alpha}};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Focuss& options) {
    if (const auto exact = exact_equivalent(options)) return SPARSECODE_LEVEL::code(job, *exact);
    return code_by_routes<OnAtoms<Reweighting>>(job, options, Certificate{});
  }

 private:
  /// Reweighting crawls at p = 1, and has nothing to do at 2.
  static std::optional<Coder> exact_equivalent(const Focuss& options) {
    const auto& [p, alpha, tol, max_iter] = options;
    if (p == 2 && alpha > 0) return Ridge{alpha};
    if (p == 1 && alpha > 0) return Lasso{.alpha = alpha, .tol = tol, .max_iter = max_iter};
    if (p == 1) return BasisPursuit{.tol = tol, .max_iter = max_iter};
    return std::nullopt;
  }
};

template const CoderEntry<Focuss>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
