#pragma once

#include <gtest/gtest.h>

#include <random>
#include <sparsecode/eigen.hpp>

namespace sparsecode {

using Dense = Eigen::MatrixXd;

/// Rows of unit norm, whose values a float holds exactly.
inline Dense gaussian(Index rows, Index cols) {
  std::mt19937 random(rows * cols);
  std::normal_distribution<double> normal;
  const Dense values = Dense::NullaryExpr(rows, cols, [&] { return normal(random); });
  return values.rowwise().normalized().cast<float>().cast<double>();
}

template <class T>
Dense dense(const Codes<T>& codes) {
  return to_eigen(codes).toDense().template cast<double>();
}

/// Codes in precision T, for matrices held in double.
template <class T>
Codes<T> encode_as(const Dense& signals, const Dense& atoms, const Coder& coder,
                   const Restrictions& restrictions = {}, const Execution& execution = {}) {
  const auto narrowed = [](const Dense& matrix) {
    return MatrixView<T>(
        [&matrix](Index row, T* out) { std::copy_n(matrix.row(row).begin(), matrix.cols(), out); },
        matrix.rows(), matrix.cols());
  };
  return encode<T>(narrowed(signals), Dictionary<T>(narrowed(atoms)), coder, restrictions,
                   execution);
}

/// The worst error in the Lasso's optimality conditions.
inline double violation(const Dense& signals, const Dense& atoms, const Dense& codes, double alpha,
                        double l2 = 0) {
  const Eigen::ArrayXXd gradient = (signals - codes * atoms) * atoms.transpose() - l2 * codes;
  return (codes.array() != 0)
      .select((gradient - alpha * codes.array().sign()).abs(), gradient.abs() - alpha)
      .maxCoeff();
}

using Precisions = testing::Types<float, double>;

}  // namespace sparsecode
