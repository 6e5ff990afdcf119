// Vector kernels. Every array is padded to whole vectors, and sizes are rounded up to match.
#pragma once

#include "linalg/storage.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T, class Visit>
void for_each_vector(Index size, Visit visit) {
  for (Index at = 0; at < size; at += kLanes<T>) visit(at);
}

/// Calls `visit(i)` for i < N, unrolled, so that arrays indexed by i stay in registers.
template <int N, class Visit>
[[gnu::always_inline]] inline void unrolled(Visit visit) {
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) visit(i);
}

/// Covers [0, size) by calling `visit<N>(at)` for runs of N vectors, for N up to kWidest.
template <class T, int kWidest = 8, class Visit>
[[gnu::always_inline]] inline void for_each_run(Index size, Visit visit) {
  const Index end = padded<T>(size);
  Index at = 0;
  for (; at + kWidest * kLanes<T> <= end; at += kWidest * kLanes<T>)
    visit.template operator()<kWidest>(at);
  if (kWidest > 4 && at + 4 * kLanes<T> <= end) {
    visit.template operator()<4>(at);
    at += 4 * kLanes<T>;
  }
  if (at + 2 * kLanes<T> <= end) {
    visit.template operator()<2>(at);
    at += 2 * kLanes<T>;
  }
  if (at < end) visit.template operator()<1>(at);
}

/// Starts bringing values to the cache. They need not exist.
template <class T>
void prefetch(const T* values, Index size) {
  for (Index i = 0; i < size; i += kCacheLine / sizeof(T)) __builtin_prefetch(values + i);
}

enum class Sign : std::uint8_t { Plus, Minus };

/// For N vectors from `at`: finish(at, start(at) ± Σ weights[i]·row(i)), over first ≤ i < last.
template <Sign kSign, int N, class T, class Start, class Row, class Finish>
[[gnu::always_inline]] inline void combine_run(Index at, Start& start, Index first, Index last,
                                               const T* weights, Row& row, Finish& finish) {
  Vec<T> sums[N];
  unrolled<N>([&](int v) { sums[v] = start(at + v * kLanes<T>); });
  for (Index i = first; i < last; ++i) {
    const T* values = row(i) + at;
    const T weight = weights[i];
    unrolled<N>([&](int v) {
      const Vec<T> term = weight * load(values + v * kLanes<T>);
      sums[v] = kSign == Sign::Plus ? sums[v] + term : sums[v] - term;
    });
  }
  unrolled<N>([&](int v) { finish(at + v * kLanes<T>, sums[v]); });
}

/// The pass behind every solver: hands each vector of start − Σ weights[i]·row(i) to `finish`
/// while it is still in a register. A `finish` that needs many registers asks for a `kWidest` of 4.
template <int kWidest = 8, class T, class Start, class Row, class Finish>
[[gnu::always_inline]] inline void subtract_rows(Index size, Start start, Index n_rows,
                                                 const T* weights, Row row, Finish finish) {
  for_each_run<T, kWidest>(size, [&]<int N>(Index at) __attribute__((always_inline)) {
    combine_run<Sign::Minus, N>(at, start, 0, n_rows, weights, row, finish);
  });
}

/// The same for start + Σ weights[i]·row(i).
template <class T, class Start, class Row, class Finish>
[[gnu::always_inline]] inline void add_rows(Index size, Start start, Index n_rows, const T* weights,
                                            Row row, Finish finish) {
  for_each_run<T>(size, [&]<int N>(Index at) __attribute__((always_inline)) {
    combine_run<Sign::Plus, N>(at, start, 0, n_rows, weights, row, finish);
  });
}

template <class T>
auto from(const T* values) {
  return [values](Index at) { return load(values + at); };
}

template <class T>
auto from_zero() {
  return [](Index) { return Vec<T>{}; };
}

template <class T>
auto listed(const T* const* rows) {
  return [rows](Index i) { return rows[i]; };
}

template <class T>
auto rows_of(const Matrix<T>& matrix) {
  return [first = matrix[0], stride = matrix.stride()](Index i) { return first + i * stride; };
}

template <class T>
auto into(T* out) {
  return [out](Index at, Vec<T> v) { store(out + at, v); };
}

template <class T>
T dot(const T* a, const T* b, Index size) {
  Vec<T> even = {};
  Vec<T> odd = {};
  Index at = 0;
  for (; at + kLanes<T> < size; at += 2 * kLanes<T>) {
    even += load(a + at) * load(b + at);
    odd += load(a + at + kLanes<T>) * load(b + at + kLanes<T>);
  }
  if (at < size) even += load(a + at) * load(b + at);
  return lane_sum(even + odd);
}

template <class T>
T squared_norm(const T* values, Index size) {
  return dot(values, values, size);
}

template <class T>
T squared_distance(const T* a, const T* b, Index size) {
  Vec<T> sum = {};
  for_each_vector<T>(size, [&](Index at) {
    const Vec<T> difference = load(a + at) - load(b + at);
    sum += difference * difference;
  });
  return lane_sum(sum);
}

/// out[i] = row(i)·vector, four rows at a time. No row up to i reaches beyond `size_of(i)`.
template <class T, class Row, class Size>
void dot_rows(Index n_rows, Row row, const T* vector, Size size_of, T* out) {
  Index i = 0;
  for (; i + 4 <= n_rows; i += 4) {
    const T* rows[4] = {row(i), row(i + 1), row(i + 2), row(i + 3)};
    Vec<T> sums[4] = {};
    for_each_vector<T>(size_of(i + 3), [&](Index at) {
      const Vec<T> v = load(vector + at);
      unrolled<4>([&](int r) { sums[r] += v * load(rows[r] + at); });
    });
    unrolled<4>([&](int r) { out[i + r] = lane_sum(sums[r]); });
  }
  for (; i < n_rows; ++i) out[i] = dot(row(i), vector, size_of(i));
}

template <class T, class Row>
void dot_rows(Index n_rows, Row row, const T* vector, Index size, T* out) {
  dot_rows(n_rows, row, vector, [size](Index) { return size; }, out);
}

/// y += factor·x.
template <class T>
void add_scaled(T* y, T factor, const T* x, Index size) {
  for_each_vector<T>(size, [=](Index at) { store(y + at, load(y + at) + factor * load(x + at)); });
}

template <class T>
void scale(T* values, T factor, Index size) {
  for_each_vector<T>(size, [=](Index at) { store(values + at, load(values + at) * factor); });
}

template <class T>
void multiply(T* values, const T* factors, Index size) {
  for_each_vector<T>(size,
                     [=](Index at) { store(values + at, load(values + at) * load(factors + at)); });
}

/// Zeroes the last vector of an array that is about to be filled one value at a time.
template <class T>
void clear_padding(T* values, Index size) {
  if (size > 0) store(values + padded<T>(size) - kLanes<T>, Vec<T>{});
}

template <class T>
bool all_finite(const T* values, Index size) {
  Mask<T> is_bad = {};
  for_each_vector<T>(size, [&](Index at) { is_bad |= load(values + at) * T{0} != 0; });
  return lane_bits(is_bad) == 0;
}

template <class T>
T max_magnitude(const T* values, Index size) {
  Vec<T> peak = {};
  for_each_vector<T>(size, [&](Index at) { peak = larger(magnitude(load(values + at)), peak); });
  return lane_max(peak);
}

template <class T>
T max_magnitude(const Matrix<T>& matrix) {
  T peak = 0;
  for (Index i = 0; i < matrix.rows(); ++i)
    peak = std::max(peak, max_magnitude(matrix[i], matrix.cols()));
  return peak;
}

template <class T, class Score>
[[gnu::flatten]] Best<T> arg_max(Index size, Score score) {
  Peak<T> peak;
  for_each_vector<T>(size, [&](Index at) { peak.offer(score(at)); });
  return peak.best();
}

/// Calls `visit(i)` for each place where the vectors of `test(at)` are true, lowest first.
template <class T, class Test, class Visit>
void for_each_where(Index size, Test test, Visit visit) {
  constexpr int kVectors = 64 / kLanes<T>;
  const Index end = padded<T>(size);
  for (Index first = 0; first < end; first += 64) {
    std::uint64_t bits = 0;
    const auto collect = [&](Index v) {
      bits |= std::uint64_t{lane_bits(test(first + v * kLanes<T>))} << (v * kLanes<T>);
    };
    if (first + 64 <= end) {
      unrolled<kVectors>(collect);
    } else {
      for (Index v = 0; first + v * kLanes<T> < end; ++v) collect(v);
    }
    for (; bits != 0; bits &= bits - 1) visit(first + std::countr_zero(bits));
  }
}

/// The power of two at or below `size`, within the range where T can hold it and its inverse.
/// Dividing by it is exact.
template <class T>
T binary_scale(T size) {
  constexpr T kLeast = std::numeric_limits<T>::min();
  using Bits = LaneOf<Mask<T>>;
  constexpr auto kExponent = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  return std::clamp(std::bit_cast<T>(std::bit_cast<Bits>(size) & kExponent), kLeast, 1 / kLeast);
}

/// Scales values to about 1, so that their squares neither overflow nor vanish. Returns the
/// divisor.
template <class T>
T rescale(T* values, Index size) {
  const T peak = max_magnitude(values, size);
  const T divisor = peak > 0 ? binary_scale(peak) : T{1};
  scale(values, 1 / divisor, size);
  return divisor;
}

/// Scales values of any size to unit norm, unless all are zero. Returns the norm that they had.
template <class T>
double normalize(T* values, Index size) {
  const T divisor = rescale(values, size);
  const T norm = std::sqrt(squared_norm(values, size));
  if (norm > 0) {
    for_each_vector<T>(size, [=](Index at) { store(values + at, load(values + at) / norm); });
  }
  return static_cast<double>(divisor) * norm;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
