#include "solvers/table/scan.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

namespace {

/// A shorter column costs no more to read than to bound.
constexpr Index kLeastScreened = 48;

}  // namespace

Scan::Scan(const Samples& samples, const GroupPenalty& groups, Team& team)
    : samples_(samples),
      groups_(groups),
      team_(team),
      numbering_(samples),
      grain_(round_up(
          1 + (groups.n_groups() << 15) / (samples.table->n_stored() + groups.n_groups()), 4)),
      bounds_(groups.n_groups()),
      residuals_(samples.n_outputs(), samples.n_rows()) {
  const Table& table = *samples.table;
  if (samples.n_outputs() > 1 || table.n_columns() < 2 * table.n_rows() ||
      table.n_rows() < kLeastScreened || 2 * table.n_stored() < table.n_columns() * table.n_rows())
    return;
  norms_.reserve(table.n_columns());
  estimates_.reserve(table.n_columns());
}

std::vector<CandidateBlock> Scan::candidates(const Matrix<double>& residuals, double least_l1) {
  follow(residuals);
  if (norms_.size() > 0 && screen(least_l1)) {
    std::vector<CandidateBlock> all;
    for (Index group = 0; group < groups_.n_groups(); ++group) {
      if (bounds_[group].offset > least_l1 && groups_.weights[group] > 0)
        all.push_back({bounds_[group].offset, group});
    }
    return all;
  }
  std::vector<std::vector<CandidateBlock>> found(groups_.n_groups() / grain_ + 1);
  team_.for_ranges(groups_.n_groups(), grain_, [&](Index begin, Index end, int /*thread*/) {
    std::vector<Index> doubtful(end - begin);
    Index count = 0;
    for (Index group = begin; group < end; ++group) {
      doubtful[count] = group;
      count += bounds_[group].offset + bounds_[group].slope * drift_ < least_l1 ? 0 : 1;
    }
    read(std::span(doubtful).first(count), least_l1, found[begin / grain_]);
  });
  std::vector<CandidateBlock> all;
  for (const auto& some : found) all.insert(all.end(), some.begin(), some.end());
  return all;
}

/// Renews the bounds. If too many stay in doubt, it makes them exact by a pass, and returns true.
bool Scan::screen(double least_l1) {
  const Table& table = *samples_.table;
  const auto bound_all = [&](double error) {
    known_.estimate(table.n_columns(), [&](Index at, Vec<double> estimate) {
      const Vec<double> lead = groups_.positive ? estimate : magnitude(estimate);
      store(&estimates_[at], larger(lead + error * load(&norms_[at]), Vec<double>{}));
    });
    Index n_doubtful = 0;
    for (Index group = 0; group < groups_.n_groups(); ++group) {
      double energy = 0;
      for (const Atom feature : groups_[group]) energy += estimates_[feature] * estimates_[feature];
      bounds_[group] = {std::sqrt(energy) / groups_.weights[group], 0};
      n_doubtful += bounds_[group].offset < least_l1 ? 0 : 1;
    }
    return n_doubtful;
  };
  const bool is_first = known_.is_empty();
  const double outside = known_.project(residuals_[0], table.n_rows());
  if (!is_first && 5 * bound_all(outside) < groups_.n_groups()) return false;

  const std::vector<Atom> all = first_numbers(table.n_columns());
  const Array<double> ones(table.n_rows(), 1);
  known_.extend(
      residuals_[0], table.n_rows(), table.n_columns(), [&](const double* vector, double* out) {
        team_.for_ranges(table.n_columns(), 64, [&](Index begin, Index end, int /*thread*/) {
          table.dots(Support(all).subspan(begin, end - begin), vector, out + begin);
          for (Index j = begin; is_first && j < end; ++j)
            norms_[j] = std::sqrt(table[j].energy(ones.data()));
        });
      });
  bound_all(0);
  return true;
}

void Scan::follow(const Matrix<double>& residuals) {
  Vec<double> most = {};
  for_each_vector<double>(residuals.cols(), [&](Index at) {
    Vec<double> energy = {};
    for (Index k = 0; k < residuals.rows(); ++k) {
      const Vec<double> move = load(residuals[k] + at) - load(residuals_[k] + at);
      energy += move * move;
      store(residuals_[k] + at, load(residuals[k] + at));
    }
    most = larger(energy, most);
  });
  // With room for the rounding of the bounds.
  drift_ = (drift_ + std::sqrt(lane_max(most))) * (1 + 8 * kEpsilon<double>);
}

void Scan::read(std::span<const Index> groups, double least_l1,
                std::vector<CandidateBlock>& found) {
  std::vector<Atom> features;
  features.reserve(groups.size());
  for (const Index group : groups) {
    for (const Atom feature : groups_[group]) features.push_back(feature);
    Bound& bound = bounds_[group];
    if (bound.slope < 0) bound.slope = slope_of(group);
    bound.offset = -bound.slope * drift_;
  }
  std::vector<double> correlations(features.size());
  std::vector<double> energies(features.size());
  const double lowest = groups_.positive ? 0 : std::numeric_limits<double>::lowest();
  for (Index k = 0; k < samples_.n_outputs(); ++k) {
    samples_.table->dots(features, residuals_[k], correlations.data());
    for (Index i = 0; i < length(features); ++i)
      energies[i] += std::pow(larger(correlations[i], lowest), 2);
    if ((k + 1) % numbering_.n_outputs() != 0) continue;
    double* own = energies.data();
    for (const Index group : groups) {
      double energy = 0;
      for (Index i = 0; i < length(groups_[group]); ++i) energy += std::exchange(*own++, 0);
      const double l1 = std::sqrt(energy) / groups_.weights[group];
      Bound& bound = bounds_[group];
      bound.offset = larger(bound.offset, l1 - bound.slope * drift_);
      if (l1 > least_l1 && groups_.weights[group] > 0)
        found.push_back({l1, numbering_.number(group, k)});
    }
  }
}

/// For a dense column the bound would be too loose to be worth a pass. Then it is NaN, which
/// proves nothing.
double Scan::slope_of(Index group) const {
  double sum = 0;
  for (const Atom feature : groups_[group]) {
    const Column& column = (*samples_.table)[feature];
    if (column.is_dense) return std::numeric_limits<double>::quiet_NaN();
    sum += column.factor *
           column.sum_over_nonzeros([](Index, double value) { return std::abs(value); });
  }
  return sum / groups_.weights[group];
}

}  // namespace sparsecode::SPARSECODE_LEVEL
