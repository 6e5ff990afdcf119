#include "regression/subsets/branch_and_bound.hpp"

#include "linalg/ridge.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Each atom has this much in a dimension of its own. Then none depends on the others, so none
/// gains anything by its rounding.
constexpr double kOwnPart = 1e-11;
/// A smaller gain is a tie: as a share of the error, and of the signal's energy.
constexpr double kTie = 1e-10;
constexpr double kExactTie = 1e-20;

}  // namespace

BranchAndBound::BranchAndBound(Problem<double>& problem)
    : problem_(problem),
      coordinates_(problem.n_atoms() + 1, problem.n_atoms() + 1),
      nodes_(problem.n_atoms() + 1) {
  const Index n_atoms = problem.n_atoms();
  const Index size = problem.n_features();
  UpdatedQr<double> basis;
  basis.clear(size + n_atoms);
  Array<double> vector(basis.length());
  for (Atom j = 0; j <= n_atoms; ++j) {
    checkpoint();
    vector.fill(0);
    if (j < n_atoms) {
      problem.design().read(j, vector.data());
      vector[size + j] = kOwnPart;
    } else {
      std::copy_n(problem.signal().values, size, vector.data());
    }
    basis.split(vector.data(), coordinates_[j]);
    basis.append(vector.data(), coordinates_[j]);
    coordinates_[j][j] = std::sqrt(squared_norm(vector.data(), basis.length()));
  }
}

bool BranchAndBound::improve(std::span<Subset> subsets, std::span<const double> ceilings,
                             Index most_nodes) {
  Node& root = nodes_[0];
  root.n_free = problem_.n_atoms();
  root.fixed = 0;
  root.error = std::pow(coordinates_[root.n_free][root.n_free], 2);
  for (Atom i = 0; i < root.n_free; ++i) {
    root.free.at(i) = i;
    for (Index j = 0; j <= root.n_free; ++j) root.triangle[i][j] = coordinates_[j][i];
  }
  best_.assign(subsets.size(), 0);
  to_beat_.assign(root.n_free + 1, -1);
  for (Index size = 1; size < length(subsets); ++size) {
    const double error = std::min(subsets[size].squared_error, ceilings[size]);
    to_beat_[size] = error * (1 - kTie) - kExactTie * problem_.squared_norm();
  }
  nodes_left_ = most_nodes;
  const bool is_complete = visit(0);
  for (Index size = 1; size < length(subsets); ++size) {
    if (best_[size] == 0) continue;
    Subset found = fit(best_[size]);
    if (found.squared_error < subsets[size].squared_error) subsets[size] = std::move(found);
  }
  return is_complete;
}

bool BranchAndBound::visit(Index depth) {
  // Sorting a short list costs more than it prunes.
  constexpr Index kLeastSorted = 5;
  if (--nodes_left_ < 0) return false;
  if (nodes_left_ % 1024 == 0) checkpoint();
  Node& node = nodes_[depth];
  const Index n_fixed = std::popcount(node.fixed);
  double costs[kMostAtoms];
  std::fill_n(costs, node.n_free, 0);
  if (node.n_free >= kLeastSorted) sort_by_cost(node, costs);
  record(node);

  // The last children are small and good, and so tighten the bounds for the first.
  for (Index j = node.n_free - 2; j >= 0; --j) {
    const Index least_size = n_fixed + j + 1;
    const Index most_size = n_fixed + node.n_free - 1;
    if (!could_improve(least_size, most_size, node.error + costs[j])) continue;
    Node& child = nodes_[depth + 1];
    drop(node, j, child);
    if (could_improve(least_size, most_size, child.error) && !visit(depth + 1)) return false;
  }
  return true;
}

bool BranchAndBound::could_improve(Index least_size, Index most_size, double error) const {
  return std::any_of(&to_beat_[least_size], &to_beat_[most_size] + 1,
                     [error](double bound) { return error < bound; });
}

void BranchAndBound::record(const Node& node) {
  double error = node.error;
  for (Index count = node.n_free; count > 0; --count) {
    const Index size = std::popcount(node.fixed) + count;
    if (error < to_beat_[size]) {
      to_beat_[size] = error * (1 - kTie) - kExactTie * problem_.squared_norm();
      best_[size] = node.fixed;
      for (Index i = 0; i < count; ++i) best_[size] |= Members{1} << node.free.at(i);
    }
    error += std::pow(node.triangle[count - 1][node.n_free], 2);
  }
}

/// A Givens rotation of a row and the next, which clears the next one's entry in a column.
void BranchAndBound::rotate(Node& node, Index row, Index column) {
  double* __restrict upper = node.triangle[row];
  double* __restrict lower = node.triangle[row + 1];
  const double inverse =
      1 / std::sqrt(upper[column] * upper[column] + lower[column] * lower[column]);
  const double cosine = upper[column] * inverse;
  const double sine = lower[column] * inverse;
  for (Index j = column; j <= node.n_free; ++j)
    lower[j] =
        cosine * lower[j] - sine * std::exchange(upper[j], cosine * upper[j] + sine * lower[j]);
  lower[column] = 0;
}

void BranchAndBound::drop(const Node& node, Index position, Node& child) {
  child.n_free = node.n_free - position - 1;
  child.fixed = node.fixed;
  for (Index i = 0; i < position; ++i) child.fixed |= Members{1} << node.free.at(i);
  std::copy_n(node.free.begin() + position + 1, child.n_free, child.free.begin());
  for (Index i = 0; i <= child.n_free; ++i)
    std::copy_n(&node.triangle[position + i][position + 1], child.n_free + 1, child.triangle[i]);
  for (Index i = 0; i < child.n_free; ++i) rotate(child, i, i);
  child.error = node.error + std::pow(child.triangle[child.n_free][child.n_free], 2);
}

/// Puts first the atoms that cost most to drop, as those children have most below them.
void BranchAndBound::sort_by_cost(Node& node, double* costs) {
  const Index size = node.n_free;
  double inverses[kMostAtoms];
  for (Index j = 0; j < size; ++j) inverses[j] = 1 / node.triangle[j][j];
  // Row j of the inverse triangle, for all j at once: entry k of each is inverse[k][j].
  double inverse[kMostAtoms][kMostAtoms];
  double values[kMostAtoms] = {};
  double variances[kMostAtoms] = {};
  for (Index k = 0; k < size; ++k) {
    double* __restrict own = inverse[k];
    const Index end = padded<double>(k + 1);
    for_each_vector<double>(end, [&](Index at) {
      Vec<double> sum = {};
      for (Index i = at; i < k; ++i) sum -= node.triangle[i][k] * load(&inverse[i][at]);
      store(own + at, sum * inverses[k]);
    });
    own[k] = inverses[k];
    for (Index j = 0; j < end; ++j) {
      values[j] += own[j] * node.triangle[k][size];
      variances[j] += own[j] * own[j];
    }
  }
  for (Index j = 0; j < size; ++j) costs[j] = values[j] * values[j] / variances[j];

  for (Index next = 1; next < size; ++next) {
    for (Index j = next - 1; j >= 0 && costs[j] < costs[j + 1]; --j) {
      std::swap(costs[j], costs[j + 1]);
      std::swap(node.free.at(j), node.free.at(j + 1));
      for (Index i = 0; i <= j + 1; ++i) std::swap(node.triangle[i][j], node.triangle[i][j + 1]);
      rotate(node, j, j);
    }
  }
}

Subset BranchAndBound::fit(Members members) const {
  Subset found;
  const Index size = coordinates_.cols();
  Matrix<double> rows(std::popcount(members), size);
  for (; members != 0; members &= members - 1) {
    std::copy_n(coordinates_[std::countr_zero(members)], size, rows[length(found.code.atoms)]);
    found.code.atoms.push_back(std::countr_zero(members));
  }
  Array<double> values(rows.rows());
  ridge_solve(rows, rows.rows(), coordinates_[size - 1], 0, problem_.precision(), values.data());
  found.code.values.assign(values.data(), values.data() + rows.rows());
  found.squared_error = problem_.squared_error(found.code.atoms, values.data());
  return found;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
