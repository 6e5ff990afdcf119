#pragma once

#include "regression/compression.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Samples to fit, and those on which a fit is then scored.
struct Fold {
  /// What a solver takes.
  [[nodiscard]] const Samples& to_fit() const { return compressed ? compressed->samples : train; }
  /// With no split, the fit's own.
  [[nodiscard]] const Samples& to_score() const { return test ? *test : to_fit(); }

  Samples train;
  std::optional<Compressed> compressed = std::nullopt;
  std::optional<Samples> test = std::nullopt;
};

/// Makes the folds of some samples, which must outlive it.
class Folds {
 public:
  explicit Folds(const Samples& all) : all_(all), whole_{all.copy()} {}

  /// Whether compressing takes less memory than the table, and makes a fit much cheaper.
  [[nodiscard]] bool is_tall() const;
  /// From now on folds are compressed, where that is safe.
  void compress(Team& team);

  [[nodiscard]] const Fold& whole() const { return whole_; }
  /// Threads may call it at once.
  [[nodiscard]] Fold of(const Split& split, Team& team) const;

 private:
  [[nodiscard]] Samples weighted(std::span<const Index> rows) const;
  [[nodiscard]] Samples gathered(const Samples& samples) const;

  const Samples& all_;
  Fold whole_;
  std::optional<Matrix<double>> moments_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
