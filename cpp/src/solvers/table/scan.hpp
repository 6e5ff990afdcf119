#pragma once

#include "design/known_correlations.hpp"
#include "solvers/table/table_penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A block, and the l1 below which its correlations would bring it in.
struct CandidateBlock {
  double l1;
  Index block;
};

/// The pass over all features, which proves that none is missing from a working set.
///
/// It need not read most sparse columns: since one was last read, its correlation has moved by at
/// most its 1-norm times how far any sample's residual has. For a wide, dense table and one output,
/// the bound comes from the correlations of earlier residuals instead.
class Scan {
 public:
  /// The arguments must outlive it.
  Scan(const Samples& samples, const GroupPenalty& groups, Team& team);

  /// All penalised blocks above that line, in order.
  std::vector<CandidateBlock> candidates(const Matrix<double>& residuals, double least_l1);

 private:
  /// A group's l1 is at most offset + slope·drift.
  struct Bound {
    double offset = std::numeric_limits<double>::infinity();
    double slope = -1;
  };

  bool screen(double least_l1);
  void follow(const Matrix<double>& residuals);
  void read(std::span<const Index> groups, double least_l1, std::vector<CandidateBlock>& found);
  [[nodiscard]] double slope_of(Index group) const;

  const Samples& samples_;
  const GroupPenalty& groups_;
  Team& team_;
  Blocks numbering_;
  /// How many groups are one task, whose columns stay in the cache for all outputs.
  Index grain_;
  std::vector<Bound> bounds_;
  Matrix<double> residuals_;
  /// The sum over all passes of the most that a sample's residuals moved.
  double drift_ = 0;

  /// Only for a wide, dense table: each column's norm, and its correlation within an error.
  Array<double> norms_;
  Array<double> estimates_;
  KnownCorrelations<double> known_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
