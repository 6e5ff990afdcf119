#pragma once

#include "linalg/inverse_cholesky.hpp"
#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

struct Subset {
  Solution code;
  double squared_error;
};

/// Least squares on a subset of the atoms, which knows what any one addition or swap would gain.
///
/// Its additions are LS-OMP's picks. For the swaps it also keeps every atom's coefficients on the
/// subset, as the sweep operator does (Goodnight, 1979), so all are scored with no product.
class Stepwise {
 public:
  explicit Stepwise(Problem<double>& problem);

  /// Adds the atom that lowers the error most, if any does.
  bool grow();
  /// The same for a swap.
  bool swap();
  [[nodiscard]] const Subset& subset() const { return subset_; }

 private:
  bool add(Atom atom);
  void remove(Index position);
  double project(const double* vector, double* coefficients, double* outside);
  void deflate(const double* overlaps, double factor, const double* coefficients);
  void refit();

  Problem<double>& problem_;
  Design<double>& design_;
  InverseCholesky<double> factor_;
  Subset subset_;
  /// One row for each member, with each atom's coefficient on it.
  Matrix<double> expansions_;
  // One entry for each atom.
  /// Its squared distance from the subset's span.
  Array<double> remainders_;
  Array<double> correlations_;
  Array<double> overlaps_;
  // One entry for each member.
  /// The diagonal of the inverse Gram matrix.
  std::vector<double> variances_;
  Array<double> coefficients_;
  Array<double> step_;
  // One entry for each feature.
  Array<double> atom_;
  Array<double> outside_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
