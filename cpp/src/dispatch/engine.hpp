// The one dispatch point. What is behind it is compiled once for each instruction set. It takes
// shapes that are already checked, and each coder and learner checks its own options.
#pragma once

#include <memory>

#include "design/prepared.hpp"
#include "runtime/team.hpp"
#include "sparsecode/sparsecode.hpp"

namespace sparsecode {

template <class T>
struct Engine {
  std::shared_ptr<const detail::Prepared> (*prepare)(const MatrixView<T>& atoms);
  Codes<T> (*encode)(const MatrixView<T>& signals, const detail::Prepared& atoms, const Coder&,
                     const Restrictions&, Team&, T* dense);
  Fit<T> (*learn)(const MatrixView<T>& signals, const Learner&, Fit<T>, const Training<T>&, Team&);
  Sums (*summarise)(const MatrixView<T>& signals, const detail::Prepared& atoms, const Learner&,
                    Team&);
  SampleScores (*score_samples)(const MatrixView<T>& signals, const detail::Prepared& atoms,
                                const Coder&, const MatrixView<bool>& observed, Team&);
  std::vector<T> (*update_atoms)(const MatrixView<T>& atoms, const Sums&, const Learner&, Team&);
  Overlay<T> (*overlay_patches)(const MatrixView<T>& plane, const detail::Prepared&,
                                const MatrixView<bool>& observed, const Coder&, Index step, Team&);
  Overlay<T> (*overlay_groups)(std::span<const MatrixView<T>> noisy,
                               std::span<const MatrixView<T>> pilot, const GroupFilter&, Team&);
};

struct PathEngine {
  Path (*follow)(const MatrixView<double>& signal, const detail::Prepared&, PathKind, Team&);
  Codes<double> (*solve_grid)(const MatrixView<double>& signal, const detail::Prepared&,
                              std::span<const double> alphas, std::span<const double> l2s, Team&);
  std::unique_ptr<Regression> (*regression)(const RegressionData&, const RegressionOptions&, Team&);
};

struct VisionEngine {
  Buffer<float> (*describe)(const MatrixView<float>& image, std::span<const Index> tops,
                            std::span<const Index> lefts, const GradientDescriptor&);
  std::vector<float> (*pool_thresholded)(const MatrixView<float>&, const detail::Prepared&,
                                         double alpha, const Cells&, Pooling);
  std::vector<float> (*pool_moments)(const MatrixView<float>&, const detail::Prepared&,
                                     Index n_best, const Cells&);
  Buffer<float> (*intersect)(const MatrixView<float>&, const MatrixView<float>&, Team&);
};

struct ShiftEngine {
  using Stack = convolutional::Stack;
  using Shape = convolutional::Shape;

  convolutional::CodeMaps (*encode)(const Stack& signals, const Stack& atoms, const Coder&, Team&);
  std::vector<double> (*reconstruct)(const convolutional::CodeMaps&, const Stack& atoms,
                                     Shape signal, Team&);
  Stack (*without_baseline)(const Stack&, Shape atom, Team&);
  double (*suggested_alpha)(const Stack&, Shape atom, Team&);
  Fit<double> (*learn)(const Stack&, Shape atom, const Coder&, Fit<double>, const Training<double>&,
                       Team&);
  Sums (*summarise)(const Stack& signals, const Stack& atoms, const Coder&, Team&);
};

/// One instruction set's copy of the library.
struct Level {
  Engine<float> single;
  Engine<double> precise;
  PathEngine paths;
  VisionEngine vision;
  ShiftEngine shifts;
};

/// The level that simd_level() names.
const Level& level();

template <class T>
const Engine<T>& engine() {
  if constexpr (std::is_same_v<T, float>) {
    return level().single;
  } else {
    return level().precise;
  }
}

}  // namespace sparsecode
