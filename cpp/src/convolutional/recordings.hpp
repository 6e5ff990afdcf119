#pragma once

#include "convolutional/filters.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// Checked signals, each divided by a power of two. Nothing as long as they are is ever stored: a
/// residual is made from the codes, where it is needed.
class Recordings {
 public:
  /// The stack must outlive it.
  Recordings(const Stack& signals, Shape atom, Team& team);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Shape shape() const { return signals_.shape; }
  [[nodiscard]] double scale(Index signal) const { return binary_scale(norms_[signal]); }
  /// After scaling.
  [[nodiscard]] double norm(Index signal) const { return norms_[signal] / scale(signal); }

  /// Makes the patch the signal, wherever atoms at these positions cover it. It has room around
  /// that for the atoms that overlap them. If any of those samples is unobserved, it is zero, and
  /// the patch has a mask.
  void read(Index signal, const Box& positions, Patch& patch) const;
  /// The same for the residual, leaving out the atoms at some positions.
  void read_residual(Index signal, const Box& positions, const Filters& filters,
                     const CodeCells& codes, Patch& patch, const Box& left_out = {}) const;

 private:
  const Stack& signals_;
  Layout layout_;
  std::vector<double> norms_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
