// A tall matrix by its columns, each of which is dense or sparse. Vectors have one entry for each
// row, and are padded.
#pragma once

#include "linalg/kernels.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Stored values times a factor, so that the caller's own arrays can serve.
struct Column {
  static Column dense(const double* values, Index size) {
    return {.values = values, .size = static_cast<std::int32_t>(size), .is_dense = true};
  }

  [[nodiscard]] SparseRow<double> nonzeros() const {
    return {{rows, rows + size}, {values, values + size}};
  }

  [[nodiscard]] double dot_with(const double* vector) const {
    if (is_dense) return factor * dot(values, vector, size);
    return factor *
           sum_over_nonzeros([vector](Index row, double value) { return value * vector[row]; });
  }

  /// Σ weights[i]·column[i]².
  [[nodiscard]] double energy(const double* weights) const;
  /// out[i] += multiple·weights[i]·column[i].
  void add_weighted(double multiple, const double* weights, double* out) const;

  /// Calls `visit(row, value)` for each stored value, without the factor.
  template <class Visit>
  void for_each_entry(Visit visit) const {
    for (Index k = 0; k < size; ++k) visit(is_dense ? k : rows[k], values[k]);
  }

  /// Σ term(row, value), in several sums so that none waits for another.
  template <class Term>
  [[nodiscard]] double sum_over_nonzeros(Term term) const {
    double sums[4] = {};
    Index k = 0;
    for (; k + 4 <= size; k += 4)
      unrolled<4>([&](int i) { sums[i] += term(rows[k + i], values[k + i]); });
    for (; k < size; ++k) sums[0] += term(rows[k], values[k]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  /// out[row] += term(row, value). Loads go before stores, as a CPU may let none overtake one.
  template <class Term>
  void add_over_nonzeros(double* out, Term term) const {
    const std::int32_t* own_rows = rows;
    const double* own_values = values;
    const auto add = [&]<int N>(Index first) {
      Index at[N];
      double sums[N];
      unrolled<N>([&](int i) {
        at[i] = own_rows[first + i];
        sums[i] = out[at[i]] + term(at[i], own_values[first + i]);
      });
      unrolled<N>([&](int i) { out[at[i]] = sums[i]; });
    };
    Index k = 0;
    for (; k + 8 <= size; k += 8) add.template operator()<8>(k);
    for (; k + 2 <= size; k += 2) add.template operator()<2>(k);
    if (k < size) add.template operator()<1>(k);
  }

  const double* values = nullptr;
  const std::int32_t* rows = nullptr;
  double factor = 1;
  std::int32_t size = 0;
  bool is_dense = false;
};

class Table {
 public:
  using Columns = std::span<const std::int32_t>;

  explicit Table(Index n_rows = 0, Index n_columns = 0) : n_rows_(n_rows), columns_(n_columns) {}
  /// With the rows of a matrix as its columns.
  explicit Table(Matrix<double> columns);

  [[nodiscard]] Index n_rows() const { return n_rows_; }
  [[nodiscard]] Index n_columns() const { return length(columns_); }
  [[nodiscard]] Index n_stored() const;
  Column& operator[](Index j) { return columns_[j]; }
  const Column& operator[](Index j) const { return columns_[j]; }
  void append(const Column& column) { columns_.push_back(column); }

  /// Keeps what some columns point into, for as long as this table or a copy of it.
  template <class Storage>
  Storage& keep(Storage storage) {
    auto kept = std::make_shared<Storage>(std::move(storage));
    storage_.push_back(kept);
    return *kept;
  }

  /// out[i] = column columns[i] · vector. A team shares the work if there is much.
  void dots(Columns columns, const double* vector, double* out, Team* team = nullptr) const;
  /// out += Σ values[i]·column columns[i].
  void add(Columns columns, const double* values, double* out, Team* team = nullptr) const;

  /// Sparse ones are copied side by side. Dense ones still point into this table.
  [[nodiscard]] Table of_columns(Columns columns) const;
  /// The rows must ascend.
  [[nodiscard]] Table of_rows(std::span<const Index> rows) const;
  /// The columns' weighted inner products, at a cost that follows each row's non-zeros.
  [[nodiscard]] Matrix<double> gram(const double* weights, Team& team) const;

 private:
  [[nodiscard]] bool is_worth_sharing(Columns columns, const Team* team) const;
  void add_dense(Columns columns, const double* values, Index begin, Index end, double* out) const;

  Index n_rows_;
  std::vector<Column> columns_;
  std::vector<std::shared_ptr<const void>> storage_;
};

/// 0, 1, 2 and so on.
std::vector<std::int32_t> first_numbers(Index count);

}  // namespace sparsecode::SPARSECODE_LEVEL
