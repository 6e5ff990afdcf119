#pragma once

#include "batch/block_codes.hpp"
#include "design/atoms.hpp"
#include "design/table_design.hpp"
#include "solvers/stored_code.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One signal's problem on both routes, and the codes that a path collects from it.
class PathProblem {
 public:
  PathProblem(const MatrixView<double>& signal, const Atoms<double>& atoms, Team& team)
      : PathProblem(read_finite("y", signal), atoms.unit<double>(),
                    prepare_inner_products(atoms.unit<double>(), team)) {}

  explicit PathProblem(const CentredColumns& columns)
      : PathProblem(columns.signal(), columns, InnerProducts::FromGram) {}

  /// A path uses no more rows of the Gram matrix than there are features.
  static bool repays_gram(Index n_atoms, Index n_features) { return n_atoms <= 2 * n_features; }

  Problem<double>& fast() { return fast_; }
  Problem<double>& careful() { return careful_; }
  BlockCodes<double>& rows() { return rows_; }

  void record(Solution code, Status status) {
    status = certify_stored(careful_, code, status);
    careful_.to_callers_units(code);
    rows_.append(code.atoms, [&](Index i) { return code.values[i]; }, status);
  }

  [[nodiscard]] Codes<double> codes() const { return rows_.as_result(fast_.n_atoms()); }

 private:
  template <class Source>
  PathProblem(Matrix<double> signal, const Source& atoms, InnerProducts inner_products)
      : values_(std::move(signal)),
        fast_(make_design(atoms, inner_products), Precision::of<double>()),
        careful_(make_design(atoms, InnerProducts::FromAtoms), Precision::of<double>()) {
    careful_.set_signal({values_[0], nullptr, rescale(values_[0], values_.cols())});
    fast_.set_signal(careful_.signal());
  }

  static InnerProducts prepare_inner_products(const UnitAtoms<double>& atoms, Team& team) {
    if (!repays_gram(atoms.n_atoms(), atoms.n_features())) return InnerProducts::FromAtoms;
    atoms.expect_signals(atoms.n_atoms(), team);
    return InnerProducts::FromGram;
  }

  Matrix<double> values_;
  Problem<double> fast_;
  Problem<double> careful_;
  BlockCodes<double> rows_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
