#pragma once

#include <span>
#include <tuple>

#include "design/kept_gram.hpp"
#include "linalg/byte_rows.hpp"
#include "linalg/kernels.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Atoms scaled to unit norm, so that every threshold in a solver is relative, together with the
/// layouts that solvers ask for. An atom of zeros stays zero, and its inverse norm is zero.
template <class T>
class UnitAtoms {
 public:
  template <class Given>
  explicit UnitAtoms(const Matrix<Given>& given);

  [[nodiscard]] Index n_atoms() const { return rows_.rows(); }
  [[nodiscard]] Index n_features() const { return rows_.cols(); }

  const T* operator[](Index atom) const { return rows_[atom]; }
  [[nodiscard]] const Matrix<T>& rows() const { return rows_; }
  [[nodiscard]] const double* norms() const { return norms_.data(); }
  [[nodiscard]] const double* inverse_norms() const { return inverse_norms_.data(); }

  [[nodiscard]] const PackedRows<T>& packed() const;
  [[nodiscard]] const PackedBytes& bytes() const;
  /// One row a feature, so that a product can skip missing features.
  [[nodiscard]] const Matrix<T>& columns() const;
  [[nodiscard]] const Matrix<T>& squared_columns() const;

  /// One over the mean squared coherence, from a sample of pairs. Atoms spread evenly over n
  /// dimensions give n.
  [[nodiscard]] double effective_dimension() const;

  /// Whether the whole Gram matrix fits in memory.
  [[nodiscard]] bool gram_fits() const { return std::get<KeptGram<T>>(grams_).fits(); }

  /// Makes the Gram matrix, if it fits and enough signals have now come to repay it.
  void expect_signals(Index n_signals, Team& team) const {
    // A signal reads a dozen rows or more. Alone, each costs several times its share of them all,
    // and several times that once the atoms outgrow the cache.
    const bool is_cached = n_atoms() * n_features() * sizeof(T) <= (1 << 20);
    if (gram_fits()) expect_rows<T>(n_signals * (is_cached ? 48 : 256), team);
  }

  /// The same by the count of rows to be read, for solvers that share their products among signals.
  /// They can do with the first rows alone, and may take them in 16 bits.
  template <class Entry>
  void expect_rows(Index n_rows, Team& team) const {
    const auto& gram = std::get<KeptGram<Entry>>(grams_);
    if (gram.rows() == nullptr && gram.is_repaid_by(n_rows)) gram.make(rows_, packed(), team);
  }

  /// Null until then.
  template <class Entry = T>
  [[nodiscard]] const Matrix<Entry>* stored_gram() const {
    return std::get<KeptGram<Entry>>(grams_).rows();
  }

  using LazyRows = std::vector<Lazy<Array<T>>>;
  /// Room for single Gram rows, which all threads share until the last has finished.
  [[nodiscard]] std::shared_ptr<const LazyRows> gram_rows() const {
    return gram_rows_.share(static_cast<std::size_t>(n_atoms()));
  }

 private:
  Matrix<T> rows_;
  Array<double> norms_;
  Array<double> inverse_norms_;
  Lazy<PackedRows<T>> packed_;
  Lazy<PackedBytes> bytes_;
  Lazy<Matrix<T>> columns_;
  Lazy<Matrix<T>> squared_columns_;
  Lazy<double> effective_dimension_;
  std::tuple<KeptGram<T>, KeptGram<Fixed>> grams_;
  WhileInUse<LazyRows> gram_rows_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
