#pragma once

#include "solvers/active_set/careful_active_set.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// For LS-OMP on an active set: each atom's squared distance from the span of the picks.
template <class T>
class Remainders {
 public:
  void start(Index n_atoms) {
    n_atoms_ = n_atoms;
    n_deflated_ = 0;
    overlaps_.reserve(n_atoms);
    for (Array<T>* array : {&remainders_, &measured_}) {
      array->reserve(n_atoms);
      array->fill(1);
    }
  }

  /// Takes out the picks that are new. `correlate(k, out)` writes every atom's inner product with
  /// the k-th orthonormalised pick.
  template <class Correlate>
  void deflate(Index n_picks, Correlate correlate) {
    for (; n_deflated_ < n_picks; ++n_deflated_) {
      correlate(n_deflated_, overlaps_.data());
      for (Index j = 0; j < n_atoms_; ++j) remainders_[j] -= overlaps_[j] * overlaps_[j];
    }
  }

  /// Differences of squares lose their digits below `noise`, and again after each large fall.
  [[nodiscard]] bool is_lost(Atom atom, T noise) const {
    constexpr T kLostShare = 1e-4F;
    return !(remainders_[atom] >= std::min(noise, kLostShare * measured_[atom]));
  }

  /// deflate(), on a basis that can measure the lost ones afresh.
  void follow(CarefulActiveSet& active) {
    deflate(active.size(), [&](Index k, double* overlaps) {
      active.problem().design().correlate(active.basis().direction(k), overlaps);
    });
    for (Atom j = 0; j < n_atoms_; ++j) {
      if (is_lost(j, std::sqrt(kEpsilon<double>)) && active.can_enter(j))
        remainders_[j] = measured_[j] = active.project(j).squared_pivot;
    }
  }

  T operator[](Atom atom) const { return remainders_[atom]; }

  /// The atom that would lower the error most, among those whose correlation exceeds `least`.
  template <class Active>
  [[nodiscard]] Violator<T> pick(const Active& active, T least) const {
    const Vec<T> floor = splat(active.problem().resolution() * active.problem().resolution());
    const auto score = [&, violations = active.violations()](Index at) {
      const Vec<T> excess = violations(at);
      return excess > least ? excess * excess / larger(load(&remainders_[at]), floor)
                            : excess - least;
    };
    const Atom atom = arg_max<T>(n_atoms_, score).index;
    const T correlation = active.correlations()[atom];
    return {correlation, std::abs(correlation) - active.thresholds()[atom], atom};
  }

 private:
  Index n_atoms_ = 0;
  Index n_deflated_ = 0;
  Array<T> remainders_;
  /// What each was when last measured afresh.
  Array<T> measured_;
  Array<T> overlaps_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
