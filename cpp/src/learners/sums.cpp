#include "learners/traits.hpp"
#include "runtime/check.hpp"

namespace sparsecode {
namespace {

void add_to(std::vector<double>& sum, const std::vector<double>& values) {
  if (values.empty()) return;
  if (sum.empty()) sum.resize(values.size());
  if (sum.size() != values.size()) reject("sums of different dictionaries cannot be added");
  std::ranges::transform(sum, values, sum.begin(), std::plus());
}

}  // namespace

void Sums::add(const Sums& other, Index n_atoms) {
  add_to(code_products, other.code_products);
  add_to(signal_products, other.signal_products);
  add_to(usage, other.usage);
  objective += other.objective;
  squared_norm += other.squared_norm;
  n_nonzero += other.n_nonzero;
  std::ranges::transform(outcomes, other.outcomes, outcomes.begin(), std::plus());
  if (other.candidate_errors.empty()) return;

  const Index size = std::ssize(other.candidates) / std::ssize(other.candidate_errors);
  if (std::ssize(candidates) != size * std::ssize(candidate_errors))
    reject("sums of different dictionaries cannot be added");
  const std::array<const Sums*, 2> sides = {this, &other};
  std::array<Index, 2> n_taken = {};
  const auto next_error = [&](int side) {
    const std::vector<double>& errors = sides[side]->candidate_errors;
    return n_taken[side] < std::ssize(errors) ? errors[n_taken[side]] : -1;
  };
  std::vector<double> rows;
  rows.reserve(std::min<std::size_t>(n_candidates(n_atoms) * size,
                                     candidates.size() + other.candidates.size()));
  std::vector<double> errors;
  while (std::ssize(errors) < n_candidates(n_atoms) &&
         std::max(next_error(0), next_error(1)) >= 0) {
    check_cancellation_at_row(std::ssize(errors), size);
    const int side = next_error(1) > next_error(0) ? 1 : 0;
    errors.push_back(next_error(side));
    const auto row = sides[side]->candidates.begin() + n_taken[side]++ * size;
    rows.insert(rows.end(), row, row + size);
  }
  candidates = std::move(rows);
  candidate_errors = std::move(errors);
}

}  // namespace sparsecode
