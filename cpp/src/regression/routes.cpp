#include "regression/routes.hpp"

#include "regression/paths.hpp"
#include "solvers/duality/verified_solver.hpp"
#include "solvers/table/table_solver.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

bool is_small(const Samples& samples) { return samples.n_rows() * samples.n_features() <= 1 << 18; }

/// The exact solvers keep a dense factor of the support, which would dwarf a large sparse table.
bool suits_exact_solvers(const ScaledProblem& problem, const Samples& samples, double l1_ratio) {
  const bool is_dense = samples.n_rows() * samples.n_features() <= 4 * samples.table->n_stored();
  return samples.loss == Loss::Squared && samples.n_outputs() == 1 &&
         problem.penalty.groups.n_groups() == samples.n_features() &&
         (l1_ratio == 1 || problem.penalty_weights.empty()) && (is_dense || is_small(samples));
}

void take_rows(const CentredColumns& columns, const Codes<double>& codes, const TakeFit& take) {
  for (Index row = 0; row < codes.n_samples(); ++row) {
    const Index begin = codes.indptr[row];
    const Support atoms(codes.indices.data() + begin, codes.indptr[row + 1] - begin);
    take(columns.to_fit(atoms, codes.values.data() + begin, codes.status[row]));
  }
}

/// The QR solver's errors are relative to each column's norm, so its certificate says little about
/// the ordinary rows beside an outlying one.
bool has_outlying_rows(const Samples& samples) {
  if (samples.is_compressed) return false;
  const auto is_dominated = [](const Column& column) {
    checkpoint();
    return has_dominant_entries(column);
  };
  for (Index j = 0; j < samples.n_features(); ++j) {
    if (is_dominated((*samples.table)[j])) return true;
  }
  return is_dominated(samples.target(0));
}

/// Solves on a working set, and verifies the fit on the blocks that the solver found near it.
LinearFit solve_on_working_set(TableSolver& solver, VerifiedSolver& verifier, Strength strength) {
  constexpr double kRelativeSlack = 0.01;
  LinearFit fit = solver.solve(strength);
  if (verifier.verify_subset(fit, strength, solver.list_near_active_blocks(kRelativeSlack),
                             kRelativeSlack))
    fit.status = Status::Solved;
  return fit;
}

void fit_exactly(const ScaledProblem& problem, const Samples& samples,
                 std::span<const double> alphas, double l1_ratio, const LinearFit& start,
                 Team& team, const TakeFit& take) {
  std::vector<double> l1s;
  std::vector<double> l2s;
  for (const double alpha : alphas) {
    const auto [l1, l2] = problem.strength(samples, alpha, l1_ratio);
    l1s.push_back(l1);
    l2s.push_back(l2);
  }
  const bool positive = problem.penalty.groups.positive;
  const bool is_ridge = l1_ratio == 0 && !positive;
  CentredColumns columns(samples, problem.scales, team);
  if (!is_ridge && alphas.size() > 1 &&
      PathProblem::repays_gram(samples.n_features(), samples.n_rows()))
    columns.make_gram();
  PathProblem path(columns);

  Grid grid{l1s, l2s, problem.penalty_weights, positive};
  for (const auto& [output, feature, value] : start.coefficients) {
    if (columns.units[feature] == 0) continue;
    grid.start.atoms.push_back(feature);
    grid.start.values.push_back(value / columns.units[feature] / path.fast().signal().scale);
  }
  const Codes<double> codes = is_ridge ? solve_ridges(path, l2s) : solve_grid(path, grid);

  const bool distrusts_status = (is_ridge || codes.n_careful > 0) && has_outlying_rows(samples);
  std::optional<VerifiedSolver> verifier;
  Index row = 0;
  take_rows(columns, codes, [&](LinearFit fit) {
    const Strength strength{l1s[row], l2s[row]};
    ++row;
    if (fit.status == Status::Solved && !distrusts_status) return take(std::move(fit));
    if (!verifier) verifier.emplace(samples, problem.penalty, kDoubleCriterion);
    take(verifier->verify_or_refine(std::move(fit), strength));
  });
}

}  // namespace

void fit_path(const ScaledProblem& problem, const Samples& samples, std::span<const double> alphas,
              double l1_ratio, const LinearFit& start, Team& team, const TakeFit& take) {
  if (suits_exact_solvers(problem, samples, l1_ratio)) {
    // With no last fit to go on from, features come in quicker many at a time.
    if (alphas.size() == 1 && alphas[0] * l1_ratio > 0 && !is_small(samples)) {
      TableSolver solver(samples, problem.penalty, start, team);
      VerifiedSolver verifier(samples, problem.penalty, kDoubleCriterion);
      LinearFit fit =
          solve_on_working_set(solver, verifier, problem.strength(samples, alphas[0], l1_ratio));
      if (fit.status == Status::Solved) return take(std::move(fit));
    }
    return fit_exactly(problem, samples, alphas, l1_ratio, start, team, take);
  }
  auto solver = std::make_unique<TableSolver>(samples, problem.penalty, start, team);
  VerifiedSolver verifier(samples, problem.penalty, kDoubleCriterion);
  for (const double alpha : alphas) {
    const Strength strength = problem.strength(samples, alpha, l1_ratio);
    LinearFit fit = solve_on_working_set(*solver, verifier, strength);
    if (fit.status != Status::Solved) {
      const Index step_count = verifier.newton_step_count();
      fit = verifier.verify_or_refine(std::move(fit), strength);
      // The path goes on from the refined fit.
      if (verifier.newton_step_count() > step_count)
        solver = std::make_unique<TableSolver>(samples, problem.penalty, fit, team);
    }
    take(std::move(fit));
  }
}

LinearFit estimate_unpenalized_fit(const ScaledProblem& problem, const Samples& samples,
                                   const LinearFit& start, Team& team) {
  if (!suits_exact_solvers(problem, samples, 1))
    return TableSolver(samples, problem.penalty, start, team).solve({});
  LinearFit result;
  fit_exactly(problem, samples, std::array{0.0}, 1, start, team,
              [&](LinearFit fit) { result = std::move(fit); });
  return result;
}

std::vector<double> fit_knots(const ScaledProblem& problem, const Samples& samples, PathKind kind,
                              Team& team, const TakeFit& take) {
  CentredColumns columns(samples, problem.scales, team);
  if (PathProblem::repays_gram(samples.n_features(), samples.n_rows())) columns.make_gram();
  PathProblem path(columns);
  const Path found = follow_path(path, kind);
  const bool distrusts_status = kind == PathKind::Lasso && found.codes.n_careful > 0 &&
                                std::ranges::max(found.codes.status) == Status::Solved &&
                                has_outlying_rows(samples);
  if (!distrusts_status) {
    take_rows(columns, found.codes, take);
    return found.alphas;
  }
  VerifiedSolver verifier(samples, problem.penalty, kDoubleCriterion);
  auto l1 = found.alphas.begin();
  take_rows(columns, found.codes,
            [&](LinearFit fit) { take(verifier.verify_or_refine(std::move(fit), {*l1++, 0})); });
  return found.alphas;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
