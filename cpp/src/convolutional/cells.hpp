// Where atoms can stand, and codes that are stored by place.
#pragma once

#include "design/design.hpp"
#include "sparsecode/convolutional.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

using convolutional::Shape;
using convolutional::Stack;

/// Of positions, of samples or of cells.
struct Box {
  Index y = 0;
  Index x = 0;
  Index height = 0;
  Index width = 0;

  [[nodiscard]] Index size() const { return height * width; }
  [[nodiscard]] bool contains(Index at_y, Index at_x) const {
    return at_y >= y && at_y < y + height && at_x >= x && at_x < x + width;
  }
  [[nodiscard]] Box grown(Index by_y, Index by_x) const {
    return {y - by_y, x - by_x, height + 2 * by_y, width + 2 * by_x};
  }
  [[nodiscard]] Box within(const Box& other) const {
    const Index top = std::max(y, other.y);
    const Index left = std::max(x, other.x);
    return {top, left, std::max<Index>(std::min(y + height, other.y + other.height) - top, 0),
            std::max<Index>(std::min(x + width, other.x + other.width) - left, 0)};
  }
  template <class Visit>
  void for_each(Visit visit) const {
    for (Index at_y = y; at_y < y + height; ++at_y) {
      for (Index at_x = x; at_x < x + width; ++at_x) visit(at_y, at_x);
    }
  }
};

/// The samples that atoms at these positions cover.
inline Box covered_by(const Box& positions, Shape atom) {
  return {positions.y, positions.x, positions.height + atom.height - 1,
          positions.width + atom.width - 1};
}

/// The positions whose atoms overlap one at any of these.
inline Box reach_of(const Box& positions, Shape atom) {
  return positions.grown(atom.height - 1, atom.width - 1);
}

/// The positions of all signals, cut into cells no smaller than an atom. So only the atoms of
/// neighbouring cells overlap.
class Layout {
 public:
  Layout(Index n_signals, Shape signal, Shape atom)
      : n_signals_(n_signals),
        atom_(atom),
        positions_{0, 0, signal.height - atom.height + 1, signal.width - atom.width + 1},
        cell_height_(std::max<Index>(atom.height, 8)),
        cell_width_(std::max<Index>(atom.width, positions_.height > 1 ? 8 : 32)),
        cells_{0, 0, (positions_.height - 1) / cell_height_ + 1,
               (positions_.width - 1) / cell_width_ + 1} {}

  [[nodiscard]] Index n_signals() const { return n_signals_; }
  [[nodiscard]] Shape atom() const { return atom_; }
  /// Of one signal.
  [[nodiscard]] const Box& positions() const { return positions_; }
  [[nodiscard]] const Box& cells() const { return cells_; }

  /// Cells are numbered through all signals.
  [[nodiscard]] Index n_cells() const { return n_signals_ * cells_.size(); }
  [[nodiscard]] Index number(Index signal, Index y, Index x) const {
    return (signal * cells_.height + y) * cells_.width + x;
  }
  [[nodiscard]] Index signal_of(Index cell) const { return cell / cells_.size(); }
  [[nodiscard]] Box positions_of(Index cell) const {
    return positions_of({cell / cells_.width % cells_.height, cell % cells_.width, 1, 1});
  }
  [[nodiscard]] Box positions_of(const Box& cells) const {
    return Box{cells.y * cell_height_, cells.x * cell_width_, cells.height * cell_height_,
               cells.width * cell_width_}
        .within(positions_);
  }
  [[nodiscard]] Index cell_at(Index signal, Index y, Index x) const {
    return number(signal, y / cell_height_, x / cell_width_);
  }

  /// Calls `visit(cell)` for those that hold any of these positions.
  template <class Visit>
  void for_each_cell(Index signal, const Box& positions, Visit visit) const {
    const auto [y, x, height, width] = positions.within(positions_);
    for (Index row = y / cell_height_; row * cell_height_ < y + height; ++row) {
      for (Index column = x / cell_width_; column * cell_width_ < x + width; ++column)
        visit(number(signal, row, column));
    }
  }

 private:
  Index n_signals_;
  Shape atom_;
  Box positions_;
  Index cell_height_;
  Index cell_width_;
  Box cells_;
};

/// One non-zero of a code: on the atom at unit norm, for the scaled signal.
struct Activation {
  Atom atom;
  std::int32_t y;
  Index x;
  double value = 0;
};

/// Those of each cell.
using CodeCells = std::vector<std::vector<Activation>>;

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
