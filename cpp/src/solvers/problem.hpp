#pragma once

#include "linalg/precision.hpp"
#include "linalg/sparse_rows.hpp"
#include "solvers/solution.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One signal over a design, with the sizes below which its numbers are only rounding.
///
/// The atoms have unit norm, and the signal is divided by `signal().scale`, so that every threshold
/// can be relative. An option in the caller's units must be divided likewise.
template <class T>
class Problem {
 public:
  /// `precision` is that of the caller's data.
  Problem(std::unique_ptr<Design<T>> design, Precision precision);

  void set_signal(const Signal<T>& signal);
  /// Makes the norm, and so the rounding errors, those of a set of signals that this one stands
  /// for.
  void stand_for(Index n_signals, T squared_norm) {
    n_signals_ = n_signals;
    squared_norm_ = squared_norm;
    norm_ = std::sqrt(squared_norm);
  }

  [[nodiscard]] Design<T>& design() const { return *design_; }
  [[nodiscard]] Index n_atoms() const { return n_atoms_; }
  [[nodiscard]] Index n_features() const { return design_->n_features(); }
  [[nodiscard]] const double* inverse_norms() const { return design_->inverse_norms(); }
  /// False for an atom that is zero, unobserved or excluded.
  [[nodiscard]] bool can_use(Atom atom) const { return inverse_norms()[atom] > 0; }

  /// Its correlations are always there, one for each atom of the design.
  [[nodiscard]] const Signal<T>& signal() const { return signal_; }
  [[nodiscard]] T squared_norm() const { return squared_norm_; }
  [[nodiscard]] Index n_signals() const { return n_signals_; }
  [[nodiscard]] T norm() const { return norm_; }
  /// With the atoms as given: the least Lasso penalty under which the code is empty.
  [[nodiscard]] double largest_correlation() const;

  void to_callers_units(Solution& code) const {
    for (Index i = 0; i < length(code.atoms); ++i)
      code.values[i] = code.values[i] * inverse_norms()[code.atoms[i]] * signal_.scale;
  }

  /// Writes x − Σ values[i]·atoms[i], and returns it.
  const T* residual(Support atoms, const T* values, T* out) const {
    design_->subtract(atoms, values, signal_.values, out);
    return out;
  }
  /// That residual's squared norm, and whether it is only the data's rounding.
  T squared_error(Support atoms, const T* values);
  bool fits_exactly(Support atoms, const T* values);
  /// Whether every other atom is exactly orthogonal to these and to the signal, as is common among
  /// sparse ones. None of them can then lower the error.
  bool are_others_apart(Support atoms);
  /// Writes every atom's correlation with that residual, from Gram rows if the design has them.
  void correlate_residual(Support atoms, const T* values, T* out);
  /// The same without x: how the correlations change when a code grows by these values.
  void correlate_step(Support atoms, const T* values, T* out);

  /// The rounding error in the inner product of two unit vectors: several standard deviations.
  [[nodiscard]] T rounding() const { return rounding_; }
  /// The rounding error in a residual's correlation, for a code of the given norm.
  [[nodiscard]] T noise(T code_norm) const { return rounding_ * (norm_ + code_norm); }
  /// Directions thinner than this, relative to their terms, are the data's own rounding.
  [[nodiscard]] T resolution() const { return resolution_; }
  /// A change in the fit that is only the data's rounding. A huge code cannot make it large.
  [[nodiscard]] T negligible(T code_norm) const {
    return std::min(resolution_ * (norm_ + code_norm),
                    static_cast<T>(precision_.tolerance.conditions / 10) * norm_);
  }
  [[nodiscard]] Precision precision() const { return precision_; }

 private:
  std::unique_ptr<Design<T>> design_;
  Index n_atoms_;
  Precision precision_;
  T rounding_;
  T resolution_;
  Signal<T> signal_;
  Index n_signals_ = 1;
  T squared_norm_ = 0;
  T norm_ = 0;
  ScatteredRow<T> scattered_;
  Array<T> correlations_;
  Array<T> residual_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
