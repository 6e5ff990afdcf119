// Simultaneous orthogonal pursuit (Tropp, Gilbert and Strauss, 2006): a set of signals picks its
// atoms together, and each is fitted on them by least squares.
#pragma once

#include <numeric>

#include "solvers/pursuit/goal.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// On Gram rows, as OrthogonalisedAtoms, with one row of correlations for each signal. An atom's
/// score is the sum of their squares.
template <class T>
class JointPursuit {
 public:
  using Scalar = T;

  explicit JointPursuit(const Goal& goal) : goal_(goal) {}

  Stop solve(std::span<Problem<T>> problems, std::span<Solution> codes) {
    Problem<T>& whole = problems.front();
    start(problems);
    const auto wants_more = [&] {
      return fit_.squared_error > goal_.bound(whole) &&
             length(picks_) < std::min(goal_.max_picks, n_atoms_);
    };
    while (wants_more()) {
      if (!picks_.empty()) take_out(whole.design().gram_row(picks_.back()));
      if (pick(whole)) continue;
      const auto is_done = [&](Problem<T>& problem) { return problem.are_others_apart(picks_); };
      if (!std::ranges::all_of(problems, is_done)) return Stop::Stuck;
      break;
    }
    write(codes);
    return Stop::Finished;
  }

  [[nodiscard]] const InferredFit<T>& evidence() const { return fit_; }

 private:
  /// A pass over this many correlations takes about a tenth of a millisecond.
  static constexpr Index kMinWorkPerCheckpoint = Index{1} << 18;

  void start(std::span<Problem<T>> problems) {
    n_atoms_ = problems.front().n_atoms();
    n_signals_ = length(problems);
    fit_ = {.squared_error = problems.front().squared_norm()};
    picks_.clear();
    correlations_.reserve(n_signals_, n_atoms_);
    for (Array<T>* array : {&energies_, &remainders_}) array->reserve(n_atoms_);
    remainders_.fill(1);
    latest_.resize(n_signals_);
    for (Index i = 0; i < n_signals_; ++i) latest_[i] = problems[i].signal().correlations;
    for_each_run<T, 4>(n_atoms_, [&]<int N>(Index first) {
      Vec<T> energies[N] = {};
      for (const T* row : latest_) {
        unrolled<N>([&](int v) {
          const Vec<T> correlation = load(row + first + v * kLanes<T>);
          energies[v] += correlation * correlation;
        });
      }
      unrolled<N>([&](int v) { store(&energies_[first + v * kLanes<T>], energies[v]); });
    });
  }

  /// False if rounding has swamped the best atom's score, or might hide a better.
  [[gnu::flatten]] bool pick(const Problem<T>& whole) {
    constexpr auto kLeastSquaredPivot = static_cast<T>(sizeof(T) == 4 ? 1e-3 : 1e-6);
    const bool divides = goal_.rule == PickRule::LeastSquares;
    const Vec<T> floor = splat(16 * whole.rounding());
    Mask<T> has_twin = {};
    const Atom atom = arg_max<T>(n_atoms_, [&](Index at) {
                        if (!divides) return load(&energies_[at]);
                        has_twin |= load(&remainders_[at]) < floor;
                        return load(&energies_[at]) / larger(load(&remainders_[at]), floor);
                      }).index;
    const T squared_pivot = std::exchange(remainders_[atom], kHuge<T>);
    const T correlation = std::sqrt(energies_[atom]);
    if (lane_bits(has_twin) != 0 || !(squared_pivot > kLeastSquaredPivot && squared_pivot <= 1) ||
        !(correlation > least_clear_pick(whole)))
      return false;

    const Index k = length(picks_);
    picks_.push_back(atom);
    factor_.reserve(k + 1, k + 1);
    coordinates_.reserve(k + 1, n_signals_);
    for (Index j = 0; j < k; ++j) factor_[k][j] = overlaps_[j][atom];
    const T inverse_pivot = factor_[k][k] = 1 / std::sqrt(squared_pivot);
    clear_padding(coordinates_[k], n_signals_);
    for (Index i = 0; i < n_signals_; ++i) coordinates_[k][i] = latest_[i][atom] * inverse_pivot;
    fit_.record(correlation, fit_.squared_error - energies_[atom] / squared_pivot);
    fit_.inverse_trace += inverse_pivot * inverse_pivot;
    return true;
  }

  [[gnu::flatten]] void take_out(const T* gram_row) {
    const Index k = length(picks_) - 1;
    if (k % 32 == 31 || n_signals_ * n_atoms_ > kMinWorkPerCheckpoint) checkpoint();
    overlaps_.reserve(k + 1, n_atoms_);
    T* const overlaps = overlaps_[k];
    subtract_rows(n_atoms_, from(gram_row), k, factor_[k], rows_of(overlaps_),
                  [&, inverse_pivot = factor_[k][k]](Index at, Vec<T> rest) {
                    const Vec<T> overlap = rest * inverse_pivot;
                    store(overlaps + at, overlap);
                    store(&remainders_[at], load(&remainders_[at]) - overlap * overlap);
                  });
    for_each_run<T, 4>(n_atoms_, [&, coordinates = coordinates_[k]]<int N>(Index first) {
      Vec<T> own[N];
      Vec<T> energies[N] = {};
      unrolled<N>([&](int v) { own[v] = load(overlaps + first + v * kLanes<T>); });
      for (Index i = 0; i < n_signals_; ++i) {
        unrolled<N>([&, old = latest_[i] + first, row = correlations_[i] + first,
                     coordinate = coordinates[i]](int v) {
          const Vec<T> correlation = load(old + v * kLanes<T>) - coordinate * own[v];
          store(row + v * kLanes<T>, correlation);
          energies[v] += correlation * correlation;
        });
      }
      unrolled<N>([&](int v) { store(&energies_[first + v * kLanes<T>], energies[v]); });
    });
    for (Index i = 0; i < n_signals_; ++i) latest_[i] = correlations_[i];
  }

  /// Turns the coordinates into coefficients, for all signals at once.
  void write(std::span<Solution> codes) {
    T energy = 0;
    for (Index k = length(picks_) - 1; k >= 0; --k) {
      scale(coordinates_[k], factor_[k][k], n_signals_);
      energy += squared_norm(coordinates_[k], n_signals_);
      for (Index j = 0; j < k; ++j)
        add_scaled(coordinates_[j], -factor_[k][j], coordinates_[k], n_signals_);
    }
    fit_.code_norm = std::sqrt(energy);
    // Sorted here once, they need not be for each signal.
    order_.resize(picks_.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](Index k) { return picks_[k]; });
    for (Index i = 0; i < n_signals_; ++i) {
      codes[i].atoms.resize(picks_.size());
      codes[i].values.resize(picks_.size());
      for (Index k = 0; k < length(picks_); ++k) {
        codes[i].atoms[k] = picks_[order_[k]];
        codes[i].values[k] = coordinates_[order_[k]][i];
      }
    }
  }

  Goal goal_;
  InferredFit<T> fit_;
  Index n_atoms_ = 0;
  Index n_signals_ = 0;
  std::vector<Atom> picks_;
  std::vector<Index> order_;
  // One row for each pick. The Cholesky factor has inverse pivots on its diagonal.
  Matrix<T> overlaps_;
  Matrix<T> factor_;
  Matrix<T> coordinates_;
  /// The signals' own correlations until a pick has been taken out, and then correlations_.
  std::vector<const T*> latest_;
  // One column for each atom.
  Matrix<T> correlations_;
  Array<T> energies_;
  /// Squared distances from the span of the picks. Huge for a pick.
  Array<T> remainders_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
