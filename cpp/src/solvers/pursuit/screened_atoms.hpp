#pragma once

#include "linalg/inverse_cholesky.hpp"
#include "solvers/pursuit/candidate.hpp"
#include "solvers/pursuit/score_screen.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// OrthogonalisedAtoms for thousands of atoms, where a pass is bound by the bytes that it reads.
///
/// A ScoreScreen bounds every score from Gram rows of 16 bits. The few atoms that could then be the
/// best are measured in float, from the atoms themselves, and the pick and the coefficients rest on
/// that alone.
template <PickRule kRule>
class ScreenedAtoms {
 public:
  using Scalar = float;
  using GramEntry = Fixed;
  using Errors = ScoreErrors<float, kRule>;

  /// Whether the passes save more than the measuring costs. Among atoms that crowd into a few
  /// dimensions, scores soon fall to the screen's error.
  static bool suits(const UnitAtoms<float>& atoms, const Goal& goal) {
    const auto least_dimension = static_cast<double>(std::max<Index>(64, 2 * goal.likely_picks()));
    return atoms.n_atoms() >= std::max<Index>(2048, 4 * atoms.n_features()) &&
           atoms.effective_dimension() >= least_dimension;
  }

  void start(Problem<float>& problem, Index /*max_picks*/) {
    problem_ = &problem;
    picks_.clear();
    factor_.clear();
    values_.fill(0);
    residual_.reserve(problem.n_features());
    has_hidden_twins_ = false;
    rounding_.start(problem);
    screen_.start(problem.signal().correlations, problem.n_atoms(), rounding_.errors());
  }

  /// The atom of the highest score. If the screen leaves too many to measure, one of no score.
  Candidate<float> best() {
    measured_.clear();
    Candidate<float> best = measured_.emplace_back(measure(screen_.leader()));
    if (is_nothing_left(best)) return best;
    list_contenders(best);
    for (const auto& [most, atom] : contenders_) {
      if (most < errors().least(best) || has_hidden_twins_) break;
      if (is_over_budget()) return {atom, 0, 0};
      const Candidate<float> other = measured_.emplace_back(measure(atom));
      if (beats(other, best)) best = other;
    }
    return projected_ == best.atom ? best : measure(best.atom);
  }

  /// Also finds its projection on the picks.
  Candidate<float> measure(Atom atom) {
    const Index size = length(picks_);
    for (Array<float>* array : {&projection_, &values_}) array->reserve(size + 1);
    float* products = projection_.data();
    clear_padding(products, size);
    problem_->design().gram_entries_from_atoms(atom, picks_, products);
    const float correlation =
        problem_->signal().correlations[atom] - dot(products, values_.data(), size);
    const float squared_pivot = 1 - factor_.solve(products, products);
    has_hidden_twins_ |= kRule == PickRule::LeastSquares && squared_pivot < rounding_.twin_pivot();
    projected_ = atom;
    return {atom, correlation, squared_pivot};
  }

  /// Picks the atom that was last measured. Gives the fall in the squared error.
  float append(const Candidate<float>& pick) {
    const Index k = length(picks_);
    picks_.push_back(pick.atom);
    factor_.append(projection_.data(), pick.squared_pivot);
    coordinate_ = pick.correlation * factor_.row(k)[k];
    add_scaled(values_.data(), coordinate_, factor_.row(k), k + 1);
    rounding_.follow(factor_.row(k)[k]);
    return coordinate_ * coordinate_;
  }

  /// Takes the last pick out of every atom, given its Gram row in either type.
  template <class Entry>
  void take_out(const Entry* gram_row) {
    if (picks_.size() % 32 == 0) checkpoint();
    screen_.take_out(picks_.back(), gram_row, factor_.row(length(picks_) - 1), coordinate_,
                     errors());
  }

  /// Whether rounding could have put another atom before the one that best() returned.
  [[nodiscard]] bool is_tied(const Candidate<float>& best) const {
    return std::ranges::any_of(measured_, [&](const auto& other) { return is_rival(other, best); });
  }

  [[nodiscard]] std::vector<Atom> rivals(const Candidate<float>& best) const {
    std::vector<Atom> atoms;
    for (const Candidate<float>& other : measured_) {
      if (is_rival(other, best)) atoms.push_back(other.atom);
    }
    return atoms;
  }

  /// The picks' least-squares coefficients for the signal, and for the atom that was last measured.
  const float* coefficients() const { return values_.data(); }
  const float* projection() const { return projection_.data(); }

  float solve(float* values) { return factor_.solve(values, values); }
  [[nodiscard]] float inverse_trace() const { return factor_.inverse_trace(); }
  [[nodiscard]] bool has_hidden_twins() const { return has_hidden_twins_; }

 private:
  [[nodiscard]] const Errors& errors() const { return rounding_.errors(); }

  /// Ties go to the lowest index.
  static bool beats(const Candidate<float>& a, const Candidate<float>& b) {
    return std::pair(Errors::score(a), -a.atom) > std::pair(Errors::score(b), -b.atom);
  }

  [[nodiscard]] bool is_rival(const Candidate<float>& other, const Candidate<float>& best) const {
    return other.atom != best.atom && errors().most(other) >= errors().least(best);
  }

  /// Whether every correlation is lost in rounding, so that all atoms would contend.
  bool is_nothing_left(const Candidate<float>& leader) {
    const float least = least_clear_pick(*problem_);
    return std::abs(leader.correlation) <= least &&
           problem_->squared_error(picks_, values_.data()) <= least * least;
  }

  /// Past this, the step has cost as much as several passes in double.
  [[nodiscard]] bool is_over_budget() const {
    return length(measured_) * problem_->n_features() > 16 * problem_->n_atoms();
  }

  /// Removes from listed_ the atoms that cannot reach the score `min_score`. The bound takes one
  /// Gram entry per pick, and is much tighter than the pass's, whose errors accumulate.
  void discard_by_gram_entries(float min_score) {
    const float error = screen_.bound_entry_error(values_.data());
    std::erase_if(listed_, [&](Atom atom) {
      const float correlation =
          problem_->signal().correlations[atom] - screen_.correlate_fit(atom, values_.data());
      return screen_.most(atom, correlation, error) < min_score;
    });
  }

  /// The atoms that could beat the leader, highest bound first. Where they are many, their
  /// correlations are worked out first, as that costs far less than their pivots.
  void list_contenders(const Candidate<float>& leader) {
    constexpr Index kFew = 3;
    constexpr Index kPassShare = 8;
    const float least_pick = least_clear_pick(*problem_);
    const float least = std::max(errors().least(leader), least_pick * least_pick);
    screen_.list_above(least, listed_);
    const bool needs_pass = length(listed_) > problem_->n_atoms() / kPassShare;
    if (needs_pass) {
      problem_->residual(picks_, values_.data(), residual_.data());
      screen_.refresh([&](float* out) { problem_->design().correlate(residual_.data(), out); });
      screen_.list_above(least, listed_);
    }
    std::erase(listed_, leader.atom);
    if (!listed_.empty() && !picks_.empty()) discard_by_gram_entries(least);
    const bool are_many = length(listed_) > kFew;
    if (are_many && !needs_pass) problem_->residual(picks_, values_.data(), residual_.data());
    correlations_.resize(listed_.size());
    if (are_many) problem_->design().dots(listed_, residual_.data(), correlations_.data());

    contenders_.clear();
    for (Index i = 0; i < length(listed_); ++i) {
      const Atom atom = listed_[i];
      const float most = are_many ? screen_.most(atom, correlations_[i]) : screen_.most(atom);
      if (most >= least) contenders_.emplace_back(most, atom);
    }
    std::ranges::sort(contenders_, std::greater());
  }

  Problem<float>* problem_ = nullptr;
  PickRounding<float, kRule> rounding_;
  ScoreScreen<kRule> screen_;
  InverseCholesky<float> factor_;
  std::vector<Atom> picks_;
  Array<float> values_;
  /// The signal's, along the last pick once that is orthonormalised.
  float coordinate_ = 0;
  Atom projected_ = 0;
  Array<float> projection_;
  bool has_hidden_twins_ = false;
  // Of the present step.
  Array<float> residual_;
  std::vector<Atom> listed_;
  std::vector<float> correlations_;
  std::vector<std::pair<float, Atom>> contenders_;
  std::vector<Candidate<float>> measured_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
