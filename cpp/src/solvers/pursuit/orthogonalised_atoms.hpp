#pragma once

#include <numeric>

#include "solvers/pursuit/candidate.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The vector work of OMP: every atom, and the signal, orthogonalised against the picks so far.
///
/// Row k of `overlaps_` holds every atom's inner product with the k-th orthonormalised pick. One
/// pass a step makes that row, updates the correlations and scores the atoms. The picks' own
/// columns are the Cholesky factor, so the coefficients need one triangular solve at the end.
///
/// With `kFindsTies` it keeps the second score too, and LS-OMP's scores are the most that rounding
/// allows.
template <class T, PickRule kRule, bool kFindsTies = false>
class OrthogonalisedAtoms {
 public:
  using Scalar = T;
  using GramEntry = T;

  [[gnu::flatten]] void start(const Problem<T>& problem, Index max_picks) {
    n_atoms_ = problem.n_atoms();
    n_picks_ = 0;
    rounding_.start(problem);
    if (correlations_.size() == 0) allocate(std::min<Index>(max_picks, 32));
    latest_ = problem.signal().correlations;
    Scores scores;
    for_each_vector<T>(n_atoms_, [&, initial = latest_](Index at) {
      scores.offer(magnitude(load(initial + at)));
    });
    note(scores);
    if (kIsLeastSquares) remainders_.fill(kFindsTies ? 1 - errors().squared_pivot : 1);
  }

  Candidate<T> best() { return measure(best_atom_); }

  /// Also gathers its row of the Cholesky factor.
  Candidate<T> measure(Atom atom) {
    T* row = factor_[n_picks_];
    T explained = 0;
    for (Index i = 0; i < n_picks_; ++i) {
      row[i] = overlaps_[i][atom];
      if (kFindsTies) transposed_factor_[i][n_picks_] = row[i];
      explained += row[i] * row[i];
    }
    return {atom, latest_[atom], 1 - explained};
  }

  /// Picks the atom that was last measured. Gives the fall in the squared error.
  T append(const Candidate<T>& pick) {
    const T inverse_pivot = inverse_pivots_[n_picks_] = 1 / std::sqrt(pick.squared_pivot);
    const T coordinate = coordinates_[n_picks_++] = pick.correlation * inverse_pivot;
    rounding_.follow(inverse_pivot);
    if (kIsLeastSquares) remainders_[pick.atom] = kHuge<T>;
    return coordinate * coordinate;
  }

  /// Takes the last pick out of every atom, given its Gram row, and scores what is left.
  [[gnu::flatten]] void take_out(const T* gram_row) {
    const Index k = n_picks_ - 1;
    if (k + 1 == overlaps_.rows()) allocate(k + 2);
    if (k % 32 == 31) checkpoint();
    T* const correlations = correlations_.data();
    const T* const previous = std::exchange(latest_, correlations);
    T* const remainders = remainders_.data();
    T* const new_row = overlaps_[k];
    const T inverse_pivot = inverse_pivots_[k];
    const T coordinate = coordinates_[k];
    const T noise = errors().correlation;
    const Vec<T> floor = splat(errors().squared_pivot);

    Scores scores;
    subtract_rows<4>(
        n_atoms_, from(gram_row), k, factor_[k], rows_of(overlaps_), [&](Index at, Vec<T> rest) {
          const Vec<T> overlap = rest * inverse_pivot;
          const Vec<T> correlation = load(previous + at) - coordinate * overlap;
          store(new_row + at, overlap);
          store(correlations + at, correlation);
          if constexpr (kIsLeastSquares) {
            const Vec<T> remainder = load(remainders + at) - overlap * overlap;
            const Vec<T> most = kFindsTies ? magnitude(correlation) + noise : correlation;
            store(remainders + at, remainder);
            scores.offer(most * most / larger(remainder, floor));
          } else {
            scores.offer(magnitude(correlation));
          }
        });
    note(scores);
  }

  /// Whether rounding could have put another atom before the one that best() returned.
  [[nodiscard]] bool is_tied(const Candidate<T>& best) const {
    if (kIsLeastSquares && n_picks_ > 0) return runner_up_ > errors().least(best);
    return runner_up_ > std::abs(best.correlation) - 2 * errors().correlation;
  }

  [[nodiscard]] std::vector<Atom> rivals(const Candidate<T>& best) const {
    const auto is_rival = [&, least = errors().least(best)](Index at) {
      const Vec<T> remainder = kIsLeastSquares ? load(&remainders_[at]) : Vec<T>{};
      const Vec<T> floor = splat(2 * errors().squared_pivot);
      return errors().most(load(latest_ + at), larger(remainder, floor)) >= least;
    };
    std::vector<Atom> atoms;
    for_each_where<T>(n_atoms_, is_rival, [&](Index atom) {
      if (atom != best.atom) atoms.push_back(static_cast<Atom>(atom));
    });
    return atoms;
  }

  /// The picks' least-squares coefficients for the signal, and for the atom that was last measured.
  /// Each is valid until the next call of either.
  const T* coefficients() { return back_substitute(coordinates_.data(), solved_.data()); }
  const T* projection() { return back_substitute(factor_[n_picks_], solved_.data()); }

  /// Replaces v by G⁻¹·v on the picks, and returns vᵀ·G⁻¹·v.
  T solve(T* values)
    requires kFindsTies
  {
    T energy = 0;
    for (Index k = 0; k < n_picks_; ++k) {
      const T value = solved_[k] = values[k] * inverse_pivots_[k];
      add_scaled(values, -value, transposed_factor_[k], n_picks_);
      energy += value * value;
    }
    back_substitute(solved_.data(), values);
    return energy;
  }

  /// An estimate of trace(G⁻¹), from the factor's diagonal.
  [[nodiscard]] T inverse_trace() const {
    const T* first = inverse_pivots_.data();
    return std::inner_product(first, first + n_picks_, first, T{0});
  }

  /// Whether an atom is so near the picks' span that rounding has lost its LS-OMP score.
  [[nodiscard]] bool has_hidden_twins() const {
    if (!kIsLeastSquares) return false;
    Vec<T> least = splat(T{1});
    for_each_vector<T>(n_atoms_, [&](Index at) { least = smaller(load(&remainders_[at]), least); });
    return lane_min(least) < rounding_.twin_pivot();
  }

 private:
  using Scores = Peak<T, kFindsTies>;
  static constexpr bool kIsLeastSquares = kRule == PickRule::LeastSquares;

  [[nodiscard]] const ScoreErrors<T, kRule>& errors() const { return rounding_.errors(); }

  void note(const Scores& scores) {
    best_atom_ = scores.best().index;
    if constexpr (kFindsTies) runner_up_ = scores.runner_up();
  }

  const T* back_substitute(const T* values, T* out) {
    T* rest = rest_.data();
    for_each_vector<T>(n_picks_, [=](Index at) { store(rest + at, load(values + at)); });
    for (Index k = n_picks_ - 1; k >= 0; --k) {
      out[k] = rest[k] * inverse_pivots_[k];
      add_scaled(rest, -out[k], factor_[k], k);
    }
    return out;
  }

  [[gnu::noinline]] void allocate(Index n_rows) {
    overlaps_.reserve(n_rows, n_atoms_);
    n_rows = overlaps_.rows();
    factor_.reserve(n_rows, n_rows);
    if (kFindsTies) transposed_factor_.reserve(n_rows, n_rows);
    for (Array<T>* array : {&inverse_pivots_, &coordinates_, &rest_, &solved_})
      array->reserve(n_rows);
    correlations_.reserve(n_atoms_);
    if (kIsLeastSquares) remainders_.reserve(n_atoms_);
  }

  Index n_atoms_ = 0;
  Index n_picks_ = 0;
  PickRounding<T, kRule> rounding_;
  Atom best_atom_ = 0;
  T runner_up_ = 0;
  Matrix<T> overlaps_;
  /// Without its diagonal.
  Matrix<T> factor_;
  Matrix<T> transposed_factor_;
  Array<T> inverse_pivots_;
  /// The signal's coordinate along each orthonormalised pick.
  Array<T> coordinates_;
  Array<T> rest_;
  Array<T> solved_;
  /// The signal's own correlations until a pick has been taken out, and then correlations_.
  const T* latest_ = nullptr;
  Array<T> correlations_;
  /// Each atom's squared distance from the span of the picks. Huge for a pick, which so has no
  /// score.
  Array<T> remainders_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
