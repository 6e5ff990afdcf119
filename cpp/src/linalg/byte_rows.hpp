// Inner products of rows that are rounded to bytes: three times as fast as float's, and with an
// error that has a strict bound.
#pragma once

#include "linalg/fixed_point.hpp"
#include "linalg/storage.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A row is its bytes times `step`, but for an error of at most this norm.
struct ByteRounding {
  float step = 0;
  float norm = 0;
  float error = 0;
};

/// The left side of a product. Its rows' norms must be within float's range.
class ByteBlock {
 public:
  ByteBlock(Index n_rows, Index n_features);

  template <class T>
  void set(Index i, const T* row);
  [[nodiscard]] const ByteRounding& rounding(Index i) const { return roundings_[i]; }

 private:
  friend class PackedBytes;

  Index n_features_;
  /// With an offset, as the instruction wants one side unsigned.
  Matrix<std::uint8_t> bytes_;
  std::vector<ByteRounding> roundings_;
};

/// The right side, laid out once in the order that the kernel reads it.
class PackedBytes {
 public:
  template <class T>
  explicit PackedBytes(const Matrix<T>& rows);

  /// out[i][j] = left[i]·rows[j], in the product of their steps. `out` is made anew unless it fits.
  void multiply(const ByteBlock& left, Index count, Matrix<std::int32_t>& out) const;

  /// A function from a place among the rows to upper bounds on their true inner products with one
  /// row of the left side, given its row of the product. It rests on Cauchy and Schwarz:
  /// |x·d − x̃·d̃| ≤ ‖x − x̃‖·‖d‖ + ‖x̃‖·‖d − d̃‖.
  template <bool kOfMagnitudes>
  [[nodiscard]] auto upper_bounds(const ByteRounding& left, const std::int32_t* products) const {
    return [left, products, steps = steps_.data(), norms = norms_.data(),
            errors = errors_.data()](Index at) {
      const Vec<float> found = __builtin_convertvector(load(products + at), Vec<float>);
      return (kOfMagnitudes ? magnitude(found) : found) * load(steps + at) * left.step +
             left.error * load(norms + at) + (left.norm + left.error) * load(errors + at);
    };
  }

 private:
  Index width_;
  Index depth_;
  Array<std::int8_t> packed_;
  /// What cancels the left side's offset, for each sum that the kernel starts.
  Array<Fixed> corrections_;
  Array<float> steps_;
  Array<float> norms_;
  Array<float> errors_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
