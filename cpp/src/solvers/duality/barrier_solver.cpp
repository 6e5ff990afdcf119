#include "solvers/duality/barrier_solver.hpp"

#include "linalg/semidefinite_cholesky.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

class BarrierSolver {
 public:
  using Vector = std::vector<DoubleDouble>;

  BarrierSolver(const QuadraticModel& model, const RestrictedPoint& start)
      : model_(model),
        start_(start),
        size_(start.size()),
        values_(start.values.begin(), start.values.end()),
        ridges_(size_),
        dampings_(size_),
        is_positive_(size_),
        is_fixed_(size_),
        barrier_((model.loss + start.compute_penalty()) / static_cast<double>(size_)) {
    for (const PenaltyBlock& block : start.blocks) {
      if (block.weight > 0) cones_.push_back({block.begin, block.end, block.weight});
      for (Index j = block.begin; j < block.end; ++j) {
        if (block.l1 > 0) cones_.push_back({j, j + 1, block.l1});
        ridges_[j] = block.ridge;
        is_positive_[j] = block.is_positive;
        if (!block.is_positive) continue;
        values_[j] += std::sqrt(barrier_) / start.variables[j].column_norm;
        if (block.weight + block.l1 + block.ridge == 0) dampings_[j] = 1 / values_[j].high;
      }
    }
  }

  std::vector<double> solve() {
    center();
    Vector previous = values_;
    while (factorization_count_ < kMaxFactorizations) {
      previous = values_;
      predict();
      center();
      if (is_barrier_negligible()) break;
    }
    fix_vanishing_variables(previous);
    center();
    return round_values();
  }

 private:
  /// The penalty weight·‖v‖ on the variables from `begin` to `end`.
  struct Cone {
    Index begin;
    Index end;
    double weight;
  };

  /// A path takes a few dozen. Only a problem beyond the precision reaches this limit.
  static constexpr int kMaxFactorizations = 250;
  /// The factor by which each step along the central path multiplies μ.
  static constexpr double kReduction = 0.05;

  [[nodiscard]] static DoubleDouble compute_squared_norm(const Cone& cone, const Vector& values) {
    return dot(&values[cone.begin], &values[cone.begin], cone.end - cone.begin);
  }

  /// Returns s, and the factor weight² / (μ + s) that turns the cone's values into its gradient.
  [[nodiscard]] std::pair<DoubleDouble, DoubleDouble> smooth_cone(const Cone& cone,
                                                                  const Vector& values) const {
    const DoubleDouble squared_weight = DoubleDouble(cone.weight) * cone.weight;
    const DoubleDouble root = sqrt(DoubleDouble(barrier_) * barrier_ +
                                   squared_weight * compute_squared_norm(cone, values));
    return {root, squared_weight / (barrier_ + root)};
  }

  [[nodiscard]] Vector multiply_hessian(const Vector& step) const {
    Vector product(size_);
    for (Index j = 0; j < size_; ++j) product[j] = dot(model_.hessian[j], step.data(), size_);
    return product;
  }

  [[nodiscard]] Vector get_total_step() const {
    Vector step = values_;
    for (Index j = 0; j < size_; ++j) step[j] -= start_.values[j];
    return step;
  }

  /// Minus the derivative of a positive variable's barrier, −log v + damping·v.
  [[nodiscard]] DoubleDouble get_barrier_slope(Index j, const Vector& values) const {
    return 1 / values[j] - dampings_[j];
  }

  [[nodiscard]] Vector compute_penalty_gradient(const Vector& values) const {
    Vector gradient(size_);
    for (Index j = 0; j < size_; ++j) {
      gradient[j] = ridges_[j] * values[j];
      if (is_positive_[j] && !is_fixed_[j]) gradient[j] -= barrier_ * get_barrier_slope(j, values);
    }
    for (const Cone& cone : cones_) {
      const DoubleDouble slope = smooth_cone(cone, values).second;
      for (Index j = cone.begin; j < cone.end; ++j) gradient[j] += slope * values[j];
    }
    return gradient;
  }

  /// A fixed variable gets a row of zeros, which the factor takes as dependent.
  void factor_hessian() {
    Matrix<DoubleDouble> hessian = model_.hessian.copy();
    for (const Cone& cone : cones_) {
      const auto [root, slope] = smooth_cone(cone, values_);
      const DoubleDouble radial = slope * slope / root;
      for (Index i = cone.begin; i < cone.end; ++i) {
        hessian[i][i] += slope;
        for (Index j = cone.begin; j <= i; ++j) hessian[i][j] -= radial * values_[i] * values_[j];
      }
    }
    ++factorization_count_;
    factor_.clear();
    for (Index j = 0; j < size_; ++j) {
      hessian[j][j] += ridges_[j];
      if (is_positive_[j]) hessian[j][j] += barrier_ / (values_[j] * values_[j]);
      if (is_fixed_[j]) std::fill_n(hessian[j], size_, 0);
      factor_.append(hessian[j]);
    }
  }

  [[nodiscard]] Vector solve_hessian(const Vector& rhs) const {
    const Array<DoubleDouble> solution = factor_.solve(rhs);
    return {solution.data(), solution.data() + size_};
  }

  [[nodiscard]] Vector add_step(const Vector& step, double step_size) const {
    Vector values = values_;
    for (Index j = 0; j < size_; ++j) values[j] += step[j] * step_size;
    return values;
  }

  /// Returns a step size, up to 1, that keeps the positive variables strictly positive.
  [[nodiscard]] double limit_step_size(const Vector& step) const {
    constexpr double kFractionToBoundary = 0.99;
    double step_size = 1;
    for (Index j = 0; j < size_; ++j) {
      if (is_positive_[j] && step[j].high < 0)
        step_size = std::min(step_size, -kFractionToBoundary * values_[j].high / step[j].high);
    }
    return step_size;
  }

  /// Takes Newton steps at the current μ, until the squared decrement is a small fraction of μ.
  void center() {
    constexpr int kMaxSteps = 50;
    constexpr double kMaxRelativeDecrement = 1e-2;
    constexpr int kBisections = 20;
    for (int iteration = 0; iteration < kMaxSteps; ++iteration) {
      checkpoint();
      Vector loss_gradient = multiply_hessian(get_total_step());
      Vector descent = compute_penalty_gradient(values_);
      for (Index j = 0; j < size_; ++j)
        descent[j] = -(descent[j] + (loss_gradient[j] -= model_.correlations[j]));
      factor_hessian();
      const Vector step = solve_hessian(descent);
      const double squared_decrement{dot(descent.data(), step.data(), size_)};
      if (!std::isfinite(squared_decrement)) return;

      const DoubleDouble loss_slope = dot(loss_gradient.data(), step.data(), size_);
      const DoubleDouble loss_curvature = dot(multiply_hessian(step).data(), step.data(), size_);
      const auto is_descending = [&](double step_size) {
        const Vector gradient = compute_penalty_gradient(add_step(step, step_size));
        return (loss_slope + loss_curvature * step_size + dot(gradient.data(), step.data(), size_))
                   .high <= 0;
      };
      const bool is_centered = squared_decrement <= kMaxRelativeDecrement * barrier_;
      double step_size = limit_step_size(step);
      if (!is_centered && !is_descending(step_size)) {
        double too_large = std::exchange(step_size, 0);
        for (int bisection = 0; bisection < kBisections; ++bisection) {
          const double middle = (step_size + too_large) / 2;
          (is_descending(middle) ? step_size : too_large) = middle;
        }
        // Self-concordance guarantees descent for this damped step.
        step_size = std::max(
            step_size, std::min(too_large, 1 / (1 + std::sqrt(squared_decrement / barrier_))));
      }
      values_ = add_step(step, step_size);
      if (is_centered) return;
    }
  }

  /// Lowers μ, and moves along the tangent of the central path.
  void predict() {
    const double change = (kReduction - 1) * barrier_;
    Vector rhs(size_);
    for (Index j = 0; j < size_; ++j)
      rhs[j] = is_positive_[j] ? change * get_barrier_slope(j, values_) : 0;
    for (const Cone& cone : cones_) {
      const auto [root, slope] = smooth_cone(cone, values_);
      for (Index j = cone.begin; j < cone.end; ++j) rhs[j] += change * slope / root * values_[j];
    }
    factor_hessian();
    const Vector step = solve_hessian(rhs);
    values_ = add_step(step, limit_step_size(step));
    barrier_ *= kReduction;
  }

  /// The subgradients must be accurate too, so μ is compared with the penalty, unless that is lost
  /// in the rounding of the objective.
  [[nodiscard]] bool is_barrier_negligible() const {
    constexpr double kFinalFraction = 1e-13;
    const Vector step = get_total_step();
    const double decrease{dot(model_.correlations.data(), step.data(), size_) -
                          dot(multiply_hessian(step).data(), step.data(), size_) * 0.5};
    const double loss = std::max(model_.loss - decrease, kEpsilon<double> * model_.loss);
    RestrictedPoint point = start_;
    point.values = round_values();
    return barrier_ * static_cast<double>(size_) <=
           kFinalFraction * std::max(point.compute_penalty(), kEpsilon<double> * loss);
  }

  /// Tapia's indicator: over the last reduction, a variable whose optimum is zero has shrunk by
  /// kReduction or its root, and any other has hardly changed.
  void fix_vanishing_variables(const Vector& previous) {
    constexpr double kMaxSquaredRatio = 0.25;
    const auto fix_if_vanishing = [&](const Cone& cone) {
      if (compute_squared_norm(cone, values_).high <
          kMaxSquaredRatio * compute_squared_norm(cone, previous).high)
        std::fill(is_fixed_.begin() + cone.begin, is_fixed_.begin() + cone.end, true);
    };
    std::ranges::for_each(cones_, fix_if_vanishing);
    for (Index j = 0; j < size_; ++j) {
      if (is_positive_[j]) fix_if_vanishing({j, j + 1, 0});
      if (is_fixed_[j]) values_[j] = 0;
    }
  }

  [[nodiscard]] std::vector<double> round_values() const {
    std::vector<double> values(size_);
    std::ranges::transform(values_, values.begin(), &DoubleDouble::high);
    return values;
  }

  const QuadraticModel& model_;
  const RestrictedPoint& start_;
  Index size_;
  std::vector<Cone> cones_;
  // One entry per variable.
  Vector values_;
  std::vector<double> ridges_;
  /// Nonzero for positive variables without a penalty. Along a direction that the loss ignores,
  /// such as the same shift of every class's score, −log v alone would have no minimum.
  std::vector<double> dampings_;
  std::vector<bool> is_positive_;
  std::vector<bool> is_fixed_;
  /// The barrier parameter μ.
  double barrier_;
  SemidefiniteCholesky<DoubleDouble> factor_;
  int factorization_count_ = 0;
};

}  // namespace

std::vector<double> minimize_with_barrier(const QuadraticModel& model,
                                          const RestrictedPoint& point) {
  return BarrierSolver(model, point).solve();
}

}  // namespace sparsecode::SPARSECODE_LEVEL
