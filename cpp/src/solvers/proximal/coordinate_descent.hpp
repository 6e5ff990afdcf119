#pragma once

#include "solvers/active_set/working_set.hpp"
#include "solvers/budget.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Cyclic coordinate descent on a growing working set (Friedman, Hastie and Tibshirani, 2010).
/// It finds the support and its signs quickly and the last digits slowly, so it stops at the signs.
template <class T>
class CoordinateDescent {
 public:
  /// False if the budget ran out.
  bool approach(Problem<T>& problem, const Penalty<T>& penalty, Budget& budget, Solution& code) {
    members_.start(problem, penalty);
    all_.reserve(problem.n_atoms());
    values_.clear();
    const T* correlations = problem.signal().correlations;
    for (int round = 0; round < kMaxRounds; ++round) {
      const Index n_known = members_.size();
      members_.admit_violators(correlations, problem.noise(problem.norm()));
      if (members_.size() == n_known) break;
      values_.resize(members_.size(), 0);
      gradient_.reserve(members_.size());
      clear_padding(gradient_.data(), members_.size());
      for (Index i = 0; i < members_.size(); ++i) {
        gradient_[i] =
            correlations[members_.atom(i)] - penalty.ridge(members_.atom(i)) * values_[i];
      }

      bool has_budget = true;
      for (int n_sweeps = 0; n_sweeps < kMaxSweeps; ++n_sweeps) {
        has_budget = budget.spend();
        if (!has_budget || !sweep(penalty)) break;
      }
      collect(code);
      if (!has_budget) return false;
      problem.correlate_residual(code.atoms, nonzero_.data(), all_.data());
      correlations = all_.data();
    }
    return true;
  }

 private:
  // Past these, descent has stalled and the exact solver is faster.
  static constexpr int kMaxSweeps = 32;
  static constexpr int kMaxRounds = 64;

  /// Minimises along each member in turn. Returns whether any sign changed.
  bool sweep(const Penalty<T>& penalty) {
    const auto sign = [](T value) {
      return static_cast<int>(value > 0) - static_cast<int>(value < 0);
    };
    bool signs_changed = false;
    for (Index i = 0; i < members_.size(); ++i) {
      const T old = values_[i];
      const T curvature = 1 + penalty.ridge(members_.atom(i));
      const T value = soft_threshold(gradient_[i] + curvature * old, members_.weights()[i],
                                     penalty.is_positive()) /
                      curvature;
      if (value == old) continue;
      add_scaled(gradient_.data(), old - value, members_.gram_row(i), members_.size());
      signs_changed |= sign(value) != sign(old);
      values_[i] = value;
    }
    return signs_changed;
  }

  void collect(Solution& code) {
    code.clear();
    nonzero_.clear();
    for (Index i = 0; i < members_.size(); ++i) {
      if (values_[i] == 0) continue;
      code.atoms.push_back(members_.atom(i));
      code.values.push_back(values_[i]);
      nonzero_.push_back(values_[i]);
    }
  }

  WorkingSet<T> members_;
  std::vector<T> values_;
  std::vector<T> nonzero_;
  Array<T> gradient_;
  Array<T> all_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
