// Eigen's public product packs both sides on every call, which costs as much as the product itself
// for a block of signals. This file calls the same packing routines and kernel one step lower.
#include "linalg/product.hpp"

#include <Eigen/Core>

#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

template <class T>
struct Kernel {
  using Size = Eigen::Index;
  using Traits = Eigen::internal::gebp_traits<T, T>;
  using Rows = Eigen::internal::const_blas_data_mapper<T, Size, Eigen::RowMajor>;
  using Columns = Eigen::internal::const_blas_data_mapper<T, Size, Eigen::ColMajor>;
  using Result = Eigen::internal::blas_data_mapper<T, Size, Eigen::ColMajor, Eigen::Unaligned, 1>;
  using PackRows =
      Eigen::internal::gemm_pack_lhs<T, Size, Rows, Traits::mr, Traits::LhsProgress,
                                     typename Traits::LhsPacket4Packing, Eigen::RowMajor>;
  using PackColumns = Eigen::internal::gemm_pack_rhs<T, Size, Columns, Traits::nr, Eigen::ColMajor>;
  using Multiply = Eigen::internal::gebp_kernel<T, T, Size, Result, Traits::mr, Traits::nr>;

  /// Only whole panels are multiplied, as the kernel sums leftover rows in another order.
  static constexpr Index kPanel = Traits::mr;
  /// The depth at which one panel still fits the first-level cache.
  static constexpr Index kDepth = 256;
};

}  // namespace

template <class T>
PackedRows<T>::PackedRows(const Matrix<T>& rows)
    : width_(round_up(rows.rows(), Kernel<T>::kPanel)),
      depth_(rows.cols()),
      packed_(width_ * depth_, typename Array<T>::Uncleared{}) {
  using K = Kernel<T>;
  const Index whole = rows.rows() / K::kPanel * K::kPanel;
  Matrix<T> last(width_ - whole, depth_);
  for (Index i = whole; i < rows.rows(); ++i) std::copy_n(rows[i], depth_, last[i - whole]);

  for (Index at = 0; at < depth_; at += K::kDepth) {
    const Index depth = std::min(K::kDepth, depth_ - at);
    check_cancellation_at_row(at / K::kDepth, K::kDepth * width_);
    T* slab = packed_.data() + at * width_;
    typename K::PackRows pack;
    pack(slab, typename K::Rows(rows[0] + at, rows.stride()), depth, whole);
    if (last.rows() > 0) {
      pack(slab + whole * depth, typename K::Rows(last[0] + at, last.stride()), depth, last.rows());
    }
  }
}

template <class T>
Index PackedRows<T>::panel() {
  return Kernel<T>::kPanel;
}

template <class T>
void PackedRows<T>::multiply(const T* left, Index left_stride, Index count, T* out,
                             Index out_stride, Array<T>& scratch, Index first) const {
  using K = Kernel<T>;
  // This many multiply-adds take a few milliseconds. A longer product polls for cancellation.
  constexpr Index kMaxUninterrupted = Index{1} << 26;
  constexpr Index kMaxRowCount = 256;
  const bool is_long = count * width_ * depth_ > kMaxUninterrupted;
  for (; is_long && count > kMaxRowCount; count -= kMaxRowCount) {
    multiply(left, left_stride, kMaxRowCount, out, out_stride, scratch, first);
    left += kMaxRowCount * left_stride;
    out += kMaxRowCount * out_stride;
  }
  // The kernel reads a little past the packed block.
  scratch.reserve(count * std::min(K::kDepth, depth_) + 4 * kLanes<T>);
  for (Index i = 0; i < count; ++i)
    std::fill_n(out + i * out_stride + first, padded<T>(width_) - first, T{0});
  for (Index at = 0; at < depth_; at += K::kDepth) {
    if (is_long) checkpoint();
    const Index depth = std::min(K::kDepth, depth_ - at);
    typename K::PackColumns()(scratch.data(), typename K::Columns(left + at, left_stride), depth,
                              count);
    typename K::Multiply()(typename K::Result(out + first, out_stride),
                           packed_.data() + at * width_ + first * depth, scratch.data(),
                           width_ - first, depth, count, T{1});
  }
}

template <class T>
void subtract_product(const Matrix<T>& left, const Matrix<T>& right, Index first, Index last,
                      Matrix<T>& out) {
  using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  using Input = Eigen::Map<const Dense, 0, Stride>;
  Eigen::Map<Dense, 0, Stride>(out[first], last - first, out.cols(), Stride(out.stride()))
      .noalias() -= Input(left[first], last - first, left.cols(), Stride(left.stride())) *
                    Input(right[0], right.rows(), right.cols(), Stride(right.stride()));
}

template void subtract_product(const Matrix<float>&, const Matrix<float>&, Index, Index,
                               Matrix<float>&);
template void subtract_product(const Matrix<double>&, const Matrix<double>&, Index, Index,
                               Matrix<double>&);
template class PackedRows<float>;
template class PackedRows<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL
