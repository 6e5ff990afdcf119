#pragma once

#include <numeric>

#include "linalg/kernels.hpp"
#include "linalg/ridge.hpp"
#include "solvers/stored_code.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// min ‖Σ c[i]·difference(i)‖² + Σ (penalties[i]·c[i])² with Σc = 1, at any condition.
///
/// For any h > 0, c is a multiple of the ridge regression of (0, h) on the rows (difference, h).
/// With h² the cost of the best single atom, neither part of a row that matters swamps the other.
class AffineFit {
 public:
  AffineFit(Index most_atoms, Index n_features, Precision precision)
      : n_features_(n_features),
        precision_(precision),
        differences_(most_atoms, n_features + 1),
        rows_(most_atoms, n_features + 1),
        target_(n_features + 1),
        penalties_(most_atoms),
        costs_(most_atoms),
        norms_(most_atoms),
        values_(most_atoms) {}

  // The caller fills these in.
  double* difference(Index i) {
    differences_[i][n_features_] = 0;
    return differences_[i];
  }
  double& penalty(Index i) { return penalties_[i]; }

  /// If no code that can be stored is better, it takes the best single atom.
  Status solve(Index count) {
    if (count == 0) return Status::Solved;
    for (Index i = 0; i < count; ++i)
      costs_[i] = std::hypot(std::sqrt(squared_norm(difference(i), n_features_)), penalties_[i]);
    const double height = *std::min_element(costs_.data(), costs_.data() + count);
    const bool is_on_an_atom = !(height > 1 / kHuge<double>);
    if (!is_on_an_atom) {
      const Status status = regress(count, height);
      if (std::abs(sum_of_values(count) - 1) <= kSumTolerance) return status;
    }
    const auto n_best = std::count(costs_.data(), costs_.data() + count, height);
    for (Index i = 0; i < count; ++i) values_[i] = costs_[i] == height ? 1.0 / n_best : 0;
    return is_on_an_atom ? Status::Solved : Status::Unverified;
  }

  [[nodiscard]] double value(Index i) const { return values_[i]; }

 private:
  static constexpr double kSumTolerance = 1e-3;

  [[nodiscard]] double sum_of_values(Index count) const {
    return std::reduce(values_.data(), values_.data() + count);
  }

  Status regress(Index count, double height) {
    const Index size = n_features_ + 1;
    target_[n_features_] = height;
    for (Index i = 0; i < count; ++i) {
      differences_[i][n_features_] = height;
      std::copy_n(differences_[i], size, rows_[i]);
      norms_[i] = normalize(differences_[i], size);
      // Storing a coefficient costs this much anyway.
      penalties_[i] = std::max(penalties_[i], precision_.epsilon * norms_[i]);
      scale(rows_[i], 1 / penalties_[i], size);
    }
    const bool is_proved = ridge_solve(rows_, count, target_.data(), 1, precision_, values_.data());
    for (Index i = 0; i < count; ++i) values_[i] /= penalties_[i];
    const double sum = sum_of_values(count);

    for (Index i = 0; i < count; ++i) values_[i] *= norms_[i] / sum;
    const auto read_row = [&](Index i, double* out) {
      std::copy_n(differences_[i], size, out);
      return 1 / norms_[i];
    };
    const Status status =
        certify_stored({target_.data(), size, std::span(values_.data(), count), read_row},
                       precision_, is_proved ? Status::Solved : Status::Unverified);
    for (Index i = 0; i < count; ++i) values_[i] /= norms_[i];
    return status;
  }

  Index n_features_;
  Precision precision_;
  Matrix<double> differences_;
  Matrix<double> rows_;
  Array<double> target_;
  Array<double> penalties_;
  /// The root of each atom's cost on its own.
  Array<double> costs_;
  Array<double> norms_;
  Array<double> values_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
