#pragma once

#include "design/centred_atoms.hpp"
#include "design/prepared.hpp"
#include "design/unit_atoms.hpp"
#include "linalg/input.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The atoms with one row a feature, for distances to sparse signals. They are only divided by a
/// power of two, so that ties stay exact.
struct AtomsByFeature {
  template <class T>
  explicit AtomsByFeature(const Matrix<T>& given)
      : scale(binary_scale<double>(max_magnitude(given))),
        columns(given.cols(), given.rows()),
        squared_norms(given.rows()) {
    for (Index j = 0; j < given.rows(); ++j) {
      check_cancellation_at_row(j, given.cols());
      for (Index f = 0; f < given.cols(); ++f) {
        columns[f][j] = given[j][f] * (1 / scale);
        squared_norms[j] += columns[f][j] * columns[f][j];
      }
    }
  }

  double scale;
  Matrix<double> columns;
  std::vector<double> squared_norms;
};

/// What stands behind a Dictionary: the atoms as given, and each form of them that was needed.
template <class T>
class Atoms : public detail::Prepared {
 public:
  explicit Atoms(Matrix<T> given) : given_(std::move(given)) {}

  [[nodiscard]] Index n_atoms() const { return given_.rows(); }
  [[nodiscard]] Index n_features() const { return given_.cols(); }
  [[nodiscard]] const Matrix<T>& given() const { return given_; }

  [[nodiscard]] const PackedRows<T>& packed() const {
    return packed_.get([&] { return PackedRows<T>(given_); });
  }

  /// In either precision, whichever the atoms were given in.
  template <class Scalar>
  [[nodiscard]] const UnitAtoms<Scalar>& unit() const {
    const auto make = [&] { return UnitAtoms<Scalar>(given_); };
    if constexpr (std::is_same_v<Scalar, float>) {
      return single_.get(make);
    } else {
      return precise_.get(make);
    }
  }

  [[nodiscard]] const CentredAtoms<T>& centred() const {
    return centred_.get([&] { return CentredAtoms<T>(given_); });
  }

  [[nodiscard]] const AtomsByFeature& by_feature() const {
    return by_feature_.get([&] { return AtomsByFeature(given_); });
  }

 private:
  Matrix<T> given_;
  Lazy<PackedRows<T>> packed_;
  Lazy<UnitAtoms<float>> single_;
  Lazy<UnitAtoms<double>> precise_;
  Lazy<CentredAtoms<T>> centred_;
  Lazy<AtomsByFeature> by_feature_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
