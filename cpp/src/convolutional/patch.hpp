#pragma once

#include "convolutional/cells.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// A box of samples in all channels, and then room for a vector to overrun. It may have a mask.
class Patch {
 public:
  /// Makes it zero.
  void reset(const Box& box, Index n_channels) {
    box_ = box;
    size_ = n_channels * box.size() + kLanes<double>;
    values_.reserve(size_);
    std::fill_n(values_.data(), padded<double>(size_), 0.0);
    has_mask_ = false;
  }

  /// Copies the values, without the mask.
  void copy(const Patch& other) {
    box_ = other.box_;
    size_ = other.size_;
    values_.reserve(size_);
    std::copy_n(other.data(), padded<double>(size_), data());
    has_mask_ = false;
  }

  /// Makes the values, which must be 0 or 1, the mask.
  void move_values_to_mask() {
    mask_.reserve(size_);
    std::copy_n(data(), padded<double>(size_), mask_.data());
    has_mask_ = true;
  }

  [[nodiscard]] bool has_mask() const { return has_mask_; }
  [[nodiscard]] const double* mask() const { return mask_.data(); }

  /// Zeroes the unobserved entries, even NaN, of `values` that are laid out as the patch's are.
  void apply_mask(double* values) const {
    if (!has_mask_) return;
    for_each_vector<double>(size_, [&](Index offset) {
      store(values + offset, load(mask() + offset) != 0 ? load(values + offset) : Vec<double>{});
    });
  }

  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] double* data() { return values_.data(); }
  [[nodiscard]] const double* data() const { return values_.data(); }
  [[nodiscard]] double* at(Index channel, Index y, Index x) {
    return data() + offset(channel, y, x);
  }
  [[nodiscard]] const double* at(Index channel, Index y, Index x) const {
    return data() + offset(channel, y, x);
  }
  [[nodiscard]] Index offset(Index channel, Index y, Index x) const {
    return (channel * box_.height + y - box_.y) * box_.width + x - box_.x;
  }

  /// Calls `visit(values, first)` for each row of a window, which starts at its tap `first`.
  template <class Self, class Visit>
  static void for_each_row(Self& patch, Shape window, Index y, Index x, Visit visit) {
    for (Index channel = 0; channel < window.n_channels; ++channel) {
      for (Index row = 0; row < window.height; ++row)
        visit(patch.at(channel, y + row, x), (channel * window.height + row) * window.width);
    }
  }

  void read_window(Shape window, Index y, Index x, double* out) const {
    for_each_row(*this, window, y, x, [&](const double* values, Index first) {
      std::copy_n(values, window.width, out + first);
    });
  }

  /// Makes it one window at the origin, and zero as far as atoms at these positions reach.
  void surround(const double* taps, Shape window, const Box& positions) {
    reset(covered_by(positions, window), window.n_channels);
    for_each_row(*this, window, 0, 0, [&](double* values, Index first) {
      std::copy_n(taps + first, window.width, values);
    });
  }

 private:
  Box box_;
  Index size_ = 0;
  Array<double> values_;
  Array<double> mask_;
  bool has_mask_ = false;
};

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
