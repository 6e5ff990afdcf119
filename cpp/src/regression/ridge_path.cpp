#include "linalg/ridge.hpp"
#include "regression/paths.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

Matrix<double> atoms_as_given(const Problem<double>& problem) {
  Matrix<double> atoms(problem.n_atoms(), problem.n_features());
  for (Atom j = 0; j < problem.n_atoms(); ++j) {
    if (!problem.can_use(j)) continue;
    problem.design().read(j, atoms[j]);
    scale(atoms[j], 1 / problem.inverse_norms()[j], atoms.cols());
  }
  return atoms;
}

}  // namespace

Codes<double> solve_ridges(PathProblem& path, std::span<const double> l2s) {
  const Problem<double>& problem = path.careful();
  const ScaledRows design(atoms_as_given(problem));
  std::vector<double> scaled_l2s(l2s.size());
  std::ranges::transform(l2s, scaled_l2s.begin(), [&](double l2) { return design.scaled(l2); });
  ridge_solve_each(design.rows, problem.signal().values, scaled_l2s,
                   [&](double* code, bool is_proved) {
                     scale(code, problem.signal().scale / design.size, problem.n_atoms());
                     for (Atom j = 0; j < problem.n_atoms(); ++j)
                       code[j] = problem.can_use(j) ? code[j] : 0;
                     path.rows().append_dense(code, problem.n_atoms(),
                                              is_proved ? Status::Solved : Status::Unverified);
                   });
  return path.codes();
}

}  // namespace sparsecode::SPARSECODE_LEVEL
