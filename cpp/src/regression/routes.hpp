// Which solver fits a path to some samples.
#pragma once

#include "design/table_design.hpp"
#include "regression/scaled_problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

using TakeFit = std::function<void(LinearFit)>;

/// Hands over one fit for each alpha, in turn. The first starts from `start`.
void fit_path(const ScaledProblem& problem, const Samples& samples, std::span<const double> alphas,
              double l1_ratio, const LinearFit& start, Team& team, const TakeFit& take);

/// The fit at alpha = 0, with no certificate, which there would cost far more than the fit.
LinearFit estimate_unpenalized_fit(const ScaledProblem& problem, const Samples& samples,
                                   const LinearFit& start, Team& team);

/// As fit_path(), for the knots of the exact path. Returns the l1 of each.
std::vector<double> fit_knots(const ScaledProblem& problem, const Samples& samples, PathKind kind,
                              Team& team, const TakeFit& take);

}  // namespace sparsecode::SPARSECODE_LEVEL
