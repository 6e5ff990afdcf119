// This level's side of <sparsecode/convolutional.hpp>. Shapes have been checked.
#pragma once

#include "convolutional/cells.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

using convolutional::CodeMaps;

CodeMaps encode(const Stack& signals, const Stack& atoms, const Coder& coder, Team& team);
std::vector<double> reconstruct(const CodeMaps& codes, const Stack& atoms, Shape signal,
                                Team& team);
Stack without_baseline(const Stack& signals, Shape atom, Team& team);
double suggested_alpha(const Stack& signals, Shape atom, Team& team);
Fit<double> learn(const Stack& signals, Shape atom, const Coder& coder, Fit<double> fit,
                  const Training<double>& training, Team& team);
Sums summarise(const Stack& signals, const Stack& atoms, const Coder& coder, Team& team);

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
