#pragma once

#include "solvers/groups/group_newton.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

struct GroupSettings {
  GroupPenalty penalty;
  GroupCertificate certificate;
  /// Limits sweeps and Newton steps together.
  std::optional<Index> max_iter = std::nullopt;
};

/// The group Lasso, for one signal or a set, on a working set. Proximal sweeps find the support
/// quickly and the last digits slowly, so Newton steps finish.
class GroupSolver {
 public:
  using Scalar = double;

  explicit GroupSolver(const GroupSettings& settings) : settings_(settings) {}

  Stop solve(Problem<double>& problem, Solution& code) { return solve({&problem, 1}, {&code, 1}); }

  Stop solve(std::span<Problem<double>> problems, std::span<Solution> codes) {
    members_.start(problems, settings_.penalty);
    const Stop stop = descend();
    for (Index i = 0; i < length(codes); ++i) members_.write_code(i, codes[i]);
    return stop;
  }

  /// The stopping rule discounts rounding errors, which no step could remove. The evidence counts
  /// them, for all groups.
  [[nodiscard]] OptimalityBounds evidence() const {
    const GroupConditions with_rounding{conditions_.error,
                                        conditions_.share + members_.bound_relative_rounding()};
    return with_rounding.to_bounds(members_.whole().norm());
  }

 private:
  Stop descend() {
    // Far more than a solve takes, unless rounding has it going in circles.
    constexpr int kMaxRounds = 200;
    Budget budget(settings_.max_iter);
    for (int round = 0; round < kMaxRounds; ++round) {
      const bool has_grown = members_.admit_violators();
      if (!has_grown && is_optimal()) return Stop::Finished;
      for (int sweep = 0; sweep < kSweeps; ++sweep) {
        if (!budget.spend()) return Stop::OutOfBudget;
        members_.sweep();
      }
      members_.refresh();
      // While groups keep coming, the support is too rough to be worth its digits.
      if (!has_grown || round >= kRoughRounds)
        newton_.descend(members_, settings_.certificate, budget);
    }
    return Stop::Stuck;
  }

  bool is_optimal() {
    const auto [active, inactive] = members_.measure();
    conditions_ = {std::max(active.error, inactive.error), std::max(active.share, inactive.share)};
    return conditions_.to_bounds(members_.whole().norm())
        .satisfies(settings_.certificate.criterion);
  }

  static constexpr int kSweeps = 8;
  static constexpr int kRoughRounds = 3;

  const GroupSettings& settings_;
  Members members_;
  GroupNewton newton_;
  GroupConditions conditions_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
