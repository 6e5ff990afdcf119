#include "solvers/lasso/basis_pursuit.hpp"

#include "batch/routes.hpp"
#include "coders/definition.hpp"
#include "coders/occlusion.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <>
struct Definition<BasisPursuit> {
  static constexpr Abilities kAbilities = kAnyDesign;

  /// Among codes of its own error, a certified Lasso has the least ‖c‖₁. What is left to test is
  /// that this error is the one asked for.
  struct Certificate {
    static bool holds(const Problem<double>& /*problem*/, const ErrorGap& gap) {
      return gap.size <= gap.rounding;
    }
  };

  static void check(const BasisPursuit& options, const Request& request) {
    check_limits(options.tol, options.max_iter);
    require_non_negative("max_squared_error", options.max_squared_error);
    if (options.solver == BasisPursuitSolver::Admm && !admm_applies(options, request.restrictions))
      reject("solver 'admm' is only for occlusion (an identity block), with max_squared_error = 0");
  }

  static Objective objective(const BasisPursuit& options) {
    return {.max_squared_error = options.max_squared_error,
            .strength = {"max_squared_error", options.max_squared_error}};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const BasisPursuit& options) {
    if (!takes_admm(options, job.restrictions)) return code_exactly(job, options);
    std::optional<Codes<T>> codes = code_by_admm(job, options);
    return codes ? *std::move(codes) : code_exactly(job, {.max_iter = options.max_iter});
  }

 private:
  static bool admm_applies(const BasisPursuit& options, const Restrictions& restrictions) {
    return restrictions.identity_block && options.max_squared_error == 0;
  }

  static bool takes_admm(const BasisPursuit& options, const Restrictions& restrictions) {
    if (options.solver != BasisPursuitSolver::Auto)
      return options.solver == BasisPursuitSolver::Admm;
    return admm_applies(options, restrictions) && options.tol.value_or(1) >= 1e-3;
  }

  template <class T>
  static Codes<T> code_exactly(const Job<T>& job, const BasisPursuit& options) {
    return code_by_routes<OnGram<PenaltySearch<GramPieces>>, OnAtoms<PenaltySearch<CarefulPieces>>>(
        job, options, Certificate{});
  }
};

template const CoderEntry<BasisPursuit>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
