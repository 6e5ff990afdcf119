// The steps of learning that are the same for every learner.
#pragma once

#include "learners/schedule.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// First atoms, drawn from the data.
template <class T>
Matrix<T> start_atoms(const Learning<T>& learning);

/// The caller's own first atoms, constrained.
template <class T>
Matrix<T> given_start(const MatrixView<T>& given, const Updater<T>& updater, std::uint64_t seed) {
  Matrix<T> atoms = read_finite("init", given);
  std::mt19937_64 random = random_stream(seed, kStartStage);
  for (Index j = 0; j < atoms.rows(); ++j)
    updater.constrain_or_draw(atoms[j], atoms.cols(), random);
  return atoms;
}

/// Replaces the atoms that have no `usage` or that repeat another, and returns them. With
/// `also_weak`, so go the few that do far less than the rest.
template <class T>
std::vector<Index> replace_useless(Matrix<T>& atoms, std::span<const double> usage,
                                   const Sums& sums, const Updater<T>& updater, bool also_weak,
                                   std::mt19937_64& random, Team& team);

/// The loop that runs them all, and leaves its result in the fit.
template <class T>
void alternate(const Learning<T>& learning);

}  // namespace sparsecode::SPARSECODE_LEVEL
