#pragma once

#include <numeric>

#include "linalg/storage.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The rows of each set, in the order of their labels.
class SignalSets {
 public:
  explicit SignalSets(std::span<const std::int32_t> labels)
      : rows_(labels.size()), is_lone_(labels.size()) {
    std::iota(rows_.begin(), rows_.end(), 0);
    if (!std::ranges::is_sorted(labels))
      std::ranges::stable_sort(rows_, {}, [labels](Index row) { return labels[row]; });
    for (Index i = 0; i < length(rows_); ++i) {
      if (i == 0 || labels[rows_[i]] != labels[rows_[i - 1]]) starts_.push_back(i);
    }
    starts_.push_back(length(rows_));
    for (Index set = 0; set < size(); ++set) {
      largest_ = std::max(largest_, length((*this)[set]));
      is_lone_[(*this)[set].front()] = (*this)[set].size() == 1;
    }
  }

  [[nodiscard]] Index size() const { return length(starts_) - 1; }
  [[nodiscard]] Index largest() const { return largest_; }
  std::span<const Index> operator[](Index set) const { return rows(set, set + 1); }
  [[nodiscard]] std::span<const Index> rows(Index first, Index last) const {
    return {rows_.data() + starts_[first], rows_.data() + starts_[last]};
  }

  [[nodiscard]] bool has_lone_signals() const { return std::ranges::count(is_lone_, true) > 0; }

  /// The signals, with zeros in place of all that share a set.
  template <class T>
  [[nodiscard]] MatrixView<T> lone_signals(const MatrixView<T>& all) const {
    if (all.is_sparse()) {
      const auto read = [this, &all](Index row) {
        return is_lone_[row] ? all.nonzeros(row) : SparseRow<T>();
      };
      return MatrixView<T>::sparse(read, all.rows(), all.cols());
    }
    const auto read = [this, &all](Index row, T* out) {
      if (is_lone_[row]) return all.read(row, out);
      std::fill_n(out, all.cols(), T{0});
    };
    return {read, all.rows(), all.cols()};
  }

 private:
  std::vector<Index> rows_;
  std::vector<bool> is_lone_;
  std::vector<Index> starts_;
  Index largest_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
