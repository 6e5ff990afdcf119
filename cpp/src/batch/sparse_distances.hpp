#pragma once

#include <numeric>

#include "batch/job.hpp"
#include "linalg/sparse_rows.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// DistanceBlock for sparse signals, in the time of their non-zeros.
///
/// They cannot be centred, so ‖x‖² − 2x·d + ‖d‖² is taken in double. Where much of that cancels,
/// the distance is measured again, by differences.
template <class T>
class SparseDistances {
 public:
  SparseDistances(const Job<T>& job, Index n_neighbors)
      : job_(job),
        atoms_(job.atoms.by_feature()),
        n_atoms_(job.atoms.n_atoms()),
        n_neighbors_(n_neighbors),
        squares_(n_atoms_) {}

  void fetch(Index /*begin*/, Index /*end*/) {}

  Support nearest(Index row) {
    measure(row);
    const Atom excluded = job_.excluded(row);
    if (excluded >= 0) squares_[excluded] = std::numeric_limits<double>::infinity();
    const Index count = std::min(n_neighbors_, n_atoms_ - static_cast<Index>(excluded >= 0));
    nearest_.resize(n_atoms_);
    std::iota(nearest_.begin(), nearest_.end(), 0);
    std::ranges::partial_sort(nearest_, nearest_.begin() + count, {},
                              [&](Atom atom) { return std::pair(squares_[atom], atom); });
    nearest_.resize(count);
    std::ranges::sort(nearest_);
    return nearest_;
  }

  void distances(Index row, double* out) {
    measure(row);
    const double unit = 1 / difference_scale(row);
    for (Index j = 0; j < n_atoms_; ++j) out[j] = std::sqrt(squares_[j]) * unit;
  }

  void difference(Index row, Atom atom, double* out) {
    const double factor = difference_scale(row);
    const T* given = job_.atoms.given()[atom];
    std::transform(given, given + padded<double>(job_.atoms.n_features()), out,
                   [factor](T value) { return value * factor; });
    add_scaled(out, -signal_.scale() * factor, signal_.nonzeros());
  }

  double difference_scale(Index row) {
    if (std::exchange(row_, row) != row) signal_.assign(read_nonzeros(job_.signals, row));
    return 1 / std::max(atoms_.scale, squared_norm(signal_.nonzeros()) > 0 ? signal_.scale() : 0);
  }

 private:
  void measure(Index row) {
    constexpr double kLeastShare = 1e-3;
    const double factor = difference_scale(row);
    const double of_atoms = atoms_.scale * factor;
    const double of_signal = std::min(signal_.scale() * factor, 1.0);
    const double own_square = squared_norm(signal_.nonzeros()) * of_signal * of_signal;
    correlate(signal_.nonzeros(), atoms_.columns, squares_.data());
    for (Atom j = 0; j < n_atoms_; ++j) {
      const double terms = own_square + atoms_.squared_norms[j] * of_atoms * of_atoms;
      squares_[j] = terms - 2 * of_signal * of_atoms * squares_[j];
      if (squares_[j] >= kLeastShare * terms) continue;
      difference_.reserve(job_.atoms.n_features());
      difference(row, j, difference_.data());
      squares_[j] = squared_norm(difference_.data(), job_.atoms.n_features());
    }
  }

  const Job<T>& job_;
  const AtomsByFeature& atoms_;
  Index n_atoms_;
  Index n_neighbors_;
  Index row_ = -1;
  ScaledRow<double> signal_;
  Array<double> squares_;
  Array<double> difference_;
  std::vector<Atom> nearest_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
