#include "batch/lanes_worker.hpp"
#include "coders/definition.hpp"
#include "coders/joint_lasso.hpp"
#include "solvers/lasso/lasso_in_lanes.hpp"
#include "solvers/lasso/lasso_solvers.hpp"
#include "solvers/lasso/simplex_in_lanes.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <>
struct Definition<Lasso> {
  static constexpr Abilities kAbilities = kAnyDesignJointly;
  using Certificate = LassoCertificate;

  static void check(const Lasso& options, const Request& request) {
    check_limits(options.tol, options.max_iter);
    require_non_negative("l2", options.l2);
    const Alphas alphas(options);
    require_non_negative("alpha", alphas.factor);
    if (std::holds_alternative<double>(options.alpha)) return;
    for (const double alpha : alphas.weights) require_non_negative("alpha", alpha);
    if (length(alphas.weights) != request.n_atoms) {
      reject("alpha has ", alphas.weights.size(), " weights; it must have one for each of the ",
             request.n_atoms, " atoms");
    }
    if (request.restrictions.candidates.has_data())
      reject("alpha must be one number if each signal has candidates of its own");
  }

  static Objective objective(const Lasso& options) {
    const auto penalty = [options](const CodeView& code) {
      const Alphas alphas(options);
      return code.sum(
          [&](Atom atom, double size) { return size * (alphas[atom] + options.l2 / 2 * size); });
    };
    return {.penalty = penalty,
            .is_separable = true,
            .prices_sparsity = true,
            .is_exact = !options.max_iter && !options.tol,
            .strength = {"alpha", Alphas(options).least()}};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Lasso& options) {
    // With no penalty on their norms, the signals of a set have nothing to share.
    if (!job.restrictions.joint.empty() && Alphas(options).factor > 0)
      return joint_lasso(job, options);

    const Certificate certificate{
        OptimalityCriterion::from_option(options.tol, Precision::of<T>().tolerance)};
    LassoSettings settings{options, certificate};
    using Precise = OnGram<GramLassoSolver<double>>;
    using Careful = OnAtoms<CarefulLassoSolver>;
    if (job.sum_to_one && suits_lanes<SimplexInLanes>(job, options)) {
      const SimplexInLanes kernel(job.atoms.template unit<double>(), certificate,
                                  Precision::of<T>());
      if (kernel.is_promising())
        return code_in_lanes<Precise, Careful>(job, kernel, settings, certificate);
    }
    if (!job.sum_to_one && suits_lanes<LassoInLanes>(job, options)) {
      const LassoInLanes kernel(job.atoms.template unit<double>(), options, certificate,
                                Precision::of<T>());
      if (kernel.is_promising())
        return code_in_lanes<Precise, Careful>(job, kernel, settings, certificate);
    }
    constexpr bool kIsSingle = std::is_same_v<T, float>;
    using Fast = OnGram<std::conditional_t<kIsSingle, GramLassoSolver<float>, PolishedLassoSolver>>;
    if (options.l2 > 0 && !options.max_iter) settings.dense_size = dense_size(job);
    if (needs_double(job, options))
      return code_by_routes<Precise, Careful>(job, settings, certificate);
    return code_by_routes<Fast, OnAtoms<DenseCodeSolver>, Precise, Careful>(job, settings,
                                                                            certificate);
  }

 private:
  /// Float would round too much over many features, and among lifted atoms. Double input cannot be
  /// polished with no penalty, nor where max_iter cuts it short.
  template <class T>
  static bool needs_double(const Job<T>& job, const Lasso& options) {
    if (job.is_sparse() || job.sum_to_one) return true;
    return std::is_same_v<T, double> && (options.max_iter || options.tol.value_or(1) < 1e-11 ||
                                         (Alphas(options).factor == 0 && options.l2 == 0));
  }

  template <class Kernel, class T>
  static bool suits_lanes(const Job<T>& job, const Lasso& options) {
    return job.atoms.n_atoms() <= Kernel::kMostAtoms && job.has_plain_atoms() &&
           job.restrictions.excluded.empty() && options.solver == LassoSolver::Auto &&
           !options.max_iter;
  }

  /// To reach a code of this size, one atom at a time, costs about as much as a few Newton steps.
  template <class T>
  static Index dense_size(const Job<T>& job) {
    return std::clamp<Index>(job.atoms.n_features() * 3 / 2, 128, 1000);
  }
};

/// The Lasso with no penalty. To sum to one, it is solved over lifted atoms (design/lifted.hpp).
template <>
struct Definition<Nnls> {
  static constexpr Abilities kAbilities = kAnyDesign;
  using Certificate = LassoCertificate;

  static void check(const Nnls& /*options*/, const Request& /*request*/) {}

  static Objective objective(const Nnls& /*options*/) {
    return {.prices_sparsity = true, .is_exact = true};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Nnls& options) {
    Job<T> own = job;
    own.sum_to_one = options.sum_to_one;
    return Definition<Lasso>::code(own, Lasso{.alpha = 0.0, .positive = true});
  }
};

template const CoderEntry<Lasso>& coder_entry();
template const CoderEntry<Nnls>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
