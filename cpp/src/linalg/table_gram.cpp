#include <Eigen/Core>

#include "linalg/table.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// The upper triangle of a Gram matrix over some rows, for columns that have the dense ones first.
class GramOfRows {
 public:
  GramOfRows(std::span<const Column> columns, const double* weights, Index begin, Index end)
      : columns_(columns),
        n_dense_(std::ranges::count(columns, true, &Column::is_dense)),
        sums_(Eigen::MatrixXd::Zero(length(columns), length(columns))) {
    for (const Column& column : columns.subspan(n_dense_))
      cursors_.push_back(std::lower_bound(column.rows, column.rows + column.size, begin) -
                         column.rows);
    for (Index first = begin; first < end; first += kBlock) {
      checkpoint();
      roots_ = Values(weights + first, std::min(kBlock, end - first)).sqrt();
      add_dense(first);
      add_sparse(first);
    }
  }

  Eigen::MatrixXd take() { return std::move(sums_); }

 private:
  using Values = Eigen::Map<const Eigen::ArrayXd>;
  static constexpr Index kBlock = 256;

  void add_dense(Index first) {
    if (n_dense_ == 0) return;
    block_.resize(roots_.size(), n_dense_);
    for (Index j = 0; j < n_dense_; ++j)
      block_.col(j) =
          Values(columns_[j].values + first, roots_.size()) * columns_[j].factor * roots_;
    sums_.topLeftCorner(n_dense_, n_dense_)
        .selfadjointView<Eigen::Upper>()
        .rankUpdate(block_.transpose());
  }

  /// Each non-zero meets those that came before it in its row.
  void add_sparse(Index first) {
    for (auto& row : met_) row.clear();
    for (Index j = n_dense_; j < length(columns_); ++j) {
      const Column& column = columns_[j];
      double* sums = sums_.col(j).data();
      for (Index& k = cursors_[j - n_dense_];
           k < column.size && column.rows[k] < first + roots_.size(); ++k) {
        const Index row = column.rows[k] - first;
        const double value = column.values[k] * column.factor * roots_[row];
        met_[row].emplace_back(j, value);
        for (Index other = 0; other < n_dense_; ++other) sums[other] += value * block_(row, other);
        for (const auto& [other, own] : met_[row]) sums[other] += value * own;
      }
    }
  }

  std::span<const Column> columns_;
  Index n_dense_;
  Eigen::MatrixXd sums_;
  Eigen::ArrayXd roots_;
  Eigen::MatrixXd block_;
  std::vector<Index> cursors_;
  std::array<std::vector<std::pair<Index, double>>, kBlock> met_;
};

}  // namespace

Matrix<double> Table::gram(const double* weights, Team& team) const {
  const Index size = n_columns();
  std::vector<std::int32_t> order = first_numbers(size);
  std::ranges::stable_partition(order, [&](Index j) { return columns_[j].is_dense; });
  std::vector<Column> ordered(size);
  std::ranges::transform(order, ordered.begin(), [&](Index j) { return columns_[j]; });

  // The parts depend on the data alone, and together take less memory than half the table.
  const auto n_parts = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(
      std::clamp<Index>(n_stored() / (2 * (size + 128) * size + 1), 1, 32))));
  std::vector<Eigen::MatrixXd> parts(n_parts);
  team.for_each(n_parts, [&](Index part, int /*thread*/) {
    parts[part] =
        GramOfRows(ordered, weights, part * n_rows_ / n_parts, (part + 1) * n_rows_ / n_parts)
            .take();
  });
  for (Index part = 1; part < n_parts; ++part) parts[0] += parts[part];

  Matrix<double> gram(size, size, {});
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i <= j; ++i)
      gram[order[i]][order[j]] = gram[order[j]][order[i]] = parts[0](i, j);
  }
  return gram;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
