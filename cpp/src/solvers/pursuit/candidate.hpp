// An atom that an orthogonal pursuit might pick, and how well its score is known.
#pragma once

#include "solvers/pursuit/goal.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
struct Candidate {
  Atom atom;
  /// With the residual.
  T correlation;
  /// Its squared distance from the span of the picks.
  T squared_pivot;
};

/// Bounds on the errors in a candidate's two numbers. Its score is its squared correlation, which
/// LS-OMP divides by its squared pivot.
template <class T, PickRule kRule>
struct ScoreErrors {
  T correlation = 0;
  T squared_pivot = 0;

  /// The highest that a score can be, for one atom or for a vector of them.
  template <class V>
  [[nodiscard]] V most(V found_correlation, V found_pivot) const {
    const V size = magnitude(found_correlation) + correlation;
    if (kRule != PickRule::LeastSquares) return size * size;
    return size * size / larger(found_pivot - squared_pivot, V{} + squared_pivot * kEpsilon<T>);
  }

  [[nodiscard]] T most(const Candidate<T>& found) const {
    return most(found.correlation, found.squared_pivot);
  }

  [[nodiscard]] static T score(const Candidate<T>& found) { return ScoreErrors().least(found); }

  [[nodiscard]] T least(const Candidate<T>& found) const {
    const T size = std::max(std::abs(found.correlation) - correlation, T{0});
    return size * size /
           (kRule == PickRule::LeastSquares ? found.squared_pivot + squared_pivot : 1);
  }
};

/// What rounding leaves in candidates that come from a Cholesky factor of the picks.
template <class T, PickRule kRule>
class PickRounding {
 public:
  void start(const Problem<T>& problem) {
    first_error_ = problem.noise(problem.norm() / 2);
    errors_ = {first_error_, 4 * problem.rounding()};
  }

  /// It grows with the largest inverse pivot.
  void follow(T inverse_pivot) {
    errors_.correlation = std::max(errors_.correlation, inverse_pivot * first_error_);
  }

  [[nodiscard]] const ScoreErrors<T, kRule>& errors() const { return errors_; }
  /// An atom whose squared pivot is below this has lost its LS-OMP score.
  [[nodiscard]] T twin_pivot() const { return 4 * errors_.squared_pivot; }

 private:
  T first_error_ = 0;
  ScoreErrors<T, kRule> errors_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
