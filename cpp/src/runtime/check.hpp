// Input checks. Each message names the argument, its value and the rule.
#pragma once

#include <sstream>
#include <string>
#include <string_view>

#include "sparsecode/core.hpp"

namespace sparsecode {

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void reject(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

void require_non_negative(std::string_view name, double value);
void require_positive(std::string_view name, double value);
void require_at_least(std::string_view name, Index value, Index least);

template <class T>
void require_data(std::string_view name, const MatrixView<T>& matrix) {
  if (matrix.rows() < 0 || matrix.cols() < 1) {
    reject(name, " has shape (", matrix.rows(), ", ", matrix.cols(),
           "); it must have at least one feature");
  }
  if (matrix.rows() > 0 && !matrix.has_data()) reject(name, " is a null pointer");
}

template <class T>
void require_signals(const MatrixView<T>& signals, Index n_features) {
  if (signals.cols() != n_features) {
    reject("X has ", signals.cols(), " features, but the atoms of D have ", n_features,
           "; signals and atoms are rows, and must have the same length");
  }
  require_data("X", signals);
}

[[noreturn]] void reject_value(std::string_view name, Index row, Index column, double value);

/// Throws for the first value of the row that is not finite, if there is one.
void require_finite(std::string_view name, Index row, const float* values, Index size);
void require_finite(std::string_view name, Index row, const double* values, Index size);

}  // namespace sparsecode
