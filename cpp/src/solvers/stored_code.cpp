#include "solvers/stored_code.hpp"

#include <numeric>

#include "linalg/inverse_cholesky.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Making up for rounding costs this much for each squared change in a coefficient. That keeps the
/// changes too small to show in any penalty.
constexpr double kDamping = 1e-7;

/// Whether a code is so small that storing it moves the fit by no more than the signal's rounding.
bool is_safe_to_store(std::span<const double> values, double signal_norm) {
  const double energy = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  return energy <= kHarmlessCancellation * kHarmlessCancellation * signal_norm * signal_norm;
}

double rounded_to_float(double value, double unit) {
  const double stored = static_cast<float>(value * unit);
  return unit > 0 && std::isfinite(stored) ? stored / unit : value;  // an overflow is refused later
}

/// Rounds the largest coefficient first, and lets the smaller ones, which have finer steps, make
/// up for it; and so on down. This is the nearest-plane method of Babai (1986).
std::vector<double> round_in_turn(const Matrix<double>& atoms, std::span<const double> values,
                                  std::span<const double> units) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return std::abs(values[i]); });

  InverseCholesky<double> factor;
  Array<double> column(length(order));
  for (Index k = 0; k < length(order); ++k) {
    checkpoint();
    dot_rows(
        k, [&](Index i) { return atoms[order[i]]; }, atoms[order[k]], atoms.cols(), column.data());
    const double explained = factor.solve(column.data(), column.data());
    factor.append(column.data(), std::max(1 + kDamping - explained, kDamping));
  }

  std::vector<double> rounded(values.begin(), values.end());
  for (Index k = length(order) - 1; k >= 0; --k) {
    double& value = rounded[order[k]];
    const double stored = rounded_to_float(value, units[order[k]]);
    const double step = (stored - std::exchange(value, stored)) / factor.row(k)[k];
    for (Index i = 0; i < k; ++i) rounded[order[i]] += step * factor.row(k)[i];
  }
  return rounded;
}

}  // namespace

Status certify_stored(const Combination& fit, Precision precision, Status status) {
  const Index count = length(fit.values);
  const Index size = fit.n_features;
  const double signal_energy = squared_norm(fit.signal, size);
  if (is_safe_to_store(fit.values, std::sqrt(signal_energy))) return status;

  Matrix<double> atoms(count, size);
  std::vector<double> units(count);
  for (Index i = 0; i < count; ++i) units[i] = fit.read_atom(i, atoms[i]);
  Array<double> residual(size);
  Array<double> scratch(size);
  const auto squared_distance = [&](const double* start, const double* values, double* out) {
    subtract_rows(size, from(start), count, values, rows_of(atoms), into(out));
    return squared_norm(out, size);
  };
  const double error = squared_distance(fit.signal, fit.values.data(), residual.data());
  const auto shift_of = [&](const std::vector<double>& values) {
    squared_distance(fit.signal, values.data(), scratch.data());
    add_scaled(scratch.data(), -1.0, residual.data(), size);
    return squared_norm(scratch.data(), size);
  };

  // Double's own rounding cannot be measured in double, so it is bounded.
  const double unseen =
      kEpsilon<double> * kEpsilon<double> *
      std::inner_product(fit.values.begin(), fit.values.end(), fit.values.begin(), 0.0);
  // At an optimum the objective rises only by the square of the shift in the fit.
  const double allowed = precision.tolerance.objective * error;
  double shift = 0;
  if (precision.epsilon > kEpsilon<double>) {
    std::vector<double> stored(count);
    std::ranges::transform(fit.values, units, stored.begin(), rounded_to_float);
    shift = shift_of(stored);
    if (shift > allowed / 16) {
      std::vector<double> better = round_in_turn(atoms, fit.values, units);
      if (shift_of(better) < shift) stored = std::move(better);
      shift = shift_of(stored);
    }
    std::ranges::copy(stored, fit.values.begin());
  }
  shift += unseen;
  if (shift <= allowed || precision.is_exact_fit(shift, signal_energy)) return status;

  if (!(squared_distance(fit.signal, fit.values.data(), scratch.data()) + unseen < signal_energy))
    std::ranges::fill(fit.values, 0.0);
  return status == Status::Solved ? Status::Unverified : status;
}

Status certify_stored(const Problem<double>& problem, Solution& code, Status status) {
  if (is_safe_to_store(code.values, problem.norm())) return status;
  const auto read_atom = [&](Index i, double* out) {
    problem.design().read(code.atoms[i], out);
    return problem.inverse_norms()[code.atoms[i]] * problem.signal().scale;
  };
  return certify_stored({problem.signal().values, problem.n_features(), code.values, read_atom},
                        problem.precision(), status);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
