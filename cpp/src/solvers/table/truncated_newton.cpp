#include "solvers/table/truncated_newton.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

TruncatedNewton::Step TruncatedNewton::step(double goal) {
  constexpr int kMaxTrials = 80;
  curvature_.renew();
  find_bounds();
  find_move(goal);
  const double crossing = first_crossing();
  double share = 1;
  for (int trial = 0; trial < kMaxTrials; ++trial) {
    project(share);
    if (variables_.try_move(trial_))
      return share < crossing ? Step::Whole : share < 1 ? Step::Blocked : Step::Projected;
    // As far as the first crossing, the objective is smooth and falls.
    share = share > crossing ? std::max(std::ldexp(share, -1 - trial), crossing) : share / 2;
  }
  return Step::Failed;
}

void TruncatedNewton::find_bounds() {
  const Values& values = variables_.values();
  signs_.setZero(values.size());
  wide_.clear();
  for (const Variables::Block& block : variables_.blocks()) {
    if (block.is_positive) block.of(signs_) = 1;
    if (block.weight == 0 || (block.of(values) == 0).all()) continue;
    if (block.size() > 1) {
      wide_.push_back(&block);
    } else {
      signs_[block.begin] = std::copysign(1.0, values[block.begin]);
    }
  }
}

void TruncatedNewton::find_move(double goal) {
  const Index max_iterations = 50 + 2 * variables_.size();
  const Values inverse_allowances = variables_.allowances().inverse();
  const Values inverse_diagonal =
      curvature_.diagonal().max(std::numeric_limits<double>::min()).inverse();
  Values residual = variables_.errors() * variables_.is_free();
  Values direction = move_ = Values::Zero(residual.size());
  Values preconditioned;
  Values product;
  double energy = 0;
  for (Index iteration = 0; iteration < max_iterations; ++iteration) {
    const bool is_new = curvature_.factor_if_due();
    curvature_.precondition(residual, preconditioned);
    const double last_energy = std::exchange(energy, (residual * preconditioned).sum());
    direction = preconditioned + (is_new || iteration == 0 ? 0 : energy / last_energy) * direction;
    curvature_.multiply(direction, product);
    // Along dependent columns there is no curvature, and the move runs on to a crossing.
    const double least =
        kEpsilon<double> * kEpsilon<double> * (direction.square() * curvature_.diagonal()).sum();
    const double length = energy / std::max((direction * product).sum(), least);
    if (!std::isfinite(length)) return;
    move_ += length * direction;
    residual -= length * product;
    if ((residual.abs() * inverse_allowances).maxCoeff() <= goal) return;
    // More digits would be lost to the projection.
    if (overshoot() > (residual.square() * inverse_diagonal).sum()) return;
  }
}

/// The squared length of the move beyond zero, in the metric of the diagonal.
double TruncatedNewton::overshoot() const {
  const Values& values = variables_.values();
  double energy = ((signs_ * (values + move_)).min(0.0).square() * curvature_.diagonal()).sum();
  for (const Variables::Block* block : wide_) {
    const auto own = block->of(values);
    const double left = 1 + (own * block->of(move_)).sum() / own.square().sum();
    if (left < 0) energy += left * left * (own.square() * block->of(variables_.curvatures())).sum();
  }
  return energy;
}

/// As a share of the move, and a little beyond, so that rounding cannot fall short of it.
double TruncatedNewton::first_crossing() const {
  const Values& values = variables_.values();
  double share = kHuge<double>;
  for (Index place = 0; place < values.size(); ++place) {
    if (signs_[place] * move_[place] < 0 && values[place] != 0)
      share = std::min(share, -values[place] / move_[place]);
  }
  for (const Variables::Block* block : wide_) {
    const double rate = (block->of(values) * block->of(move_)).sum();
    if (rate < 0) share = std::min(share, -block->of(values).square().sum() / rate);
  }
  return share * (1 + 1e-12);
}

void TruncatedNewton::project(double share) {
  const Values& values = variables_.values();
  trial_ = values + share * move_;
  for (const Variables::Block* block : wide_) {
    if ((block->of(trial_) * block->of(values)).sum() <= 0) block->of(trial_) = 0;
  }
  trial_ = (signs_ * trial_ < 0).select(0, trial_);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
