#pragma once

#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
T soft_threshold(T value, T weight, bool positive) {
  const T above = std::max(value - weight, T{0});
  return positive ? above : above + std::min(value + weight, T{0});
}

/// Σ weights[j]·|c[j]| + ½·Σ ridge(j)·c[j]², in the units of one signal's problem.
/// Atoms that the signal cannot use have a huge weight.
template <class T>
class Penalty {
 public:
  explicit Penalty(bool positive = false, double l2 = 0) : positive_(positive), l2_(l2) {}

  /// Sets the weights from the caller's: `alpha`, times `alphas[j]` if there are any.
  void set(const Problem<T>& problem, double alpha, std::span<const double> alphas = {}) {
    set_scaled(problem, alpha / problem.signal().scale, alphas);
  }

  /// The same, with an `alpha` for the scaled signal.
  void set_scaled(const Problem<T>& problem, double alpha, std::span<const double> alphas = {}) {
    const Index size = padded<T>(problem.n_atoms());
    if (inverse_norms_ != problem.inverse_norms() || !problem.design().has_fixed_norms()) {
      inverse_norms_ = problem.inverse_norms();
      find_profile(problem.n_atoms(), alphas);
    }
    const double factor = factor_ = largest_ > 0 ? alpha * largest_ : 0;
    least_ = static_cast<T>(std::min<double>(factor * least_profile_, kHuge<T>));
    weights_.reserve(size);
    if (is_narrow_ && factor < kHuge<T>) {
      for_each_vector<T>(size, [&, factor = static_cast<T>(factor)](Index at) {
        const Vec<T> profile = load(&narrow_profile_[at]);
        store(&weights_[at], profile < 0 ? splat(kHuge<T>) : profile * factor);
      });
      return;
    }
    for (Index j = 0; j < size; ++j) {
      const double weight = profile_[j] > 0 ? profile_[j] * factor : 0;
      weights_[j] = profile_[j] < 0 ? kHuge<T> : static_cast<T>(std::min<double>(weight, kHuge<T>));
    }
  }

  [[nodiscard]] const T* weights() const { return weights_.data(); }
  [[nodiscard]] T least_weight() const { return least_; }
  [[nodiscard]] bool is_positive() const { return positive_; }
  [[nodiscard]] double l2() const { return l2_; }
  [[nodiscard]] bool has_ridge() const { return l2_ > 0; }
  [[nodiscard]] T ridge(Atom atom) const { return static_cast<T>(precise_ridge(atom)); }
  [[nodiscard]] double precise_ridge(Atom atom) const {
    return l2_ * inverse_norms_[atom] * inverse_norms_[atom];
  }
  [[nodiscard]] double precise_weight(Atom atom) const { return profile_[atom] * factor_; }

  /// The sign that a coefficient takes when a correlation moves it from zero.
  [[nodiscard]] T sign_of(T correlation) const {
    return positive_ ? 1 : std::copysign(T{1}, correlation);
  }

  /// A function of vectors of correlations and weights: by how much each correlation, in a
  /// direction that its coefficient may take, exceeds its weight.
  [[nodiscard]] auto violation() const {
    using Bits = LaneOf<Mask<T>>;
    const Bits kept = positive_ ? Bits{-1} : std::numeric_limits<Bits>::max();
    return [kept](Vec<T> correlation, Vec<T> weight) {
      return std::bit_cast<Vec<T>>(std::bit_cast<Mask<T>>(correlation) & kept) - weight;
    };
  }

 private:
  /// The weights over the largest of them, which most signals share. −1 marks an unusable atom.
  void find_profile(Index n_atoms, std::span<const double> alphas) {
    const Index size = padded<T>(n_atoms);
    profile_.reserve(size);
    narrow_profile_.reserve(size);
    double* profile = profile_.data();
    const double* inverse_norms = inverse_norms_;
    std::copy_n(inverse_norms, size, profile);
    for (Index j = 0; j < length(alphas); ++j) profile[j] *= alphas[j];
    largest_ = max_magnitude(profile, size);
    const double inverse = largest_ > 0 ? 1 / largest_ : 0;
    Vec<double> least = splat(1.0);
    Mask<double> underflows = {};
    for_each_vector<double>(size, [&](Index at) {
      const Vec<double> share = load(profile + at) * inverse;
      const Mask<double> is_usable = load(inverse_norms + at) > 0;
      least = is_usable ? smaller(least, share) : least;
      underflows |= (share > 0) & (share < double{std::numeric_limits<T>::min()});
      store(profile + at, is_usable ? share : splat(-1.0));
    });
    least_profile_ = lane_min(least);
    is_narrow_ = lane_bits(underflows) == 0;
    std::copy_n(profile, size, narrow_profile_.data());
  }

  bool positive_;
  double l2_;
  const double* inverse_norms_ = nullptr;
  Array<double> profile_;
  Array<T> narrow_profile_;
  bool is_narrow_ = false;
  double largest_ = 0;
  double factor_ = 0;
  double least_profile_ = 0;
  Array<T> weights_;
  T least_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
