#pragma once

#include "solvers/active_set/gram_active_set.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The few atoms that are likely to be in a Lasso code, with the Gram entries among them.
///
/// Passes over all atoms are the cost of a Lasso. Solving among these atoms, and then admitting
/// the worst violators of the rest, needs two or three passes where a path needs one for each step.
template <class T>
class WorkingSet {
 public:
  void start(Problem<T>& problem, const Penalty<T>& penalty) {
    problem_ = &problem;
    penalty_ = &penalty;
    places_.resize(problem.n_atoms(), kAbsent);
    thresholds_.reserve(problem.n_atoms());
    std::copy_n(penalty.weights(), padded<T>(problem.n_atoms()), thresholds_.data());
    for (const Atom atom : atoms_) places_[atom] = kAbsent;
    atoms_.clear();
    slots_.clear();
    n_filled_.clear();
  }

  /// Follows a change in the penalty's weights, keeping the members.
  void reweigh() {
    std::copy_n(penalty_->weights(), padded<T>(problem_->n_atoms()), thresholds_.data());
    for (Index place = 0; place < size(); ++place)
      weights_[place] = std::exchange(thresholds_[atoms_[place]], kHuge<T>);
    n_listed_ = 0;
  }

  [[nodiscard]] Index size() const { return length(atoms_); }
  [[nodiscard]] Atom atom(Index place) const { return atoms_[place]; }
  [[nodiscard]] const T* weights() const { return weights_.data(); }
  /// The members' correlations with the signal.
  [[nodiscard]] const T* initial() const { return initial_.data(); }

  void admit(Atom atom) {
    if (places_[atom] != kAbsent) return;
    const Index place = size();
    if (place % kLanes<T> == 0) {
      for (Array<T>* array : {&initial_, &weights_, &correlations_}) array->reserve(place + 1);
      store(&initial_[place], Vec<T>{});
      store(&weights_[place], splat(kHuge<T>));
    }
    n_listed_ = 0;
    places_[atom] = static_cast<Atom>(place);
    atoms_.push_back(atom);
    slots_.push_back(kAbsent);
    initial_[place] = problem_->signal().correlations[atom];
    weights_[place] = std::exchange(thresholds_[atom], kHuge<T>);
  }

  /// Admits the worst violator of each of a few dozen interleaved groups of atoms: most of the
  /// worst overall, found in one pass with no branch. Returns the worst violation left outside.
  T admit_violators(const T* correlations, T least_violation) {
    constexpr int kVectors = std::max<int>(1, kGroups / kLanes<T>);
    const auto violation_of = penalty_->violation();
    const Index end = padded<T>(problem_->n_atoms());
    const T* thresholds = thresholds_.data();
    Vec<T> worst[kVectors];
    Vec<T> runner_up = {};
    Mask<T> where[kVectors] = {};
    unrolled<kVectors>([&](int v) { worst[v] = splat(least_violation); });
    Mask<T> offset = {};
    for (Index first = 0; first < end; first += kVectors * kLanes<T>) {
      unrolled<kVectors>([&](int v) {
        const Index at = first + v * kLanes<T>;
        if (at >= end) return;
        const Vec<T> violation = violation_of(load(correlations + at), load(thresholds + at));
        const Vec<T> value = larger(violation, worst[v]);
        runner_up = larger(runner_up, smaller(violation, worst[v]));
        where[v] = value != worst[v] ? offset : where[v];
        worst[v] = value;
      });
      offset += static_cast<LaneOf<Mask<T>>>(kVectors * kLanes<T>);
    }

    for (int v = 0; v < kVectors; ++v) {
      for_each_lane(worst[v] > least_violation, [&](int lane) {
        admit(static_cast<Atom>(where[v][lane] + v * kLanes<T> + lane));
      });
    }
    return lane_max(runner_up);
  }

  /// A member's Gram entries with all members, the ridge included. Valid until the next call.
  const T* gram_row(Index place) { return rows_[fill_row(place)]; }

  /// The worst violator among the members, which must include the active atoms. Call it after
  /// each entry.
  [[gnu::flatten]] Violator<T> worst_violator(const GramActiveSet<T>& active) {
    const Index count = active.size();
    // Most steps only add one atom to the last step's list.
    if (n_listed_ + 1 != count) n_listed_ = 0;
    if (length(active_slots_) < count) active_slots_.resize(2 * count);
    for (; n_listed_ < count; ++n_listed_)
      active_slots_[n_listed_] = fill_row(places_[active.atoms()[n_listed_]]);
    const auto row = [first = rows_[0], stride = rows_.stride(),
                      slots = active_slots_.data()](Index i) { return first + slots[i] * stride; };
    Peak<T> peak;
    subtract_rows(size(), from(initial()), count, active.values(), row,
                  [&, violation = penalty_->violation(), out = correlations_.data(),
                   weights = weights()](Index at, Vec<T> correlation) {
                    store(out + at, correlation);
                    peak.offer(violation(correlation, load(weights + at)));
                  });
    const Best<T> worst = peak.best();
    return {correlations_[worst.index], worst.value, atoms_[worst.index]};
  }

 private:
  static constexpr Atom kAbsent = -1;
  static constexpr Index kGroups = 32;

  Index fill_row(Index place) {
    const Atom slot = slots_[place];
    return slot != kAbsent && n_filled_[slot] == size() ? slot : extend_row(place);
  }

  [[gnu::noinline]] Index extend_row(Index place) {
    if (slots_[place] == kAbsent) {
      slots_[place] = static_cast<Atom>(n_filled_.size());
      n_filled_.push_back(0);
    }
    const Atom slot = slots_[place];
    rows_.reserve(std::max<Index>(slot + 1, kGroups), std::max(size(), 2 * kGroups));
    T* row = rows_[slot];
    const Index first = std::exchange(n_filled_[slot], size());
    if (padded<T>(first) < size()) clear_padding(row, size());
    problem_->design().gram_entries(atoms_[place], std::span(atoms_).subspan(first), row + first);
    if (first <= place && penalty_->has_ridge()) row[place] += penalty_->ridge(atoms_[place]);
    return slot;
  }

  Problem<T>* problem_ = nullptr;
  const Penalty<T>* penalty_ = nullptr;
  // One entry for each atom of the dictionary.
  std::vector<Atom> places_;
  Array<T> thresholds_;
  // One entry for each member.
  std::vector<Atom> atoms_;
  std::vector<Atom> slots_;
  Array<T> initial_;
  Array<T> weights_;
  Array<T> correlations_;
  // One slot for each member that was ever active.
  Matrix<T> rows_;
  std::vector<Index> n_filled_;
  std::vector<Index> active_slots_;
  Index n_listed_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
