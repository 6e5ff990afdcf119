#pragma once

#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Brings a fit that was found in float to double precision, by iterative refinement.
///
/// Passes over all atoms only choose the support, and in float they move half the bytes. So double
/// input is first coded in float. Residuals from the support's own atoms then give the remaining
/// digits, with the float factor as the preconditioner.
class Polisher {
 public:
  /// `whole` is the float problem's design in double, but with no mask: finding the norms of all
  /// masked atoms again would cost more than the refinement.
  explicit Polisher(std::unique_ptr<Design<double>> whole)
      : whole_(std::move(whole)), residual_(whole_->n_features()) {}

  /// Makes each active atom's correlation equal `target(i, value)`. `solve(v)` must replace v by
  /// G⁻¹·v and return vᵀ·G⁻¹·v. Returns how far the fit moved, or infinity if it did not converge.
  template <class Target, class Solve>
  double refine(const Problem<float>& problem, Solution& code, Target target, Solve solve) {
    const Index size = length(code.atoms);
    products_.reserve(size);
    step_.reserve(size);
    double moved = 0;
    for (double previous = kHuge<double>;;) {
      find_residual(problem, code);
      correlate(problem, code.atoms, products_.data());
      clear_padding(step_.data(), size);
      for (Index i = 0; i < size; ++i)
        step_[i] = static_cast<float>(products_[i] - target(i, code.values[i]));
      const double move = std::sqrt(std::abs(solve(step_.data())));
      if (!(move < previous / kLeastContraction)) return std::numeric_limits<double>::infinity();
      for (Index i = 0; i < size; ++i) code.values[i] += step_[i];
      moved += move;
      if (move <= kLastMove * problem.norm()) return moved;
      previous = move;
    }
  }

  void find_residual(const Problem<float>& problem, const Solution& code) {
    const Signal<float>& signal = problem.signal();
    if (signal.observed == nullptr)
      return whole_->subtract(code.atoms, code.values.data(), signal.precise, residual_.data());
    for (Index i = 0; i < length(code.atoms); ++i)
      products_[i] = code.values[i] * gain(problem, code.atoms[i]);
    whole_->subtract(code.atoms, products_.data(), signal.precise, residual_.data());
    const auto* observed = reinterpret_cast<const std::uint8_t*>(signal.observed);
    for (Index f = 0, size = whole_->n_features(); f < size; ++f) residual_[f] *= observed[f];
  }

  /// Whether the code leaves no more than double's rounding of the signal.
  bool fits_exactly(const Problem<float>& problem, const Solution& code) {
    find_residual(problem, code);
    const Index size = whole_->n_features();
    return problem.precision().is_only_rounding<double>(squared_norm(residual_.data(), size),
                                                        problem.squared_norm(), size);
  }

  /// Of an atom less its projection on a support, with no mask: its inner product with the residual
  /// that find_residual() left, and its squared norm.
  std::pair<double, double> measure_outside(Atom atom, Support support, const float* projection) {
    const Index size = whole_->n_features();
    outside_.reserve(size);
    products_.reserve(length(support));
    std::copy_n(projection, support.size(), products_.data());
    whole_->read(atom, outside_.data());
    whole_->subtract(support, products_.data(), outside_.data(), outside_.data());
    return {dot(outside_.data(), residual_.data(), size), squared_norm(outside_.data(), size)};
  }

  /// With the residual that find_residual() left.
  void correlate(const Problem<float>& problem, Support atoms, double* out) {
    whole_->dots(atoms, residual_.data(), out);
    if (problem.signal().observed == nullptr) return;
    for (Index i = 0; i < length(atoms); ++i) out[i] *= gain(problem, atoms[i]);
  }

 private:
  /// A step this small, once taken, leaves less than its size over the contraction.
  static constexpr double kLastMove = 1e-11;
  static constexpr double kLeastContraction = 64;

  /// The factor by which the mask's design rescaled an atom.
  [[nodiscard]] double gain(const Problem<float>& problem, Atom atom) const {
    return problem.inverse_norms()[atom] / whole_->inverse_norms()[atom];
  }

  std::unique_ptr<Design<double>> whole_;
  Array<double> residual_;
  Array<double> outside_;
  Array<double> products_;
  Array<float> step_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
