// Matching pursuit (Mallat and Zhang, 1993): take the best atom's part out of the residual, and
// never refit.
#pragma once

#include "solvers/budget.hpp"
#include "solvers/pursuit/goal.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Gram rows update the correlations, unless the `Residual` is stored. The steps are those of
/// OrthogonalPursuit.
template <class Residual>
class MatchingPursuit {
 public:
  using Scalar = typename Residual::Scalar;
  using GramEntry = Scalar;

  explicit MatchingPursuit(const Goal& goal) : goal_(goal) {}

  Stop solve(Problem<Scalar>& problem, Solution& code) {
    start(problem, code);
    while (pick()) {
      if constexpr (requires { residual_.values; }) {
        problem.design().correlate(residual_.values.data(), correlations_.data());
      } else {
        take_out(problem.design().gram_row(last_pick_));
      }
    }
    return finish();
  }

  void start(Problem<Scalar>& problem, Solution& code) {
    problem_ = &problem;
    code_ = &code;
    bound_ = goal_.bound(problem) * (1 + problem.rounding());
    picks_ = Budget(std::min(goal_.max_picks, kPicksAFeature * problem.n_features()));
    has_stalled_ = false;
    correlations_.reserve(problem.n_atoms());
    std::copy_n(problem.signal().correlations, correlations_.size(), correlations_.data());
    residual_.start(problem);
  }

  bool pick() {
    if (!wants_more()) return false;
    has_stalled_ = !picks_.spend();
    last_pick_ = most_correlated();
    part_ = correlations_[last_pick_];
    if (has_stalled_ || !residual_.subtract(*problem_, *code_, last_pick_, part_)) return false;
    add_to_code();
    return wants_more();
  }

  void take_out(const Scalar* gram_row) {
    add_scaled(correlations_.data(), -part_, gram_row, problem_->n_atoms());
  }

  [[nodiscard]] Stop finish() const { return has_stalled_ ? Stop::Stuck : Stop::Finished; }
  [[nodiscard]] Atom last_pick() const { return last_pick_; }
  [[nodiscard]] const auto& evidence() const { return residual_.fit; }

 private:
  /// Among coherent atoms the error falls ever more slowly. Past this, the pursuit has stalled.
  static constexpr Index kPicksAFeature = 1000;

  [[nodiscard]] bool wants_more() const {
    return evidence().squared_error > bound_ && picks_.spent() < goal_.max_picks;
  }

  Atom most_correlated() {
    if (problem_->signal().excluded >= 0) correlations_[problem_->signal().excluded] = 0;
    const auto size = [&](Index at) { return magnitude(load(&correlations_[at])); };
    return arg_max<Scalar>(problem_->n_atoms(), size).index;
  }

  void add_to_code() {
    const auto position = std::ranges::find(code_->atoms, last_pick_) - code_->atoms.begin();
    if (position == length(code_->atoms)) {
      code_->atoms.push_back(last_pick_);
      code_->values.push_back(0);
    }
    code_->values[position] += part_;
  }

  Goal goal_;
  Problem<Scalar>* problem_ = nullptr;
  Solution* code_ = nullptr;
  Scalar bound_ = 0;
  Budget picks_;
  bool has_stalled_ = false;
  Atom last_pick_ = 0;
  Scalar part_ = 0;
  Residual residual_;
  Array<Scalar> correlations_;
};

/// A residual that is known only by its correlations, which Gram rows update.
template <class T>
struct InferredResidual {
  using Scalar = T;

  void start(const Problem<T>& problem) {
    fit = {.squared_error = problem.squared_norm(), .code_norm = problem.norm()};
  }

  /// False if the atom's part is lost in rounding. That is an end only if the fit is exact.
  bool subtract(Problem<T>& problem, const Solution& code, Atom /*atom*/, T part) {
    const bool is_clear = std::abs(part) > kPickMargin * problem.noise(fit.code_norm);
    if (!is_clear && fit.may_be_exact(problem)) {
      const std::vector<T> values(code.values.begin(), code.values.end());
      fit.is_exact = problem.fits_exactly(code.atoms, values.data());
    }
    if (!fit.is_exact) fit.record(part, fit.squared_error - part * part);
    return is_clear;
  }

  InferredFit<T> fit;
};

/// The residual itself, correlated afresh at each step.
struct StoredResidual {
  using Scalar = double;

  void start(const Problem<double>& problem) {
    values.reserve(problem.n_features());
    problem.residual({}, nullptr, values.data());
    fit = {.squared_error = problem.squared_norm()};
  }

  /// False if the atom's part is only the data's rounding.
  bool subtract(Problem<double>& problem, const Solution& /*code*/, Atom atom, double part) {
    fit.is_least_squares = std::abs(part) <= problem.resolution() * problem.norm();
    if (fit.is_least_squares) return false;
    problem.design().subtract({&atom, 1}, &part, values.data(), values.data());
    fit = {fit.n_picks + 1, squared_norm(values.data(), problem.n_features())};
    return true;
  }

  Array<double> values;
  MeasuredFit fit;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
