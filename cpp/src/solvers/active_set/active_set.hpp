#pragma once

#include <optional>

#include "solvers/active_set/projection.hpp"
#include "solvers/penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// An atom whose correlation exceeds its weight, and by how much.
template <class T>
struct Violator {
  T correlation;
  T violation;
  Atom atom;
};

/// The first coefficient to reach zero along a direction.
template <class T>
struct Crossing {
  T step;
  Index position;
};

/// A code on linearly independent atoms, with a factorisation of them that follows each change.
///
/// The code is *stationary* when it minimises the penalised error on its own atoms, signs held:
/// each of their correlations, less the ridge term, then equals sign·weight. Every exact solver
/// moves from one stationary code to the next.
///
/// These are the moves that do not depend on the `Factor`. GramActiveSet and CarefulActiveSet
/// complete them.
template <class T, class Factor>
class ActiveSet {
 public:
  using Projection = typename Factor::Projection;

  Projection project(Atom atom) {
    if (size() > 64) checkpoint();
    return factor_.project(atom, atoms_, projection_.data());
  }

  /// Adds the atom that was last projected. A sign of zero lets the coefficient cross zero.
  void append(Atom atom, T sign, T value, T squared_pivot) {
    const Index position = size();
    factor_.append(projection_.data(), squared_pivot);
    if (position == values_.size()) reserve(position + 1);
    atoms_.push_back(atom);
    values_[position] = value;
    signs_[position] = sign;
    targets_[position] = sign * penalty_->weights()[atom];
    thresholds_[atom] = kHuge<T>;
  }

  [[gnu::noinline]] void remove(Index position) {
    factor_.remove(position);
    for (Array<T>* array : {&values_, &signs_, &targets_}) erase(array->data(), position);
    thresholds_[atoms_[position]] = penalty_->weights()[atoms_[position]];
    atoms_.erase(atoms_.begin() + position);
  }

  /// Within a move of `reach`·direction. The step counts in directions, and is infinite if none
  /// crosses.
  [[nodiscard]] Crossing<T> first_crossing(const T* direction, T reach) const;
  void move(const T* direction, T step) { add_scaled(values_.data(), step, direction, size()); }

  /// Keeps an atom from entering until the next call of lift_bans().
  void ban(Atom atom) {
    banned_.push_back(atom);
    thresholds_[atom] = kHuge<T>;
  }

  void lift_bans() {
    for (const Atom atom : banned_) thresholds_[atom] = penalty_->weights()[atom];
    banned_.clear();
  }

  [[nodiscard]] Problem<T>& problem() const { return *problem_; }
  [[nodiscard]] const Penalty<T>& penalty() const { return *penalty_; }
  [[nodiscard]] Index size() const { return length(atoms_); }
  [[nodiscard]] Support atoms() const { return atoms_; }
  [[nodiscard]] const T* values() const { return values_.data(); }
  [[nodiscard]] const T* signs() const { return signs_.data(); }
  /// sign·weight for each active atom.
  [[nodiscard]] const T* targets() const { return targets_.data(); }
  /// What each atom's correlation must exceed for it to enter: its weight, or else a huge number.
  [[nodiscard]] const T* thresholds() const { return thresholds_.data(); }
  /// False for an atom that is active, banned or unusable.
  [[nodiscard]] bool can_enter(Atom atom) const { return thresholds_[atom] < kHuge<T>; }
  [[nodiscard]] T code_norm() const { return std::sqrt(squared_norm(values(), size())); }
  void write(Solution& code) const { code.assign(atoms(), values()); }

  [[nodiscard]] T penalty_value() const {
    T value = dot(values(), targets(), size());
    for (Index i = 0; penalty_->has_ridge() && i < size(); ++i)
      value += penalty_->ridge(atoms_[i]) * values_[i] * values_[i] / 2;
    return value;
  }

  /// Far more steps than a solve takes, unless rounding has it going in circles.
  [[nodiscard]] Index step_limit() const {
    const Index most_atoms = std::min(problem_->n_atoms(), problem_->n_features());
    return 200 + Factor::kStepsAnAtom * std::max(size(), most_atoms);
  }

  // These use the correlations as correlate() left them.
  [[nodiscard]] const T* correlations() const { return correlations_.data(); }
  /// A function from a place among the atoms to the vector of their violations.
  [[nodiscard]] auto violations() const {
    return [violation = penalty_->violation(), correlations = correlations(),
            thresholds = thresholds()](Index at) {
      return violation(load(correlations + at), load(thresholds + at));
    };
  }
  [[nodiscard]] Violator<T> worst_violator() const {
    const Best<T> worst = arg_max<T>(problem_->n_atoms(), violations());
    return {correlations_[worst.index], worst.value, worst.index};
  }

 protected:
  void start_from_zero(Problem<T>& problem, const Penalty<T>& penalty);

  /// The step of Goldfarb and Idnani (1983). Raises a violator's coefficient until its correlation
  /// has fallen to its weight, and keeps the others stationary: those that reach zero on the way
  /// leave. False if the atom then lies in the span of the rest, and cannot join.
  bool raise_coefficient(Atom atom, T correlation, Projection projection) {
    const T sign = penalty_->sign_of(correlation);
    T violation = sign * correlation - penalty_->weights()[atom];
    for (T value = 0;; projection = project(atom)) {
      // Raising it by t lowers the others by t·projection, and the violation by t·pivot².
      const T squared_pivot = std::max(projection.squared_pivot, projection.noise);
      const T full_step = violation / squared_pivot;
      const Crossing<T> crossing = first_crossing(projection_.data(), -sign * full_step);
      if (!(crossing.step < full_step)) {
        if (!projection.is_independent()) return false;
        move(projection_.data(), -sign * full_step);
        append(atom, held_sign(atom, sign), sign * (value + full_step), squared_pivot);
        return true;
      }
      move(projection_.data(), -sign * crossing.step);
      value += crossing.step;
      violation -= crossing.step * std::max(projection.squared_pivot, T{0});
      remove(crossing.position);
    }
  }

  /// Moves by step_, or as far as the first coefficient to reach zero, which it returns.
  std::optional<Crossing<T>> step_to_first_crossing() {
    const Crossing<T> crossing = first_crossing(step_.data(), 1);
    move(step_.data(), std::min(crossing.step, T{1}));
    return crossing.step > 1 ? std::nullopt : std::optional(crossing);
  }

  /// Takes as much of a guess as is feasible and independent.
  void append_independent(const Solution& guess);
  /// Takes the penalty's new weights, and writes how far each target has fallen.
  void follow_weights(T* falls);

  /// Closes the gap in an array with an entry for each active atom, before one is removed.
  void erase(T* entries, Index position) const {
    std::copy(entries + position + 1, entries + size(), entries + position);
    entries[size() - 1] = 0;
  }

  Problem<T>* problem_ = nullptr;
  const Penalty<T>* penalty_ = nullptr;
  Factor factor_;
  std::vector<Atom> atoms_;
  std::vector<Atom> banned_;
  // One entry for each active atom, and zero in the padding.
  Array<T> values_;
  Array<T> signs_;
  Array<T> targets_;
  Array<T> projection_;
  Array<T> step_;
  // One entry for each atom.
  Array<T> thresholds_;
  Array<T> correlations_;
  // One entry for each feature.
  Array<T> residual_;

 private:
  /// A coefficient with no weight and no bound is free to cross zero.
  [[nodiscard]] T held_sign(Atom atom, T direction) const {
    const bool is_free = penalty_->weights()[atom] == 0 && !penalty_->is_positive();
    return is_free ? 0 : std::copysign(T{1}, direction);
  }

  [[gnu::noinline]] void reserve(Index size) {
    for (Array<T>* array : {&values_, &signs_, &targets_, &projection_, &step_})
      array->reserve(size);
  }
};

template <class T, class Factor>
void ActiveSet<T, Factor>::start_from_zero(Problem<T>& problem, const Penalty<T>& penalty) {
  problem_ = &problem;
  penalty_ = &penalty;
  for (Array<T>* array : {&values_, &signs_, &targets_})
    std::fill_n(array->data(), padded<T>(size()), T{0});
  atoms_.clear();
  banned_.clear();
  factor_.start(problem, penalty);
  reserve(32);
  thresholds_.reserve(problem.n_atoms());
  correlations_.reserve(problem.n_atoms());
  residual_.reserve(problem.n_features());
  std::copy_n(penalty.weights(), padded<T>(problem.n_atoms()), thresholds_.data());
}

template <class T, class Factor>
void ActiveSet<T, Factor>::append_independent(const Solution& guess) {
  for (Index i = 0; i < length(guess.atoms); ++i) {
    const Atom atom = guess.atoms[i];
    const auto value = static_cast<T>(guess.values[i]);
    const bool is_feasible = penalty_->is_positive() ? value > 0 : value != 0;
    if (!is_feasible || !(std::abs(value) < kHuge<T>) || !can_enter(atom)) continue;
    const Projection projection = project(atom);
    if (projection.is_independent())
      append(atom, held_sign(atom, value), value, projection.squared_pivot);
  }
}

template <class T, class Factor>
void ActiveSet<T, Factor>::follow_weights(T* falls) {
  banned_.clear();
  std::copy_n(penalty_->weights(), padded<T>(problem_->n_atoms()), thresholds_.data());
  clear_padding(falls, size());
  for (Index i = 0; i < size(); ++i) {
    const T target = signs_[i] * std::exchange(thresholds_[atoms_[i]], kHuge<T>);
    falls[i] = std::exchange(targets_[i], target) - target;
  }
}

template <class T, class Factor>
Crossing<T> ActiveSet<T, Factor>::first_crossing(const T* direction, T reach) const {
  constexpr T kNever = std::numeric_limits<T>::infinity();
  Vec<T> least = {};
  for_each_vector<T>(size(), [&](Index at) {
    least = smaller(load(&signs_[at]) * (load(&values_[at]) + reach * load(direction + at)), least);
  });
  if (lane_bits(least < 0) == 0) return {kNever, 0};

  const T orientation = std::copysign(T{1}, reach);
  const Best<T> fastest = arg_max<T>(size(), [&](Index at) {
    const Vec<T> signs = load(&signs_[at]);
    const Vec<T> rate = signs * load(direction + at) * -orientation;
    const Vec<T> distance = larger(signs * load(&values_[at]), Vec<T>{});
    return rate > 0 ? -distance / rate : splat(-kNever);
  });
  const bool crosses = fastest.value > std::numeric_limits<T>::lowest();
  return {crosses ? -fastest.value : kNever, fastest.index};
}

}  // namespace sparsecode::SPARSECODE_LEVEL
