#include "learners/updaters/definition.hpp"
#include "learners/updaters/reassignment.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Each centroid moves to the mean of its signals.
template <class T>
class UpdaterFor<T, KMeans> final : public Updater<T> {
 public:
  explicit UpdaterFor(const KMeans& /*options*/)
      : Updater<T>({.coder = Vq{}, .atoms_are_points = true, .is_clustering = true}) {}

  [[nodiscard]] bool is_monotone() const override { return true; }

  void accumulate(const Pass<T>& pass, Sums& sums, Team& team) override {
    // Among few centroids a search is cheap, and large clusters hardly ever stand still.
    constexpr Index kLeastAtoms = 256;
    constexpr Index kMostSignalsAnAtom = 1024;
    const Index n_atoms = pass.atoms.n_atoms();
    Pass<T> own = pass;
    if (!pass.data.is_sparse() && n_atoms >= kLeastAtoms &&
        pass.data.size() <= kMostSignalsAnAtom * n_atoms) {
      reassignment_.start_pass(pass.atoms, pass.data.size());
      own.shortcut = std::bind_front(&Reassignment<T>::code, &reassignment_);
    }
    Updater<T>::accumulate(own, sums, team);
  }

  void update(Matrix<T>& atoms, const Sums& sums, Team& /*team*/) override {
    const Index size = atoms.cols();
    for (Index j = 0; j < atoms.rows(); ++j) {
      check_cancellation_at_row(j, size);
      const double count = sums.code_products[j];
      if (count == 0) continue;
      for (Index f = 0; f < size; ++f)
        atoms[j][f] = static_cast<T>(sums.signal_products[j * size + f] / count);
    }
  }

  bool constrain(T* /*atom*/, Index /*size*/) const override { return true; }

 private:
  Reassignment<T> reassignment_;
};

/// Each atom turns to the sum of its signals, weighted by their coefficients.
template <class T>
class UpdaterFor<T, SphericalKMeans> final : public Updater<T> {
 public:
  explicit UpdaterFor(const SphericalKMeans& /*options*/)
      : Updater<T>({.coder = Omp{.n_nonzero = 1}, .is_clustering = true, .takes_streams = true}) {}

  [[nodiscard]] bool is_monotone() const override { return true; }

  void update(Matrix<T>& atoms, const Sums& sums, Team& /*team*/) override {
    // The old atom counts as one signal of average size, whatever the data's scale.
    const double explained = std::max(sums.squared_norm - 2 * sums.objective, 0.0);
    const double damping = explained / static_cast<double>(std::max<Index>(sums.n_samples(), 1));
    const Index size = atoms.cols();
    Array<double> atom(size);
    for (Index j = 0; j < atoms.rows(); ++j) {
      check_cancellation_at_row(j, size);
      for (Index f = 0; f < size; ++f)
        atom[f] = sums.signal_products[j * size + f] + damping * atoms[j][f];
      if (normalize(atom.data(), size) > 0) std::copy_n(atom.data(), size, atoms[j]);
    }
  }
};

SPARSECODE_DEFINE_LEARNER(KMeans);
SPARSECODE_DEFINE_LEARNER(SphericalKMeans);

}  // namespace sparsecode::SPARSECODE_LEVEL
