#pragma once

#include "learners/updaters/atom_error.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// AtomError for sparse signals, whose residuals would be dense. E is never formed: it is the
/// users' signals, less their codes times the other atoms.
template <class T>
class SparseAtomError : public Users<T> {
 public:
  /// It follows the atoms as they change.
  SparseAtomError(CodedSignals<T>& coded, const Matrix<T>& atoms, Team& team)
      : Users<T>(coded, team),
        atoms_(atoms),
        lanczos_(size_),
        shares_(atoms.rows()),
        is_listed_(atoms.rows()) {
    for (const T value : coded.codes().values) values_.push_back(value * coded.row_factor());
  }

  bool select_users_of(Index atom) {
    atom_ = atom;
    if (!Users<T>::select_users_of(atom)) return false;
    for (const Atom other : others_) is_listed_[other] = false;
    others_.clear();
    for_each_term([&](Index, Atom other, T&) {
      if (other == atom || is_listed_[other]) return;
      is_listed_[other] = true;
      others_.push_back(other);
    });
    work_.reserve(length(others_));
    return true;
  }

  void put_back(const T* /*atom*/) { combine_rows(next_.data()); }

  void take_power_step(T* atom) {
    add_scaled(next_.data(), damping_, old_.data(), size_);
    this->turn_to_next(atom);
  }

  void find_singular_vector(T* atom) {
    const auto scatter_times = [&](const T* in, T* out) {
      multiply_rows(in);
      combine_rows(out);
      add_scaled(out, damping_ * dot(old_.data(), in, size_), old_.data(), size_);
    };
    lanczos_.refine(scatter_times, atom);
  }

  void take_out(const T* atom) {
    multiply_rows(atom);
    for_each_term([&](Index i, Atom other, T& value) {
      if (other == atom_) value = coefficients_[i];
    });
  }

 private:
  using Users<T>::coded_, Users<T>::size_, Users<T>::users_, Users<T>::coefficients_,
      Users<T>::next_, Users<T>::old_, Users<T>::damping_;

  /// Calls `visit(user, atom, value)` for each non-zero in the users' codes.
  template <class Visit>
  void for_each_term(Visit visit) {
    const Codes<T>& codes = coded_.codes();
    for (Index i = 0; i < this->count(); ++i) {
      for (Index k = codes.indptr[users_[i]]; k < codes.indptr[users_[i] + 1]; ++k)
        visit(i, codes.indices[k], values_[k]);
    }
  }

  [[nodiscard]] auto others() const {
    return [this](Index k) { return atoms_[others_[k]]; };
  }

  /// coefficients = E·vector.
  void multiply_rows(const T* vector) {
    checkpoint();
    dot_rows(length(others_), others(), vector, size_, work_.data());
    for (Index k = 0; k < length(others_); ++k) shares_[others_[k]] = work_[k];
    shares_[atom_] = 0;
    for (Index i = 0; i < this->count(); ++i)
      coefficients_[i] =
          static_cast<T>(dot(coded_.nonzeros(users_[i]), vector) * coded_.row_factor());
    for_each_term(
        [&](Index i, Atom other, T& value) { coefficients_[i] -= value * shares_[other]; });
  }

  /// out = Eᵀ·coefficients.
  void combine_rows(T* out) {
    for (const Atom other : others_) shares_[other] = 0;
    for_each_term(
        [&](Index i, Atom other, T& value) { shares_[other] += value * coefficients_[i]; });
    for (Index k = 0; k < length(others_); ++k) work_[k] = shares_[others_[k]];
    subtract_rows(size_, from_zero<T>(), length(others_), work_.data(), others(), into(out));
    for (Index i = 0; i < this->count(); ++i)
      add_scaled(out, coefficients_[i] * coded_.row_factor(), coded_.nonzeros(users_[i]));
  }

  const Matrix<T>& atoms_;
  Lanczos<T> lanczos_;
  /// The codes' values, scaled as the rows would be, and refitted as the sweep goes.
  std::vector<T> values_;
  Index atom_ = 0;
  /// The other atoms that its users use.
  std::vector<Atom> others_;
  Array<T> work_;
  // One entry for each atom.
  std::vector<T> shares_;
  std::vector<bool> is_listed_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
