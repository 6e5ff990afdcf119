#pragma once

#include "linalg/inverse_cholesky.hpp"
#include "solvers/active_set/active_set.hpp"
#include "solvers/active_set/screen.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The Cholesky factor of the active atoms' Gram matrix, with the ridge term on its diagonal.
template <class T>
class GramFactor : public InverseCholesky<T> {
 public:
  using Projection = SPARSECODE_LEVEL::Projection<T>;
  static constexpr Index kStepsAnAtom = 20;

  void start(const Problem<T>& problem, const Penalty<T>& penalty) {
    problem_ = &problem;
    penalty_ = &penalty;
    this->clear();
  }

  /// Also writes the atom's coefficients on the active ones.
  Projection project(Atom atom, Support active, T* coefficients) {
    clear_padding(coefficients, length(active));
    problem_->design().gram_entries(atom, active, coefficients);
    const T diagonal = penalty_->has_ridge() ? 1 + penalty_->ridge(atom) : 1;
    const T explained = this->solve(coefficients, coefficients);
    const T terms = 1 + squared_norm(coefficients, length(active));
    return {diagonal - explained, kPivotMargin * problem_->rounding() * terms};
  }

 private:
  /// A squared pivot must exceed its rounding error this many times.
  static constexpr int kPivotMargin = 8;

  const Problem<T>* problem_ = nullptr;
  const Penalty<T>* penalty_ = nullptr;
};

/// The active set on inner products alone. It is fast, but squares the condition number.
template <class T>
class GramActiveSet : public ActiveSet<T, GramFactor<T>> {
  using Base = ActiveSet<T, GramFactor<T>>;

 public:
  using Base::size, Base::values, Base::targets, Base::thresholds;

  /// Starts from the zero code. Both arguments must outlive the solve.
  void start(Problem<T>& problem, const Penalty<T>& penalty);
  /// For many solves on one problem: with no Gram matrix, correlate() then gives only bounds for
  /// the atoms that are far from entering.
  void use_screen() { screen_.emplace(); }
  /// Takes as much of a guess as is independent, then settles.
  void adopt(const Solution& guess);
  /// Follows a change in the penalty's weights, and stays stationary.
  void reweigh();

  /// Brings in a violator, and stays stationary. False if it is so near the span of the others that
  /// inner products cannot tell it from them.
  [[gnu::flatten]] bool enter(Atom atom, T correlation);
  /// Makes the code stationary by Newton steps, dropping atoms that reach zero.
  [[gnu::noinline]] void settle();
  /// Works out every atom's correlation with the residual, and returns the worst violator.
  [[gnu::flatten]] Violator<T> correlate();

  /// From the correlations as correlate() left them.
  [[nodiscard]] T stationarity_error() const;
  /// As ‖x‖² less the part explained, which can cancel.
  [[nodiscard]] T squared_error() const;
  /// trace(G⁻¹) if the atoms within `margin` of violating were active too. It is infinite unless
  /// all of those are independent.
  T inverse_trace_with_near_violators(T margin);
  /// G⁻¹·rhs on the active atoms. Returns rhsᵀ·G⁻¹·rhs.
  T solve(const T* rhs, T* out) { return factor_.solve(rhs, out); }
  [[nodiscard]] const InverseCholesky<T>& factor() const { return factor_; }

 private:
  using Base::problem_, Base::penalty_, Base::factor_, Base::atoms_, Base::step_,
      Base::correlations_, Base::residual_;

  void find_newton_step();

  std::optional<Screen<T>> screen_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
