// Windows of the signals or of a residual, from which atoms start.
#pragma once

#include <random>

#include "convolutional/recordings.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// Writes the window, at one of these positions, that has most energy near its middle.
void read_loudest_window(const Patch& patch, const Box& positions, Shape shape, double* out);

/// Such windows from many cells, one a row, in the caller's units.
Matrix<double> sample_windows(const Recordings& recordings, Team& team);

/// Draws some of them, each as likely as its energy, but with no favour for outliers.
Matrix<double> draw_loud(const Matrix<double>& windows, Index count, std::mt19937_64& random);

/// Chooses windows that are like many others, at any shift. Each pick gains most in how well all
/// are matched by their likest pick or atom, so an overlap of two events or an outlier is none.
class TypicalWindows {
 public:
  /// Only the first `n_atoms` atoms count.
  TypicalWindows(const Matrix<double>& windows, const Matrix<double>& atoms, Index n_atoms,
                 Shape shape, Team& team);

  /// At unit norm, or null once no window gains anything.
  const double* pick();

 private:
  /// The windows and then the atoms, at unit norm.
  Matrix<double> rows_;
  /// For each window, the largest squared cosine with each of those.
  Matrix<double> likeness_;
  // One entry for each window.
  std::vector<double> weights_;
  std::vector<double> matched_;
};

/// How far an atom is moved at once, on each axis.
inline Box nearby_shifts(Shape atom) {
  return Box{0, 0, 1, 1}.grown(atom.height / 4, atom.width / 4);
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
