#pragma once

#include "design/samples.hpp"
#include "solvers/groups/group_penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One point of a path.
struct Strength {
  double l1 = 0;
  double l2 = 0;
};

/// Σ l1·weights[g]·‖w‖ + ½·l2·ridges[g]·‖w‖², over *blocks* w of coefficients. A block is one group
/// of features: for all targets of a squared loss, or for one class of a logistic one.
struct TablePenalty {
  GroupPenalty groups;
  std::vector<double> ridges;
};

/// Numbers the blocks, group by group.
class Blocks {
 public:
  explicit Blocks(const Samples& samples)
      : n_outputs_(samples.loss == Loss::Squared ? samples.n_outputs() : 1),
        n_in_group_(samples.n_outputs() / n_outputs_) {}

  /// Of one block.
  [[nodiscard]] Index n_outputs() const { return n_outputs_; }
  [[nodiscard]] Index n_in_group() const { return n_in_group_; }
  [[nodiscard]] Index number(Index group, Index output) const {
    return group * n_in_group_ + (n_in_group_ > 1 ? output : 0);
  }
  [[nodiscard]] Index group_of(Index block) const { return block / n_in_group_; }
  [[nodiscard]] Index first_output_of(Index block) const { return block % n_in_group_; }

 private:
  Index n_outputs_;
  Index n_in_group_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
