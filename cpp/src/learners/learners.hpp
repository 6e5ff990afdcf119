// This level's side of <sparsecode/learn.hpp>. It checks whatever depends on the learner.
#pragma once

#include "design/atoms.hpp"
#include "sparsecode/learn.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
struct Learners {
  static Fit<T> learn(const MatrixView<T>& signals, const Learner& learner, Fit<T> fit,
                      const Training<T>& training, Team& team);
  static Sums summarise(const MatrixView<T>& signals, const Atoms<T>& atoms, const Learner& learner,
                        Team& team);
  static SampleScores score_samples(const MatrixView<T>& signals, const Atoms<T>& atoms,
                                    const Coder& coder, const MatrixView<bool>& observed,
                                    Team& team);
  static std::vector<T> update_atoms(const MatrixView<T>& atoms, const Sums& sums,
                                     const Learner& learner, Team& team);
};

}  // namespace sparsecode::SPARSECODE_LEVEL
