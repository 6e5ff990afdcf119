#pragma once

#include "solvers/duality/barrier_solver.hpp"
#include "solvers/duality/duality_gap.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The last stage of the convex solvers: verifies a fit by its duality gap and, if that fails,
/// solves again in double-double.
///
/// That solver is a proximal Newton method on a working set. Each iteration adds the blocks that
/// the dual point violates most, minimizes the quadratic model by the barrier method, and searches
/// the line to that minimum. It stops when the gap is accepted, or the objective no longer falls.
class VerifiedSolver {
 public:
  /// The arguments are those of ConvexProblem, and must outlive it.
  VerifiedSolver(const Samples& samples, const TablePenalty& penalty,
                 const OptimalityCriterion& criterion,
                 const Matrix<double>* output_weights = nullptr)
      : problem_(samples, penalty, output_weights), criterion_(criterion) {}

  /// Measures only `block_ids`, given that every other block is zero and its correlations with the
  /// residual are below its weight by at least `relative_slack`. False proves nothing.
  bool verify_subset(const LinearFit& fit, Strength strength, std::span<const Index> block_ids,
                     double relative_slack);

  /// Returns `fit` or a better one, with the status that its gap supports. After one failure, later
  /// fits are Unverified at once: a smaller penalty is no easier, and the path is reported anyway.
  LinearFit verify_or_refine(LinearFit fit, Strength strength);

  /// Of the last call of verify_or_refine().
  [[nodiscard]] const OptimalityBounds& bounds() const { return measurement_.bounds; }
  /// Of all calls.
  [[nodiscard]] Index newton_step_count() const { return newton_step_count_; }

 private:
  bool measure_all_blocks(const LinearFit& fit, Strength strength);
  bool grow_working_set(const LinearFit& fit, Strength strength);
  bool take_newton_step(RestrictedPoint& point);
  double search_line(RestrictedPoint& point, const std::vector<double>& target,
                     double objective) const;
  [[nodiscard]] double compute_objective(const RestrictedPoint& point) const;

  ConvexProblem problem_;
  OptimalityCriterion criterion_;
  GapMeasurement measurement_;
  /// It only grows along a path, so that the squared loss keeps the rows of its Hessian.
  std::vector<Index> working_set_;
  QuadraticModel model_;
  Index hessian_size_ = 0;
  Index newton_step_count_ = 0;
  double work_ = 0;
  bool has_failed_ = false;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
