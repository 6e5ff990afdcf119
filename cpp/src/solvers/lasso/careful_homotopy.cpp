#include "solvers/lasso/careful_homotopy.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

void CarefulHomotopy::start(CarefulActiveSet& active, bool drops) {
  Problem<double>& problem = active.problem();
  problem_ = &problem;
  active_ = &active;
  drops_ = drops;
  for (Array<double>* array : {&ends_, &falls_}) array->reserve(problem.n_atoms());
  residual_.reserve(problem.n_features());
  problem.residual({}, nullptr, residual_.data());
  bound_ = problem.largest_correlation();
}

Knot CarefulHomotopy::advance() {
  CarefulActiveSet& active = *active_;
  SupportBasis& basis = active.basis();
  direction_.reserve(active.size() + 1);
  basis.fit(residual_.data(), direction_.data());
  basis.read_inside(residual_.data());
  problem_->design().correlate(basis.outside(), ends_.data());
  problem_->design().correlate(residual_.data(), falls_.data());

  joiner_ = first_joiner();
  share_ = joiner_.share;
  knot_ = share_ > 0 ? Knot::Joins : Knot::End;
  double step = 1 - share_;
  if (const auto crossing = active.first_crossing(direction_.data(), step);
      drops_ && crossing.step < step) {
    step = crossing.step;
    share_ = 1 - step;
    knot_ = Knot::Leaves;
    leaver_ = crossing.position;
  }
  active.move(direction_.data(), step);
  scale(residual_.data(), share_, problem_->n_features());
  add_scaled(residual_.data(), 1.0, basis.outside(), problem_->n_features());
  bound_ *= share_;
  if (!drops_) match_code_to_residual();
  return knot_;
}

/// With no drops, coefficients can grow huge and shrink again, leaving their rounding behind.
void CarefulHomotopy::match_code_to_residual() {
  drift_.reserve(problem_->n_features());
  problem_->residual(active_->atoms(), active_->values(), drift_.data());
  add_scaled(drift_.data(), -1.0, residual_.data(), problem_->n_features());
  active_->basis().find_coefficients(drift_.data(), direction_.data());
  active_->move(direction_.data(), 1);
}

CarefulHomotopy::Joiner CarefulHomotopy::first_joiner() {
  CarefulActiveSet& active = *active_;
  const double negligible = problem_->negligible(active.code_norm());
  if (active.basis().squared_outside() <= negligible * negligible) return {};

  const auto share_at_which_joins = [&](Index at) {
    const Vec<double> end = load(&ends_[at]);
    const Vec<double> fall = end > 0 ? load(&falls_[at]) : -load(&falls_[at]);
    const Vec<double> room = bound_ * load(problem_->inverse_norms() + at) - fall;
    // Rounding can leave an atom past its bound already. It then joins at once.
    const Vec<double> share = magnitude(end) / larger(room, magnitude(end));
    const Mask<double> can_enter = load(active.thresholds() + at) < kHuge<double>;
    return (can_enter & (end != 0)) ? share : Vec<double>{};
  };
  for (;;) {
    const Best<double> first = arg_max<double>(problem_->n_atoms(), share_at_which_joins);
    if (!(first.value > 0)) return {};
    const SupportBasis::Projection projection = active.project(first.index);
    if (projection.gain(projection.outside) > problem_->noise(0))
      return {first.value, first.index, std::copysign(1.0, projection.outside)};
    if (projection.is_independent()) {
      ends_[first.index] = 0;
    } else {
      active.ban(first.index);
    }
  }
}

void CarefulHomotopy::turn() {
  if (knot_ == Knot::Leaves) {
    active_->remove(leaver_);
    active_->lift_bans();
  } else {  // It was the last to be projected.
    active_->append(joiner_.atom, joiner_.sign, 0, 0);
  }
}

bool CarefulHomotopy::is_on_path() {
  const double slack = problem_->precision().tolerance.conditions * problem_->norm();
  const auto correlation = [&](Index atom) { return ends_[atom] + share_ * falls_[atom]; };
  const double* inverse_norms = problem_->inverse_norms();
  bool holds = true;
  for (Index j = 0; j < problem_->n_atoms(); ++j)
    holds &= inverse_norms[j] == 0 || std::abs(correlation(j)) <= bound_ * inverse_norms[j] + slack;
  for (Index i = 0; i < active_->size(); ++i) {
    const Atom atom = active_->atoms()[i];
    holds &= correlation(atom) * active_->signs()[i] >= bound_ * inverse_norms[atom] - slack;
  }
  return holds && (knot_ != Knot::End || !active_->has_arbitrary_rank());
}

}  // namespace sparsecode::SPARSECODE_LEVEL
