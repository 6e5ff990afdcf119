#pragma once

#include <numeric>

#include "solvers/optimality/criterion.hpp"
#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Σ weights[g]·‖C_g‖ + l1·‖C‖₁ + ½·l2·‖C‖², in the caller's units. C holds the codes of one signal
/// or of a set, and C_g all their coefficients on the atoms of group g. In a set, each atom must be
/// a group of its own.
struct GroupPenalty {
  /// One group for each label, weighted by alpha·√size.
  static GroupPenalty of_labels(std::span<const std::int32_t> labels, double alpha) {
    GroupPenalty penalty;
    penalty.atoms.resize(labels.size());
    std::iota(penalty.atoms.begin(), penalty.atoms.end(), 0);
    std::ranges::stable_sort(penalty.atoms, {}, [labels](Atom atom) { return labels[atom]; });
    for (Index i = 1; i <= length(labels); ++i) {
      if (i < length(labels) && labels[penalty.atoms[i]] == labels[penalty.atoms[i - 1]]) continue;
      penalty.weights.push_back(alpha * std::sqrt(static_cast<double>(i - penalty.starts.back())));
      penalty.starts.push_back(i);
    }
    return penalty;
  }

  [[nodiscard]] Index n_groups() const { return length(weights); }
  Support operator[](Index group) const {
    return {&atoms[starts[group]], atoms.data() + starts[group + 1]};
  }

  /// Group by group.
  std::vector<Atom> atoms = {};
  std::vector<Index> starts = {0};
  std::vector<double> weights = {};
  double l1 = 0;
  double l2 = 0;
  bool positive = false;
};

/// How far the codes are from optimal. Each measure is the worst among some groups.
struct GroupConditions {
  /// In any atom's condition, over its norm.
  double error = 0;
  /// The norm of a group's errors beyond their rounding, over its weight.
  double share = 0;

  [[nodiscard]] OptimalityBounds to_bounds(double signal_norm) const {
    return {error, signal_norm, bound_gap_by_weight(share, 1.0)};
  }
};

/// In a group that is not zero, the correlations with the residual equal the penalty's slope. In
/// the others, their norm is at most the weight, once each is shrunk by l1.
struct GroupCertificate {
  [[nodiscard]] bool holds(const Problem<double>& /*problem*/,
                           const OptimalityBounds& bounds) const {
    return bounds.satisfies(criterion);
  }

  OptimalityCriterion criterion;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
