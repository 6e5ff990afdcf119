#include "learners/updaters/atom_error.hpp"
#include "learners/updaters/definition.hpp"
#include "learners/updaters/descent.hpp"
#include "learners/updaters/sparse_atom_error.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// One sweep of K-SVD. For each atom in turn, E is the error, without that atom, of the signals
/// that use it. The new atom d and its coefficients c minimise ‖E − c·dᵀ‖. An atom's damping, if
/// there are any, counts as one more row of E: the old atom, with that squared norm.
template <class T, class Error>
void sweep(Matrix<T>& atoms, Error error, Ksvd::Update update, std::span<const double> dampings) {
  for (Index j = 0; j < atoms.rows(); ++j) {
    checkpoint();
    if (!error.select_users_of(j)) continue;
    error.hold_near(atoms[j], dampings.empty() ? 0 : dampings[j]);
    error.put_back(atoms[j]);
    error.take_power_step(atoms[j]);
    if (update == Ksvd::Update::Svd) error.find_singular_vector(atoms[j]);
    error.take_out(atoms[j]);
  }
}

}  // namespace

template <class T>
class UpdaterFor<T, Ksvd> final : public Updater<T> {
 public:
  explicit UpdaterFor(const Ksvd& options)
      : Updater<T>({.coder = options.coder,
                    .batch_size = options.batch_size,
                    .takes_masks = true,
                    .moves_weak_atoms = true}),
        update_(options.update) {}

  /// It keeps every signal's residual and code, in place of their products.
  void accumulate(const Pass<T>& pass, Sums& sums, Team& team) override {
    coded_.code(pass, 0, pass.data.size(), this->traits(), sums, team, Keep::Residuals);
  }

  void update(Matrix<T>& atoms, const Sums& sums, Team& team) override {
    refit(atoms, sums, {}, team);
  }

  /// The signals of earlier batches are gone, so each atom stands in for those that used it. They
  /// were coded with worse atoms, and so count for less. It stands for a few signals of average
  /// size too, or else an atom with few users would become their error.
  void update_online(Matrix<T>& atoms, Sums& sums, Team& team) override {
    constexpr double kEarlierShare = 0.25;
    constexpr double kAverageSignals = 2;
    const double least =
        kAverageSignals * sums.squared_norm / static_cast<double>(sums.n_samples());
    std::vector<double> earlier = std::exchange(sums.usage, {});
    earlier.resize(atoms.rows());
    std::vector<double> dampings(earlier.size());
    std::ranges::transform(earlier, dampings.begin(),
                           [least](double usage) { return least + kEarlierShare * usage; });
    refit(atoms, sums, dampings, team);
    sums.usage = usage(sums, atoms.rows());
    std::ranges::transform(sums.usage, earlier, sums.usage.begin(), std::plus());
  }

  [[nodiscard]] std::vector<double> usage(const Sums& sums, Index n_atoms) const override {
    if (!sums.usage.empty()) return sums.usage;
    if (!sums.code_products.empty()) return Updater<T>::usage(sums, n_atoms);
    return coded_.usage(this->traits());
  }

 private:
  using Updater<T>::coded_;

  void refit(Matrix<T>& atoms, const Sums& sums, std::span<const double> dampings, Team& team) {
    // Sums from elsewhere come with no residuals, so the coefficients cannot be refitted.
    if (!sums.code_products.empty())
      return update_by_descent(atoms, sums, Constraint::Sphere, 1, dampings, team);
    coded_.rescale(std::sqrt(sums.squared_norm / static_cast<double>(sums.n_samples())), team);
    if (coded_.is_sparse())
      return sweep(atoms, SparseAtomError<T>(coded_, atoms, team), update_, dampings);
    if (coded_.is_masked())
      return sweep(atoms, ObservedAtomError<T>(coded_, team), update_, dampings);
    sweep(atoms, AtomError<T>(coded_, team), update_, dampings);
  }

  Ksvd::Update update_;
};

SPARSECODE_DEFINE_LEARNER(Ksvd);

}  // namespace sparsecode::SPARSECODE_LEVEL
