// The greedy coders: OMP, LS-OMP and matching pursuit.
#include "batch/best_atom_worker.hpp"
#include "batch/joint.hpp"
#include "batch/routes.hpp"
#include "coders/definition.hpp"
#include "solvers/pursuit/active_set_pursuit.hpp"
#include "solvers/pursuit/careful_joint_pursuit.hpp"
#include "solvers/pursuit/careful_pursuit.hpp"
#include "solvers/pursuit/joint_pursuit.hpp"
#include "solvers/pursuit/matching_pursuit.hpp"
#include "solvers/pursuit/orthogonal_pursuit.hpp"
#include "solvers/pursuit/orthogonalised_atoms.hpp"
#include "solvers/pursuit/screened_atoms.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Each seeks the least ‖r‖ within a count of atoms, or the fewest atoms within an error.
template <class Options>
struct PursuitDefinition {
  static constexpr Abilities kAbilities = kAnyDesign;
  using Certificate = PursuitCertificate;

  static void check(const Options& options, const Request& /*request*/) {
    require_at_least("n_nonzero", options.n_nonzero.value_or(1), 1);
    require_non_negative("max_squared_error", options.max_squared_error.value_or(0));
  }

  static Objective objective(const Options& options) {
    return {.max_squared_error = options.max_squared_error,
            .strength = {"max_squared_error", options.max_squared_error.value_or(0)}};
  }

  template <class T>
  static Goal goal_of(const Job<T>& job, const Options& options, PickRule rule) {
    return {options.n_nonzero, options.max_squared_error, job.atoms.n_features(), rule};
  }
};

namespace {

/// An active set's atoms do not retrace its picks: it may have dropped some.
struct RestartedPursuit : CarefulPursuit {
  using CarefulPursuit::CarefulPursuit;
  static constexpr bool kResumes = false;
};

template <class T>
Codes<T> pursue_on_active_set(const Job<T>& job, const Goal& goal) {
  return code_by_routes<OnGram<ActiveSetPursuit<T>>, OnAtoms<RestartedPursuit>>(
      job, goal, PursuitCertificate{goal});
}

/// `Scored` works in float, for input of either type.
template <class Scored, PickRule kRule, class T>
Codes<T> pursue_from_float(const Job<T>& job, const Goal& goal) {
  using Refiner = std::conditional_t<std::is_same_v<T, double>, Polisher, std::monostate>;
  return code_by_routes<OnGram<OrthogonalPursuit<Scored, Refiner>>,
                        OnGram<OrthogonalPursuit<OrthogonalisedAtoms<double, kRule>>>,
                        OnAtoms<CarefulPursuit>>(job, goal, PursuitCertificate{goal});
}

template <PickRule kRule, class T>
Codes<T> pursue(const Job<T>& job, const Goal& goal) {
  if (!job.restrictions.joint.empty()) {
    const PursuitCertificate certificate{goal};
    const auto plainly = [&](const Job<T>& own) { return pursue<kRule>(own, goal); };
    if (job.is_masked()) return code_jointly<CarefulJointPursuit>(job, goal, certificate, plainly);
    return code_jointly<JointPursuit<T>, CarefulJointPursuit>(job, goal, certificate, plainly);
  }
  if (!job.restrictions.excluded.empty()) return pursue_on_active_set(job, goal);
  // Over many features, float's rounding and its polishing would both cost more than the non-zeros.
  if (job.is_sparse()) {
    return code_by_routes<OnGram<OrthogonalPursuit<OrthogonalisedAtoms<double, kRule>>>,
                          OnAtoms<CarefulPursuit>>(job, goal, PursuitCertificate{goal});
  }
  constexpr Index kManyAtoms = 256;
  if (goal.max_picks == 1 && !goal.max_squared_error && job.has_plain_atoms() &&
      job.n_atoms() >= kManyAtoms)
    return code_in_blocks<T>(job, [&] { return std::make_unique<BestAtomWorker<T>>(job); });
  if constexpr (kHasIntegerVectors) {
    using Screened = ScreenedAtoms<kRule>;
    if (job.has_plain_atoms() && Screened::suits(job.atoms.template unit<float>(), goal))
      return pursue_from_float<Screened, kRule>(job, goal);
  }
  constexpr bool kFindsTies = std::is_same_v<T, double>;
  return pursue_from_float<OrthogonalisedAtoms<float, kRule, kFindsTies>, kRule>(job, goal);
}

}  // namespace

template <>
struct Definition<Omp> : PursuitDefinition<Omp> {
  static constexpr Abilities kAbilities = kAnyDesignJointly;

  static void check(const Omp& options, const Request& request) {
    PursuitDefinition::check(options, request);
    if (options.positive && !request.restrictions.joint.empty())
      reject("joint is not for OMP with positive=True; Lasso takes both");
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Omp& options) {
    if (options.positive)
      return pursue_on_active_set(job, goal_of(job, options, PickRule::Positive));
    return pursue<PickRule::Correlation>(job, goal_of(job, options, PickRule::Correlation));
  }
};

template <>
struct Definition<LsOmp> : PursuitDefinition<LsOmp> {
  static constexpr Abilities kAbilities = kAnyDesignJointly;

  template <class T>
  static Codes<T> code(const Job<T>& job, const LsOmp& options) {
    return pursue<PickRule::LeastSquares>(job, goal_of(job, options, PickRule::LeastSquares));
  }
};

template <>
struct Definition<Mp> : PursuitDefinition<Mp> {
  /// If it stalls, OMP finishes the code.
  template <class T>
  static Codes<T> code(const Job<T>& job, const Mp& options) {
    const Goal goal = goal_of(job, options, PickRule::Correlation);
    return code_by_routes<OnGram<MatchingPursuit<InferredResidual<T>>>,
                          OnAtoms<MatchingPursuit<StoredResidual>>, OnAtoms<CarefulPursuit>>(
        job, goal, Certificate{goal});
  }
};

template const CoderEntry<Omp>& coder_entry();
template const CoderEntry<LsOmp>& coder_entry();
template const CoderEntry<Mp>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
