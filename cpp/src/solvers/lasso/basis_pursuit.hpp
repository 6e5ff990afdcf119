#pragma once

#include "solvers/lasso/path_pieces.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Basis pursuit as the Lasso whose penalty λ gives the error asked for.
///
/// While the support holds, the code is fit − λ·slope and ‖r‖² = ‖r_fit‖² + λ²·curvature, so each
/// exact Lasso says which λ to try next. If the signs hold down to λ = 0, the Lasso's residual
/// over λ proves the exact fit optimal. Always in double: λ gets very small.
template <class Pieces>
class PenaltySearch {
 public:
  using Scalar = double;

  explicit PenaltySearch(const BasisPursuit& options)
      : options_(options),
        lasso_certificate_{{.objective = options.tol.value_or(1e-7)}},
        pieces_(lasso_certificate_) {}

  Stop solve(Problem<double>& problem, Solution& code) {
    bound_ = options_.max_squared_error / problem.signal().scale / problem.signal().scale;
    double too_large = problem.largest_correlation();
    double too_small = 0;
    gap_ = {problem.squared_norm() - bound_, 0};
    if (gap_.size <= 0 || too_large == 0) return Stop::ClosestFit;

    auto& lasso = pieces_.lasso;
    double lambda = too_large * kShrink;
    penalty_.set_scaled(problem, lambda);
    lasso.start(problem, penalty_);
    Budget budget(options_.max_iter);
    for (int round = 0; round < kMaxRounds; ++round) {
      const Stop stop = lasso.descend(budget);
      lasso.active().write(code);
      if (stop != Stop::Finished) return stop;
      if (!lasso_certificate_.holds(problem, lasso.evidence())) return Stop::Stuck;

      lasso.active().lift_bans();
      const Piece piece = pieces_.extend_to_zero(fit_);
      if (const std::optional<Stop> end = end_on(piece, problem, code)) return *end;

      (piece.error() > bound_ ? too_large : too_small) = lambda;
      lambda *= std::max(piece.share_for(bound_), kShrink);
      if (!(lambda > too_small && lambda < too_large))
        lambda = std::sqrt(too_small) * std::sqrt(too_large);
      penalty_.set_scaled(problem, lambda);
      lasso.reweigh();
    }
    return Stop::Stuck;
  }

  [[nodiscard]] const ErrorGap& evidence() const { return gap_; }

 private:
  static constexpr double kShrink = 0.25;
  static constexpr double kErrorTolerance = 1e-10;
  static constexpr int kMaxRounds = 200;

  /// Ends the search if the answer is this code, or its piece's least-squares end.
  std::optional<Stop> end_on(const Piece& piece, const Problem<double>& problem, Solution& code) {
    const double code_norm = pieces_.lasso.active().code_norm();
    const double share = piece.share_for(bound_);
    gap_ = {std::abs(piece.error() - bound_),
            kErrorTolerance * bound_ + 2 * problem.noise(code_norm) * std::sqrt(bound_)};
    if (share > 0 && gap_.size <= gap_.rounding) {
      gap_ = pieces_.confirm(gap_, bound_);
      return Stop::Finished;
    }

    const double exact_fit = problem.negligible(code_norm);
    const double negligible = std::max(exact_fit, kErrorTolerance * problem.norm());
    if (share == 0 && keeps_signs(exact_fit) &&
        (piece.least_error <= bound_ + negligible * negligible || is_least_squares(exact_fit))) {
      take_fit(code, exact_fit);
      const double stray = std::max(negligible, pieces_.stray(exact_fit));
      gap_ = {piece.least_error - bound_, stray * stray};
      return Stop::ClosestFit;
    }

    // Among nearly dependent atoms the signs can keep changing after the error has all but gone.
    gap_ = {piece.error() - bound_, negligible * negligible};
    if (piece.error() <= gap_.rounding && bound_ <= piece.error()) return Stop::Finished;
    return std::nullopt;
  }

  [[nodiscard]] bool keeps_signs(double negligible) {
    const auto& active = pieces_.lasso.active();
    for (Index i = 0; i < active.size(); ++i) {
      if (fit_[i] * active.signs()[i] < -negligible) return false;
    }
    return true;
  }

  /// Whether no other atom could move the fit by more than `negligible`.
  bool is_least_squares(double negligible) {
    const auto& active = pieces_.lasso.active();
    for (Atom j = 0; j < active.problem().n_atoms(); ++j) {
      if (active.can_enter(j) && pieces_.gain(j) > negligible) return false;
    }
    return true;
  }

  /// Coefficients that reach zero together with λ are rounding, and are left out.
  void take_fit(Solution& code, double negligible) const {
    for (Index i = 0; i < length(code.values); ++i)
      code.values[i] = std::abs(fit_[i]) > negligible ? fit_[i] : 0;
  }

  const BasisPursuit& options_;
  LassoCertificate lasso_certificate_;
  Pieces pieces_;
  Penalty<double> penalty_;
  double bound_ = 0;
  /// The least-squares code on the active atoms.
  Array<double> fit_;
  ErrorGap gap_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
