#pragma once

#include "linalg/newton_system.hpp"
#include "solvers/budget.hpp"
#include "solvers/groups/members.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Newton's method on the groups that are not zero.
///
/// weight·‖c‖ is the least of (‖c‖²/η + weight²·η)/2 over η ≥ 0. For given η, one for each group,
/// the best code is a ridge regression, and what it costs is smooth and convex in η (Bach,
/// Jenatton, Mairal and Obozinski, 2012). So the steps are taken in η. Duplicates and unequal norms
/// do the regressions no harm, and the signals of a set share one factor.
class GroupNewton {
 public:
  /// Lowers the objective until the support is optimal, or other members matter more.
  void descend(Members& members, const GroupCertificate& certificate, Budget& budget);

 private:
  using Group = Members::Group;

  struct Point {
    std::vector<double> etas;
    Matrix<double> values;
    Matrix<double> correlations;
    double penalty = 0;
  };

  /// With no signs to hold and no masks, all signals have one support and one matrix.
  [[nodiscard]] bool shares_system() const {
    return members_->n_signals() > 1 && members_->share_gram() && !holds_signs();
  }
  [[nodiscard]] bool holds_signs() const { return members_->l1() > 0 || members_->is_positive(); }

  bool step();
  bool find_direction(bool is_secular);
  bool try_step(double share);
  void regress();
  void list_support(Index signal);
  void find_hessian();
  void add_to_hessian(Index signal, Index group);
  void remember();
  [[nodiscard]] double penalty() const;
  [[nodiscard]] bool has_descended() const;

  Members* members_ = nullptr;
  Point last_;
  std::vector<NewtonSystem> systems_;
  std::vector<Index> support_;
  // One entry for each place.
  Array<double> ridges_;
  Array<double> signs_;
  Array<double> work_;
  Array<double> alignments_;
  /// The values, with each group at unit norm.
  Matrix<double> directions_;
  std::vector<const double*> rows_;
  std::vector<double> weights_;

  // One entry for each group. The Hessian and the steps are for η times the group's correlation.
  std::vector<double> etas_;
  std::vector<double> sizes_;
  std::vector<double> next_sizes_;
  std::vector<double> gradient_;
  std::vector<double> ones_;
  std::vector<Index> active_;
  Matrix<double> hessian_;
  NewtonSystem hessian_system_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
