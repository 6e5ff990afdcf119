#include "regression/subsets/subsets.hpp"

#include "regression/path_problem.hpp"
#include "regression/subsets/branch_and_bound.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

bool repays_compression(const Samples& samples, Index max_size) {
  // Branch and bound has a factor of its own, which does not square the condition number.
  return samples.n_features() > BranchAndBound::kMostAtoms && samples.n_features() < 50 * max_size;
}

bool fit_subsets(const CentredColumns& columns, const SubsetOptions& options, const TakeFit& take) {
  PathProblem path(columns);
  Problem<double>& problem = path.careful();
  Stepwise stepwise(problem);
  std::vector<Subset> subsets = {stepwise.subset()};
  while (length(subsets) <= options.max_size) {
    for (bool has_moved = stepwise.grow(); has_moved;) has_moved = stepwise.swap();
    subsets.push_back(stepwise.subset());
  }

  bool is_complete = options.max_size <= 1;
  if (!is_complete && problem.n_atoms() <= BranchAndBound::kMostAtoms) {
    // A fraction of a second.
    constexpr Index kUsualNodes = 100'000;
    const Samples& samples = columns.samples;
    const Index n_samples =
        samples.n_rows() -
        std::count(samples.weights.data(), samples.weights.data() + samples.n_rows(), 0);
    const bool must_finish = !options.ceilings.empty() &&
                             problem.n_atoms() <= kMostProvedFeatures &&
                             problem.n_atoms() < n_samples;
    std::vector<double> ceilings(subsets.size(), kHuge<double>);
    const double scale = problem.signal().scale;
    for (Index size = 0; size < length(options.ceilings); ++size)
      ceilings[size] = options.ceilings[size] / scale / scale;
    is_complete = BranchAndBound(problem).improve(
        subsets, ceilings, must_finish ? std::numeric_limits<Index>::max() : kUsualNodes);
  }
  for (auto& [code, squared_error] : subsets) {
    problem.to_callers_units(code);
    take(columns.to_fit(code.atoms, code.values.data(), Status::Solved));
  }
  return is_complete;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
