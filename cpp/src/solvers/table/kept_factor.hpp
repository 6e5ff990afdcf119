#pragma once

#include "linalg/newton_system.hpp"
#include "solvers/table/variables.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The factor of one output's Hessian, which follows the free variables as they come and go. It
/// keeps the samples' curvatures as they were, so for a logistic loss it slowly grows stale.
class KeptFactor {
 public:
  KeptFactor(const Variables& variables, Index output, Table::Columns places,
             const Matrix<double>& hessian)
      : curvatures_(variables.samples().n_rows()), scattered_(curvatures_.size()) {
    std::copy_n(variables.loss().curvatures(output), curvatures_.size(), curvatures_.data());
    for (Index row = 0; row < length(places); ++row) system_.append(places[row], hessian[row]);
  }

  /// Each place's new number, or −1.
  void renumber(std::span<const Index> places) {
    system_.renumber([places](Index place) { return places[place]; });
  }

  /// Drops the variables that are no longer free, and returns the free ones that it lacks.
  std::vector<std::int32_t> prune(const Values& is_free, Table::Columns free) {
    system_.renumber([&](Index place) { return is_free[place] > 0 ? place : -1; });
    std::vector<bool> is_kept(is_free.size());
    for (const Index place : system_.places()) is_kept[place] = true;
    std::vector<std::int32_t> missing;
    std::ranges::copy_if(free, std::back_inserter(missing), [&](Index at) { return !is_kept[at]; });
    return missing;
  }

  void extend(const Variables& variables, Table::Columns missing, const Values& ridges) {
    std::vector<std::int32_t> places(system_.places().begin(), system_.places().end());
    std::vector<double> row;
    for (const std::int32_t place : missing) {
      places.push_back(place);
      row.resize(places.size());
      scattered_.fill(0);
      variables.table()[place].add_weighted(1, curvatures_.data(), scattered_.data());
      variables.table().dots(places, scattered_.data(), row.data(), &variables.team());
      row.back() += ridges[place];
      system_.append(place, row.data());
    }
  }

  /// In place, on its own variables.
  void solve(Values& values) { system_.solve(values.data()); }

 private:
  NewtonSystem system_;
  Array<double> curvatures_;
  Array<double> scattered_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
