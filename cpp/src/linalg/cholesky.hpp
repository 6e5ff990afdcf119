#pragma once

#include <Eigen/Cholesky>

#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Calls `visit(first, count)` for slices of columns whose product with a square matrix of this
/// size takes a moment, and listens for a cancellation between them. A team shares them out.
template <class Visit>
void for_each_slice(Index n_columns, Index size, Team* team, Visit visit) {
  const Index slice = std::clamp<Index>((Index{1} << 31) / (size * size), 64, 512);
  const auto visit_slice = [&](Index first, Index last, int /*thread*/) {
    checkpoint();
    visit(first, last - first);
  };
  if (team != nullptr) return team->for_ranges(n_columns, std::min<Index>(slice, 192), visit_slice);
  for (Index first = 0; first < n_columns; first += slice)
    visit_slice(first, std::min(first + slice, n_columns), 0);
}

/// A Cholesky factor in the matrix's own lower triangle. Eigen's could not be cancelled, nor shared
/// among a team.
class Cholesky {
 public:
  Cholesky(double* matrix, Index size, Team* team = nullptr)
      : lower_(matrix, size, size), team_(team) {
    for (Index first = 0; exists_ && first < size; first += kPanel)
      eliminate(first, std::min(kPanel, size - first));
  }

  [[nodiscard]] bool exists() const { return exists_; }

  template <class Sides>
  void solve(Sides&& sides) const {
    lower_.triangularView<Eigen::Lower>().solveInPlace(sides);
    lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(sides);
  }

  void solve_columns(Eigen::MatrixXd& sides) const {
    for_each_slice(sides.cols(), lower_.rows(), team_,
                   [&](Index first, Index count) { solve(sides.middleCols(first, count)); });
  }

  /// The norm of the inverse once rows and columns are divided by `scales`, by a few power steps.
  /// The start has no symmetry that atoms might share.
  [[nodiscard]] double inverse_norm(const Eigen::VectorXd& scales) const {
    Eigen::VectorXd probe =
        Eigen::VectorXd::NullaryExpr(lower_.rows(), [](Index i) { return std::sin(1.0 + i * i); });
    for (int step = 0; step < 3; ++step) {
      probe = probe.normalized().cwiseProduct(scales);
      solve(probe);
      probe = probe.cwiseProduct(scales);
    }
    return probe.norm();
  }

 private:
  static constexpr Index kPanel = 256;

  /// Factors one panel of columns, and takes it out of those after.
  void eliminate(Index first, Index width) {
    Eigen::Ref<Eigen::MatrixXd> corner = lower_.block(first, first, width, width);
    const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> factor(corner);
    exists_ = factor.info() == Eigen::Success;
    const Index rest = lower_.rows() - first - width;
    auto panel = lower_.block(first + width, first, rest, width);
    for_each_slice(rest, width, team_, [&](Index at, Index count) {
      factor.matrixU().solveInPlace<Eigen::OnTheRight>(panel.middleRows(at, count));
    });
    auto after = lower_.bottomRightCorner(rest, rest);
    for_each_slice(rest, width, team_, [&](Index at, Index count) {
      const Index below = rest - at - count;
      const auto own = panel.middleRows(at, count);
      after.block(at, at, count, count).selfadjointView<Eigen::Lower>().rankUpdate(own, -1);
      after.block(at + count, at, below, count).noalias() -=
          panel.bottomRows(below) * own.transpose();
    });
  }

  Eigen::Map<Eigen::MatrixXd> lower_;
  Team* team_;
  bool exists_ = true;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
