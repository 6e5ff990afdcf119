#pragma once

#include "convolutional/correlator.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// Reads and checks atoms, one a row.
Matrix<double> read_atoms(const Stack& atoms);

/// A number for each pair of atoms, and each lag at which they overlap: the second one's position
/// less the first's.
struct LagShape {
  explicit LagShape(Shape atom) : lags(reach_of({0, 0, 1, 1}, atom)) {}

  /// Within a pair's numbers.
  [[nodiscard]] Index offset(Index y, Index x) const {
    return (y - lags.y) * lags.width + x - lags.x;
  }

  Box lags;
};

/// The factor that brings an atom whose observed part has this squared norm back to unit norm.
inline double get_gain(double squared_norm) {
  // Below this the squares underflow, and the atom counts as unobserved.
  constexpr double kMinSquaredNorm = std::numeric_limits<double>::min() / kEpsilon<double>;
  return squared_norm > kMinSquaredNorm ? 1 / std::sqrt(squared_norm) : 0;
}

/// The atoms at unit norm, and their inner products at every lag.
class Filters {
 public:
  Filters(const Matrix<double>& atoms, Shape shape, Team& team);

  [[nodiscard]] Index n_atoms() const { return unit_.n_atoms(); }
  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] const UnitAtoms<double>& unit() const { return unit_; }
  [[nodiscard]] const Correlator<double>& correlator() const { return correlator_; }
  [[nodiscard]] const LagShape& lag_shape() const { return lag_shape_; }
  /// One atom's inner products with each atom in turn, at every lag.
  [[nodiscard]] const double* overlaps(Atom atom) const { return overlaps_[atom]; }

  /// These take any values that are laid out as the patch's are.
  [[nodiscard]] double dot(const Activation& at, const Patch& patch, const double* values) const;
  void add(const Activation& at, double multiple, const Patch& patch, double* values) const;
  /// The inverse norm of the shifted atom's observed part, or 0 if it has none.
  [[nodiscard]] double compute_gain(const Activation& at, const Patch& patch) const;

 private:
  template <class Visit>
  void for_each_vector_of(const Activation& at, const Patch& patch, Visit visit) const;

  Shape shape_;
  LagShape lag_shape_;
  UnitAtoms<double> unit_;
  Correlator<double> correlator_;
  /// With each row of taps padded.
  Matrix<double> padded_;
  Matrix<double> overlaps_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
