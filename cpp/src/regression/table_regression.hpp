#pragma once

#include "runtime/team.hpp"
#include "sparsecode/regression.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

std::unique_ptr<Regression> make_regression(const RegressionData& data,
                                            const RegressionOptions& options, Team& team);

}  // namespace sparsecode::SPARSECODE_LEVEL
