#pragma once

#include "solvers/active_set/active_set.hpp"
#include "solvers/active_set/support_basis.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The active set on an orthonormal basis of its atoms, which never squares the condition number.
/// It keeps the residual itself.
class CarefulActiveSet : public ActiveSet<double, SupportBasis> {
 public:
  /// Starts from the zero code. Both arguments must outlive the solve.
  void start(Problem<double>& problem, const Penalty<double>& penalty);
  /// Takes as much of a guess as is independent, then settles.
  void adopt(const Solution& guess);
  /// Follows a change in the penalty's weights, and stays stationary.
  void reweigh();

  /// Brings in an atom, and stays stationary. False if it would move the fit by no more than
  /// `least_gain` and rounding, or if it did not stay.
  bool enter(Atom atom, double least_gain);
  /// Works out every atom's correlation with the residual, and returns the worst violator.
  Violator<double> correlate();

  /// Returns `best` if its violation is more than rounding. Otherwise an atom near the span of the
  /// others may still move the fit far: then the one that moves it most, beyond `least_gain`.
  std::optional<Violator<double>> visible_or_hidden(const Violator<double>& best,
                                                    double least_gain);
  /// Whether it is chance which atoms were passed over as dependent, and the fit is not exact
  /// without them.
  bool has_arbitrary_rank();
  /// Whether an atom was skipped as dependent although a few entries dominate it. Its other entries
  /// are then below the rank threshold, and may be independent.
  bool has_skipped_dominated_atom();

  [[nodiscard]] SupportBasis& basis() { return factor_; }
  [[nodiscard]] double squared_error() const {
    return squared_norm(residual_.data(), problem_->n_features());
  }
  /// The rounding error in a correlation with this residual.
  [[nodiscard]] double correlation_noise() const {
    return problem_->rounding() * std::sqrt(squared_error());
  }

 private:
  void settle();
  [[nodiscard]] bool may_hide_gain(Atom atom) const;
  [[nodiscard]] double violation_of(Atom atom, const Projection& projection) const;
  [[nodiscard]] bool is_worth_entering(Atom atom, const Projection& projection,
                                       double least_gain) const;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
