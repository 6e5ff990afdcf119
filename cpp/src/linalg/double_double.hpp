// Double-double arithmetic (Dekker, 1971): about 32 digits, from error-free sums and products.
#pragma once

#include "linalg/simd.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The unevaluated sum high + low. The error of a sum is relative to its operands, not its result.
struct DoubleDouble {
  constexpr DoubleDouble(double high = 0, double low = 0) : high(high), low(low) {}
  explicit operator double() const { return high; }

  friend DoubleDouble operator-(DoubleDouble a) { return {-a.high, -a.low}; }

  /// Returns the rounded sum and its error.
  static DoubleDouble add_exactly(double a, double b) {
    const double sum = a + b;
    const double rounded_b = sum - a;
    return {sum, (a - (sum - rounded_b)) + (b - rounded_b)};
  }

  static DoubleDouble multiply_unnormalized(DoubleDouble a, DoubleDouble b) {
    // An explicit fma keeps the compiler from contracting this product into a later sum.
    const double product = std::fma(a.high, b.high, 0.0);
    return {product, std::fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high)};
  }

  friend DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
    const DoubleDouble sum = add_exactly(a.high, b.high);
    return renormalize(sum.high, sum.low + (a.low + b.low));
  }

  friend DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
    const DoubleDouble product = multiply_unnormalized(a, b);
    return renormalize(product.high, product.low);
  }

  friend DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
    const double quotient = a.high / b.high;
    return renormalize(quotient, (a - b * quotient).high / b.high);
  }

  friend DoubleDouble sqrt(DoubleDouble a) {
    const DoubleDouble root = std::sqrt(a.high);
    return a.high > 0 ? renormalize(root.high, (a - root * root).high / (2 * root.high)) : root;
  }

  friend DoubleDouble operator-(DoubleDouble a, DoubleDouble b) { return a + -b; }
  DoubleDouble& operator+=(DoubleDouble other) { return *this = *this + other; }
  DoubleDouble& operator-=(DoubleDouble other) { return *this = *this - other; }

  double high;
  double low;

 private:
  static DoubleDouble renormalize(double large, double small) {
    const double sum = large + small;
    return {sum, small - (sum - large)};
  }
};

template <>
inline constexpr DoubleDouble kEpsilon<DoubleDouble> = 4 * kEpsilon<double> * kEpsilon<double>;

/// As the kernel of this name. The low parts are summed apart and renormalized once (Ogita, Rump
/// and Oishi, 2005), in independent lanes that the compiler can vectorize.
inline DoubleDouble dot(const DoubleDouble* a, const DoubleDouble* b, Index size) {
  constexpr int kLaneCount = 4;
  double highs[kLaneCount] = {};
  double lows[kLaneCount] = {};
  Index i = 0;
  for (; i + kLaneCount <= size; i += kLaneCount) {
#pragma omp simd
    for (int lane = 0; lane < kLaneCount; ++lane) {
      const DoubleDouble product = DoubleDouble::multiply_unnormalized(a[i + lane], b[i + lane]);
      const DoubleDouble sum = DoubleDouble::add_exactly(highs[lane], product.high);
      highs[lane] = sum.high;
      lows[lane] += sum.low + product.low;
    }
  }
  DoubleDouble total;
  for (int lane = 0; i > 0 && lane < kLaneCount; ++lane) total += {highs[lane], lows[lane]};
  for (; i < size; ++i) total += a[i] * b[i];
  return total;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
