#pragma once

#include "solvers/groups/group_penalty.hpp"
#include "solvers/penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The working set of a group Lasso: the groups that are likely to be in the code, their Gram
/// entries, and each signal's coefficients and correlations on them.
///
/// A penalty on groups needs the atoms at their relative norms, so here the longest has norm 1. A
/// *place* is an atom's number among the members, and each group's are consecutive.
class Members {
 public:
  struct Group {
    Index begin;
    Index end;
    double weight;
    /// A bound on the largest eigenvalue of its Gram matrix.
    double curvature;
  };

  /// Starts from zero codes, with no members. The arguments must outlive the solve.
  void start(std::span<Problem<double>> problems, const GroupPenalty& penalty);

  /// Looks at all atoms, and admits the groups that violate most. False if none does.
  bool admit_violators();
  /// One proximal step on each group in turn.
  void sweep();
  /// Works out the correlations afresh, after a change in the values.
  void refresh();
  /// Of the groups that are not zero, and of those that are.
  [[nodiscard]] std::pair<GroupConditions, GroupConditions> measure() const;
  void write_code(Index signal, Solution& code) const;

  [[nodiscard]] Index size() const { return length(atoms_); }
  [[nodiscard]] Index n_signals() const { return length(problems_); }
  [[nodiscard]] const Problem<double>& whole() const { return problems_.front(); }
  [[nodiscard]] std::span<const Group> groups() const { return groups_; }
  [[nodiscard]] double l1() const { return l1_; }
  [[nodiscard]] bool is_positive() const { return penalty_->positive; }
  /// False if each signal has a mask of its own.
  [[nodiscard]] bool share_gram() const { return share_gram_; }

  // One row for each signal.
  [[nodiscard]] Matrix<double>& values() { return values_; }
  /// Less the ridge term.
  [[nodiscard]] const Matrix<double>& correlations() const { return correlations_; }
  /// Zero for an atom that the signal cannot use.
  [[nodiscard]] double norm(Index signal, Index place) const {
    return view(signal).norms[atoms_[place]];
  }
  /// With the ridge term. It stays valid until more groups are admitted.
  const double* gram_row(Index signal, Index place) {
    View& own = views_[share_gram_ ? 0 : signal];
    if (own.n_filled[place] < size()) extend_row(signal, place);
    return own.gram[place];
  }

  [[nodiscard]] double code_norm(const Group& group) const;
  /// The rounding error in a unit atom's correlation.
  [[nodiscard]] double noise() const { return noise_; }
  /// A bound on the violation of any group, over its weight, that rounding could hide.
  [[nodiscard]] double bound_relative_rounding() const;

 private:
  /// The atoms as one signal sees them.
  struct View {
    Array<double> norms;
    Matrix<double> gram;
    /// Rows are filled only for the members that have been in the code.
    std::vector<Index> n_filled;
  };

  [[nodiscard]] const View& view(Index signal) const { return views_[share_gram_ ? 0 : signal]; }
  [[nodiscard]] Index n_views() const { return share_gram_ ? 1 : n_signals(); }
  [[nodiscard]] double weight_of(Index group) const;
  void find_norms();
  void find_energies();
  void admit(Index group);
  double curvature(Index signal, Support atoms);
  void extend_row(Index signal, Index place);
  void step(const Group& group);

  std::span<Problem<double>> problems_;
  const GroupPenalty* penalty_ = nullptr;
  bool share_gram_ = true;
  /// What turns a weight of the caller's into one here.
  double weight_factor_ = 0;
  double l1_ = 0;
  double l2_ = 0;
  double noise_ = 0;
  /// Of the codes over the unit atoms.
  double total_code_norm_ = 0;

  std::vector<Group> groups_;
  std::vector<bool> is_member_;
  std::vector<Atom> atoms_;
  std::vector<View> views_;
  Matrix<double> initial_;
  Matrix<double> values_;
  Matrix<double> correlations_;

  /// For each atom, the sum over signals of its squared correlation beyond l1 and rounding.
  Array<double> energies_;
  Array<double> all_correlations_;
  std::vector<std::pair<double, Index>> violators_;
  Solution code_;
  Array<double> work_;
  std::vector<const double*> rows_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
