// The seam between the learning loop and a learner.
#pragma once

#include "learners/products.hpp"
#include "learners/random.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A learner's own steps: it accumulates what it needs of the coded signals, updates the atoms from
/// that, and constrains any atom that comes from elsewhere. Only update() has no default.
template <class T>
class Updater {
 public:
  explicit Updater(LearnerTraits traits) : traits_(std::move(traits)) {}
  virtual ~Updater() = default;

  [[nodiscard]] const LearnerTraits& traits() const { return traits_; }
  /// Whether coding and updating minimise one objective, which then cannot rise.
  [[nodiscard]] virtual bool is_monotone() const { return false; }

  /// Before a fit, for a learner that needs more of the data than its sums. They outlive it.
  virtual void attach(const Data<T>& /*data*/, Fit<T>& /*fit*/, Start /*start*/, Team& /*team*/) {}

  /// Codes the data, and adds it to `sums`.
  virtual void accumulate(const Pass<T>& pass, Sums& sums, Team& team) {
    add_sums(pass, traits_, coded_, sums, team);
  }

  /// Moves the atoms so that the error of the codes behind `sums` does not rise. The sums may have
  /// been accumulated elsewhere.
  virtual void update(Matrix<T>& atoms, const Sums& sums, Team& team) = 0;
  /// The same, where the sums are of one batch and the fading earlier ones. It may add to them what
  /// later batches need.
  virtual void update_online(Matrix<T>& atoms, Sums& sums, Team& team) {
    update(atoms, sums, team);
  }

  /// Brings an atom to the norm and sign that the learner keeps. False if nothing is left of it.
  virtual bool constrain(T* atom, Index size) const { return normalize(atom, size) > 0; }

  /// For a learner that extrapolates: moves an atom to the nearest that update() could give.
  virtual void make_feasible(T* /*atom*/, Index /*size*/) const {}

  /// Each atom's sum of squared coefficients.
  [[nodiscard]] virtual std::vector<double> usage(const Sums& sums, Index n_atoms) const {
    std::vector<double> usage(n_atoms);
    const Index stride = traits_.is_clustering ? 1 : n_atoms + 1;
    for (Index j = 0; j < n_atoms; ++j) usage[j] = sums.code_products[j * stride];
    return usage;
  }

  /// For a learner with rules of its own on which atoms are useless: replaces them, and returns all
  /// that it has changed.
  virtual std::optional<std::vector<Index>> rearrange(Matrix<T>& /*atoms*/, const Sums& /*sums*/,
                                                      Index /*n_done*/, Team& /*team*/) {
    return std::nullopt;
  }

  /// constrain(), with noise in place of an atom that vanishes.
  void constrain_or_draw(T* atom, Index size, std::mt19937_64& random) const {
    std::normal_distribution<T> noise;
    checkpoint();
    while (!constrain(atom, size)) std::generate_n(atom, size, [&] { return noise(random); });
  }

 protected:
  CodedSignals<T> coded_;

 private:
  LearnerTraits traits_;
};

/// Each is defined in a file of updaters/. Hidden, so that a learner with no updater fails the link
/// and not the first call.
template <class T, class Options>
[[gnu::visibility("hidden")]] std::unique_ptr<Updater<T>> make_updater(const Options& options);

}  // namespace sparsecode::SPARSECODE_LEVEL
