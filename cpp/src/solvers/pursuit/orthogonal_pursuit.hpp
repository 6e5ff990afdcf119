#pragma once

#include <variant>

#include "solvers/polisher.hpp"
#include "solvers/pursuit/candidate.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// OMP and LS-OMP on Gram rows (Rubinstein, Zibulevsky and Elad, 2008). `Scored` keeps the atoms'
/// scores: it is OrthogonalisedAtoms or ScreenedAtoms.
///
/// With a Polisher as its `Refiner` it stands in for double, so a pick that does not beat all
/// others by more than rounding is decided in double.
template <class Scored, class Refiner = std::monostate>
class OrthogonalPursuit {
 public:
  using Scalar = typename Scored::Scalar;
  using GramEntry = typename Scored::GramEntry;

  explicit OrthogonalPursuit(const Goal& goal, Refiner refiner = {})
      : goal_(goal), refiner_(std::move(refiner)) {}

  /// The steps are public, so that several pursuits can take turns at them.
  Stop solve(Problem<Scalar>& problem, Solution& code) {
    start(problem, code);
    while (pick()) take_out(problem.design().gram_row(last_pick()));
    return finish();
  }

  void start(Problem<Scalar>& problem, Solution& code) {
    problem_ = &problem;
    code_ = &code;
    bound_ = goal_.bound(problem);
    max_picks_ = std::min(goal_.max_picks, problem.n_atoms());
    least_pick_ = least_clear_pick(problem);
    fit_ = {.squared_error = problem.squared_norm()};
    fit_.code_norm = 2 * problem.norm();
    near_bound_ = fit_.error_noise(problem);
    n_atoms_read_ = 0;
    is_lost_ = is_tied_ = false;
    atoms_.start(problem, max_picks_);
  }

  /// Adds the best atom to the code, if one is wanted. Returns whether another will be.
  bool pick() {
    if (!wants_more()) return false;
    Candidate<Scalar> best = atoms_.best();
    if constexpr (kIsPolished) {
      if (!is_lost(best) && atoms_.is_tied(best)) best = break_tie(best);
    }
    is_lost_ = is_lost(best);
    if (is_lost_ || is_tied_) return false;
    code_->atoms.push_back(best.atom);
    fit_.record(best.correlation, fit_.squared_error - atoms_.append(best));
    if (code_->atoms.size() % kPicksAReview == 0 && wants_more()) review();
    if (std::abs(fit_.squared_error - bound_) < near_bound_) measure_error();
    return !is_lost_ && wants_more();
  }

  /// Updates every correlation for the last pick.
  template <class Entry>
  void take_out(const Entry* gram_row) {
    atoms_.take_out(gram_row);
  }

  /// Solves for the coefficients. If it is stuck, it leaves picks that another solver can go on
  /// from, or none.
  Stop finish() {
    const Scalar* values = write_values();
    if (is_tied_ || !fit_.has_clear_picks(*problem_) || atoms_.has_hidden_twins()) {
      code_->clear();
      return Stop::Stuck;
    }
    // Float's products of double input can vanish where the true ones do not.
    is_lost_ = is_lost_ && (kIsPolished || !problem_->are_others_apart(code_->atoms));
    const bool may_be_exact = fit_.may_be_exact(*problem_);
    if (is_lost_ && !may_be_exact) return Stop::Stuck;
    if constexpr (kIsPolished) {
      if (!refine()) return Stop::Stuck;
      fit_.is_exact = may_be_exact && refiner_.fits_exactly(*problem_, *code_);
    } else {
      fit_.is_exact = may_be_exact && problem_->fits_exactly(code_->atoms, values);
    }
    return is_lost_ && !fit_.is_exact ? Stop::Stuck : Stop::Finished;
  }

  [[nodiscard]] Atom last_pick() const { return code_->atoms.back(); }
  [[nodiscard]] const InferredFit<Scalar>& evidence() const { return fit_; }

 private:
  static constexpr bool kIsPolished = std::is_same_v<Refiner, Polisher>;
  static constexpr Index kPicksAReview = 64;

  [[nodiscard]] bool wants_more() const {
    return fit_.squared_error > bound_ && length(code_->atoms) < max_picks_;
  }

  /// Whether rounding has swamped a candidate's correlation or its pivot.
  [[nodiscard]] bool is_lost(const Candidate<Scalar>& candidate) const {
    constexpr auto kLeastSquaredPivot = static_cast<Scalar>(sizeof(Scalar) == 4 ? 1e-3 : 1e-6);
    return !(std::abs(candidate.correlation) > least_pick_ &&
             candidate.squared_pivot > kLeastSquaredPivot);
  }

  const Scalar* write_values() {
    const Scalar* values = atoms_.coefficients();
    const Scalar* end = values + code_->atoms.size();
    code_->values.assign(values, end);
    fit_.code_norm = std::sqrt(std::inner_product(values, end, values, Scalar{0}));
    fit_.inverse_trace = atoms_.inverse_trace();
    return values;
  }

  /// A long pursuit gives up as soon as rounding has spoilt it, and not at its end.
  [[gnu::noinline]] void review() {
    write_values();
    near_bound_ = std::max(near_bound_, 2 * fit_.error_noise(*problem_));
    is_lost_ = !fit_.may_be_exact(*problem_) &&
               !(fit_.has_clear_picks(*problem_) && fit_.is_accurate(*problem_));
  }

  /// Near the bound, the difference of squares cannot say whether to stop. The residual can.
  [[gnu::noinline]] void measure_error() {
    fit_.squared_error = problem_->squared_error(code_->atoms, write_values());
    const Scalar terms = problem_->norm() + fit_.code_norm;
    fit_.measured_noise = 8 * kEpsilon<Scalar> * terms * std::sqrt(fit_.squared_error) +
                          problem_->rounding() * fit_.squared_error + fit_.excess(*problem_);
  }

  bool refine() {
    const auto orthogonal = [](Index, double) { return 0; };
    const auto solve = [&](float* values) { return atoms_.solve(values); };
    return refiner_.refine(*problem_, *code_, orthogonal, solve) < problem_->norm();
  }

  /// Scores the tied atoms in double. Float's errors in the residual and in an atom's projection
  /// both lie in the span of the picks, so only their product is left in a score.
  [[gnu::noinline]] Candidate<float> break_tie(const Candidate<float>& best) {
    // Past this many in all, it is better to start again in double.
    constexpr Index kMostAtomsRead = 1500;
    constexpr double kLeastLead = 1e-6;
    std::vector<Atom> tied = atoms_.rivals(best);
    tied.push_back(best.atom);
    n_atoms_read_ += length(tied) * (length(code_->atoms) + 1);
    is_tied_ = n_atoms_read_ > kMostAtomsRead || problem_->signal().observed != nullptr;
    if (is_tied_) return best;

    code_->values.resize(code_->atoms.size());
    std::copy_n(atoms_.coefficients(), code_->atoms.size(), code_->values.begin());
    refiner_.find_residual(*problem_, *code_);
    std::vector<std::pair<double, Atom>> scores = {{0, best.atom}};
    for (const Atom atom : tied) {
      atoms_.measure(atom);
      const auto [correlation, squared_pivot] =
          refiner_.measure_outside(atom, code_->atoms, atoms_.projection());
      const double divisor = goal_.rule == PickRule::LeastSquares ? squared_pivot : 1;
      scores.emplace_back(correlation * correlation / std::max(divisor, kEpsilon<double>), atom);
    }
    std::ranges::sort(scores, std::greater());
    is_tied_ = !(scores[1].first < (1 - kLeastLead) * scores[0].first);
    return atoms_.measure(scores[0].second);
  }

  Goal goal_;
  Refiner refiner_;
  Problem<Scalar>* problem_ = nullptr;
  Solution* code_ = nullptr;
  Scalar bound_ = 0;
  Scalar near_bound_ = 0;
  /// To break ties.
  Index n_atoms_read_ = 0;
  Index max_picks_ = 0;
  Scalar least_pick_ = 0;
  InferredFit<Scalar> fit_;
  bool is_lost_ = false;
  bool is_tied_ = false;
  Scored atoms_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
