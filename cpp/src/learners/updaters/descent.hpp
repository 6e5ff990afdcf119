#pragma once

#include <span>

#include "linalg/kernels.hpp"
#include "runtime/team.hpp"
#include "sparsecode/learn.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

enum class Constraint : std::uint8_t { Sphere, Ball, PositiveBall };

/// False if nothing is left of the atom.
template <class T>
bool project(T* atom, Index size, Constraint constraint) {
  if (constraint == Constraint::PositiveBall) {
    for_each_vector<T>(size,
                       [=](Index at) { store(atom + at, larger(load(atom + at), Vec<T>{})); });
  }
  const T norm = std::sqrt(squared_norm(atom, size));
  if (!std::isnormal(norm)) return false;
  if (norm > 1 || constraint == Constraint::Sphere) scale(atom, 1 / norm, size);
  return true;
}

/// Block coordinate descent over the atoms, until they settle or for `max_sweeps`. `dampings`, if
/// any, hold each atom where it is, and count as sums of squared coefficients.
template <class T>
void update_by_descent(Matrix<T>& atoms, const Sums& sums, Constraint constraint, int max_sweeps,
                       std::span<const double> dampings, Team& team);

/// The same for a coder to which the atoms' norms make no difference. They are left free, and set
/// to 1 at the end, so each feature is a problem of its own.
template <class T>
void update_at_any_norm(Matrix<T>& atoms, const Sums& sums, bool is_positive, Team& team);

}  // namespace sparsecode::SPARSECODE_LEVEL
