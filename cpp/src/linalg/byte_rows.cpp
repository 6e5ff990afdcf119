// Each row has two sums of 16 bits: one takes the first two of every four features, and the other
// the rest. A row is scaled so that, over one slab of features, no sum can end out of range.
#include "linalg/byte_rows.hpp"

#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr Index kQuad = 4;
constexpr Index kSlab = 128;
/// With this offset too, two products still fit 16 bits: 2·(2·90)·90 < 2¹⁵.
constexpr int kLargestByte = 90;
/// Of the features of one sum. Rounding 64 of them adds at most 4, and 181² < 2¹⁵.
constexpr int kLargestNorm = 176;

// The kernel's tile, in rows of the left side and in vectors of the right.
constexpr int kTileRows = kVectorBytes == 64 ? 8 : 4;
constexpr int kTileVectors = 2;
constexpr Index kPanel = kTileVectors * kLanes<std::int32_t>;

/// The largest norm among the features of any one sum.
template <class T>
T largest_norm_of_a_sum(const T* row, Index size) {
  T largest = 0;
  for (Index first = 0; first < size; first += kSlab) {
    constexpr Index kStride = std::max(kQuad, kLanes<T>);
    T squares[kStride] = {};
    for_each_vector<T>(std::min(kSlab, size - first), [&](Index at) {
      const Vec<T> v = load(row + first + at);
      store(squares + at % kStride, load(squares + at % kStride) + v * v);
    });
    T sums[2] = {};
    for (Index i = 0; i < kStride; ++i) sums[i / 2 % 2] += squares[i];
    largest = std::max({largest, sums[0], sums[1]});
  }
  return std::sqrt(largest);
}

/// Writes whole vectors of bytes.
template <class T, class Byte>
ByteRounding round_to_bytes(const T* row, Index size, int offset, Byte* out) {
  // Below this, squares vanish. Float's own rounding, here and in the bounds, gets a share too.
  constexpr T kNegligible = 1e-15F;
  constexpr T kSlack = 1e-4F;
  const T step = std::max({max_magnitude(row, size) / kLargestByte,
                           largest_norm_of_a_sum(row, size) / kLargestNorm, kNegligible});
  const T inverse = 1 / step;
  T squared_error = 0;
#pragma omp simd reduction(+ : squared_error) simdlen(kVectorBytes)
  for (Index f = 0; f < padded<T>(size); ++f) {
    const T rounded = std::rint(row[f] * inverse);
    squared_error += (row[f] * inverse - rounded) * (row[f] * inverse - rounded);
    out[f] = static_cast<Byte>(static_cast<int>(rounded) + offset);
  }
  const T norm = std::sqrt(squared_norm(row, size)) + kNegligible;
  return {static_cast<float>(step), static_cast<float>(norm),
          static_cast<float>(std::sqrt(squared_error) * step + kSlack * norm)};
}

/// Multiplies unsigned bytes by signed ones, and adds each two neighbours.
Vec<Fixed> pair_products(Vec<std::uint8_t> a, Vec<std::int8_t> b) {
#if !defined(SPARSECODE_INTEGER_VECTORS)
  Vec<Fixed> sums;
  for (Index i = 0; i < kLanes<Fixed>; ++i)
    sums[i] = static_cast<Fixed>(a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]);
  return sums;
#elif defined(__AVX512F__)
  return Vec<Fixed>(_mm512_maddubs_epi16(__m512i(a), __m512i(b)));
#else
  return Vec<Fixed>(_mm256_maddubs_epi16(__m256i(a), __m256i(b)));
#endif
}

Vec<std::int32_t> pair_sums(Vec<Fixed> v) {
#if !defined(SPARSECODE_INTEGER_VECTORS)
  const auto both = std::bit_cast<Vec<std::int32_t>>(v);
  return (both >> 16) + (both << 16 >> 16);
#elif defined(__AVX512F__)
  return Vec<std::int32_t>(_mm512_madd_epi16(__m512i(v), _mm512_set1_epi16(1)));
#else
  return Vec<std::int32_t>(_mm256_madd_epi16(__m256i(v), _mm256_set1_epi16(1)));
#endif
}

/// Adds one slab's part to a tile of the product.
[[gnu::always_inline]] inline void add_slab(const std::uint8_t* left, Index left_stride,
                                            const std::int8_t* right, const Fixed* corrections,
                                            Index depth, bool is_first, std::int32_t* out,
                                            Index out_stride) {
  Vec<Fixed> sums[kTileRows * kTileVectors];
  unrolled<kTileRows * kTileVectors>(
      [&](int t) { sums[t] = load(corrections + t % kTileVectors * kLanes<Fixed>); });
  for (Index f = 0; f < depth; f += kQuad) {
    unrolled<kTileRows>([&](int r) {
      std::int32_t quad = 0;
      std::memcpy(&quad, left + r * left_stride + f, kQuad);
      unrolled<kTileVectors>([&](int v) {
        Vec<Fixed>& sum = sums[r * kTileVectors + v];
        sum = wrapping_sum(sum, pair_products(std::bit_cast<Vec<std::uint8_t>>(splat(quad)),
                                              load(right + f * kPanel + v * kVectorBytes)));
      });
    });
  }
  unrolled<kTileRows * kTileVectors>([&](int t) {
    std::int32_t* place = out + t / kTileVectors * out_stride + t % kTileVectors * kLanes<int>;
    store(place, is_first ? pair_sums(sums[t]) : pair_sums(sums[t]) + load(place));
  });
}

Index n_slabs(Index depth) { return (depth + kSlab - 1) / kSlab; }

}  // namespace

ByteBlock::ByteBlock(Index n_rows, Index n_features)
    : n_features_(n_features),
      bytes_(round_up(n_rows, kTileRows), n_features),
      roundings_(n_rows) {}

template <class T>
void ByteBlock::set(Index i, const T* row) {
  roundings_[i] = round_to_bytes(row, n_features_, kLargestByte, bytes_[i]);
}

template <class T>
PackedBytes::PackedBytes(const Matrix<T>& rows)
    : width_(round_up(rows.rows(), kPanel)),
      depth_(round_up(rows.cols(), kQuad)),
      packed_(width_ * depth_),
      corrections_(2 * width_ * n_slabs(depth_)),
      steps_(width_),
      norms_(width_),
      errors_(width_) {
  Array<std::int8_t> bytes(depth_);
  for (Index j = 0; j < rows.rows(); ++j) {
    const ByteRounding rounding = round_to_bytes(rows[j], rows.cols(), 0, bytes.data());
    steps_[j] = rounding.step;
    norms_[j] = rounding.norm;
    errors_[j] = rounding.error;

    const Index place = j % kPanel;
    std::int8_t* packed = &packed_[(j - place) * depth_ + place * kQuad];
    Fixed* corrections = &corrections_[2 * ((j - place) * n_slabs(depth_) + place)];
    for (Index f = 0; f < depth_; f += kQuad) {
      std::copy_n(&bytes[f], kQuad, packed + f * kPanel);
      for (const Index half : {0, 1}) {
        Fixed& sum = corrections[f / kSlab * 2 * kPanel + half];
        sum = static_cast<Fixed>(sum -
                                 kLargestByte * (bytes[f + 2 * half] + bytes[f + 2 * half + 1]));
      }
    }
  }
}

void PackedBytes::multiply(const ByteBlock& left, Index count, Matrix<std::int32_t>& out) const {
  const Matrix<std::uint8_t>& bytes = left.bytes_;
  if (out.rows() < bytes.rows() || out.cols() < width_)
    out = Matrix<std::int32_t>(bytes.rows(), width_, Matrix<std::int32_t>::Uncleared{});
  for (Index j = 0; j < width_; j += kPanel) {
    for (Index i = 0; i < count; i += kTileRows) {
      const Fixed* corrections = &corrections_[2 * j * n_slabs(depth_)];
      for (Index f = 0; f < depth_; f += kSlab, corrections += 2 * kPanel) {
        add_slab(bytes[i] + f, bytes.stride(), &packed_[j * depth_ + f * kPanel], corrections,
                 std::min(kSlab, depth_ - f), f == 0, out[i] + j, out.stride());
      }
    }
  }
}

template void ByteBlock::set(Index, const float*);
template void ByteBlock::set(Index, const double*);
template PackedBytes::PackedBytes(const Matrix<float>&);
template PackedBytes::PackedBytes(const Matrix<double>&);

}  // namespace sparsecode::SPARSECODE_LEVEL
