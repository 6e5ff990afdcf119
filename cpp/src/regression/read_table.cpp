#include "regression/read_table.hpp"

#include <mutex>
#include <numeric>

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// With more than one non-zero in this many, a column is quicker dense.
constexpr Index kDenseShare = 3;
/// A value this much smaller than a column's shift would keep only three digits.
constexpr double kMinRelativeValue = 1e-13;

Column sparse_column(const double* values, const std::int32_t* rows, Index size) {
  return {.values = values, .rows = rows, .size = static_cast<std::int32_t>(size)};
}

Table dense_columns(const MatrixView<double>& X, bool is_transposed, Team& team) {
  Matrix<double> columns(is_transposed ? X.rows() : X.cols(), is_transposed ? X.cols() : X.rows(),
                         {});
  constexpr Index kTile = 16;
  team.for_ranges(
      X.rows(), round_up(1 + (1 << 17) / X.cols(), kTile), [&](Index begin, Index end, int) {
        if (is_transposed) {
          for (Index j = begin; j < end; ++j) X.read(j, columns[j]);
          return;
        }
        Array<double> room(std::min(kTile, end - begin) * X.cols(), Array<double>::Uncleared{});
        for (Index first = begin; first < end; first += kTile) {
          const Index count = std::min(kTile, end - first);
          const double* rows = X.rows_from(first, count, room.data());
          for (Index j = 0; j < X.cols(); ++j) {
            for (Index i = 0; i < count; ++i) columns[j][first + i] = rows[i * X.cols() + j];
          }
        }
      });
  return Table(std::move(columns));
}

Table borrowed_columns(const MatrixView<double>& transposed, Team& team) {
  Table table(transposed.cols(), transposed.rows());
  team.for_ranges(transposed.rows(), 1 << 14, [&](Index begin, Index end, int) {
    for (Index j = begin; j < end; ++j) {
      const auto [rows, values] = transposed.nonzeros(j);
      table[j] = sparse_column(values.data(), rows.data(), length(rows));
    }
  });
  return table;
}

Table gathered_columns(const MatrixView<double>& X) {
  std::vector<SparseRow<double>> given(X.rows());
  std::vector<Index> ends(X.cols() + 1);
  for (Index i = 0; i < X.rows(); ++i) {
    given[i] = X.nonzeros(i);
    for (const Index j : given[i].columns) ++ends[j + 1];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Table table(X.rows(), X.cols());
  double* values = table.keep(Array<double>(ends.back(), Array<double>::Uncleared{})).data();
  auto* rows =
      table.keep(Array<std::int32_t>(ends.back(), Array<std::int32_t>::Uncleared{})).data();
  for (Index j = 0; j < X.cols(); ++j)
    table[j] = sparse_column(values + ends[j], rows + ends[j], ends[j + 1] - ends[j]);
  for (std::int32_t i = 0; i < X.rows(); ++i) {
    if (i % 4096 == 0) checkpoint();
    for (Index k = 0; k < length(given[i].columns); ++k) {
      const Index at = ends[given[i].columns[k]]++;
      values[at] = given[i].values[k];
      rows[at] = i;
    }
  }
  return table;
}

/// Gives columns their final form. Threads may share it.
class ColumnReader {
 public:
  ColumnReader(Table& table, const Median* median) : table_(table), median_(median) {}

  /// Returns the shift.
  double read(Index j) {
    Column& column = table_[j];
    const std::span values(column.values, column.size);
    const bool is_finite = column.is_dense
                               ? all_finite(column.values, column.size)
                               : std::ranges::all_of(values, [](double v) { return v * 0 == 0; });
    for (Index k = is_finite ? column.size : 0; k < column.size; ++k) {
      if (!std::isfinite(values[k]))
        reject_value("X", column.is_dense ? k : column.rows[k], j, values[k]);
    }
    const Index most_sparse = table_.n_rows() / kDenseShare;
    if (column.size > most_sparse && column.size - std::ranges::count(values, 0) > most_sparse)
      return read_dense(j, column);
    if (column.is_dense) column = without_zeros(values);
    double peak = 0;
    for (const double value : column.nonzeros().values) peak = larger(peak, std::abs(value));
    column.factor = peak > 0 ? 1 / binary_scale(peak) : 1;
    return 0;
  }

 private:
  template <class Storage>
  auto* keep(Storage storage) {
    const std::scoped_lock lock(mutex_);
    return table_.keep(std::move(storage)).data();
  }

  Column without_zeros(std::span<const double> dense) {
    std::vector<double> values;
    std::vector<std::int32_t> rows;
    for (std::int32_t i = 0; i < length(dense); ++i) {
      if (dense[i] == 0) continue;
      values.push_back(dense[i]);
      rows.push_back(i);
    }
    const Index size = length(rows);
    return sparse_column(keep(std::move(values)), keep(std::move(rows)), size);
  }

  double read_dense(Index j, Column& column) {
    const Index size = table_.n_rows();
    // One that came dense is in the table's own copy.
    double* values =
        column.is_dense ? const_cast<double*>(column.values) : keep(Array<double>(size));
    if (!column.is_dense) column.nonzeros().scatter(values);
    double shift = median_ != nullptr ? (*median_)(values) : 0;
    // Where most rows hold a sentinel, subtracting it would round the real values away.
    const double min_kept = kMinRelativeValue * std::abs(shift);
    Index lost_count = 0;
    for (Index i = 0; i < size; ++i)
      lost_count +=
          static_cast<Index>(values[i] != 0) & static_cast<Index>(std::abs(values[i]) < min_kept);
    if (lost_count > 1) shift = 0;
    for (Index i = 0; i < size; ++i) values[i] -= shift;
    const double peak = max_magnitude(values, size);
    if (std::isinf(peak)) reject("column ", j, " of X spans more than the range of float64");
    column = Column::dense(values, size);
    column.factor = peak > 0 ? 1 / binary_scale(peak) : 1;
    return shift;
  }

  Table& table_;
  const Median* median_;
  std::mutex mutex_;
};

}  // namespace

Median::Median(const double* weights, Index n_rows) {
  const double step =
      std::accumulate(weights, weights + n_rows, 0.0) / static_cast<double>(rows_.size());
  double passed = weights[0];
  Index row = 0;
  for (Index k = 0; k < length(rows_); ++k) {
    while (passed < (static_cast<double>(k) + 0.5) * step) passed += weights[++row];
    rows_.at(k) = row;
  }
}

double Median::operator()(const double* values) const {
  std::array<double, std::tuple_size_v<decltype(rows_)>> some = {};
  std::ranges::transform(rows_, some.begin(), [values](Index row) { return values[row]; });
  // By counting, which unlike a sort has no branches to mispredict.
  double median = std::numeric_limits<double>::lowest();
  for (const double value : some) {
    Index n_below = 0;
    for (const double other : some) n_below += other < value ? 1 : 0;
    median = larger(median, n_below <= length(some) / 2 ? value : median);
  }
  return median;
}

Table read_table(const MatrixView<double>& X, bool is_transposed, const Median* median,
                 std::vector<double>& shifts, Team& team) {
  Table table = !X.is_sparse()  ? dense_columns(X, is_transposed, team)
                : is_transposed ? borrowed_columns(X, team)
                                : gathered_columns(X);
  ColumnReader reader(table, median);
  shifts.resize(table.n_columns());
  const Index grain = 1 + (Index{1} << 17) * table.n_columns() / (1 + table.n_stored());
  team.for_ranges(table.n_columns(), grain, [&](Index begin, Index end, int) {
    for (Index j = begin; j < end; ++j) shifts[j] = reader.read(j);
  });
  return table;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
