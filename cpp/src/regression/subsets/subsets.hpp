#pragma once

#include "regression/routes.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Whether a tall table is better compressed first.
bool repays_compression(const Samples& samples, Index max_size);

/// Hands over the best subset that is found of each size, and returns whether the search was
/// complete. The ceilings are on the squared errors. A subset stops growing once no feature helps.
bool fit_subsets(const CentredColumns& columns, const SubsetOptions& options, const TakeFit& take);

}  // namespace sparsecode::SPARSECODE_LEVEL
