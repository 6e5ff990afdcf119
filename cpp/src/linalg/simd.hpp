// The widest vector of the instruction set being compiled, and the few operations on it that the
// compilers' vector extension lacks.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "sparsecode/core.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace sparsecode::SPARSECODE_LEVEL {

#if defined(SPARSECODE_VECTOR_BYTES)  // lets a narrow CPU test the logic of a wide one
inline constexpr int kVectorBytes = SPARSECODE_VECTOR_BYTES;
#elif defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T, int Bytes>
struct VectorOf {
  using Type __attribute__((vector_size(Bytes))) = T;
};

template <class T>
using Vec = typename VectorOf<T, kVectorBytes>::Type;

/// The result of comparing two Vec<T>: integers of T's width.
template <class T>
using Mask = decltype(Vec<T>{} < Vec<T>{});

template <class V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class T>
inline constexpr Index kLanes = kVectorBytes / sizeof(T);

template <class T>
inline constexpr T kEpsilon = std::numeric_limits<T>::epsilon();

/// Beyond any value of a scaled problem, yet safe to multiply by one.
template <class T>
inline constexpr T kHuge = static_cast<T>(sizeof(T) == 4 ? 1e18 : 1e150);

constexpr Index round_up(Index size, Index step) { return (size + step - 1) / step * step; }

/// Arrays are padded to whole vectors, so that no loop has a scalar tail.
template <class T>
constexpr Index padded(Index size) {
  return (size + kLanes<T> - 1) & -kLanes<T>;
}

template <class T>
Vec<T> load(const T* from) {
  Vec<T> v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class T>
void store(T* to, Vec<T> v) {
  // Unlike memcpy, this tells the compiler that only values of type T can change.
  using Unaligned __attribute__((aligned(sizeof(T)))) = Vec<T>;
  *reinterpret_cast<Unaligned*>(to) = v;
}

template <class T>
Vec<T> splat(T value) {
  return value - Vec<T>{};
}

template <class V>
V larger(V a, V b) {
  return a > b ? a : b;
}

template <class V>
V smaller(V a, V b) {
  return a < b ? a : b;
}

template <class V>
V magnitude(V v) {
  if constexpr (std::is_floating_point_v<V>) {
    return std::abs(v);
  } else {
    using Bits = decltype(v < v);
    return std::bit_cast<V>(std::bit_cast<Bits>(v) & std::numeric_limits<LaneOf<Bits>>::max());
  }
}

/// Two vectors of doubles as one of floats.
inline Vec<float> joined(Vec<double> low, Vec<double> high) {
  return [&]<std::size_t... kLane>(std::index_sequence<kLane...>) {
    return Vec<float>{static_cast<float>(low[kLane])..., static_cast<float>(high[kLane])...};
  }(std::make_index_sequence<kLanes<double>>());
}

/// The first or the second half of the lanes, as doubles.
inline Vec<double> widened(Vec<float> v, int half) {
  return [&]<std::size_t... kLane>(std::index_sequence<kLane...>) {
    return half == 0 ? Vec<double>{v[kLane]...} : Vec<double>{v[kLanes<double> + kLane]...};
  }(std::make_index_sequence<kLanes<double>>());
}

/// Combines all lanes, by halves.
template <class V, class Combine>
LaneOf<V> fold(V v, Combine combine) {
  if constexpr (sizeof(V) == 2 * sizeof(LaneOf<V>)) {
    return combine(v[0], v[1]);
  } else if constexpr (sizeof(V) == 16) {
    v = combine(v, V{v[2], v[3], v[2], v[3]});
    return combine(v[0], v[1]);
  } else {
    typename VectorOf<LaneOf<V>, sizeof(V) / 2>::Type halves[2];
    std::memcpy(halves, &v, sizeof v);
    return fold(combine(halves[0], halves[1]), combine);
  }
}

template <class V>
LaneOf<V> lane_sum(V v) {
  return fold(v, [](auto a, auto b) { return a + b; });
}

template <class V>
LaneOf<V> lane_max(V v) {
  return fold(v, [](auto a, auto b) { return larger(a, b); });
}

template <class V>
LaneOf<V> lane_min(V v) {
  return fold(v, [](auto a, auto b) { return smaller(a, b); });
}

/// One bit for each lane of a comparison.
template <class M>
unsigned lane_bits(M mask) {
  [[maybe_unused]] constexpr bool kWide = sizeof(LaneOf<M>) == 8;
#if defined(SPARSECODE_VECTOR_BYTES) || !defined(__SSE2__)
  unsigned bits = 0;
  for (unsigned lane = 0; lane < sizeof(M) / sizeof(LaneOf<M>); ++lane) {
    bits |= static_cast<unsigned>(mask[lane] & 1) << lane;
  }
  return bits;
#elif defined(__AVX512F__)
  const auto raw = std::bit_cast<__m512i>(mask);
  return kWide ? _mm512_movepi64_mask(raw) : _mm512_movepi32_mask(raw);
#elif defined(__AVX2__)
  return kWide ? _mm256_movemask_pd(std::bit_cast<__m256d>(mask))
               : _mm256_movemask_ps(std::bit_cast<__m256>(mask));
#else
  return kWide ? _mm_movemask_pd(std::bit_cast<__m128d>(mask))
               : _mm_movemask_ps(std::bit_cast<__m128>(mask));
#endif
}

/// Calls `visit(lane)` for each true lane, lowest first.
template <class M, class Visit>
void for_each_lane(M mask, Visit visit) {
  for (unsigned bits = lane_bits(mask); bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
}

template <class T>
struct Best {
  T value;
  std::int32_t index;
};

/// The largest value in a stream of vectors, and the first place where it stands. NaN never wins.
/// It stays in registers only if everything that touches it is inlined: hence `flatten` on its
/// users.
template <class T, bool kKeepsSecond = false>
class Peak {
 public:
  void offer(Vec<T> v) {
    if constexpr (kKeepsSecond) second_ = larger(smaller(v, value_), second_);
    const Vec<T> value = larger(v, value_);
    where_ = value != value_ ? offset_ : where_;
    value_ = value;
    offset_ += static_cast<LaneOf<Mask<T>>>(kLanes<T>);
  }

  [[nodiscard, gnu::always_inline]] Best<T> best() const {
    const T value = lane_max(value_);
    auto index = std::numeric_limits<std::int32_t>::max();
    for_each_lane(value_ == value, [&](int lane) {
      index = std::min(index, static_cast<std::int32_t>(where_[lane]) + lane);
    });
    return {value, index};
  }

  /// The largest value but for the best.
  [[nodiscard, gnu::always_inline]] T runner_up() const
    requires kKeepsSecond
  {
    const T top = lane_max(value_);
    const T next = lane_max(value_ == top ? second_ : value_);
    return std::has_single_bit(lane_bits(value_ == top)) ? next : top;
  }

 private:
  Vec<T> second_ = splat(std::numeric_limits<T>::lowest());
  Vec<T> value_ = splat(std::numeric_limits<T>::lowest());
  Mask<T> where_ = {};
  Mask<T> offset_ = {};
};

}  // namespace sparsecode::SPARSECODE_LEVEL
