// How a block of signals meets its first solver: one at a time, or several in step.
#pragma once

#include <array>

#include "batch/attempt.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class S, class Task>
class FirstRoute {
 public:
  FirstRoute(const Task& task, InnerProducts inner_products, bool is_last)
      : attempt_(task, inner_products, is_last) {}

  static void prepare_gram(const Task& task) {
    const auto& job = task.job;
    job.atoms.template unit<typename S::Scalar>().expect_signals(job.signals.rows(), job.team);
  }

  void solve(std::span<const Signal<typename S::Scalar>> signals, Outcome* outcome) {
    for (const auto& signal : signals) {
      if (attempt_.take_new(signal, *outcome)) attempt_.solve(*outcome);
      ++outcome;
    }
  }

 private:
  Attempt<S, Task> attempt_;
};

/// A solver that alternates between picking an atom and a pass over its Gram row. It takes a row of
/// its own `Scalar`, and one of `GramEntry`, which is how it would have them stored.
template <class S>
concept SteppingPursuit =
    requires(S solver, const typename S::GramEntry* row) { solver.take_out(row); };

/// Several pursuits step together. Over few atoms, one's pass fills the time that the other waits
/// for its pick. Where Gram rows are not stored, one product gives those of all their picks.
template <SteppingPursuit S, class Task>
class FirstRoute<S, Task> {
 public:
  using Scalar = typename S::Scalar;
  using Entry = typename S::GramEntry;

  FirstRoute(const Task& task, InnerProducts inner_products, bool is_last)
      : atoms_(task.job.atoms.template unit<Scalar>()),
        stored_(task.job.has_plain_atoms() ? atoms_.template stored_gram<Entry>() : nullptr),
        n_stored_(stored_ != nullptr ? stored_->rows() : 0),
        shares_products_(task.job.has_plain_atoms() && n_stored_ < atoms_.n_atoms()) {
    const Index row_bytes = atoms_.n_atoms() * Index{sizeof(Entry)};
    const Index most_picks = std::min(task.settings.max_picks, atoms_.n_features());
    Index count = n_stored_ > 0 && row_bytes <= kShortRowBytes ? 2 : 1;
    if (shares_products_)
      count = std::clamp<Index>(kMostOverlapBytes / row_bytes / most_picks, 1, kMostSlots);
    count = std::min(count, task.job.block_size());
    if (shares_products_) picks_ = Matrix<Scalar>(count, atoms_.n_features());
    slots_.reserve(count);
    while (length(slots_) < count) slots_.push_back({{task, inner_products, is_last}});
  }

  /// The last pick needs no row. Over many features, the whole matrix costs only half its rows.
  static void prepare_gram(const Task& task) {
    const auto& job = task.job;
    const Index n_rows = job.signals.rows() * (task.settings.likely_picks() - 1);
    job.atoms.template unit<Scalar>().template expect_rows<Entry>(
        job.atoms.n_features() > 64 ? 2 * n_rows : n_rows, job.team);
  }

  void solve(std::span<const Signal<Scalar>> signals, Outcome* outcomes) {
    unstarted_ = signals;
    next_outcome_ = outcomes;
    for (;;) {
      Index n_busy = 0;
      for (Slot& slot : slots_) {
        if (shares_products_ ? advance_to_missing_row(slot) : advance(slot))
          busy_[n_busy++] = &slot.attempt;
      }
      if (n_busy == 0) return;
      if (shares_products_) compute_rows(n_busy);
      for (Index i = 0; i < n_busy; ++i) {
        S& solver = busy_[i]->solver;
        if (shares_products_) {
          solver.take_out(std::as_const(rows_)[i]);
        } else if (n_stored_ > 0) {
          solver.take_out((*stored_)[solver.last_pick()]);
        } else {
          solver.take_out(busy_[i]->problem.design().gram_row(solver.last_pick()));
        }
      }
    }
  }

 private:
  /// Past this, two pursuits push each other out of the first-level cache.
  static constexpr Index kShortRowBytes = 1536;
  static constexpr Index kMostOverlapBytes = 256 << 20;
  static constexpr Index kMostSlots = 16;

  struct Slot {
    Attempt<S, Task> attempt;
    Outcome* outcome = nullptr;
  };

  /// Moves a slot to its next pick, through as many signals as that takes. False if none is left.
  bool advance(Slot& slot) {
    Attempt<S, Task>& attempt = slot.attempt;
    while (slot.outcome == nullptr || !attempt.solver.pick()) {
      if (slot.outcome != nullptr)
        attempt.judge(attempt.solver.finish(), *std::exchange(slot.outcome, nullptr));
      if (unstarted_.empty()) return false;
      const Signal<Scalar>& signal = std::exchange(unstarted_, unstarted_.subspan(1)).front();
      Outcome& outcome = *next_outcome_++;
      if (!attempt.take_new(signal, outcome)) continue;
      attempt.solver.start(attempt.problem, outcome.solution);
      slot.outcome = &outcome;
    }
    return true;
  }

  bool advance_to_missing_row(Slot& slot) {
    S& solver = slot.attempt.solver;
    while (advance(slot)) {
      if (solver.last_pick() >= n_stored_) return true;
      solver.take_out((*stored_)[solver.last_pick()]);
    }
    return false;
  }

  void compute_rows(Index count) {
    checkpoint();
    for (Index i = 0; i < count; ++i)
      std::copy_n(atoms_[busy_[i]->solver.last_pick()], atoms_.n_features(), picks_[i]);
    atoms_.packed().multiply(picks_, count, rows_, scratch_);
  }

  const UnitAtoms<Scalar>& atoms_;
  const Matrix<Entry>* stored_;
  Index n_stored_;
  bool shares_products_;
  std::span<const Signal<Scalar>> unstarted_;
  Outcome* next_outcome_ = nullptr;
  std::vector<Slot> slots_;
  std::array<Attempt<S, Task>*, kMostSlots> busy_ = {};
  Matrix<Scalar> picks_;
  Matrix<Scalar> rows_;
  Array<Scalar> scratch_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
