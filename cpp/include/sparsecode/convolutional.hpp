// Shift-invariant sparse coding (Grosse, Raina, Kwong and Ng, 2007). A signal is a sum of atoms,
// each of which may stand at any position where it lies wholly inside.
#pragma once

#include <vector>

#include "sparsecode/learn.hpp"

namespace sparsecode::convolutional {

/// A recording has a height of 1.
struct Shape {
  Index n_channels = 1;
  Index height = 1;
  Index width = 1;

  [[nodiscard]] Index size() const { return n_channels * height * width; }
};

/// Signals or atoms of one shape, which belong to the caller. They are read a piece at a time.
struct Stack {
  /// Writes `count` values of one row. It is called from several threads at once.
  using Reader =
      std::function<void(Index item, Index channel, Index y, Index x, Index count, double* out)>;

  /// Contiguous, row-major values of any arithmetic type.
  template <class T>
  static Stack of(const T* data, Index n_items, Shape shape) {
    const auto read = [=](Index item, Index channel, Index y, Index x, Index count, double* out) {
      const Index row = (item * shape.n_channels + channel) * shape.height + y;
      std::copy_n(data + row * shape.width + x, count, out);
    };
    return {read, n_items, shape, std::is_same_v<T, float>};
  }

  Reader read;
  Index n_items = 0;
  Shape shape;
  /// If both the signals and the atoms are, codes are proved optimal to float's tolerances.
  bool is_single = false;
  /// For signals, it writes 1 for each observed value and 0 for the others, which take no part in
  /// coding, learning or the baseline, and may be NaN. If it is empty, all values are observed.
  Reader read_observed = {};
};

/// One code a signal, in compressed sparse rows with sorted indices. The atom k at the position
/// (y, x) has the index (k·rows + y)·columns + x, for so many rows and columns of positions.
struct CodeMaps {
  std::vector<Index> indptr = {0};
  std::vector<Index> indices = {};
  std::vector<double> values = {};
  std::vector<Status> status = {};
};

/// The coder is a Lasso or Mp. A Lasso's weights are one for each atom, its `max_iter` counts
/// passes over the signal, and it has only one solver.
SPARSECODE_API CodeMaps encode(const Stack& signals, const Stack& atoms, const Coder& coder,
                               const Execution& execution = {});

/// The signals that codes stand for, row-major. Their indices may be in any order.
SPARSECODE_API std::vector<double> reconstruct(const CodeMaps& codes, const Stack& atoms,
                                               Index height, Index width,
                                               const Execution& execution = {});

/// The signals less their offsets, and any drift that is slow beside an atom. It reads through a
/// copy of `signals`, whose values must outlive it.
SPARSECODE_API Stack without_baseline(const Stack& signals, Shape atom,
                                      const Execution& execution = {});

/// A Lasso penalty that keeps the signals' events, and leaves out their noise.
SPARSECODE_API double suggested_alpha(const Stack& signals, Shape atom,
                                      const Execution& execution = {});

/// Learns atoms of unit norm, as sparsecode::learn does. Start::Spread takes the windows of the
/// signals that are most like many others. Each iteration goes on from the last one's codes, and
/// stops a little short of their optimum.
SPARSECODE_API Fit<double> learn(const Stack& signals, Shape atom, const Coder& coder,
                                 Fit<double> fit, const Training<double>& training = {},
                                 const Execution& execution = {});

/// What Training::remote_sums must add up over all signals. The products are those of the codes at
/// every lag, and of the codes with the residual.
SPARSECODE_API Sums summarise(const Stack& signals, const Stack& atoms, const Coder& coder,
                              const Execution& execution = {});

}  // namespace sparsecode::convolutional
