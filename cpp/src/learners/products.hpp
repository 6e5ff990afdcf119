#pragma once

#include "learners/coded_signals.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Adds everything about the data to `sums`, holding only a few megabytes of it at a time.
template <class T>
void add_sums(const Pass<T>& pass, const LearnerTraits& traits, CodedSignals<T>& coded, Sums& sums,
              Team& team);

}  // namespace sparsecode::SPARSECODE_LEVEL
