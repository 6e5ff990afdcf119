#pragma once

#include <Eigen/Core>

#include "solvers/table/loss.hpp"
#include "solvers/table/table_penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One entry for each variable.
using Values = Eigen::ArrayXd;

/// The working set of a regression: the intercepts, and the coefficients of the blocks that are
/// likely to be in the fit. A *place* is a variable's number among them.
class Variables {
 public:
  struct Block {
    [[nodiscard]] Index size() const { return end - begin; }
    [[nodiscard]] bool is_intercept() const { return number < 0; }
    template <class All>
    auto of(All& all) const {
      return all.segment(begin, size());
    }

    Index number;
    Index begin;
    Index end;
    double weight = 0;
    double ridge = 0;
    bool is_positive = false;
  };

  /// Some places, by their outputs.
  using Selection = std::vector<std::vector<std::int32_t>>;

  /// The worst errors in the optimality conditions, over what the stopping rule allows.
  struct Errors {
    [[nodiscard]] double worst() const { return std::max(free, held); }

    double free = 0;
    /// Among those that the penalty holds at zero.
    double held = 0;
  };

  /// Starts with the intercepts alone. The arguments must outlive it.
  Variables(const Samples& samples, const TablePenalty& penalty, Team& team);

  /// Changes the blocks, and returns each place's last one, or −1. Then weigh() and move_to().
  std::vector<Index> regroup(std::vector<Index> numbers);
  void weigh(Strength strength);
  void move_to(const Values& values);
  /// The same, unless the objective would rise.
  bool try_move(const Values& values);
  /// Works out the optimality conditions: errors(), allowances() and is_free().
  Errors measure();

  /// scores = Σ values·columns, over a selection.
  void combine(const Selection& places, const Values& values, Matrix<double>& scores);
  /// Those columns' products with scores. Other places are left alone.
  void correlate(const Selection& places, const Matrix<double>& scores, Values& out);
  /// Where the values are not zero.
  void select(const Values& values, Selection& places) const;

  [[nodiscard]] Index size() const { return table_.n_columns(); }
  [[nodiscard]] std::span<const Block> blocks() const { return blocks_; }
  /// One column for each place.
  [[nodiscard]] const Table& table() const { return table_; }
  /// −1 for an intercept.
  [[nodiscard]] Atom feature(Index place) const { return features_[place]; }
  [[nodiscard]] std::int32_t output(Index place) const { return outputs_[place]; }
  [[nodiscard]] const Samples& samples() const { return samples_; }
  [[nodiscard]] const LossExpansion& loss() const { return loss_; }
  [[nodiscard]] Team& team() const { return team_; }
  [[nodiscard]] const Values& values() const { return values_; }
  /// Of the weighted columns.
  [[nodiscard]] const Values& norms() const { return norms_; }
  /// The loss's second derivatives, as they were at the last renew_curvatures().
  [[nodiscard]] const Values& curvatures() const { return curvatures_; }
  void renew_curvatures();
  /// The direction of steepest descent.
  [[nodiscard]] const Values& errors() const { return errors_; }
  [[nodiscard]] const Values& allowances() const { return allowances_; }
  /// 1 where the objective is smooth, and otherwise 0.
  [[nodiscard]] const Values& is_free() const { return is_free_; }

 private:
  void accept(const Values& values);
  [[nodiscard]] double change_in_penalty(const Values& values) const;
  void measure(const Block& block);
  void find_allowances();

  const Samples& samples_;
  const TablePenalty& penalty_;
  Team& team_;
  Blocks numbering_;
  LossExpansion loss_;
  Array<double> ones_;
  /// The size of the residuals, to which the tolerances are relative.
  double target_norm_ = 0;
  /// The rounding error in a unit column's correlation.
  double noise_ = 0;

  std::vector<Block> blocks_;
  Table table_;
  std::vector<Atom> features_;
  std::vector<std::int32_t> outputs_;
  Selection all_;
  Values norms_;
  Values curvatures_;
  Values values_;
  Values correlations_;
  Values errors_;
  Values allowances_;
  Values is_free_;

  Selection support_;
  Matrix<double> scores_;
  std::vector<double> gathered_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
