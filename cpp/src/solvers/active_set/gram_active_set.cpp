#include "solvers/active_set/gram_active_set.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
void GramActiveSet<T>::start(Problem<T>& problem, const Penalty<T>& penalty) {
  this->start_from_zero(problem, penalty);
}

template <class T>
void GramActiveSet<T>::adopt(const Solution& guess) {
  this->append_independent(guess);
  settle();
}

// The code was stationary, so its gradient is the change in the targets: no residual is needed.
template <class T>
void GramActiveSet<T>::reweigh() {
  T* gradient = this->projection_.data();
  this->follow_weights(gradient);
  while (size() > 0) {
    factor_.solve(gradient, step_.data());
    const auto crossing = this->step_to_first_crossing();
    if (!crossing) return;
    scale(gradient, 1 - crossing->step, size());
    this->erase(gradient, crossing->position);
    this->remove(crossing->position);
  }
}

template <class T>
bool GramActiveSet<T>::enter(Atom atom, T correlation) {
  return this->raise_coefficient(atom, correlation, this->project(atom));
}

template <class T>
void GramActiveSet<T>::settle() {
  for (;;) {
    find_newton_step();
    const auto crossing = this->step_to_first_crossing();
    if (!crossing) return;
    this->remove(crossing->position);
  }
}

template <class T>
void GramActiveSet<T>::find_newton_step() {
  if (size() > 64) checkpoint();
  T* step = step_.data();
  clear_padding(step, size());
  problem_->design().dots(atoms_, problem_->residual(atoms_, values(), residual_.data()), step);
  add_scaled(step, T{-1}, targets(), size());
  for (Index i = 0; penalty_->has_ridge() && i < size(); ++i)
    step[i] -= penalty_->ridge(atoms_[i]) * values()[i];
  factor_.solve(step, step);
}

template <class T>
Violator<T> GramActiveSet<T>::correlate() {
  T* out = correlations_.data();
  const T* initial = problem_->signal().correlations;
  if (Design<T>& design = problem_->design(); design.has_gram()) {
    Peak<T> peak;
    design.gram().subtract(from(initial), atoms_, values(),
                           [&, out, violation = penalty_->violation(), thresholds = thresholds()](
                               Index at, Vec<T> correlation) {
                             store(out + at, correlation);
                             peak.offer(violation(correlation, load(thresholds + at)));
                           });
    const Best<T> worst = peak.best();
    return {out[worst.index], worst.value, worst.index};
  }
  if (size() == 0) {
    std::copy_n(initial, padded<T>(problem_->n_atoms()), out);
  } else if (screen_) {
    screen_->correlate(*problem_, atoms_, values(), thresholds(), out);
  } else {
    problem_->correlate_residual(atoms_, values(), out);
  }
  return this->worst_violator();
}

template <class T>
T GramActiveSet<T>::stationarity_error() const {
  T error = 0;
  T nan_if_any = 0;
  for (Index i = 0; i < size(); ++i) {
    T gradient = correlations_[atoms_[i]] - targets()[i];
    if (penalty_->has_ridge()) gradient -= penalty_->ridge(atoms_[i]) * values()[i];
    error = std::max(error, std::abs(gradient));
    nan_if_any += gradient * 0;
  }
  return error + nan_if_any;
}

template <class T>
T GramActiveSet<T>::squared_error() const {
  T explained = 0;
  for (Index i = 0; i < size(); ++i) {
    const T value = values()[i];
    explained += value * (problem_->signal().correlations[atoms_[i]] + targets()[i]);
    if (penalty_->has_ridge()) explained += penalty_->ridge(atoms_[i]) * value * value;
  }
  return problem_->squared_norm() - explained;
}

template <class T>
T GramActiveSet<T>::inverse_trace_with_near_violators(T margin) {
  const Index n_active = size();
  bool are_independent = !screen_;
  const auto is_near = [margin, violations = this->violations()](Index at) {
    return violations(at) >= -margin;
  };
  for_each_where<T>(problem_->n_atoms(), is_near, [&](Index index) {
    if (!are_independent) return;
    const auto atom = static_cast<Atom>(index);
    const auto projection = this->project(atom);
    are_independent = projection.is_independent();
    if (are_independent) this->append(atom, 0, 0, projection.squared_pivot);
  });
  const T trace = are_independent ? factor_.inverse_trace() : std::numeric_limits<T>::infinity();
  while (size() > n_active) this->remove(size() - 1);
  return trace;
}

template class GramActiveSet<float>;
template class GramActiveSet<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL
