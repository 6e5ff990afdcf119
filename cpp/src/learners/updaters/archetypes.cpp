#include "learners/updaters/definition.hpp"
#include "learners/updaters/hull.hpp"
#include "learners/updaters/vertex_search.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// With A = CᵀC and B = CᵀX, the best archetype j, the others held, is the point of the signals'
/// hull that is nearest to d_j + (B_j − A_j·D)/A_jj.
template <class T>
class UpdaterFor<T, Archetypes> final : public Updater<T> {
 public:
  explicit UpdaterFor(const Archetypes& /*options*/)
      : Updater<T>(
            {.coder = Nnls{.sum_to_one = true}, .atoms_are_points = true, .extrapolates = true}) {}

  [[nodiscard]] bool is_monotone() const override { return true; }

  void attach(const Data<T>& data, Fit<T>& fit, Start start, Team& team) override {
    data_ = &data;
    should_try_vertices_ = start == Start::Spread;
    hull_ = std::make_unique<Hull<T>>(data, fit.hull_rows, team);
  }

  void update(Matrix<T>& atoms, const Sums& sums, Team& /*team*/) override {
    Matrix<T> outwards(atoms.rows(), atoms.cols());
    hull().forget_use();
    sweep(atoms, sums, outwards);
    hull().extend(atoms, outwards);
    sweep(atoms, sums, outwards);
    hull().prune();
  }

  /// Alternation has local minima in which two archetypes share a vertex and another has none. So
  /// once the first updates have moved the start outwards, greedily selected vertices replace it if
  /// their objective is lower. They are no good start in general, as they include every outlier.
  std::optional<std::vector<Index>> rearrange(Matrix<T>& atoms, const Sums& sums, Index n_done,
                                              Team& team) override {
    constexpr Index kVertexTrialIteration = 3;
    if (!should_try_vertices_ || n_done != kVertexTrialIteration) return std::nullopt;
    VertexSearch<T> search(*data_, atoms[0], team);
    const std::vector<Index>& rows = search.select_vertices(atoms.rows());
    const auto compute_objective = [&](const Matrix<T>& points) {
      const std::vector<double> distances =
          search.compute_distances(*data_, Atoms<T>(points.copy()));
      return std::reduce(distances.begin(), distances.end());
    };
    Matrix<T> vertices = search.read_vertices();
    if (!(compute_objective(vertices) < std::min(sums.objective, compute_objective(atoms))))
      return std::nullopt;
    atoms = std::move(vertices);
    hull().reset_corners(rows);
    std::vector<Index> replaced(atoms.rows());
    std::iota(replaced.begin(), replaced.end(), 0);
    return replaced;
  }

  /// Projects on the hull of all signals.
  bool constrain(T* atom, Index size) const override {
    constexpr int kMaxPasses = 64;
    Matrix<T> nearest(1, size);
    Matrix<T> outwards(1, size);
    hull().add_nearest(atom);
    for (int pass = 1;; ++pass) {
      std::copy_n(atom, size, nearest[0]);
      if (!project(nearest[0], outwards[0], size) || pass == kMaxPasses ||
          !hull().extend(nearest, outwards))
        break;
    }
    std::copy_n(nearest[0], size, atom);
    return true;
  }

  void make_feasible(T* atom, Index /*size*/) const override { hull().project(atom); }

 private:
  [[nodiscard]] Hull<T>& hull() const {
    if (!hull_) reject("Archetypes needs the signals themselves, and cannot learn from their sums");
    return *hull_;
  }

  /// Writes the direction in which the corners fell short of the point. False if they did not.
  bool project(T* point, T* outwards, Index size) const {
    std::copy_n(point, size, outwards);
    hull().project(point);
    add_scaled(outwards, T{-1}, point, size);
    return normalize(outwards, size) > 64 * kEpsilon<T> * max_magnitude(point, size);
  }

  void sweep(Matrix<T>& atoms, const Sums& sums, Matrix<T>& outwards) {
    const Index n_atoms = atoms.rows();
    const Index size = atoms.cols();
    std::vector<double> pull(size);
    for (Index j = 0; j < n_atoms; ++j) {
      checkpoint();
      const double* products = &sums.code_products[j * n_atoms];
      std::copy_n(&sums.signal_products[j * size], size, pull.begin());
      for (Index k = 0; k < n_atoms; ++k) {
        for (Index f = 0; f < size; ++f) pull[f] -= products[k] * atoms[k][f];
      }
      for (Index f = 0; products[j] > 0 && f < size; ++f)
        atoms[j][f] += static_cast<T>(pull[f] / products[j]);
      project(atoms[j], outwards[j], size);
    }
  }

  const Data<T>* data_ = nullptr;
  bool should_try_vertices_ = false;
  std::unique_ptr<Hull<T>> hull_;
};

SPARSECODE_DEFINE_LEARNER(Archetypes);

}  // namespace sparsecode::SPARSECODE_LEVEL
