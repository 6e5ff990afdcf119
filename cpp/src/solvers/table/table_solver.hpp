#pragma once

#include "solvers/table/scan.hpp"
#include "solvers/table/sweep.hpp"
#include "solvers/table/truncated_newton.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Penalised regression on a working set, for any loss and any blocks. It needs only products with
/// the table, so its time and memory follow the non-zeros. Sweeps find the support, Newton steps
/// the digits, and a pass over all features the blocks that are missing.
class TableSolver {
 public:
  /// The arguments must outlive it.
  TableSolver(const Samples& samples, const TablePenalty& penalty, const LinearFit& start,
              Team& team);

  /// Each fit starts from the last, so the strengths should descend. Its status is Unverified.
  LinearFit solve(Strength strength);
  /// After solve(): the blocks in use, and those whose correlations are within `relative_slack` of
  /// their weight. The slack may be up to 0.2.
  [[nodiscard]] std::vector<Index> list_near_active_blocks(double relative_slack) const;
  /// The least l1 that keeps every penalised block at zero.
  double largest_l1();

 private:
  void start_from(const LinearFit& start);
  void head_for(Strength strength);
  bool descend(bool is_rough);
  void polish();
  void find_candidates(double least_l1);
  Index admit(double least_l1, std::vector<Index>& numbers);
  Values regroup(std::vector<Index> numbers);
  [[nodiscard]] std::vector<Index> blocks_in_use() const;
  [[nodiscard]] LinearFit get_fit() const;

  const Samples& samples_;
  const TablePenalty& penalty_;
  Blocks numbering_;
  Scan scan_;
  Variables variables_;
  Sweep sweep_;
  TruncatedNewton newton_;
  std::vector<bool> is_member_;
  std::vector<CandidateBlock> candidates_;
  /// Whether the candidates are those of the present values.
  bool has_candidates_ = false;

  Strength strength_;
  /// The solution before the present one, for extrapolating.
  Values earlier_values_;
  Strength earlier_strength_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
