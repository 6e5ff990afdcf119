#pragma once

#include "solvers/table/kept_factor.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The objective's Hessian on the free variables, and a preconditioner for it.
///
/// That starts as the diagonal. Whenever the products that a factorisation would have spared have
/// cost as much as it, it becomes a dense factor for each output. So little time goes on one that
/// is not needed, and a few ill-conditioned columns get one at once.
class Curvature {
 public:
  explicit Curvature(Variables& variables);

  /// Follows Variables::regroup().
  void renumber(std::span<const Index> origins);
  /// Follows the variables, once they have been measured.
  void renew();
  void multiply(const Values& direction, Values& out);
  void precondition(const Values& gradient, Values& out);
  /// True if it made a new factor.
  bool factor_if_due();

  /// With the penalty's part. It is zero where a variable is not free.
  [[nodiscard]] const Values& diagonal() const { return diagonal_; }

 private:
  /// A block's norm has the Hessian bend·(I − uuᵀ), for its direction u.
  struct Bent {
    const Variables::Block* block;
    double bend;
    /// For the inverse of diagonal − bend·uuᵀ, by the formula of Sherman and Morrison.
    double gain;
  };

  void keep_or_drop_factors();
  void factor(Index output);

  Variables& variables_;
  Variables::Selection free_;
  std::vector<Bent> bent_;
  /// What the penalty and a little damping add to the diagonal.
  Values ridges_;
  Values directions_;
  Values diagonal_;
  Values inverse_diagonal_;
  Matrix<double> scores_;

  /// One for each output, or none.
  std::vector<KeptFactor> factors_;
  // Since renew().
  bool is_fresh_ = false;
  Index n_products_ = 0;
  /// The most that a step with no factor has taken.
  Index n_plain_products_ = 0;
  // In dense values read.
  double product_cost_ = 0;
  double factor_cost_ = 0;
  double spent_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
