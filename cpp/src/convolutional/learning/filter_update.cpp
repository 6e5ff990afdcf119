#include "convolutional/learning/filter_update.hpp"

#include <numeric>

namespace sparsecode::SPARSECODE_LEVEL::shifts {
namespace {

/// Makes a patch of an atom's values with their margins, with the atom's first tap at the origin.
void read_with_margins(const double* values, Shape atom, Patch& patch) {
  patch.reset(covered_by(nearby_shifts(atom), atom), atom.n_channels);
  std::copy_n(values, with_margins(atom).size(), patch.data());
}

/// The error as a quadratic in the atoms.
class Quadratic {
 public:
  Quadratic(Index n_atoms, Shape shape, const Sums& sums)
      : shape_(shape),
        lag_shape_(shape),
        n_atoms_(n_atoms),
        products_(length(sums.code_products) + kLanes<double>),
        descents_(n_atoms, shape.size()),
        row_(shape.width) {
    std::ranges::copy(sums.code_products, products_.data());
    Patch patch;
    for (Index k = 0; k < n_atoms; ++k) {
      read_with_margins(&sums.signal_products[k * with_margins(shape).size()], shape, patch);
      patch.read_window(shape, 0, 0, descents_[k]);
    }
    Box{0, 0, shape.height, shape.width}.for_each(
        [&](Index y, Index x) { offsets_.push_back(lag_shape_.offset(-y, -x)); });
  }

  /// The negative gradient.
  [[nodiscard]] const double* descent(Index atom) const { return descents_[atom]; }

  /// A bound on the largest eigenvalue for one atom, by Gershgorin's theorem.
  [[nodiscard]] double curvature(Index atom) const {
    const double* own = products(atom, atom);
    return std::transform_reduce(own, own + lag_shape_.lags.size(), 0.0, std::plus(),
                                 magnitude<double>);
  }

  /// Renews one atom's descent after a move of another, or of itself.
  void follow(Index atom, Index moved, const double* move) {
    const Index n_taps = length(offsets_);
    for (Index row = 0; row < shape_.n_channels * shape_.height; ++row) {
      const double* lagged = products(atom, moved) + row % shape_.height * lag_shape_.lags.width;
      add_rows(
          shape_.width, from_zero<double>(), n_taps, move + row / shape_.height * n_taps,
          [&](Index tap) { return lagged + offsets_[tap]; }, into(row_.data()));
      for (Index x = 0; x < shape_.width; ++x) descents_[atom][row * shape_.width + x] -= row_[x];
    }
  }

 private:
  [[nodiscard]] const double* products(Index first, Index second) const {
    return &products_[(first * n_atoms_ + second) * lag_shape_.lags.size()];
  }

  Shape shape_;
  LagShape lag_shape_;
  Index n_atoms_;
  Array<double> products_;
  Matrix<double> descents_;
  /// From each tap of one channel to the first.
  std::vector<Index> offsets_;
  Array<double> row_;
};

}  // namespace

void update_filters(Matrix<double>& atoms, Shape shape, const Sums& sums) {
  constexpr int kSweeps = 4;
  // Steps on one atom cost little beside telling all the others.
  constexpr int kStepsInTurn = 8;
  Quadratic error(atoms.rows(), shape, sums);
  const Index size = atoms.cols();
  Array<double> next(size);
  Array<double> total(size);
  for (Index turn = 0; turn < kSweeps * atoms.rows(); ++turn) {
    checkpoint();
    const Index k = turn % atoms.rows();
    const double curvature = error.curvature(k);
    if (!std::isnormal(curvature)) continue;
    total.fill(0);
    for (int step = 0; step < kStepsInTurn; ++step) {
      std::copy_n(atoms[k], size, next.data());
      add_scaled(next.data(), 1 / curvature, error.descent(k), size);
      scale(next.data(), 1 / std::max(1.0, std::sqrt(squared_norm(next.data(), size))), size);
      for (Index i = 0; i < size; ++i) next[i] -= std::exchange(atoms[k][i], next[i]);
      error.follow(k, k, next.data());
      add_scaled(total.data(), 1.0, next.data(), size);
    }
    for (Index other = 0; other < atoms.rows(); ++other) {
      if (other != k) error.follow(other, k, total.data());
    }
  }
  for (Index k = 0; k < atoms.rows(); ++k) normalize(atoms[k], size);
}

/// Beyond the window, the waveform is the mean of the residual under the atom's activations.
bool recentre(double* atom, Shape shape, const double* residual_products, double usage) {
  // The share of its energy that an atom gives up to stand in the middle, from one end of its
  // range.
  constexpr double kCentring = 0.02;
  constexpr double kLeastGain = 0.005;
  Patch waveform;
  read_with_margins(residual_products, shape, waveform);
  scale(waveform.data(), 1 / usage, waveform.size());
  Patch::for_each_row(waveform, shape, 0, 0, [&](double* values, Index first) {
    std::copy_n(atom + first, shape.width, values);
  });

  const auto off_centre = [](Index tap, Index n_taps) {
    return std::pow((2 * static_cast<double>(tap) + 1) / static_cast<double>(n_taps) - 1, 2);
  };
  Array<double> weights(shape.size());
  for (Index i = 0; i < shape.size(); ++i)
    weights[i] = 1 - kCentring * (off_centre(i % shape.width, shape.width) +
                                  off_centre(i / shape.width % shape.height, shape.height));
  Array<double> window(shape.size());
  const auto score = [&](Index y, Index x) {
    waveform.read_window(shape, y, x, window.data());
    multiply(window.data(), window.data(), shape.size());
    return dot(window.data(), weights.data(), shape.size());
  };
  double most = score(0, 0) + kLeastGain;
  std::optional<std::pair<Index, Index>> best;
  nearby_shifts(shape).for_each([&](Index y, Index x) {
    if (const double own = score(y, x); own > most) {
      most = own;
      best = {y, x};
    }
  });
  if (!best) return false;
  waveform.read_window(shape, best->first, best->second, atom);
  normalize(atom, shape.size());
  return true;
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
