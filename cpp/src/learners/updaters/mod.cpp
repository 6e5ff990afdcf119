#include "learners/updaters/definition.hpp"
#include "linalg/ridge.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
class UpdaterFor<T, Mod> final : public Updater<T> {
 public:
  explicit UpdaterFor(const Mod& options) : Updater<T>({.coder = options.coder}) {}

  void update(Matrix<T>& atoms, const Sums& sums, Team& team) override {
    // Solve (CᵀC + damping)·D = CᵀX + damping·D_old. Where CᵀC is singular, atoms stay as they
    // were.
    constexpr double kDamping = 1e-11;
    const Index n_atoms = atoms.rows();
    const Index size = atoms.cols();
    Array<double> system(n_atoms * n_atoms, Array<double>::Uncleared{});
    team.for_ranges(n_atoms, 256, [&](Index first, Index last, int) {
      for (Index j = first; j < last; ++j) {  // The solver reads one triangle.
        const Index diagonal = j * n_atoms + j;
        std::copy_n(&sums.code_products[diagonal], n_atoms - j, &system[diagonal]);
      }
    });
    std::vector<double> solution = sums.signal_products;
    for (Index j = 0; j < n_atoms; ++j) {
      check_cancellation_at_row(j, size);
      double& diagonal = system[j * n_atoms + j];
      const double damping = diagonal > 0 ? kDamping * diagonal : 1;
      diagonal += damping;
      for (Index f = 0; f < size; ++f) solution[j * size + f] += damping * atoms[j][f];
    }
    solve_positive_definite(system.data(), n_atoms, solution.data(), size, team);

    Array<double> atom(size);
    for (Index j = 0; j < n_atoms; ++j) {
      check_cancellation_at_row(j, size);
      std::copy_n(&solution[j * size], size, atom.data());
      if (normalize(atom.data(), size) > 0) std::copy_n(atom.data(), size, atoms[j]);
    }
  }
};

SPARSECODE_DEFINE_LEARNER(Mod);

}  // namespace sparsecode::SPARSECODE_LEVEL
