#pragma once

#include <functional>
#include <optional>

#include "design/design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One signal's code, in the caller's units.
struct CodeView {
  Support atoms;
  std::span<const double> values;
  Index n_atoms = 0;
  /// From the signal to any atom.
  std::function<double(Atom)> distance;

  /// Σ term(atom, |value|).
  template <class Term>
  [[nodiscard]] double sum(Term term) const {
    double total = 0;
    for (Index i = 0; i < length(atoms); ++i) total += term(atoms[i], std::abs(values[i]));
    return total;
  }

  [[nodiscard]] double sum_of_powers(double power) const {
    return sum([power](Atom, double size) { return std::pow(size, power); });
  }
};

/// What a coder minimises, for the learners to track: ½‖r‖² + penalty(code).
struct Objective {
  /// Null if there is none, as under a limit on the non-zeros.
  std::function<double(const CodeView&)> penalty = nullptr;
  /// Whether that is a sum over the non-zeros, so that many codes can be priced as one.
  bool is_separable = false;
  /// The squared error at which the coder stops, if it has one.
  std::optional<double> max_squared_error = std::nullopt;
  /// Whether the coder trades error for sparsity by its penalty alone, so that once the objective
  /// has settled, the sparsity has too.
  bool prices_sparsity = false;
  /// Whether it also finds the least, so that coding again can never raise the objective.
  bool is_exact = false;

  /// For messages: the option, if any, that leaves every code empty when it is too large.
  struct Strength {
    std::string_view name;
    double value = 0;
  } strength = {};
};

}  // namespace sparsecode::SPARSECODE_LEVEL
