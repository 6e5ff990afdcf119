#include "design/unit_atoms.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
template <class Given>
UnitAtoms<T>::UnitAtoms(const Matrix<Given>& given)
    : rows_(given.rows(), given.cols(), typename Matrix<T>::Uncleared{}),
      norms_(padded<T>(given.rows())),
      inverse_norms_(padded<T>(given.rows())),
      grams_(given.rows(), given.rows()) {
  Array<std::common_type_t<T, Given>> atom(n_features());
  for (Index i = 0; i < n_atoms(); ++i) {
    check_cancellation_at_row(i, n_features());
    std::copy_n(given[i], n_features(), atom.data());
    const double norm = normalize(atom.data(), n_features());
    std::copy_n(atom.data(), n_features(), rows_[i]);
    if (norm > 0 && !std::isnormal(norm)) {
      reject("atom ", i, " has norm ", norm, ", which is outside the range of float64");
    }
    norms_[i] = norm;
    inverse_norms_[i] = norm > 0 ? 1 / norm : 0;
  }
}

template <class T>
const PackedRows<T>& UnitAtoms<T>::packed() const {
  return packed_.get([&] { return PackedRows<T>(rows_); });
}

template <class T>
const PackedBytes& UnitAtoms<T>::bytes() const {
  return bytes_.get([&] { return PackedBytes(rows_); });
}

template <class T>
const Matrix<T>& UnitAtoms<T>::columns() const {
  return columns_.get([&] { return transposed(rows_); });
}

template <class T>
const Matrix<T>& UnitAtoms<T>::squared_columns() const {
  return squared_columns_.get([&] {
    Matrix<T> squares = transposed(rows_);
    for (Index f = 0; f < n_features(); ++f) multiply(squares[f], squares[f], n_atoms());
    return squares;
  });
}

template <class T>
double UnitAtoms<T>::effective_dimension() const {
  return effective_dimension_.get([&] {
    const Index count = std::min<Index>(n_atoms(), 64);
    const auto sampled = [&](Index i) { return rows_[i * n_atoms() / count]; };
    double total = kEpsilon<double>;
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < i; ++j) total += std::pow(dot(sampled(i), sampled(j), n_features()), 2);
    }
    return static_cast<double>(count * (count - 1)) / 2 / total;
  });
}

template class UnitAtoms<float>;
template class UnitAtoms<double>;
template UnitAtoms<float>::UnitAtoms(const Matrix<float>&);
template UnitAtoms<float>::UnitAtoms(const Matrix<double>&);
template UnitAtoms<double>::UnitAtoms(const Matrix<float>&);
template UnitAtoms<double>::UnitAtoms(const Matrix<double>&);

}  // namespace sparsecode::SPARSECODE_LEVEL
