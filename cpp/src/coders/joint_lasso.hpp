#pragma once

#include "batch/job.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The Lasso whose penalty is on the norm of each atom's coefficients in a set of signals.
template <class T>
Codes<T> joint_lasso(const Job<T>& job, const Lasso& options);

}  // namespace sparsecode::SPARSECODE_LEVEL
