// Eigen's types in and out. Only this header uses the consumer's Eigen: none of its types crosses
// into the library, so its version and compiler flags are the consumer's to choose.
#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>

#include "sparsecode/sparsecode.hpp"

namespace sparsecode {

template <class T>
using SparseCodes = Eigen::SparseMatrix<T, Eigen::RowMajor, Index>;

/// A view of any dense matrix or expression, which must outlive it. Signals and atoms are rows.
template <class Derived>
MatrixView<typename Derived::Scalar> view(const Eigen::DenseBase<Derived>& matrix) {
  using T = typename Derived::Scalar;
  const auto read = [&matrix](Index row, T* out) {
    Eigen::Map<Eigen::Matrix<T, 1, Eigen::Dynamic>>(out, matrix.cols()) = matrix.row(row);
  };
  return {read, matrix.rows(), matrix.cols()};
}

/// The same for sparse signals.
template <class T>
MatrixView<T> view(const Eigen::SparseMatrix<T, Eigen::RowMajor>& matrix) {
  const auto read = [&matrix](Index row) {
    const Index first = matrix.outerIndexPtr()[row];
    const auto count = static_cast<std::size_t>(matrix.innerVector(row).nonZeros());
    return SparseRow<T>{{matrix.innerIndexPtr() + first, count},
                        {matrix.valuePtr() + first, count}};
  };
  return MatrixView<T>::sparse(read, matrix.rows(), matrix.cols());
}

template <class T>
SparseCodes<T> to_eigen(const Codes<T>& codes) {
  SparseCodes<T> matrix(codes.n_samples(), codes.n_atoms);
  matrix.resizeNonZeros(static_cast<Index>(codes.values.size()));
  std::ranges::copy(codes.indptr, matrix.outerIndexPtr());
  std::ranges::copy(codes.indices, matrix.innerIndexPtr());
  std::ranges::copy(codes.values, matrix.valuePtr());
  return matrix;
}

/// Codes the rows of `signals`. A sparse matrix has no room for a status, so this throws
/// std::runtime_error unless every signal was solved; `to_eigen(encode(view(...)))` does not.
template <class Derived, class T>
SparseCodes<T> encode(const Eigen::DenseBase<Derived>& signals, const Dictionary<T>& dictionary,
                      const Coder& coder, const Execution& execution = {}) {
  const Codes<T> codes =
      encode<T>(view(signals.eval()), dictionary, coder, Restrictions{}, execution);
  if (std::ranges::count(codes.status, Status::Solved) != codes.n_samples()) {
    throw std::runtime_error("some signals were not solved; Codes::status says why");
  }
  return to_eigen(codes);
}

template <class Signals, class Atoms>
auto encode(const Eigen::DenseBase<Signals>& signals, const Eigen::DenseBase<Atoms>& atoms,
            const Coder& coder, const Execution& execution = {}) {
  return encode(signals, Dictionary<typename Atoms::Scalar>(view(atoms.eval())), coder, execution);
}

}  // namespace sparsecode
