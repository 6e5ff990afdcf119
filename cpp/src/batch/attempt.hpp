// The certificate's seam: the one place where a solver's code gets its Status.
#pragma once

#include <numeric>

#include "batch/job.hpp"
#include "solvers/polisher.hpp"
#include "solvers/stored_code.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One algorithm, for one signal at a time. A thread constructs one from the coder's settings, and
/// keeps it for many signals.
///
/// `solve` gets an empty code, unless the solver declares `static constexpr bool kResumes = true`:
/// it then gets what the route before left. It may offer what it has measured as `evidence()`,
/// and in float it must.
template <class S>
concept Solver = requires(S solver, Problem<typename S::Scalar>& problem, Solution& code) {
  { solver.solve(problem, code) } -> std::same_as<Stop>;
};

template <class S>
concept Resumes = S::kResumes;

/// What the routes have found for one signal so far.
struct Outcome {
  Solution solution;
  Status status = Status::Solved;

  [[nodiscard]] bool is_open() const { return status == Status::Unverified; }
};

/// What the routes of one call share.
template <class T, class Settings, class Certificate>
struct Task {
  using Given = T;

  const Job<T>& job;
  const Settings& settings;
  const Certificate& certificate;
};

/// A solver with a problem of its own, and the certificate that judges its codes.
template <Solver S, class Task>
class Attempt {
 public:
  using Scalar = typename S::Scalar;

  Attempt(const Task& task, InnerProducts inner_products, bool is_last)
      : problem(make_design(task.job.atoms.template unit<Scalar>(), inner_products,
                            task.job.restrictions, task.job.sum_to_one),
                Precision::of<typename Task::Given>()),
        solver(make_solver(task)),
        task_(task),
        is_last_(is_last) {}

  /// For the first route. False for a signal of zeros, whose code is empty.
  bool take_new(const Signal<Scalar>& signal, Outcome& outcome) {
    problem.set_signal(signal);
    outcome.solution.clear();
    outcome.status = Status::Solved;
    return problem.norm() > 0;
  }

  void solve(Outcome& outcome) { judge(solver.solve(problem, outcome.solution), outcome); }

  /// Sets the status. Unless another route will take the code, it is put in the caller's units.
  void judge(Stop stop, Outcome& outcome) {
    Solution& code = outcome.solution;
    outcome.status = status_after(stop, code);
    if (!is_final(outcome)) return;
    // A certificate in float has already allowed for float's rounding of the code, and one that
    // sums to one cannot cancel.
    if constexpr (std::is_same_v<Scalar, double>) {
      if (!task_.job.sum_to_one) outcome.status = certify_stored(problem, code, outcome.status);
    }
    if (!is_final(outcome)) return;
    problem.to_callers_units(code);
    if (!task_.job.sum_to_one) return;
    const double sum = std::reduce(code.values.begin(), code.values.end());
    for (double& value : code.values) value /= sum;
  }

  Problem<Scalar> problem;
  S solver;

 private:
  /// A solver in float can take double input only if it takes a Polisher too.
  static S make_solver(const Task& task) {
    if constexpr (sizeof(Scalar) < sizeof(typename Task::Given)) {
      return S(task.settings, Polisher(make_design(
                                  task.job.atoms.template unit<double>(), InnerProducts::FromAtoms,
                                  {.identity_block = task.job.restrictions.identity_block})));
    } else {
      return S(task.settings);
    }
  }

  [[nodiscard]] bool is_final(const Outcome& outcome) const {
    return is_last_ || !outcome.is_open();
  }

  Status status_after(Stop stop, const Solution& code) {
    if (stop == Stop::OutOfBudget) return Status::IterationLimit;
    if (stop != Stop::Stuck && is_certified(code)) return Status::Solved;
    // An earlier route may have missed a better fit.
    return stop == Stop::ClosestFit && is_last_ ? Status::Infeasible : Status::Unverified;
  }

  bool is_certified(const Solution& code) {
    if constexpr (requires { solver.evidence(); }) {
      return task_.certificate.holds(problem, solver.evidence());
    } else {
      static_assert(std::is_same_v<Scalar, double>,
                    "a solver in float must give evidence() that bounds its rounding: conditions "
                    "that hold in float can hide a far better code");
      return task_.certificate.holds(problem, code);
    }
  }

  const Task& task_;
  bool is_last_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
