#include "solvers/lasso/simplex_in_lanes.hpp"

#include "solvers/lasso/lane_descent.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <int kAtoms>
class SimplexInLanes::Lanes {
 public:
  using Descent = LaneDescent<double, kAtoms>;

  bool start(const SimplexInLanes& simplex, const Matrix<double>& correlations,
             const double* squared_norms, Index at) {
    simplex_ = &simplex;
    const double unit = simplex.inverse_longest_;
    squared_norm_ = load(squared_norms + at) * unit * unit;
    for (Index lane = 0; lane < kLanes<double>; ++lane)
      height_[lane] = 1 + 2 * std::sqrt(squared_norm_[lane]);
    inverse_square_ = 1 / (height_ * height_);
    unrolled<kAtoms>([&](int j) {
      products_[j] = j < simplex.n_atoms_
                         ? load(correlations[j] + at) * unit * (simplex.norms_[j] * unit)
                         : V{};
    });
    return descent_.start([&](int i, int j) { return gram(i, j); }, [](int) { return splat(1.0); },
                          [&](int j) { return splat(j < simplex.n_atoms_ ? 0 : kHuge<double>); },
                          true, splat(simplex.rounding_));
  }

  bool step() { return descent_.step(); }

  std::uint64_t finish(Matrix<double>& codes, Index at) {
    const Index n_atoms = simplex_->n_atoms_;
    V values[kAtoms];
    LaneConditions found = {{}, splat(1.0), {}, splat(0.5)};
    unrolled<kAtoms>([&](int j) { found.code_size += values[j] = larger(descent_.value(j), V{}); });
    const V inverse_sum = 1 / found.code_size;
    for (int j = 0; j < n_atoms; ++j) {
      V correlation = splat(1.0);
      unrolled<kAtoms>([&](int i) { correlation -= gram(j, i) * values[i]; });
      found.objective -= values[j] * (1 + correlation) / 2;
      found.error = larger(found.error, values[j] != 0 ? magnitude(correlation) : correlation);
      store(codes[j] + at, values[j] * inverse_sum * simplex_->norms_[j]);
    }
    // Beside those of a zero signal, these atoms are lower by the height, and sheared by at most ½.
    constexpr double kShear = 1.3;
    found.error =
        (found.error + simplex_->rounding_ * (1 + 2 * found.code_size)) * height_ * kShear;
    return lane_bits(~simplex_->certificate_.holds(simplex_->sensitivity_, found));
  }

 private:
  using V = Vec<double>;

  [[nodiscard]] V gram(int i, int j) const {
    return 1 +
           (simplex_->gram_[i][j] - products_[i] - products_[j] + squared_norm_) * inverse_square_;
  }

  const SimplexInLanes* simplex_;
  V squared_norm_;
  V height_;
  V inverse_square_;
  V products_[kAtoms];
  Descent descent_;
};

SimplexInLanes::SimplexInLanes(const UnitAtoms<double>& atoms, const LassoCertificate& certificate,
                               Precision precision)
    : n_atoms_(atoms.n_atoms()),
      norms_(atoms.norms()),
      inverse_longest_(1 / max_magnitude(norms_, n_atoms_)),
      rounding_(product_rounding<double>(atoms.n_features())),
      certificate_(certificate),
      sensitivity_{.least_weight = 0,
                   .negligible = precision.resolution<double>(atoms.n_features())} {
  InverseCholesky<double> factor;
  Array<double> column(n_atoms_);
  for (Index j = 0; j < n_atoms_; ++j) {
    if (!(norms_[j] > 1e-100 && norms_[j] < 1e100)) return;
    for (Index i = 0; i <= j; ++i) {
      gram_[j][i] = gram_[i][j] = dot(atoms[i], atoms[j], atoms.n_features()) *
                                  (norms_[i] * inverse_longest_) * (norms_[j] * inverse_longest_);
      if (i < j) column[i] = 1 + gram_[j][i];
    }
    const double squared_pivot = 1 + gram_[j][j] - factor.solve(column.data(), column.data());
    if (!(squared_pivot > std::sqrt(kEpsilon<double>))) return;
    factor.append(column.data(), squared_pivot);
  }
  sensitivity_.of_fit = std::sqrt(static_cast<double>(n_atoms_) * factor.inverse_trace());
}

std::uint64_t SimplexInLanes::solve(const Matrix<double>& correlations, const double* squared_norms,
                                    Index count, Matrix<double>& codes) const {
  const auto solve = n_atoms_ <= 3   ? &solve_in_lanes<Lanes<3>, SimplexInLanes>
                     : n_atoms_ <= 5 ? &solve_in_lanes<Lanes<5>, SimplexInLanes>
                                     : &solve_in_lanes<Lanes<kMostAtoms>, SimplexInLanes>;
  return solve(*this, correlations, squared_norms, count, codes);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
