#include "solvers/active_set/careful_active_set.hpp"

#include "linalg/robust_norm.hpp"
#include "solvers/optimality/criterion.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

void CarefulActiveSet::start(Problem<double>& problem, const Penalty<double>& penalty) {
  start_from_zero(problem, penalty);
  problem.residual({}, nullptr, residual_.data());
}

void CarefulActiveSet::adopt(const Solution& guess) {
  append_independent(guess);
  settle();
}

void CarefulActiveSet::reweigh() {
  follow_weights(step_.data());
  settle();
}

bool CarefulActiveSet::enter(Atom atom, double least_gain) {
  const Projection projection = project(atom);
  if (!is_worth_entering(atom, projection, least_gain)) return false;
  const bool has_joined = raise_coefficient(atom, projection.correlation(), projection);
  settle();
  return has_joined && !can_enter(atom);
}

/// Moves to the stationary code on the active atoms, dropping those that reach zero on the way.
void CarefulActiveSet::settle() {
  double* stationary = projection_.data();
  for (;;) {
    if (size() > 64) checkpoint();
    factor_.fit_signal(targets(), stationary);
    std::copy_n(stationary, padded<double>(size()), step_.data());
    add_scaled(step_.data(), -1.0, values(), size());
    const auto crossing = step_to_first_crossing();
    if (!crossing) break;
    remove(crossing->position);
  }
  // Adding a step to much larger values would leave their rounding in the code.
  std::copy_n(stationary, size(), values_.data());
  factor_.read_inside(residual_.data());
  add_scaled(residual_.data(), 1.0, factor_.outside(), problem_->n_features());
}

double CarefulActiveSet::violation_of(Atom atom, const Projection& projection) const {
  const double correlation = projection.correlation();
  return penalty_->sign_of(correlation) * correlation - penalty_->weights()[atom];
}

/// A dependent atom can only take another's place, and its pivot, being rounding, is no gain.
bool CarefulActiveSet::is_worth_entering(Atom atom, const Projection& projection,
                                         double least_gain) const {
  const double exposed = projection.is_independent()
                             ? factor_.squared_inside()
                             : squared_error() * (1 + squared_norm(projection_.data(), size()));
  return violation_of(atom, projection) >
         problem_->rounding() * std::sqrt(exposed) +
             least_gain * std::sqrt(std::max(projection.squared_pivot, projection.noise));
}

Violator<double> CarefulActiveSet::correlate() {
  if (size() == 0) {
    std::copy_n(problem_->signal().correlations, padded<double>(problem_->n_atoms()),
                correlations_.data());
  } else {
    problem_->design().correlate(residual_.data(), correlations_.data());
  }
  return worst_violator();
}

std::optional<Violator<double>> CarefulActiveSet::visible_or_hidden(const Violator<double>& best,
                                                                    double least_gain) {
  const double noise = correlation_noise();
  if (!(best.violation <= noise)) return best;
  std::optional<Violator<double>> hidden;
  if (factor_.squared_outside() <= least_gain * least_gain) return hidden;

  // Chasing smaller gains than this could go in circles, and they add up to nothing.
  const double least_share = std::sqrt(problem_->precision().tolerance.objective) / 32;
  least_gain = std::max(least_gain, least_share * std::sqrt(squared_error()));
  const auto may_violate = [noise, violations = violations()](Index at) {
    return violations(at) > -noise;
  };
  for_each_where<double>(problem_->n_atoms(), may_violate, [&](Index index) {
    const auto atom = static_cast<Atom>(index);
    const Projection projection = project(atom);
    if (!projection.is_independent()) return ban(atom);
    if (!is_worth_entering(atom, projection, least_gain)) return;
    hidden = {projection.correlation(), violation_of(atom, projection), atom};
    least_gain = projection.gain(hidden->violation);
  });
  return hidden;
}

/// A violation that is small beside its atom's weight hides nothing: it bounds the duality gap.
bool CarefulActiveSet::may_hide_gain(Atom atom) const {
  const double weight = penalty_->weights()[atom];
  const double violation = std::abs(correlations_[atom]) + problem_->noise(0) - weight;
  return !OptimalityCriterion::from_tolerance(problem_->precision().tolerance)
              .accepts_gap(bound_gap_by_weight(violation, weight));
}

bool CarefulActiveSet::has_arbitrary_rank() {
  return std::ranges::any_of(banned_, [&](Atom atom) { return may_hide_gain(atom); }) &&
         !problem_->precision().is_exact_fit(factor_.squared_outside(), problem_->squared_norm()) &&
         !factor_.is_rank_clear();
}

bool CarefulActiveSet::has_skipped_dominated_atom() {
  return std::ranges::any_of(banned_, [&](Atom atom) {
    if (!may_hide_gain(atom) || project(atom).is_independent()) return false;
    Array<double> values(problem_->n_features());
    problem_->design().read(atom, values.data());
    return has_dominant_entries(Column::dense(values.data(), problem_->n_features()));
  });
}

}  // namespace sparsecode::SPARSECODE_LEVEL
