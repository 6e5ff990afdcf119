#include "solvers/lasso/homotopy.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
void Homotopy<T>::start(GramActiveSet<T>& active, Slopes slopes, bool drops) {
  Problem<T>& problem = active.problem();
  problem_ = &problem;
  penalty_ = &active.penalty();
  active_ = &active;
  drops_ = drops;
  const Index size = padded<T>(problem.n_atoms());
  for (Array<T>* array : {&slopes_, &correlations_, &changes_}) array->reserve(size);
  if (slopes == Slopes::Equal) {
    slopes_.fill(1);
  } else {
    const double* inverse_norms = problem.inverse_norms();
    unit_ = 1 / std::max(max_magnitude(inverse_norms, size), std::numeric_limits<double>::min());
    for (Index j = 0; j < size; ++j) slopes_[j] = static_cast<T>(inverse_norms[j] * unit_);
  }
  std::copy_n(problem.signal().correlations, size, correlations_.data());
  const Best<T> first = arg_max<T>(size, [&, violation = penalty_->violation()](Index at) {
    const Vec<T> excess = violation(load(&correlations_[at]), load(active.thresholds() + at));
    return excess > problem.noise(0) ? excess / load(&slopes_[at]) : Vec<T>{};
  });
  time_ = first.value;
  subject_ = first.index;
}

template <class T>
Knot Homotopy<T>::advance() {
  GramActiveSet<T>& active = *active_;
  if (active.size() == 0) return knot_ = time_ > 0 ? Knot::Joins : Knot::End;

  // The direction that lowers every active correlation at its own slope.
  direction_.reserve(active.size());
  T* direction = direction_.data();
  clear_padding(direction, active.size());
  for (Index i = 0; i < active.size(); ++i)
    direction[i] = active.signs()[i] * slopes_[active.atoms()[i]];
  active.solve(direction, direction);
  problem_->correlate_step(active.atoms(), direction, changes_.data());

  // The atom whose correlation meets its falling bound first.
  const T floor = problem_->noise(0) / 16;
  const auto urgency = [floor](Vec<T> bound, Vec<T> slope, Vec<T> correlation, Vec<T> change) {
    return (slope + change) / larger(bound - correlation, splat(floor));
  };
  const Best<T> first =
      arg_max<T>(problem_->n_atoms(), [&, both = !penalty_->is_positive()](Index at) {
        const Vec<T> slope = load(&slopes_[at]);
        const Vec<T> bound = load(active.thresholds() + at) + time_ * slope;
        const Vec<T> correlation = load(&correlations_[at]);
        const Vec<T> change = load(&changes_[at]);
        const Vec<T> upper = urgency(bound, slope, correlation, change);
        return both ? larger(upper, urgency(bound, slope, -correlation, -change)) : upper;
      });

  T step = time_;
  knot_ = Knot::End;
  // Once the fit is exact, every correlation reaches zero with the bound: that is the end.
  if (first.value * time_ > 1 &&
      (time_ - 1 / first.value) * slopes_[first.index] > problem_->noise(active.code_norm())) {
    step = 1 / first.value;
    knot_ = Knot::Joins;
    subject_ = first.index;
  }
  if (const auto crossing = active.first_crossing(direction, step);
      drops_ && crossing.step < step) {
    step = crossing.step;
    knot_ = Knot::Leaves;
    subject_ = crossing.position;
  }
  active.move(direction, step);
  add_scaled(correlations_.data(), step, changes_.data(), problem_->n_atoms());
  time_ -= step;
  return knot_;
}

template <class T>
bool Homotopy<T>::turn() {
  GramActiveSet<T>& active = *active_;
  if (knot_ == Knot::Leaves) {
    active.remove(subject_);
    active.lift_bans();
    return true;
  }
  const auto atom = static_cast<Atom>(subject_);
  const T pivot2 = squared_pivot();
  if (pivot2 == 0) {
    active.ban(atom);
    return false;
  }
  active.append(atom, std::copysign(T{1}, correlations_[atom]), 0, pivot2);
  return true;
}

template <class T>
void Homotopy<T>::correct() {
  GramActiveSet<T>& active = *active_;
  direction_.reserve(active.size());
  T* drift = direction_.data();
  problem_->correlate_residual(active.atoms(), active.values(), correlations_.data());
  clear_padding(drift, active.size());
  for (Index i = 0; i < active.size(); ++i) {
    const Atom atom = active.atoms()[i];
    drift[i] = correlations_[atom] - active.targets()[i] -
               active.signs()[i] * time_ * slopes_[atom] -
               penalty_->ridge(atom) * active.values()[i];
  }
  active.solve(drift, drift);
  active.move(drift, 1);
  // Recomputing would bring fresh rounding, and leave the active atoms off their bounds again.
  problem_->correlate_step(active.atoms(), drift, changes_.data());
  add_scaled(correlations_.data(), T{1}, changes_.data(), problem_->n_atoms());
}

template <class T>
T Homotopy<T>::error() {
  const GramActiveSet<T>& active = *active_;
  T* correlations = changes_.data();
  problem_->correlate_residual(active.atoms(), active.values(), correlations);
  T error = arg_max<T>(problem_->n_atoms(), [&, violation = penalty_->violation()](Index at) {
              return violation(load(correlations + at), load(active.thresholds() + at)) -
                     time_ * load(&slopes_[at]);
            }).value;
  for (Index i = 0; i < active.size(); ++i) {
    const Atom atom = active.atoms()[i];
    const T target = active.targets()[i] + active.signs()[i] * time_ * slopes_[atom] +
                     penalty_->ridge(atom) * active.values()[i];
    error = larger(error, std::abs(correlations[atom] - target));
  }
  return std::max(error, T{0}) + problem_->noise(active.code_norm());
}

/// Of the joining atom, or zero if it counts as dependent.
template <class T>
T Homotopy<T>::squared_pivot() {
  const Projection<T> projection = active_->project(static_cast<Atom>(subject_));
  return projection.is_independent() ? projection.squared_pivot : 0;
}

template class Homotopy<float>;
template class Homotopy<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL
