#pragma once

#include "solvers/budget.hpp"
#include "solvers/penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Accelerated proximal gradient descent with backtracking (Beck and Teboulle, 2009), restarted
/// when the momentum points uphill. Like coordinate descent, it stops once the signs have settled.
template <class T>
class Fista {
 public:
  /// False if the budget ran out.
  bool approach(Problem<T>& problem, const Penalty<T>& penalty, Budget& budget, Solution& code) {
    const Index size = padded<T>(problem.n_atoms());
    for (Point* point : {&current_, &next_, &ahead_}) {
      point->values.assign(size, 0);
      point->correlations.assign(problem.signal().correlations,
                                 problem.signal().correlations + size);
    }
    T curvature = 1;
    T momentum = 1;
    int n_steady = 0;
    for (int iteration = 0; iteration < kMaxIterations && n_steady < kSteadyIterations;
         ++iteration) {
      if (!budget.spend()) return false;
      while (!try_step(problem, penalty, curvature, code)) curvature *= 2;
      if (code.atoms.empty() && iteration == 0) break;

      Vec<T> uphill = {};
      Mask<T> signs_changed = {};
      for_each_vector<T>(size, [&](Index at) {
        const Vec<T> next = load(&next_.values[at]);
        const Vec<T> current = load(&current_.values[at]);
        uphill += (load(&ahead_.values[at]) - next) * (next - current);
        signs_changed |= ((next > 0) ^ (current > 0)) | ((next < 0) ^ (current < 0));
      });
      n_steady = lane_bits(signs_changed) != 0 ? 0 : n_steady + 1;
      const T previous = lane_sum(uphill) > 0 ? 1 : momentum;
      momentum = (1 + std::sqrt(1 + 4 * previous * previous)) / 2;
      extrapolate((previous - 1) / momentum);
      std::swap(current_, next_);
    }
    return true;
  }

 private:
  static constexpr int kMaxIterations = 500;
  static constexpr int kSteadyIterations = 5;

  struct Point {
    std::vector<T> values;
    std::vector<T> correlations;
  };

  /// One proximal step from the point ahead. False if the error curves more than was assumed.
  bool try_step(Problem<T>& problem, const Penalty<T>& penalty, T curvature, Solution& code) {
    const auto slope = [&](Index at) {
      return curvature * load(&ahead_.values[at]) + load(&ahead_.correlations[at]);
    };
    const auto is_nonzero = [&, violation = penalty.violation()](Index at) {
      return violation(slope(at), load(penalty.weights() + at)) > 0;
    };
    code.clear();
    nonzero_.clear();
    std::ranges::fill(next_.values, T{0});
    for_each_where<T>(problem.n_atoms(), is_nonzero, [&](Index j) {
      const auto atom = static_cast<Atom>(j);
      next_.values[j] = soft_threshold(curvature * ahead_.values[j] + ahead_.correlations[j],
                                       penalty.weights()[j], penalty.is_positive()) /
                        (curvature + penalty.ridge(atom));
      code.atoms.push_back(atom);
      nonzero_.push_back(next_.values[j]);
    });
    code.values.assign(nonzero_.begin(), nonzero_.end());
    problem.correlate_residual(code.atoms, nonzero_.data(), next_.correlations.data());

    Vec<T> bend = {};
    Vec<T> squared_step = {};
    for_each_vector<T>(problem.n_atoms(), [&](Index at) {
      const Vec<T> step = load(&next_.values[at]) - load(&ahead_.values[at]);
      bend += step * (load(&ahead_.correlations[at]) - load(&next_.correlations[at]));
      squared_step += step * step;
    });
    // Unit atoms cannot curve by more than their number.
    return !(lane_sum(bend) > curvature * lane_sum(squared_step)) ||
           curvature >= static_cast<T>(problem.n_atoms());
  }

  /// Correlations are affine in the code, so they are extrapolated along with it.
  void extrapolate(T factor) {
    for (const auto part : {&Point::values, &Point::correlations}) {
      for (Index j = 0; j < length(ahead_.*part); ++j) {
        (ahead_.*part)[j] = (next_.*part)[j] + factor * ((next_.*part)[j] - (current_.*part)[j]);
      }
    }
  }

  Point current_;
  Point next_;
  Point ahead_;
  std::vector<T> nonzero_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
