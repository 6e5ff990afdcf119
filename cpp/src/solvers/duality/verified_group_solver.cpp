#include "solvers/duality/verified_group_solver.hpp"

#include "solvers/duality/verified_solver.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Returns the atoms as given, divided by `max_norm`. Each signal supplies the features it
/// observes.
Table gather_atoms(std::span<const Problem<double>> problems, double max_norm) {
  const Problem<double>& first = problems.front();
  Matrix<double> atoms(first.n_atoms(), first.n_features());
  Array<double> atom(first.n_features());
  for (const Problem<double>& problem : problems) {
    checkpoint();
    for (Atom j = 0; j < first.n_atoms(); ++j) {
      if (!problem.can_use(j)) continue;
      problem.design().read(j, atom.data());
      const double norm = 1 / problem.inverse_norms()[j] / max_norm;
      for (Index f = 0; f < first.n_features(); ++f) {
        if (atom[f] != 0) atoms[j][f] = atom[f] * norm;
      }
    }
    if (problem.signal().observed == nullptr) break;
  }
  return Table(std::move(atoms));
}

double find_max_atom_norm(std::span<const Problem<double>> problems) {
  double max_norm = std::numeric_limits<double>::min();
  for (const Problem<double>& problem : problems) {
    for (Atom j = 0; j < problem.n_atoms(); ++j) {
      if (problem.can_use(j)) max_norm = std::max(max_norm, 1 / problem.inverse_norms()[j]);
    }
  }
  return max_norm;
}

}  // namespace

Stop VerifiedGroupSolver::solve(std::span<Problem<double>> problems, std::span<Solution> codes) {
  const Index feature_count = problems.front().n_features();
  const double max_norm = find_max_atom_norm(problems);
  Matrix<double> signals(length(problems), feature_count);
  Matrix<double> masks(length(problems), feature_count);
  LinearFit fit;
  for (std::int32_t i = 0; i < length(problems); ++i) {
    const Signal<double>& signal = problems[i].signal();
    std::copy_n(signal.values, feature_count, signals[i]);
    for (Index f = 0; f < feature_count; ++f)
      masks[i][f] = signal.observed == nullptr || signal.observed[f] ? 1 : 0;
    for (Index k = 0; k < length(codes[i].atoms); ++k) {
      const Atom atom = codes[i].atoms[k];
      const double value = codes[i].values[k] * problems[i].inverse_norms()[atom] * max_norm;
      if (std::isfinite(value)) fit.coefficients.push_back({i, atom, value});
    }
    codes[i].clear();
  }
  Array<double> weights(feature_count);
  std::fill_n(weights.data(), feature_count, 1);
  const Samples samples = Samples{std::make_shared<Table>(gather_atoms(problems, max_norm)),
                                  std::make_shared<Matrix<double>>(std::move(signals))}
                              .reweighted(std::move(weights));
  const TablePenalty penalty{settings_.penalty,
                             std::vector<double>(settings_.penalty.n_groups(), 1)};
  constexpr double kMax = std::numeric_limits<double>::max();
  const Strength strength{std::min(1 / max_norm / problems.front().signal().scale, kMax),
                          std::min(settings_.penalty.l2 / max_norm / max_norm, kMax)};

  VerifiedSolver solver(samples, penalty, settings_.certificate.criterion, &masks);
  for (const auto& [i, atom, value] : solver.verify_or_refine(fit, strength).coefficients) {
    if (!problems[i].can_use(atom)) continue;
    codes[i].atoms.push_back(atom);
    codes[i].values.push_back(value / problems[i].inverse_norms()[atom] / max_norm);
  }
  bounds_ = solver.bounds();
  return Stop::Finished;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
