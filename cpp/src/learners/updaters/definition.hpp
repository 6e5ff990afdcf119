// What a learner's file includes. It specialises UpdaterFor for its options struct, as an
// Updater<T> that is constructed from them, and ends in SPARSECODE_DEFINE_LEARNER(Options).
#pragma once

#include "learners/updater.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T, class Options>
class UpdaterFor;

template <class T, class Options>
std::unique_ptr<Updater<T>> make_updater(const Options& options) {
  return std::make_unique<UpdaterFor<T, Options>>(options);
}

#define SPARSECODE_DEFINE_LEARNER(Options)                               \
  template std::unique_ptr<Updater<float>> make_updater(const Options&); \
  template std::unique_ptr<Updater<double>> make_updater(const Options&)

}  // namespace sparsecode::SPARSECODE_LEVEL
