#pragma once

#include "design/known_correlations.hpp"
#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Spares a path most of its passes over all atoms, and proves the atoms that it skips harmless.
template <class T>
class Screen {
 public:
  /// Writes each atom's correlation with the residual of a code. For an atom outside the code that
  /// is certain to stay below its threshold, it may write a bound on the magnitude.
  [[gnu::noinline]] void correlate(Problem<T>& problem, Support support, const T* values,
                                   const T* thresholds, T* out) {
    const Index n_features = problem.n_features();
    residual_.reserve(n_features);
    problem.residual(support, values, residual_.data());
    const T slack = kRoundings * problem.noise(0);

    list_survivors(problem, known_.project(residual_.data(), n_features) + slack, thresholds, out);
    if (length(survivors_) > problem.n_atoms() / kPassShare) {
      known_.extend(residual_.data(), n_features, problem.n_atoms(),
                    [&](const T* vector, T* all) { problem.design().correlate(vector, all); });
      list_survivors(problem, slack, thresholds, out);
    }
    survivors_.insert(survivors_.end(), support.begin(), support.end());
    exact_.resize(survivors_.size());
    problem.design().dots(survivors_, residual_.data(), exact_.data());
    for (Index i = 0; i < length(survivors_); ++i) out[survivors_[i]] = exact_[i];
  }

 private:
  /// Once one atom in this many survives, a pass over all repays itself in the next steps.
  static constexpr Index kPassShare = 10;
  static constexpr T kRoundings = 64;

  void list_survivors(const Problem<T>& problem, T error_bound, const T* thresholds, T* out) {
    known_.estimate(problem.n_atoms(), [=](Index at, Vec<T> estimate) {
      store(out + at, magnitude(estimate) + error_bound);
    });
    survivors_.clear();
    for_each_where<T>(
        problem.n_atoms(), [=](Index at) { return load(out + at) >= load(thresholds + at); },
        [&](Index atom) { survivors_.push_back(static_cast<Atom>(atom)); });
  }

  KnownCorrelations<T> known_;
  Array<T> residual_;
  std::vector<Atom> survivors_;
  std::vector<T> exact_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
