// Numbers from −1 to 1 in 16 bits. Beside float, a pass over them reads half the bytes.
#pragma once

#include "linalg/simd.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

using Fixed = std::int16_t;
inline constexpr float kFixedStep = 0x1p-15F;

/// Whether integer products have instructions of their own. Without them, float is faster.
#if defined(__AVX2__) && !defined(SPARSECODE_VECTOR_BYTES)
#define SPARSECODE_INTEGER_VECTORS
inline constexpr bool kHasIntegerVectors = true;
#else
inline constexpr bool kHasIntegerVectors = false;
#endif

inline Fixed to_fixed(float value) {
  constexpr float kMost = std::numeric_limits<Fixed>::max();
  return static_cast<Fixed>(
      static_cast<int>(std::rint(smaller(larger(value / kFixedStep, -kMost), kMost))));
}

/// A sum that wraps around. It is right if the total is in range, whatever the partial sums are.
inline Vec<Fixed> wrapping_sum(Vec<Fixed> a, Vec<Fixed> b) {
  using Unsigned = Vec<std::uint16_t>;
  return std::bit_cast<Vec<Fixed>>(std::bit_cast<Unsigned>(a) + std::bit_cast<Unsigned>(b));
}

/// To the nearest step.
inline Vec<Fixed> fixed_product(Vec<Fixed> a, Vec<Fixed> b) {
#if !defined(SPARSECODE_INTEGER_VECTORS)
  for (Index i = 0; i < kLanes<Fixed>; ++i) a[i] = static_cast<Fixed>((a[i] * b[i] + 0x4000) >> 15);
  return a;
#elif defined(__AVX512F__)
  return Vec<Fixed>(_mm512_mulhrs_epi16(__m512i(a), __m512i(b)));
#else
  return Vec<Fixed>(_mm256_mulhrs_epi16(__m256i(a), __m256i(b)));
#endif
}

/// As many as fill a vector of floats, counted in steps.
inline Vec<float> load_steps(const Fixed* from) {
  VectorOf<Fixed, kVectorBytes / 2>::Type part;
  std::memcpy(&part, from, sizeof part);
#if !defined(SPARSECODE_INTEGER_VECTORS)
  return __builtin_convertvector(part, Vec<float>);
#elif defined(__AVX512F__)
  return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(__m256i(part)));
#else
  return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(__m128i(part)));
#endif
}

}  // namespace sparsecode::SPARSECODE_LEVEL
