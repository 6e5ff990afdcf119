#pragma once

#include "solvers/table/variables.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Proximal steps on each block in turn, on the loss's quadratic model. They bring blocks in and
/// take them out, which Newton's method cannot.
class Sweep {
 public:
  explicit Sweep(Variables& variables) : variables_(variables) {}

  /// False if no share of its move lowers the objective.
  bool step() {
    constexpr int kMaxHalvings = 70;
    variables_.renew_curvatures();
    residuals_ = variables_.loss().residuals().copy();
    values_ = variables_.values();
    next_.resize(values_.size());
    for (const Variables::Block& block : variables_.blocks()) step(block);
    for (int halving = 0; halving < kMaxHalvings; ++halving) {
      if (variables_.try_move(values_)) return true;
      values_ = (values_ + variables_.values()) / 2;
    }
    return false;
  }

 private:
  void step(const Variables::Block& block) {
    const Table& table = variables_.table();
    // The trace for one output bounds the largest eigenvalue.
    double curvature = 0;
    for (Index place = block.begin; place < block.end; ++place) {
      if (variables_.output(place) == variables_.output(block.begin))
        curvature += variables_.curvatures()[place];
    }
    if (curvature == 0) return;

    double energy = 0;
    // Rounding must not bring in the duplicate of a feature.
    double margin = kHuge<double>;
    for (Index place = block.begin; place < block.end; ++place) {
      const double lead =
          curvature * values_[place] + table[place].dot_with(residuals_[variables_.output(place)]);
      next_[place] = block.is_positive ? std::max(lead, 0.0) : lead;
      energy += next_[place] * next_[place];
      margin = std::min(margin, values_[place] == 0 ? variables_.allowances()[place] / 2 : 0);
    }
    const double norm = std::sqrt(energy);
    const double shrink = norm > block.weight + margin
                              ? (norm - block.weight) / (norm * (curvature + block.ridge))
                              : 0;
    for (Index place = block.begin; place < block.end; ++place) {
      const double move = shrink * next_[place] - values_[place];
      if (move == 0) continue;
      const Index output = variables_.output(place);
      table[place].add_weighted(-move, variables_.loss().curvatures(output), residuals_[output]);
      values_[place] = shrink * next_[place];
    }
  }

  Variables& variables_;
  Matrix<double> residuals_;
  Values values_;
  Values next_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
