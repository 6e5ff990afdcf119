// The vocabulary that every call shares: matrices in, buffers out, threads and errors.
//
// Bad input throws std::invalid_argument, with a message that names the argument and the rule.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#define SPARSECODE_API __attribute__((visibility("default")))

namespace sparsecode {

using Index = std::int64_t;

/// The stored values of one row of a sparse matrix. Its columns must ascend.
template <class T>
struct SparseRow {
  std::span<const std::int32_t> columns;
  std::span<const T> values;

  /// Writes them into a dense row, and leaves its other values alone.
  void scatter(T* out) const {
    for (std::size_t k = 0; k < columns.size(); ++k) out[columns[k]] = values[k];
  }
};

/// A read-only matrix that belongs to the caller.
template <class T>
class MatrixView {
 public:
  /// Writes one row to `out`. It is called from several threads at once.
  using RowReader = std::function<void(Index row, T* out)>;

  using SparseRowReader = std::function<SparseRow<T>(Index row)>;

  MatrixView() = default;

  /// Contiguous, row-major values.
  MatrixView(const T* data, std::integral auto rows, std::integral auto cols)
      : data_(data), rows_(static_cast<Index>(rows)), cols_(static_cast<Index>(cols)) {}

  /// Any other layout, type or storage. Rows are read as they are needed, never all at once.
  MatrixView(RowReader reader, std::integral auto rows, std::integral auto cols)
      : reader_(std::move(reader)),
        rows_(static_cast<Index>(rows)),
        cols_(static_cast<Index>(cols)) {}

  /// Sparse rows, which must stay where they are for as long as the view is used.
  static MatrixView sparse(SparseRowReader reader, Index rows, Index cols) {
    MatrixView view(RowReader(), rows, cols);
    view.sparse_reader_ = std::move(reader);
    return view;
  }

  /// Compressed sparse rows. `indptr` has one entry more than there are rows.
  template <std::integral Offset>
  static MatrixView csr(std::span<const Offset> indptr, std::span<const std::int32_t> indices,
                        std::span<const T> values, Index cols) {
    if (indptr.empty() || indptr.front() != 0 || !std::ranges::is_sorted(indptr) ||
        std::cmp_greater(indptr.back(), std::min(indices.size(), values.size())))
      throw std::invalid_argument("indptr must ascend from 0 to at most the number of values");
    const auto read = [=](Index row) {
      const auto count = indptr[row + 1] - indptr[row];
      return SparseRow<T>{indices.subspan(indptr[row], count), values.subspan(indptr[row], count)};
    };
    return sparse(read, std::ssize(indptr) - 1, cols);
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] bool has_data() const { return data_ != nullptr || reader_ || is_sparse(); }
  [[nodiscard]] bool is_sparse() const { return sparse_reader_ != nullptr; }

  /// Only for a sparse view.
  [[nodiscard]] SparseRow<T> nonzeros(Index row) const {
    const SparseRow<T> found = sparse_reader_(row);
    const auto& columns = found.columns;
    if (columns.size() != found.values.size() ||
        std::ranges::adjacent_find(columns, std::greater_equal()) != columns.end() ||
        (!columns.empty() && (columns.front() < 0 || columns.back() >= cols_))) {
      throw std::invalid_argument("the indices of sparse row " + std::to_string(row) +
                                  " must ascend, within its " + std::to_string(cols_) + " columns");
    }
    return found;
  }

  void read(Index row, T* out) const {
    if (is_sparse()) {
      std::fill_n(out, cols_, T{});
      nonzeros(row).scatter(out);
    } else if (reader_) {
      reader_(row, out);
    } else {
      std::copy_n(data_ + row * cols_, cols_, out);
    }
  }

  /// Some rows, contiguous: where they lie if they can be, or else read into `room`.
  const T* rows_from(Index first, Index count, T* room) const {
    if (data_ != nullptr) return data_ + first * cols_;
    for (Index i = 0; i < count; ++i) read(first + i, room + i * cols_);
    return room;
  }

 private:
  const T* data_ = nullptr;
  RowReader reader_;
  SparseRowReader sparse_reader_;
  Index rows_ = 0;
  Index cols_ = 0;
};

/// A contiguous result. Unlike std::vector it grows in place and does not clear new elements, so
/// threads can fill it without a serial pass or a second copy.
template <class T>
class Buffer {
 public:
  using value_type = T;

  Buffer() = default;
  Buffer(const Buffer& other) {
    resize(other.size_);
    std::copy(other.begin(), other.end(), begin());
  }
  Buffer(Buffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() { std::free(data_); }

  void resize(std::size_t size) {
    void* grown = std::realloc(data_, std::max<std::size_t>(size, 1) * sizeof(T));
    if (grown == nullptr) throw std::bad_alloc();
    data_ = static_cast<T*>(grown);
    size_ = size;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] T* begin() { return data_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] T* end() { return data_ + size_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  [[nodiscard]] const T& front() const { return data_[0]; }
  [[nodiscard]] const T& back() const { return data_[size_ - 1]; }
  T& operator[](std::size_t i) { return data_[i]; }
  const T& operator[](std::size_t i) const { return data_[i]; }
  bool operator==(const Buffer& other) const { return std::ranges::equal(*this, other); }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

/// How a call runs. Results do not depend on it.
struct Execution {
  /// Zero means what OpenMP would use, within the CPU affinity and a container's quota.
  int n_threads = 0;
  /// Called on the calling thread, about twenty times a second, with the fraction of the work that
  /// is done. Returning false ends the call with Cancelled. Exceptions pass through.
  std::function<bool(double)> progress = nullptr;
};

class SPARSECODE_API Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("the call was cancelled") {}
};

/// A request for memory that cannot be met. The message gives its size, and the limit.
class SPARSECODE_API OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory(std::string_view purpose, double bytes) noexcept;
  [[nodiscard]] const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 200> message_ = {};  // not on the heap, which may be full
};

/// The bytes that this machine has, or the limit of the process's container if that is less.
SPARSECODE_API double memory_limit();

SPARSECODE_API std::string_view version();

/// "baseline", "avx2" or "avx512": the best that the CPU has, capped by SPARSECODE_SIMD.
SPARSECODE_API std::string_view simd_level();

/// False in a build without OpenMP, where every call runs on the caller's thread.
SPARSECODE_API bool has_threads();

/// The number of threads that `n_threads = 0` stands for.
SPARSECODE_API int default_threads();

}  // namespace sparsecode
