#pragma once

#include <numeric>

#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Room for the rows of a result, with no entries yet.
template <class T>
Codes<T> allocate_codes(Index n_rows, Index n_atoms) {
  Codes<T> codes;
  codes.n_atoms = n_atoms;
  codes.status.resize(n_rows);
  codes.indptr.resize(n_rows + 1);
  codes.indptr[0] = 0;
  codes.indices.resize(0);
  codes.values.resize(0);
  return codes;
}

/// The codes of one block of signals.
template <class T>
class BlockCodes {
 public:
  void clear() {
    ends.clear();
    status.clear();
    n_careful = 0;
  }

  /// Makes the rows that follow go straight into a dense array, from this one on.
  void write_densely(T* row, Index n_atoms) {
    dense_row_ = row;
    dense_width_ = n_atoms;
  }

  /// Adds a row from coefficients in any order. Zeros are dropped.
  template <class Value>
  void append(Support atoms, Value value_of, Status outcome) {
    if (dense_row_ != nullptr) return scatter(atoms, value_of, outcome);
    const Index size = length(atoms);
    const Index begin = make_room(size);
    Atom* const row_atoms = indices.data() + begin;
    T* const row_values = values.data() + begin;
    if (const T value = size == 1 ? static_cast<T>(value_of(0)) : 0; std::isnormal(value)) {
      *row_atoms = atoms[0];
      *row_values = value;
      return finish_row(begin + 1, outcome);
    }
    bool is_plain = true;
    for_each_rank(atoms, [&](Index i, Index rank) {
      row_atoms[rank] = atoms[i];
      row_values[rank] = static_cast<T>(value_of(i));
      is_plain &= std::isnormal(row_values[rank]);
    });
    Index n_kept = size;
    if (!is_plain) {
      n_kept = 0;
      for (Index i = 0; i < size; ++i) {
        row_atoms[n_kept] = row_atoms[i];
        row_values[n_kept] = row_values[i];
        n_kept += static_cast<Index>(row_values[i] != 0);
        if (!std::isfinite(row_values[i])) reject_overflow();
      }
    }
    finish_row(begin + n_kept, outcome);
  }

  /// Adds a row from one coefficient for each atom, in an array padded with zeros.
  void append_dense(const T* row, Index n_atoms, Status outcome = Status::Solved) {
    if (!all_finite(row, n_atoms)) reject_overflow();
    if (dense_row_ != nullptr) return copy_rows(row, {&outcome, 1});
    Index end = make_room(n_atoms);
    const auto is_nonzero = [row](Index at) { return load(row + at) != 0; };
    if (std::find(row, row + n_atoms, T{0}) == row + n_atoms) {
      std::iota(&indices[end], &indices[end] + n_atoms, 0);
      std::copy_n(row, n_atoms, &values[end]);
      return finish_row(end + n_atoms, outcome);
    }
    for_each_where<T>(n_atoms, is_nonzero,
                      [&, atoms = indices.data(), kept = values.data()](Index atom) {
                        atoms[end] = static_cast<Atom>(atom);
                        kept[end++] = row[atom];
                      });
    finish_row(end, outcome);
  }

  /// Adds short rows, from a row-major array with no padding.
  void append_rows(const T* rows, Index n_atoms, std::span<const Status> outcomes) {
    const Index size = length(outcomes) * n_atoms;
    const Index whole = size / kLanes<T> * kLanes<T>;
    const auto is_finite = [](T value) { return std::isfinite(value); };
    if (!all_finite(rows, whole) || !std::all_of(rows + whole, rows + size, is_finite))
      reject_overflow();
    if (dense_row_ != nullptr) return copy_rows(rows, outcomes);
    Index end = make_room(size);
    Atom* const kept_atoms = indices.data();
    T* const kept_values = values.data();
    for (Index i = 0; i < length(outcomes); ++i) {
      for (Atom j = 0; j < n_atoms; ++j, ++rows) {
        kept_atoms[end] = j;
        kept_values[end] = *rows;
        end += static_cast<Index>(*rows != 0);
      }
      ends.push_back(end);
    }
    status.insert(status.end(), outcomes.begin(), outcomes.end());
  }

  /// Copies the block into a result, whose indptr is already set at both of its ends.
  void place(Codes<T>& codes, Index first_row) const {
    const Index offset = codes.indptr[first_row];
    std::copy_n(indices.data(), n_nonzero(), codes.indices.data() + offset);
    std::copy_n(values.data(), n_nonzero(), codes.values.data() + offset);
    std::ranges::copy(status, codes.status.data() + first_row);
    for (Index i = 1; i < length(ends); ++i) codes.indptr[first_row + i] = offset + ends[i - 1];
  }

  /// For a result that is this block alone.
  [[nodiscard]] Codes<T> as_result(Index n_atoms) const {
    Codes<T> codes = allocate_codes<T>(length(ends), n_atoms);
    codes.indices.resize(n_nonzero());
    codes.values.resize(n_nonzero());
    codes.indptr[ends.size()] = n_nonzero();
    codes.n_careful = n_careful;
    place(codes, 0);
    return codes;
  }

  [[nodiscard]] Index start(Index row) const { return row == 0 ? 0 : ends[row - 1]; }
  [[nodiscard]] Index n_nonzero() const { return ends.empty() ? 0 : ends.back(); }

  Array<Atom> indices;
  Array<T> values;
  std::vector<Index> ends;
  std::vector<Status> status;
  Index n_careful = 0;

 private:
  template <class Value>
  void scatter(Support atoms, Value value_of, Status outcome) {
    std::fill_n(dense_row_, dense_width_, T{0});
    for (Index i = 0; i < length(atoms); ++i) {
      dense_row_[atoms[i]] = static_cast<T>(value_of(i));
      if (!std::isfinite(dense_row_[atoms[i]])) reject_overflow();
    }
    dense_row_ += dense_width_;
    status.push_back(outcome);
  }

  void copy_rows(const T* rows, std::span<const Status> outcomes) {
    dense_row_ = std::copy_n(rows, length(outcomes) * dense_width_, dense_row_);
    status.insert(status.end(), outcomes.begin(), outcomes.end());
  }

  /// Calls `visit(i, rank)` with each atom's place in ascending order. Counting the smaller atoms
  /// has no branch to mispredict, unlike a sort.
  template <class Visit>
  void for_each_rank(Support atoms, Visit visit) {
    const Index size = length(atoms);
    if (size > 4 && std::ranges::is_sorted(atoms)) {
      for (Index i = 0; i < size; ++i) visit(i, i);
      return;
    }
    keys_.reserve(size + kLanes<Atom>);
    store(&keys_[size], splat(std::numeric_limits<Atom>::max()));
    std::copy_n(atoms.data(), size, keys_.data());
    for (Index i = 0; i < size; ++i) {
      Vec<Atom> n_smaller = {};
      for_each_vector<Atom>(size, [&](Index at) { n_smaller -= load(&keys_[at]) < atoms[i]; });
      visit(i, lane_sum(n_smaller));
    }
  }

  Index make_room(Index size) {
    indices.reserve(n_nonzero() + size);
    values.reserve(n_nonzero() + size);
    return n_nonzero();
  }

  [[noreturn]] static void reject_overflow() {
    reject("a coefficient overflows ", sizeof(T) == 4 ? "float32" : "float64",
           "; X and the atoms must be closer in scale");
  }

  void finish_row(Index end, Status outcome) {
    ends.push_back(end);
    status.push_back(outcome);
  }

  Array<Atom> keys_;
  T* dense_row_ = nullptr;
  Index dense_width_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
