// The Lasso on groups of atoms, and on sets of signals.
#include "batch/joint.hpp"
#include "batch/routes.hpp"
#include "coders/definition.hpp"
#include "coders/joint_lasso.hpp"
#include "solvers/duality/verified_group_solver.hpp"
#include "solvers/lasso/alphas.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <>
struct Definition<GroupLasso> {
  static constexpr Abilities kAbilities = {.takes_masks = true, .leaves_out_an_atom = true};
  using Certificate = GroupCertificate;

  static void check(const GroupLasso& options, const Request& request) {
    require_non_negative("alpha", options.alpha);
    require_non_negative("l1", options.l1);
    if (length(options.groups) != request.n_atoms) {
      reject("groups has ", options.groups.size(), " labels; it must have one for each of the ",
             request.n_atoms, " atoms");
    }
    if (request.restrictions.candidates.has_data())
      reject("groups cannot be used if each signal has candidates of its own");
  }

  static Objective objective(const GroupLasso& options) {
    const GroupPenalty groups = GroupPenalty::of_labels(options.groups, options.alpha);
    std::vector<Index> group_of(options.groups.size());
    for (Index g = 0; g < groups.n_groups(); ++g) {
      for (const Atom atom : groups[g]) group_of[atom] = g;
    }
    const auto penalty = [group_of, weights = groups.weights,
                          l1 = options.l1](const CodeView& code) {
      std::vector<double> energies(weights.size());
      for (Index i = 0; i < length(code.atoms); ++i)
        energies[group_of[code.atoms[i]]] += code.values[i] * code.values[i];
      double total = code.sum([l1](Atom, double size) { return l1 * size; });
      for (Index g = 0; g < length(weights); ++g) total += weights[g] * std::sqrt(energies[g]);
      return total;
    };
    return {.penalty = penalty,
            .prices_sparsity = true,
            .is_exact = true,
            .strength = {"alpha", options.alpha}};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const GroupLasso& options) {
    GroupSettings settings{GroupPenalty::of_labels(options.groups, options.alpha),
                           {OptimalityCriterion::from_tolerance(Precision::of<T>().tolerance)}};
    if (options.alpha == 0 || settings.penalty.n_groups() == job.n_atoms())
      return SPARSECODE_LEVEL::code(
          job, Lasso{.alpha = options.alpha + options.l1, .positive = options.positive});
    settings.penalty.l1 = options.l1;
    settings.penalty.positive = options.positive;
    return code_by_routes<OnGram<GroupSolver>, OnAtoms<VerifiedGroupSolver>>(job, settings,
                                                                             settings.certificate);
  }
};

template const CoderEntry<GroupLasso>& coder_entry();

template <class T>
Codes<T> joint_lasso(const Job<T>& job, const Lasso& options) {
  std::vector<std::int32_t> atoms(job.n_atoms());
  std::iota(atoms.begin(), atoms.end(), 0);
  GroupSettings settings{
      GroupPenalty::of_labels(atoms, 1),
      {OptimalityCriterion::from_option(options.tol, Precision::of<T>().tolerance)},
      options.max_iter};
  for (const Atom atom : atoms) settings.penalty.weights[atom] = Alphas(options)[atom];
  settings.penalty.l2 = options.l2;
  settings.penalty.positive = options.positive;
  const auto plainly = [&](const Job<T>& own) { return code(own, options); };
  return code_jointly<GroupSolver, VerifiedGroupSolver>(job, settings, settings.certificate,
                                                        plainly);
}

template Codes<float> joint_lasso(const Job<float>&, const Lasso&);
template Codes<double> joint_lasso(const Job<double>&, const Lasso&);

}  // namespace sparsecode::SPARSECODE_LEVEL
