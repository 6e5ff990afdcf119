// The seam between solvers and data: all that a solver may ask of the atoms.
#pragma once

#include <optional>
#include <span>

#include "design/gram_rows.hpp"
#include "linalg/kernels.hpp"
#include "sparsecode/encode.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

using Atom = std::int32_t;
/// The atoms of a code.
using Support = std::span<const Atom>;

/// One signal, divided by a power of two that brings it to about 1.
template <class T>
struct Signal {
  /// Zero where not observed.
  const T* values = nullptr;
  /// With every atom, if they are known already.
  const T* correlations = nullptr;
  double scale = 1;
  const bool* observed = nullptr;
  Atom excluded = -1;
  /// The same values before they were rounded to float, if they were.
  const double* precise = nullptr;
  /// A sparse signal has these in place of `values`, until a Problem has taken it.
  SparseRow<T> nonzeros = {};
  /// If it is known already.
  std::optional<T> squared_norm = std::nullopt;
};

/// Atoms of unit norm, as one thread sees them for one signal at a time.
///
/// An array with an entry for each atom or feature is padded to whole vectors with zeros, as an
/// Array is. One with an entry for each atom of a support needs no padding.
template <class T>
class Design {
 public:
  Design(const Design&) = delete;
  Design& operator=(const Design&) = delete;
  virtual ~Design() = default;

  [[nodiscard]] Index n_atoms() const { return n_atoms_; }
  [[nodiscard]] Index n_features() const { return n_features_; }
  /// Of the atoms as given. Zero marks an atom that this signal's code must not use.
  [[nodiscard]] const double* inverse_norms() const { return inverse_norms_; }
  /// Whether those are the same for every signal.
  [[nodiscard]] virtual bool has_fixed_norms() const = 0;

  /// Takes on a signal's restrictions, and restates it for this design. Any correlations that it
  /// has are with the stored atoms, and become those with this design's.
  virtual void adapt(Signal<T>& signal) = 0;

  virtual void read(Atom atom, T* out) const = 0;
  /// out[j] = atom j · vector, for all atoms. The vector must be zero where the signal is missing.
  virtual void correlate(const T* vector, T* out) = 0;
  /// out[i] = atoms[i] · vector.
  virtual void dots(Support atoms, const T* vector, T* out) = 0;
  /// out = start − Σ values[i]·atoms[i]. `out` may be `start`.
  virtual void subtract(Support atoms, const T* values, const T* start, T* out) = 0;

  /// One atom's inner products with all. It stays valid until the next call.
  const T* gram_row(Atom atom) { return has_gram() ? (*gram_)[atom] : gram_row_from_atoms(atom); }

  /// One atom's inner products with some.
  void gram_entries(Atom atom, Support others, T* out) {
    if (!has_gram()) return gram_entries_from_atoms(atom, others, out);
    const T* row = (*gram_)[atom];
    for (Index i = 0; i < length(others); ++i) out[i] = row[others[i]];
  }

  void gram_entries_from_atoms(Atom atom, Support others, T* out) {
    dots(others, scratch_copy(atom), out);
  }

  /// Whether Gram rows are kept, so that they cost less than products with the atoms.
  [[nodiscard]] bool has_gram() const { return gram_ != nullptr; }
  /// Only if so.
  GramRows<T>& gram() { return *gram_; }

 protected:
  Design(Index n_atoms, Index n_features) : n_atoms_(n_atoms), n_features_(n_features) {}

  const double* inverse_norms_ = nullptr;
  GramRows<T>* gram_ = nullptr;

 private:
  const T* scratch_copy(Atom atom) {
    atom_.reserve(n_features_);
    read(atom, atom_.data());
    return atom_.data();
  }

  const T* gram_row_from_atoms(Atom atom);

  Index n_atoms_;
  Index n_features_;
  Array<T> atom_;
  Array<T> row_;
};

/// Where a design's inner products between atoms come from.
enum class InnerProducts : std::uint8_t {
  /// From Gram rows, if they fit in memory and the atoms are the dictionary's own.
  FromGram,
  FromAtoms,
};

/// The atoms, inside one wrapper for each restriction. For codes that sum to one, they are lifted.
template <class T>
std::unique_ptr<Design<T>> make_design(const UnitAtoms<T>& atoms, InnerProducts inner_products,
                                       const Restrictions& restrictions = {},
                                       bool sum_to_one = false);

}  // namespace sparsecode::SPARSECODE_LEVEL
