// Fast first, then certain. A coder lists its routes, each a solver and the source of its inner
// products. A signal goes down the list until the coder's certificate accepts its code.
#pragma once

#include <tuple>

#include "batch/batch.hpp"
#include "batch/first_route.hpp"
#include "batch/signal_block.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <Solver S, InnerProducts kSource>
struct Route {
  using Algorithm = S;
  static constexpr InnerProducts kInnerProducts = kSource;
};

/// On Gram rows, where the design has them. That is fast, but squares the condition number.
template <Solver S>
using OnGram = Route<S, InnerProducts::FromGram>;

/// On the atoms themselves.
template <Solver S>
using OnAtoms = Route<S, InnerProducts::FromAtoms>;

/// A route after the first, for the signals of a block that are still open. It sets itself up when
/// first needed.
template <class Route, class Last, class Task>
class LaterRoute {
 public:
  using Algorithm = typename Route::Algorithm;
  static_assert(std::is_same_v<typename Algorithm::Scalar, double>,
                "a route after the first must work in double");

  explicit LaterRoute(const Task& task) : task_(task) {}

  void solve(Index first_row, std::span<Outcome> outcomes) {
    const auto is_taken = [&](const Outcome& outcome) { return takes(outcome); };
    if (std::ranges::none_of(outcomes, is_taken)) return;
    auto& block = block_ ? *block_ : block_.emplace(task_.job, atoms());
    block.clear();
    for (Index i = 0; i < length(outcomes); ++i) {
      if (takes(outcomes[i])) block.add(first_row + i);
    }
    if (kIsOnGram || task_.job.is_sparse()) block.correlate();

    auto signal = block.signals().begin();
    for (Outcome& outcome : outcomes) {
      if (!takes(outcome)) continue;
      checkpoint();
      if (!Resumes<Algorithm>) outcome.solution.clear();
      Attempt<Algorithm, Task>& attempt = attempt_for(outcome.solution);
      attempt.problem.set_signal(*signal++);
      attempt.solve(outcome);
    }
  }

 private:
  static constexpr bool kIsOnGram = Route::kInnerProducts == InnerProducts::FromGram;
  /// To go on from a code this short that is nearly right is too little work to repay Gram rows.
  static constexpr Index kShortCode = 64;
  static constexpr Index kUsualCode = 24;

  /// A solver before the last may say that it is only for some guesses.
  [[nodiscard]] bool takes(const Outcome& outcome) const {
    if constexpr (requires { Algorithm::takes(task_.settings, outcome.solution); }) {
      static_assert(!std::is_same_v<Route, Last>);
      return outcome.is_open() && Algorithm::takes(task_.settings, outcome.solution);
    } else {
      return outcome.is_open();
    }
  }

  [[nodiscard]] const UnitAtoms<double>& atoms() const {
    return task_.job.atoms.template unit<double>();
  }

  Attempt<Algorithm, Task>& attempt_for(const Solution& guess) {
    const bool uses_gram = kIsOnGram && (guess.atoms.empty() || length(guess.atoms) > kShortCode);
    if (uses_gram && task_.job.has_plain_atoms())
      atoms().expect_signals(1 + length(guess.atoms) / kUsualCode, task_.job.team);
    auto& attempt = uses_gram ? on_gram_ : on_atoms_;
    if (!attempt) {
      attempt = std::make_unique<Attempt<Algorithm, Task>>(
          task_, uses_gram ? InnerProducts::FromGram : InnerProducts::FromAtoms,
          std::is_same_v<Route, Last>);
    }
    return *attempt;
  }

  const Task& task_;
  std::optional<SignalBlock<typename Task::Given, double>> block_;
  std::unique_ptr<Attempt<Algorithm, Task>> on_gram_;
  std::unique_ptr<Attempt<Algorithm, Task>> on_atoms_;
};

template <class Task, class... Routes>
class LaterRoutes {
 public:
  explicit LaterRoutes([[maybe_unused]] const Task& task)
      : routes_{LaterRoute<Routes, Last, Task>(task)...} {}

  void solve(Index first_row, std::span<Outcome> outcomes) {
    std::apply([&](auto&... route) { (route.solve(first_row, outcomes), ...); }, routes_);
  }

 private:
  using Last = std::tuple_element_t<sizeof...(Routes), std::tuple<void, Routes...>>;

  std::tuple<LaterRoute<Routes, Last, Task>...> routes_;
};

template <class Task, class First, class... Later>
class RoutedWorker final : public Worker<typename Task::Given> {
 public:
  using T = typename Task::Given;
  using Scalar = typename First::Algorithm::Scalar;

  explicit RoutedWorker(const Task& task)
      : block_(task.job, task.job.atoms.template unit<Scalar>()),
        outcomes_(task.job.block_size()),
        first_(task, First::kInnerProducts, sizeof...(Later) == 0),
        later_(task) {
    // For a call with one signal, growing to this size would cost as much as a step.
    outcomes_.front().solution.atoms.reserve(32);
  }

  void code(Index begin, Index end, BlockCodes<T>& out) override {
    const std::span<Outcome> outcomes = std::span(outcomes_).first(end - begin);
    block_.fetch(begin, end);
    first_.solve(block_.signals(), outcomes.data());
    if (sizeof...(Later) > 0) out.n_careful += std::ranges::count_if(outcomes, &Outcome::is_open);
    later_.solve(begin, outcomes);
    for (const Outcome& outcome : outcomes) {
      const double* values = outcome.solution.values.data();
      out.append(outcome.solution.atoms, [values](Index i) { return values[i]; }, outcome.status);
    }
  }

 private:
  SignalBlock<T, Scalar> block_;
  std::vector<Outcome> outcomes_;
  FirstRoute<typename First::Algorithm, Task> first_;
  LaterRoutes<Task, Later...> later_;
};

/// Codes a job by a list of routes, such as `<OnGram<Fast>, OnAtoms<Careful>>`.
///
/// Each solver is constructed from `settings`. The certificate has a const
/// `bool holds(Problem<Scalar>&, evidence)` for each solver, where the evidence is what that
/// solver's `evidence()` returns or, if it has none, the Solution.
template <class First, class... Later, class T, class Settings, class Certificate>
Codes<T> code_by_routes(const Job<T>& job, const Settings& settings,
                        const Certificate& certificate) {
  using Shared = Task<T, Settings, Certificate>;
  const Shared task{job, settings, certificate};
  if (First::kInnerProducts == InnerProducts::FromGram && job.has_plain_atoms())
    FirstRoute<typename First::Algorithm, Shared>::prepare_gram(task);
  return code_in_blocks<T>(
      job, [&] { return std::make_unique<RoutedWorker<Shared, First, Later...>>(task); });
}

}  // namespace sparsecode::SPARSECODE_LEVEL
