#pragma once

#include "linalg/fixed_point.hpp"
#include "solvers/pursuit/candidate.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// An upper bound on every atom's score in an orthogonal pursuit, from Gram rows of 16 bits.
///
/// An orthonormalised pick is a combination of the picks, so its overlaps with all atoms are the
/// same combination of their Gram rows. Those update each correlation and each squared pivot. The
/// bounds add up the worst case of every quantization error, so they hold for any input.
template <PickRule kRule>
class ScoreScreen {
 public:
  using Errors = ScoreErrors<float, kRule>;

  /// `rounding` is what float itself leaves in a score.
  [[gnu::flatten]] void start(const float* correlations, Index n_atoms, const Errors& rounding) {
    n_atoms_ = n_atoms;
    n_rows_ = 0;
    for (Array<float>* array : {&correlations_, &squared_pivots_}) array->reserve(n_runs() * kRun);
    std::copy_n(correlations, n_atoms, correlations_.data());
    if (kIsLeastSquares) squared_pivots_.fill(1);
    quantization_ = {};
    rounding_ = rounding;
    peaks_.reserve(n_runs() * kLanes<float>);
    for (Index first = 0; first < n_atoms; first += kRun) note_peaks(first, bounds());
  }

  /// `combination` orthonormalises the pick, and `coordinate` is the signal's along the result.
  template <class Entry>
  [[gnu::flatten]] void take_out(Atom pick, const Entry* gram_row, const float* combination,
                                 float coordinate, const Errors& rounding) {
    rows_.reserve(++n_rows_, n_runs() * kRun);
    rounding_ = rounding;
    const float unit = quantize_combination(combination, coordinate);
    float* const correlations = correlations_.data();
    float* const squared_pivots = squared_pivots_.data();
    if (kIsLeastSquares) squared_pivots[pick] = kHuge<float>;

    const Errors errors = this->errors();
    // Successive passes run in opposite directions, so each starts on runs that are still cached.
    const Index direction = n_rows_ % 2 == 0 ? -1 : 1;
    for (Index first = direction > 0 ? 0 : (n_runs() - 1) * kRun; 0 <= first && first < n_atoms_;
         first += direction * kRun) {
      Fixed steps[kRun];
      prefetch(gram_row + first + direction * kPrefetchDistance, kRun);
      keep(gram_row, first);
      combine_rows(first, steps);
      note_peaks(first, [&](Index at) {
        const Vec<float> overlap = load_steps(steps + (at - first)) * unit;
        const Vec<float> correlation = load(correlations + at) - coordinate * overlap;
        const Vec<float> squared_pivot = load(squared_pivots + at) - overlap * overlap;
        store(correlations + at, correlation);
        if (kIsLeastSquares) store(squared_pivots + at, squared_pivot);
        return errors.most(correlation, squared_pivot);
      });
    }
  }

  /// Takes true correlations from `write(out)`. Once the residual is small, the errors from the
  /// first steps are not.
  template <class Write>
  void refresh(Write write) {
    write(correlations_.data());
    quantization_.correlation = 0;
    for (Index first = 0; first < n_atoms_; first += kRun) note_peaks(first, bounds());
  }

  /// The atom of the highest bound.
  [[nodiscard]] Atom leader() const {
    const auto peaks = from(peaks_.data());
    const Index first =
        arg_max<float>(n_runs() * kLanes<float>, peaks).index / kLanes<float> * kRun;
    const auto bounds_in_run = [first, bounds = bounds()](Index at) { return bounds(first + at); };
    const Index atom = first + arg_max<float>(kRun, bounds_in_run).index;
    return static_cast<Atom>(std::min(atom, n_atoms_ - 1));
  }

  [[nodiscard]] float most(Atom atom) const {
    return errors().most(correlations_[atom], squared_pivots_[atom]);
  }

  /// A closer bound, given a correlation whose quantization error is at most `correlation_error`.
  [[nodiscard]] float most(Atom atom, float correlation, float correlation_error = 0) const {
    const float overlap_norm = std::sqrt(std::max(1 - squared_pivots_[atom], 0.0F));
    return Errors{2 * rounding_.correlation + correlation_error, bound_pivot_error(overlap_norm)}
        .most(correlation, squared_pivots_[atom]);
  }

  /// Returns the atom's product with the combination `coefficients` of the picks. Its only
  /// quantization error is that of the Gram entries, which bound_entry_error() bounds.
  [[nodiscard]] float correlate_fit(Atom atom, const float* coefficients) const {
    // Independent sums, so that the strided loads overlap.
    float sums[4] = {};
    Index i = 0;
    const auto get_term = [&](Index row) {
      return coefficients[row] * static_cast<float>(rows_[row][atom]);
    };
    for (; i + 4 <= n_rows_; i += 4) unrolled<4>([&](int k) { sums[k] += get_term(i + k); });
    for (; i < n_rows_; ++i) sums[0] += get_term(i);
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) * kFixedStep;
  }

  /// A Gram entry is off by half a step, or by a whole one if it was clamped near 1. An atom can be
  /// that near to only one pick.
  [[nodiscard]] float bound_entry_error(const float* coefficients) const {
    Vec<float> sum = {};
    for_each_vector<float>(n_rows_, [&](Index at) { sum += magnitude(load(coefficients + at)); });
    return (lane_sum(sum) + max_magnitude(coefficients, n_rows_)) * kFixedStep / 2;
  }

  void list_above(float least, std::vector<Atom>& atoms) const {
    atoms.clear();
    for (Index run = 0; run < n_runs(); ++run) {
      if (lane_bits(load(&peaks_[run * kLanes<float>]) >= least) == 0) continue;
      const Index first = run * kRun;
      for_each_where<float>(
          kRun, [=, bounds = bounds()](Index at) { return bounds(first + at) >= least; },
          [&](Index i) {
            if (first + i < n_atoms_) atoms.push_back(static_cast<Atom>(first + i));
          });
    }
  }

 private:
  static constexpr bool kIsLeastSquares = kRule == PickRule::LeastSquares;
  /// The atoms whose sums fill the registers.
  static constexpr int kVectorsARun = 8;
  static constexpr Index kRun = kVectorsARun * kLanes<Fixed>;
  /// In atoms: far enough ahead to cover the latency of main memory.
  static constexpr Index kPrefetchDistance = 1024;

  /// Bounds on the quantization errors of any atom.
  struct QuantizationErrors {
    float correlation = 0;
    /// The sum of the squared errors of its overlaps.
    float squared_overlaps = 0;
  };

  /// With computed overlaps o and their errors e, ‖o‖² is off by at most 2·‖o‖·‖e‖ + ‖e‖².
  [[nodiscard]] float bound_pivot_error(float overlap_norm) const {
    return 2 * rounding_.squared_pivot + quantization_.squared_overlaps +
           2 * overlap_norm * std::sqrt(quantization_.squared_overlaps);
  }

  /// An atom's true overlaps have a norm of at most 1.
  [[nodiscard]] Errors errors() const {
    return {2 * rounding_.correlation + quantization_.correlation, bound_pivot_error(1)};
  }

  /// Scales the combination into the range of Fixed, and returns what one step then stands for.
  ///
  /// Its last entry w is at least 1. The earlier picks' terms are much smaller, as their sum has
  /// the norm √(w² − 1). They are summed at a finer scale, which divides their rounding errors.
  float quantize_combination(const float* combination, float coordinate) {
    // This margin covers float's error in the norms, and each product may add one step.
    constexpr float kRangeMargin = 1.03F;
    constexpr float kMinSquaredNorm = 1e-3F;
    const Index earlier_count = n_rows_ - 1;
    const float margin = kRangeMargin / (1 - 2 * static_cast<float>(n_rows_) * kFixedStep);
    const float last = combination[earlier_count];
    float earlier_peak = std::sqrt(last * last * (1 + kMinSquaredNorm) - 1);
    for (Index i = 0; i < earlier_count; ++i)
      earlier_peak = larger(std::abs(combination[i]), earlier_peak);
    const float range = std::max(last, earlier_peak) * margin * kRangeMargin;
    earlier_scale_ = to_fixed(earlier_peak * margin / range + kFixedStep);
    const float unit = range * kFixedStep;
    const float earlier_range = static_cast<float>(earlier_scale_) * unit;

    // A product is off by half a step, and a weight's error is multiplied by an entry of at most 1.
    float error = bound_entry_error(combination) + unit / 2;
    weights_.reserve(n_rows_ * kLanes<Fixed>);
    for (Index i = 0; i < n_rows_; ++i) {
      const float scale = i < earlier_count ? earlier_range : range;
      const Fixed weight = to_fixed(combination[i] / scale);
      store(&weights_[i * kLanes<Fixed>], splat(weight));
      error += scale * kFixedStep / 2 +
               std::abs(combination[i] - static_cast<float>(weight) * scale * kFixedStep);
    }
    quantization_.correlation += std::abs(coordinate) * error;
    quantization_.squared_overlaps += error * error;
    return unit;
  }

  [[nodiscard]] Index n_runs() const { return (n_atoms_ + kRun - 1) / kRun; }

  /// A function from a place among the atoms to the vector of their bounds.
  [[nodiscard]] auto bounds() const {
    return [errors = errors(), correlations = correlations_.data(),
            squared_pivots = squared_pivots_.data()](Index at) {
      return errors.most(load(correlations + at), load(squared_pivots + at));
    };
  }

  /// Copies one run of the newest row. Side by side, the rows do not evict each other from the
  /// cache.
  template <class Entry>
  void keep(const Entry* gram_row, Index first) {
    const Index end = std::min(first + kRun, n_atoms_);
    Fixed* row = rows_[n_rows_ - 1];
    if constexpr (std::is_same_v<Entry, Fixed>) {
      for (Index at = first; at < end; at += kLanes<Fixed>) store(row + at, load(gram_row + at));
    } else {
      std::transform(gram_row + first, gram_row + end, row + first, to_fixed);
    }
  }

  /// The weighted sum of the rows, over one run.
  void combine_rows(Index first, Fixed* out) const {
    Vec<Fixed> sums[kVectorsARun] = {};
    const auto add_row = [&](Index i) {
      const Vec<Fixed> weight = load(&weights_[i * kLanes<Fixed>]);
      unrolled<kVectorsARun>([&, row = rows_[i] + first](int v) {
        sums[v] = wrapping_sum(sums[v], fixed_product(weight, load(row + v * kLanes<Fixed>)));
      });
    };
    for (Index i = 0; i + 1 < n_rows_; ++i) add_row(i);
    unrolled<kVectorsARun>([&](int v) { sums[v] = fixed_product(sums[v], splat(earlier_scale_)); });
    add_row(n_rows_ - 1);
    unrolled<kVectorsARun>([&](int v) { store(out + v * kLanes<Fixed>, sums[v]); });
  }

  template <class Bounds>
  void note_peaks(Index first, Bounds bounds) {
    Vec<float> peaks = {};
#pragma GCC unroll 4
    for (Index at = first; at < first + kRun; at += kLanes<float>)
      peaks = larger(bounds(at), peaks);
    store(&peaks_[first / kRun * kLanes<float>], peaks);
  }

  Index n_atoms_ = 0;
  Errors rounding_;
  QuantizationErrors quantization_;
  // One for each pick.
  Index n_rows_ = 0;
  Matrix<Fixed> rows_;
  /// Each fills a vector.
  Array<Fixed> weights_;
  /// Converts the sum over the earlier picks to the scale of the last.
  Fixed earlier_scale_ = 0;
  // One for each atom.
  Array<float> correlations_;
  /// Huge for a pick, which so has no score.
  Array<float> squared_pivots_;
  /// For each run, the highest bound in each lane.
  Array<float> peaks_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
