#include "regression/subsets/stepwise.hpp"

#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Differences of squares cannot tell a smaller remainder from none.
constexpr double kLeastRemainder = 1e-11;
/// A smaller share of the error is a tie.
constexpr double kLeastGain = 1e-9;

}  // namespace

Stepwise::Stepwise(Problem<double>& problem)
    : problem_(problem),
      design_(problem.design()),
      subset_{{}, problem.squared_norm()},
      remainders_(problem.n_atoms()),
      correlations_(problem.n_atoms()),
      overlaps_(problem.n_atoms()),
      atom_(problem.n_features()),
      outside_(problem.n_features()) {
  std::copy_n(problem.signal().correlations, problem.n_atoms(), correlations_.data());
  for (Atom j = 0; j < problem.n_atoms(); ++j) remainders_[j] = problem.can_use(j) ? 1 : 0;
}

bool Stepwise::grow() {
  while (!problem_.precision().is_exact_fit(subset_.squared_error, problem_.squared_norm())) {
    const Best<double> best = arg_max<double>(problem_.n_atoms(), [&](Index at) {
      const Vec<double> correlation = load(&correlations_[at]);
      const Vec<double> remainder = load(&remainders_[at]);
      return remainder > kLeastRemainder ? correlation * correlation / remainder : splat(-1.0);
    });
    if (best.value < 0) return false;
    if (add(best.index)) return true;
  }
  return false;
}

/// Without member i, each atom gets back its part along that member's dual vector.
bool Stepwise::swap() {
  const double error = subset_.squared_error;
  if (problem_.precision().is_exact_fit(error, problem_.squared_norm())) return false;
  Best<double> best = {kLeastGain * error, -1};
  Index leaving = -1;
  for (Index i = 0; i < factor_.size(); ++i) {
    const double pivot = 1 / variances_[i];
    const double value = subset_.code.values[i];
    const double cost = value * value * pivot;
    const auto gain = [&, expansions = expansions_[i]](Index at) {
      const Vec<double> expansion = load(expansions + at);
      const Vec<double> correlation = load(&correlations_[at]) + expansion * (value * pivot);
      const Vec<double> remainder = load(&remainders_[at]) + expansion * expansion * pivot;
      return remainder > kLeastRemainder ? correlation * correlation / remainder : Vec<double>{};
    };
    const Best<double> own = arg_max<double>(problem_.n_atoms(), gain);
    if (own.value - cost <= best.value || own.index == subset_.code.atoms[i]) continue;
    best = {own.value - cost, own.index};
    leaving = i;
  }
  if (leaving < 0) return false;

  const Atom left = subset_.code.atoms[leaving];
  remove(leaving);
  if (add(best.index)) {
    if (subset_.squared_error < error * (1 - kLeastGain / 2)) return true;
    remove(factor_.size() - 1);
  }
  // The gain was only rounding.
  add(left);
  return false;
}

bool Stepwise::add(Atom atom) {
  checkpoint();
  const Index size = factor_.size();
  for (Array<double>* array : {&coefficients_, &step_}) array->reserve(size + 1);
  coefficients_.fill(0);
  for (Index i = 0; i < size; ++i) coefficients_[i] = expansions_[i][atom];
  design_.read(atom, atom_.data());
  const double squared_pivot = project(atom_.data(), coefficients_.data(), outside_.data());
  if (squared_pivot <= kLeastRemainder) {
    remainders_[atom] = 0;
    return false;
  }

  design_.correlate(outside_.data(), overlaps_.data());
  const double value =
      dot(outside_.data(), problem_.signal().values, problem_.n_features()) / squared_pivot;
  add_scaled(correlations_.data(), -value, overlaps_.data(), problem_.n_atoms());
  deflate(overlaps_.data(), 1 / squared_pivot, coefficients_.data());
  remainders_[atom] = correlations_[atom] = 0;
  expansions_.reserve(size + 1, problem_.n_atoms());
  std::copy_n(overlaps_.data(), problem_.n_atoms(), expansions_[size]);
  scale(expansions_[size], 1 / squared_pivot, problem_.n_atoms());
  for (Index i = 0; i < size; ++i) {
    variances_[i] += coefficients_[i] * coefficients_[i] / squared_pivot;
    subset_.code.values[i] -= value * coefficients_[i];
  }
  variances_.push_back(1 / squared_pivot);
  factor_.append(coefficients_.data(), squared_pivot);
  subset_.code.atoms.push_back(atom);
  subset_.code.values.push_back(value);
  refit();
  return true;
}

/// add() in reverse. The error is not renewed.
void Stepwise::remove(Index position) {
  const Index size = factor_.size();
  coefficients_.fill(0);
  coefficients_[position] = 1;
  const double variance = factor_.solve(coefficients_.data(), coefficients_.data());
  const double value = subset_.code.values[position];
  std::copy_n(expansions_[position], problem_.n_atoms(), overlaps_.data());
  add_scaled(correlations_.data(), value / variance, overlaps_.data(), problem_.n_atoms());
  for (Index i = 0; i < size; ++i) {
    variances_[i] -= coefficients_[i] * coefficients_[i] / variance;
    subset_.code.values[i] -= value * coefficients_[i] / variance;
  }
  scale(coefficients_.data(), -1.0, size);
  deflate(overlaps_.data(), -1 / variance, coefficients_.data());

  for (Index i = position + 1; i < size; ++i)
    std::copy_n(expansions_[i], problem_.n_atoms(), expansions_[i - 1]);
  variances_.erase(variances_.begin() + position);
  subset_.code.atoms.erase(subset_.code.atoms.begin() + position);
  subset_.code.values.erase(subset_.code.values.begin() + position);
  factor_.remove(position);
}

/// Takes one direction out of every atom.
void Stepwise::deflate(const double* overlaps, double factor, const double* coefficients) {
  for (Index j = 0; j < problem_.n_atoms(); ++j)
    remainders_[j] -= factor * overlaps[j] * overlaps[j];
  for (Index i = 0; i < factor_.size(); ++i)
    add_scaled(expansions_[i], -factor * coefficients[i], overlaps, problem_.n_atoms());
}

/// Refines a vector's coefficients on the subset by one step. Writes the part that they leave, and
/// returns its squared norm.
double Stepwise::project(const double* vector, double* coefficients, double* outside) {
  const Support atoms = subset_.code.atoms;
  design_.subtract(atoms, coefficients, vector, outside);
  step_.fill(0);
  design_.dots(atoms, outside, step_.data());
  const double gain = factor_.solve(step_.data(), step_.data());
  const double left = squared_norm(outside, problem_.n_features());
  if (gain <= kLeastGain * kLeastGain * kLeastGain * left) return left;
  for (Index i = 0; i < length(atoms); ++i) coefficients[i] += step_[i];
  design_.subtract(atoms, step_.data(), outside, outside);
  return squared_norm(outside, problem_.n_features());
}

void Stepwise::refit() {
  subset_.squared_error =
      project(problem_.signal().values, subset_.code.values.data(), outside_.data());
}

}  // namespace sparsecode::SPARSECODE_LEVEL
