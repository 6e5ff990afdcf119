// What basis pursuit asks of a Lasso, in each arithmetic: where its present support leads as the
// penalty falls to zero.
#pragma once

#include "solvers/lasso/careful_lasso.hpp"
#include "solvers/lasso/gram_lasso.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The squared error along a straight piece of the Lasso's path.
struct Piece {
  /// With no penalty.
  double least_error;
  /// What the present penalty adds to it.
  double excess;

  [[nodiscard]] double error() const { return least_error + excess; }
  /// The share of the penalty at which the error is `bound`, or zero if it never is.
  [[nodiscard]] double share_for(double bound) const {
    return std::sqrt(std::max(bound - least_error, 0.0) /
                     std::max(excess, std::numeric_limits<double>::min()));
  }
};

/// How far a squared error is from where basis pursuit's bound wants it.
struct ErrorGap {
  double size = 0;
  /// How much of that rounding explains.
  double rounding = 0;
};

class GramPieces {
 public:
  explicit GramPieces(const LassoCertificate& certificate) : lasso(Stopping::once(certificate)) {}

  /// Also writes the least-squares code on the active atoms.
  Piece extend_to_zero(Array<double>& fit) {
    GramActiveSet<double>& active = lasso.active();
    const Problem<double>& problem = active.problem();
    const Index size = active.size();
    for (Array<double>* array : {&fit, &step_}) array->reserve(size);
    residual_.reserve(problem.n_features());
    double* residual = residual_.data();
    const double excess = active.solve(active.targets(), fit.data());
    add_scaled(fit.data(), 1.0, active.values(), size);
    problem.residual(active.atoms(), fit.data(), residual);
    for (int refinement = 0; refinement < 2; ++refinement) {
      clear_padding(step_.data(), size);
      problem.design().dots(active.atoms(), residual, step_.data());
      active.solve(step_.data(), step_.data());
      add_scaled(fit.data(), 1.0, step_.data(), size);
      problem.design().subtract(active.atoms(), step_.data(), residual, residual);
    }
    return {squared_norm(residual, problem.n_features()), excess};
  }

  /// How far that least-squares fit would move if an atom joined.
  double gain(Atom atom) {
    double product = 0;
    lasso.active().problem().design().dots({&atom, 1}, residual_.data(), &product);
    return lasso.active().project(atom).gain(product);
  }

  /// Measures the error of the Lasso's code, which the Gram matrix has only implied.
  ErrorGap confirm(const ErrorGap& /*implied*/, double bound) {
    const GramActiveSet<double>& active = lasso.active();
    active.problem().residual(active.atoms(), active.values(), residual_.data());
    return {std::abs(squared_norm(residual_.data(), active.problem().n_features()) - bound),
            Precision::of<double>().tolerance.objective * bound};
  }

  /// Inner products cannot tell a stray signal from a fit that they have missed.
  [[nodiscard]] static double stray(double /*exact_fit*/) { return 0; }

  GramLasso<double> lasso;

 private:
  Array<double> step_;
  Array<double> residual_;
};

class CarefulPieces {
 public:
  /// Its descent goes on to the end, whatever the tolerance.
  explicit CarefulPieces(const LassoCertificate& /*certificate*/) {}

  Piece extend_to_zero(Array<double>& fit) {
    SupportBasis& basis = lasso.active().basis();
    const double excess = basis.squared_inside();
    fit.reserve(lasso.active().size());
    basis.fit(lasso.active().problem().signal().values, fit.data());
    return {basis.squared_outside(), excess};
  }

  double gain(Atom atom) {
    const SupportBasis::Projection projection = lasso.active().project(atom);
    return projection.gain(projection.outside);
  }

  /// The basis has measured it already.
  static ErrorGap confirm(const ErrorGap& measured, double /*bound*/) { return measured; }

  /// Signals and atoms that should share a subspace, such as patches less their means, stray from
  /// it by some multiple of their rounding.
  double stray(double exact_fit) {
    const Problem<double>& problem = lasso.active().problem();
    return std::min(100 * exact_fit, problem.precision().tolerance.conditions * problem.norm());
  }

  CarefulLasso lasso;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
