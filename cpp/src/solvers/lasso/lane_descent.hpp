#pragma once

#include "linalg/swept_gram.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The exact Lasso of descent.hpp for one signal in each lane, with selections in place of
/// branches.
///
/// Each lane has its own support, and a Gram matrix that is swept on it. A lane that has finished
/// takes steps of zero, so no code depends on its neighbours.
template <class T, int kAtoms>
class LaneDescent {
 public:
  using V = Vec<T>;
  static constexpr Index kWidth = kLanes<T>;
  static constexpr int kMaxSteps = 4 * kAtoms + 4;

  /// `gram(i, j)`, `correlation(j)` and `weight(j)` give vectors. Violations up to `noise` are
  /// left. Returns whether any lane has a violator.
  template <class Gram, class Correlation, class Weight>
  bool start(const Gram& gram, Correlation correlation, Weight weight, bool is_positive, V noise) {
    is_positive_ = is_positive;
    noise_ = noise;
    for_each_atom([&](int j) {
      tracked_[j] = correlation(j);
      weights_[j] = weight(j);
      signs_[j] = V{};
    });
    tableau_.start(gram);
    entering_ = {};
    return find_violators();
  }

  /// One pass of ActiveSet::raise_coefficient: in each lane the violator joins, or else an atom
  /// that is in its way leaves. Returns whether any lane has more to do.
  bool step() {
    V column[kAtoms];
    V pivot = tableau_.read_column(entering_.atom, column);
    const V full_step = entering_.violation / larger(pivot, splat(kLeastSquaredPivot));
    const auto [step, leaving] = first_crossing(column, full_step);
    const V move = entering_.sign * step;
    for_each_atom([&](int j) { tracked_[j] -= move * column[j]; });
    entering_.value += move;
    entering_.violation -= step * pivot;

    const Mask<T> leaves = leaving >= 0;
    const V changing = leaves ? leaving : entering_.atom;
    if (lane_bits(leaves) != 0) pivot = tableau_.read_column(changing, column);
    tableau_.sweep(changing, column, pivot, leaves);
    for_each_atom([&](int j) {
      const Mask<T> changes = changing == static_cast<T>(j);
      tracked_[j] = changes ? (leaves ? signs_[j] * weights_[j] : entering_.value) : tracked_[j];
      signs_[j] = changes ? (leaves ? V{} : entering_.sign) : signs_[j];
    });
    entering_.atom = leaves ? entering_.atom : splat<T>(-1);
    return find_violators();
  }

  /// Zero for an inactive atom.
  [[nodiscard]] V sign(int j) const { return signs_[j]; }
  [[nodiscard]] V value(int j) const { return signs_[j] != 0 ? tracked_[j] : V{}; }
  /// G⁻¹·rhs on each lane's support.
  void solve(const V* rhs, V* out) { tableau_.solve(rhs, out); }

 private:
  /// A dependent atom gets this pivot, so that only another's leaving can end its move.
  static constexpr T kLeastSquaredPivot = 64 * kEpsilon<T>;

  struct Entering {
    /// −1 in a lane that has none.
    V atom = splat<T>(-1);
    V sign = {};
    V violation = {};
    V value = {};
  };

  struct Crossing {
    V step;
    /// −1 in a lane that can take the full step.
    V atom;
  };

  template <class Visit>
  static void for_each_atom(Visit visit) {
    unrolled<kAtoms>(visit);
  }

  [[nodiscard]] V violation(int j, V correlation) const {
    return (is_positive_ ? correlation : magnitude(correlation)) - weights_[j];
  }

  /// Steps are compared as fractions, which spares all divisions but one.
  [[nodiscard]] Crossing first_crossing(const V* column, V full_step) const {
    V distance = full_step;
    V rate = splat<T>(1);
    V atom = splat<T>(-1);
    for_each_atom([&](int j) {
      const V own_distance = larger(signs_[j] * tracked_[j], V{});
      const V own_rate = signs_[j] * entering_.sign * column[j];
      const Mask<T> is_sooner = own_distance * rate < distance * own_rate;
      distance = is_sooner ? own_distance : distance;
      rate = is_sooner ? own_rate : rate;
      atom = is_sooner ? splat(static_cast<T>(j)) : atom;
    });
    return {lane_bits(atom >= 0) != 0 ? distance / rate : distance, atom};
  }

  /// Gives the worst violator to each lane that has no atom on its way in.
  bool find_violators() {
    V worst = noise_;
    V atom = splat<T>(-1);
    V correlation = {};
    for_each_atom([&](int j) {
      const V own = signs_[j] == 0 ? violation(j, tracked_[j]) : V{};
      const Mask<T> is_worse = own > worst;
      worst = larger(own, worst);
      atom = is_worse ? splat(static_cast<T>(j)) : atom;
      correlation = is_worse ? tracked_[j] : correlation;
    });
    const Mask<T> is_free = entering_.atom < 0;
    entering_.sign = is_free ? (correlation > 0 ? splat<T>(1) : splat<T>(-1)) : entering_.sign;
    entering_.violation = is_free ? (atom >= 0 ? worst : V{}) : larger(entering_.violation, V{});
    entering_.value = is_free ? V{} : entering_.value;
    entering_.atom = is_free ? atom : entering_.atom;
    return lane_bits(entering_.atom >= 0) != 0;
  }

  bool is_positive_;
  V noise_;
  Entering entering_;
  V weights_[kAtoms];
  /// An active atom's coefficient, or another's correlation with the residual.
  V tracked_[kAtoms];
  V signs_[kAtoms];
  SweptGram<T, kAtoms> tableau_;
};

/// Runs a kernel's `Lanes`, each a LaneDescent that can start and finish, over up to 64 signals.
/// Returns one bit for each signal whose code is not certified.
template <class Lanes, class Kernel>
[[gnu::flatten, gnu::noinline]] std::uint64_t solve_in_lanes(const Kernel& kernel,
                                                             const Matrix<double>& correlations,
                                                             const double* squared_norms,
                                                             Index count, Matrix<double>& codes) {
  using Descent = typename Lanes::Descent;
  // Vectors take turns, as many as fit the first-level cache, so that their divisions overlap.
  constexpr Index kWidth = Descent::kWidth;
  constexpr Index kTogether = std::clamp<Index>((24 << 10) / sizeof(Descent), 1, 8);
  Lanes vectors[kTogether];
  std::uint64_t refused = 0;
  for (Index first = 0; first < count; first += kTogether * kWidth) {
    const Index n_vectors = std::min(kTogether, round_up(count - first, kWidth) / kWidth);
    unsigned unfinished = 0;
    for (Index v = 0, at = first; v < n_vectors; ++v, at += kWidth)
      unfinished |= unsigned{vectors[v].start(kernel, correlations, squared_norms, at)} << v;
    for (int n_steps = 0; unfinished != 0 && n_steps < Descent::kMaxSteps; ++n_steps) {
      for (unsigned left = std::exchange(unfinished, 0); left != 0; left &= left - 1) {
        const int v = std::countr_zero(left);
        unfinished |= unsigned{vectors[v].step()} << v;
      }
    }
    for (Index v = 0, at = first; v < n_vectors; ++v, at += kWidth)
      refused |= vectors[v].finish(codes, at) << at;
  }
  return refused & (~std::uint64_t{0} >> (64 - count));
}

}  // namespace sparsecode::SPARSECODE_LEVEL
