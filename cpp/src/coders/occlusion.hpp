#pragma once

#include <optional>

#include "batch/job.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Basis pursuit's exact fit over the atoms and an identity block, to a tolerance. There are no
/// codes if the atoms are too ill-conditioned for it.
template <class T>
std::optional<Codes<T>> code_by_admm(const Job<T>& job, const BasisPursuit& options);

}  // namespace sparsecode::SPARSECODE_LEVEL
