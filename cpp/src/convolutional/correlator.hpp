#pragma once

#include "convolutional/patch.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// Every atom's correlations at a box of positions. One thread may use it again and again.
template <class T>
struct Correlations {
  /// Row k has those of atom k, `stride` to a row of positions. Between the rows is nonsense.
  Matrix<T> maps;
  Index stride = 0;
  /// Up to the last position.
  Index size = 0;
  /// What the samples were divided by, and their norm after that.
  double scale = 1;
  double norm = 0;

  Array<T> samples;
  std::vector<Index> offsets;
};

/// Correlates a patch with all atoms, directly. For atoms of up to some hundreds of taps, that runs
/// at the CPU's peak and is as quick as Fourier transforms, and its cost follows the patch alone.
template <class T>
class Correlator {
 public:
  /// One atom a row.
  Correlator(const Matrix<double>& atoms, Shape shape);

  /// The patch must hold all that atoms at those positions cover.
  void apply(const Patch& patch, const Box& positions, Correlations<T>& out) const;

 private:
  static constexpr int kAtoms = 4;
  static constexpr int kVectors = 3;

  void gather(const Patch& patch, const Box& positions, Correlations<T>& out) const;

  Shape shape_;
  /// One row for each few atoms, tap by tap.
  Matrix<T> packed_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
