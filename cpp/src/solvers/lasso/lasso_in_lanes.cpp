#include "solvers/lasso/lasso_in_lanes.hpp"

#include "solvers/lasso/alphas.hpp"
#include "solvers/lasso/lane_descent.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One vector of T's signals, over `kAtoms` atoms, of which the last may be unusable. They are
/// measured in double, where a vector of floats has two parts.
template <class T, int kAtoms>
class LassoInLanes::Lanes {
 public:
  using Descent = LaneDescent<T, kAtoms>;

  /// Returns whether any lane has a violator.
  bool start(const LassoInLanes& lasso, const Matrix<double>& correlations,
             const double* squared_norms, Index at) {
    lasso_ = &lasso;
    for (int p = 0; p < kParts; ++p, at += kLanes<double>) {
      Part& part = parts_[p];
      for (Index lane = 0; lane < kLanes<double>; ++lane)
        part.norms[lane] = std::sqrt(squared_norms[at + lane]);
      part.factors = kParts > 1 ? 1 / larger(part.norms, splat(1 / kHuge<double>)) : splat(1.0);
      unrolled<kAtoms>(
          [&](int j) { part.initial[j] = j < lasso.n_atoms_ ? load(correlations[j] + at) : V{}; });
    }
    const auto correlation = [&](int j) { return narrowed([=](Part& p) { return p.initial[j]; }); };
    const auto weight = [&](int j) {
      const Vec<T> own = narrowed([&](Part&) { return splat(lasso.weights_[j]); });
      return smaller(own, splat(kHuge<T>));
    };
    const double rounding = kParts > 1 ? kEpsilon<T> : lasso.rounding_;
    const Vec<T> noise = narrowed([=](Part& part) { return rounding * part.norms; });
    const auto gram = [&](int i, int j) { return splat(static_cast<T>(lasso.gram_[i][j])); };
    return descent_.start(gram, correlation, weight, lasso.is_positive_, noise);
  }

  bool step() { return descent_.step(); }

  /// Writes the codes. Returns one bit for each that is not certified.
  std::uint64_t finish(Matrix<double>& codes, Index at) {
    unrolled<kParts>([&](int p) {
      Part& part = parts_[p];
      if (kParts > 1) part.units = 1 / part.factors;
      unrolled<kAtoms>([&](int j) {
        part.signs[j] = part_of(descent_.sign(j), p);
        part.values[j] = part_of(descent_.value(j), p) * (kParts > 1 ? part.units : splat(1.0));
      });
    });
    for (int round = 0; kParts > 1 && round < lasso_->n_refinements_; ++round) refine();

    std::uint64_t refused = 0;
    for (int p = 0; p < kParts; ++p) {
      const Mask<double> holds =
          lasso_->certificate_.holds(lasso_->sensitivity_, measure(parts_[p]));
      refused |= std::uint64_t{lane_bits(~holds)} << p * kLanes<double>;
      for (int j = 0; j < lasso_->n_atoms_; ++j)
        store(codes[j] + at + p * kLanes<double>, parts_[p].values[j]);
    }
    return refused;
  }

 private:
  using V = Vec<double>;
  static constexpr int kParts = std::is_same_v<T, float> ? 2 : 1;

  /// In the caller's units.
  struct Part {
    V norms;
    /// What brings a signal within float's range, and back.
    V factors;
    V units;
    V initial[kAtoms];
    V signs[kAtoms];
    V values[kAtoms];
  };

  template <class Value>
  Vec<T> narrowed(Value value) {
    if constexpr (kParts == 1) {
      return value(parts_[0]);
    } else {
      return joined(value(parts_[0]) * parts_[0].factors, value(parts_[1]) * parts_[1].factors);
    }
  }

  static V part_of(Vec<T> v, int p) {
    if constexpr (kParts == 1) {
      return v;
    } else {
      return widened(v, p);
    }
  }

  [[nodiscard]] V correlation(const Part& part, int j) const {
    V sum = part.initial[j];
    unrolled<kAtoms>([&](int i) { sum -= lasso_->gram_[j][i] * part.values[i]; });
    return sum;
  }

  /// A Newton step, from the gradient in double.
  void refine() {
    Vec<T> gradient[kAtoms];
    for (int j = 0; j < kAtoms; ++j) {
      gradient[j] = narrowed([&](Part& part) {
        return part.signs[j] != 0 ? correlation(part, j) - part.signs[j] * lasso_->weights_[j]
                                  : V{};
      });
    }
    Vec<T> step[kAtoms];
    descent_.solve(gradient, step);
    for (int j = 0; j < kAtoms; ++j) {
      unrolled<kParts>([&](int p) {
        Part& part = parts_[p];
        part.values[j] += part.signs[j] != 0 ? part_of(step[j], p) * part.units : V{};
      });
    }
  }

  /// Afresh, free of the rounding that the steps have left. A value that has lost its sign is
  /// dropped.
  LaneConditions measure(Part& part) const {
    LaneConditions found = {{}, part.norms, {}, part.norms * part.norms / 2};
    unrolled<kAtoms>([&](int j) {
      part.values[j] = part.signs[j] * part.values[j] > 0 ? part.values[j] : V{};
      found.code_size += magnitude(part.values[j]);
    });
    for (int j = 0; j < kAtoms; ++j) {
      const V own = correlation(part, j);
      const V target = part.signs[j] * lasso_->weights_[j];
      const V violation = (lasso_->is_positive_ ? own : magnitude(own)) - lasso_->weights_[j];
      found.objective += part.values[j] * (target - (part.initial[j] + own) / 2);
      found.error = larger(found.error, part.values[j] != 0 ? magnitude(own - target) : violation);
    }
    found.error += lasso_->rounding_ * (part.norms + found.code_size);
    return found;
  }

  const LassoInLanes* lasso_;
  Part parts_[kParts];
  Descent descent_;
};

LassoInLanes::LassoInLanes(const UnitAtoms<double>& atoms, const Lasso& options,
                           const LassoCertificate& certificate, Precision precision)
    : n_atoms_(atoms.n_atoms()),
      is_positive_(options.positive),
      rounding_(product_rounding<double>(atoms.n_features())),
      n_refinements_(precision.epsilon > kEpsilon<double> ? 1 : 2),
      certificate_(certificate),
      sensitivity_{.negligible = precision.resolution<double>(atoms.n_features())} {
  std::ranges::fill(weights_, kHuge<double>);
  InverseCholesky<double> factor;
  Array<double> column(n_atoms_);
  bool is_definite = true;
  double coherence = 0;
  for (Index j = 0; j < n_atoms_; ++j) {
    const double inverse_norm = atoms.inverse_norms()[j];
    const double weight = Alphas(options)[j] * inverse_norm;
    if (inverse_norm > 0) weights_[j] = std::min(weight, kHuge<double>);
    sensitivity_.least_weight = std::min(sensitivity_.least_weight, weights_[j]);
    for (Index i = 0; i < j; ++i) {
      gram_[j][i] = gram_[i][j] = column[i] = dot(atoms[i], atoms[j], atoms.n_features());
      coherence = std::max(coherence, std::abs(column[i]));
    }
    gram_[j][j] = 1 + options.l2 * inverse_norm * inverse_norm;

    if (!is_definite) continue;
    const double squared_pivot = gram_[j][j] - factor.solve(column.data(), column.data());
    is_definite = squared_pivot > std::sqrt(kEpsilon<double>);
    if (is_definite) factor.append(column.data(), squared_pivot);
  }
  if (is_definite)
    sensitivity_.of_fit = std::sqrt(static_cast<double>(n_atoms_) * factor.inverse_trace());

  // Float's steps must leave an error that refinement removes at once. Among dependent atoms that
  // is so for nearly every support, unless some are much alike.
  constexpr double kMostSensitivity = 300;
  constexpr double kMostCoherence = 0.99;
  suits_float_ =
      (is_definite ? sensitivity_.of_fit < kMostSensitivity : coherence < kMostCoherence) &&
      std::ranges::all_of(gram_, [](const auto& row) { return std::ranges::max(row) < 16; });
}

bool LassoInLanes::is_promising() const {
  for (Index j = 0; j < n_atoms_; ++j) {
    if (!(gram_[j][j] < kHuge<double>)) return false;
  }
  return sensitivity_.least_weight > 0 || sensitivity_.of_fit < kHuge<double>;
}

std::uint64_t LassoInLanes::solve(const Matrix<double>& correlations, const double* squared_norms,
                                  Index count, Matrix<double>& codes) const {
  const auto for_size = [this]<int kSize>() {
    constexpr int kAtoms = std::min(kSize, kMostAtoms);
    // Over fewer atoms, refining would cost what the wider vectors save.
    using Fast = std::conditional_t<(kAtoms > 4), float, double>;
    return suits_float_ ? &solve_in_lanes<Lanes<Fast, kAtoms>, LassoInLanes>
                        : &solve_in_lanes<Lanes<double, kAtoms>, LassoInLanes>;
  };
  const auto solve = n_atoms_ <= 2    ? for_size.operator()<2>()
                     : n_atoms_ <= 3  ? for_size.operator()<3>()
                     : n_atoms_ <= 4  ? for_size.operator()<4>()
                     : n_atoms_ <= 6  ? for_size.operator()<6>()
                     : n_atoms_ <= 8  ? for_size.operator()<8>()
                     : n_atoms_ <= 12 ? for_size.operator()<12>()
                                      : for_size.operator()<16>();
  return solve(*this, correlations, squared_norms, count, codes);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
