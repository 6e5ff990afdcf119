#include "linalg/table.hpp"

#include <numeric>

namespace sparsecode::SPARSECODE_LEVEL {

double Column::energy(const double* weights) const {
  if (!is_dense) {
    return sum_over_nonzeros([&](Index row, double value) {
      return weights[row] * (factor * value) * (factor * value);
    });
  }
  Vec<double> sums[4] = {};
  for_each_run<double, 4>(size, [&]<int N>(Index first) {
    unrolled<N>([&](int v) {
      const Index at = first + v * kLanes<double>;
      const Vec<double> value = factor * load(values + at);
      sums[v] += load(weights + at) * value * value;
    });
  });
  return lane_sum(sums[0] + sums[1] + sums[2] + sums[3]);
}

void Column::add_weighted(double multiple, const double* weights, double* out) const {
  multiple *= factor;
  if (!is_dense) {
    return add_over_nonzeros(
        out, [=](Index row, double value) { return multiple * value * weights[row]; });
  }
  for_each_vector<double>(size, [=, own = values](Index at) {
    store(out + at, load(out + at) + multiple * load(own + at) * load(weights + at));
  });
}

Table::Table(Matrix<double> columns) : n_rows_(columns.cols()) {
  const Matrix<double>& kept = keep(std::move(columns));
  for (Index j = 0; j < kept.rows(); ++j) append(Column::dense(kept[j], n_rows_));
}

Index Table::n_stored() const {
  return std::transform_reduce(columns_.begin(), columns_.end(), Index{0}, std::plus(),
                               [](const Column& column) { return column.size; });
}

bool Table::is_worth_sharing(Columns columns, const Team* team) const {
  constexpr Index kLeastShared = Index{1} << 16;
  if (team == nullptr) return false;
  Index n_values = 0;
  return std::ranges::any_of(
      columns, [&](Index j) { return (n_values += columns_[j].size) > kLeastShared; });
}

void Table::dots(Columns columns, const double* vector, double* out, Team* team) const {
  const Index count = length(columns);
  if (is_worth_sharing(columns, team)) {
    return team->for_ranges(count, round_up(count / 8 + 1, 4), [&](Index begin, Index end, int) {
      dots(columns.subspan(begin, end - begin), vector, out + begin);
    });
  }
  const auto is_dense = [&](Index j) { return columns_[j].is_dense; };
  for (Index i = 0; i < count;) {
    if (i + 4 <= count && std::ranges::all_of(columns.subspan(i, 4), is_dense)) {
      dot_rows(
          4, [&](Index k) { return columns_[columns[i + k]].values; }, vector, n_rows_, out + i);
      for (const Index end = i + 4; i < end; ++i) out[i] *= columns_[columns[i]].factor;
    } else {
      out[i] = columns_[columns[i]].dot_with(vector);
      ++i;
    }
  }
}

void Table::add(Columns columns, const double* values, double* out, Team* team) const {
  Index n_dense = 0;
  for (Index i = 0; i < length(columns); ++i) {
    const Column& column = columns_[columns[i]];
    if (column.is_dense) {
      ++n_dense;
    } else {
      column.add_over_nonzeros(out, [multiple = values[i] * column.factor](Index, double value) {
        return multiple * value;
      });
    }
  }
  if (n_dense == 0) return;
  if (n_dense < 16 || !is_worth_sharing(columns, team))
    return add_dense(columns, values, 0, n_rows_, out);
  team->for_ranges(
      n_rows_, round_up(n_rows_ / team->size() + 1, 64),
      [&](Index begin, Index end, int) { add_dense(columns, values, begin, end, out); });
}

/// A few columns at a time, as the CPU can prefetch only a few streams.
void Table::add_dense(Columns columns, const double* values, Index begin, Index end,
                      double* out) const {
  constexpr Index kStreams = 6;
  const double* starts[kStreams];
  double multiples[kStreams];
  for (Index i = 0; i < length(columns);) {
    Index count = 0;
    for (; i < length(columns) && count < kStreams; ++i) {
      const Column& column = columns_[columns[i]];
      if (!column.is_dense) continue;
      starts[count] = column.values + begin;
      multiples[count++] = values[i] * column.factor;
    }
    add_rows(end - begin, from(out + begin), count, multiples, listed(starts), into(out + begin));
  }
}

Table Table::of_columns(Columns columns) const {
  const auto needs_copy = [&](Index i) {
    return !columns_[columns[i]].is_dense && (i == 0 || columns[i] != columns[i - 1]);
  };
  Index n_copied = 0;
  for (Index i = 0; i < length(columns); ++i)
    n_copied += needs_copy(i) ? columns_[columns[i]].size : 0;
  Table part(n_rows_);
  part.columns_.reserve(columns.size() + 1);
  double* values = part.keep(Array<double>(n_copied, Array<double>::Uncleared{})).data();
  auto* rows = part.keep(Array<std::int32_t>(n_copied, Array<std::int32_t>::Uncleared{})).data();
  for (Index i = 0; i < length(columns); ++i) {
    Column column = columns_[columns[i]];
    if (needs_copy(i)) {
      values = std::copy_n(column.values, column.size, values);
      rows = std::copy_n(column.rows, column.size, rows);
    }
    if (!column.is_dense) {
      column.values = values - column.size;
      column.rows = rows - column.size;
    }
    part.append(column);
  }
  return part;
}

Table Table::of_rows(std::span<const Index> rows) const {
  Table part(length(rows));
  std::vector<std::int32_t> places(n_rows_, -1);
  for (Index i = 0; i < length(rows); ++i) places[rows[i]] = static_cast<std::int32_t>(i);
  const Index n_dense = std::ranges::count(columns_, true, &Column::is_dense);
  Matrix<double>& dense = part.keep(Matrix<double>(n_dense, length(rows), {}));
  Index n_filled = 0;
  for (Column column : columns_) {
    if (column.is_dense) {
      std::ranges::transform(rows, dense[n_filled], [&](Index i) { return column.values[i]; });
      column.values = dense[n_filled++];
      column.size = static_cast<std::int32_t>(rows.size());
    } else {
      auto& own_values = part.keep(std::vector<double>());
      auto& own_rows = part.keep(std::vector<std::int32_t>());
      for (Index k = 0; k < column.size; ++k) {
        if (places[column.rows[k]] < 0) continue;
        own_values.push_back(column.values[k]);
        own_rows.push_back(places[column.rows[k]]);
      }
      column.values = own_values.data();
      column.rows = own_rows.data();
      column.size = static_cast<std::int32_t>(own_rows.size());
    }
    part.append(column);
  }
  return part;
}

std::vector<std::int32_t> first_numbers(Index count) {
  std::vector<std::int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
