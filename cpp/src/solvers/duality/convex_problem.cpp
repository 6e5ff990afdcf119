#include "solvers/duality/convex_problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

double RestrictedPoint::compute_block_norm(const PenaltyBlock& block) const {
  const double* first = &values[block.begin];
  return std::sqrt(std::inner_product(first, first + (block.end - block.begin), first, 0.0));
}

double RestrictedPoint::compute_penalty() const {
  double penalty = 0;
  for (const PenaltyBlock& block : blocks) {
    const double norm = compute_block_norm(block);
    penalty += norm * (block.weight + block.ridge * norm / 2);
    for (Index i = block.begin; i < block.end; ++i) penalty += block.l1 * std::abs(values[i]);
  }
  return penalty;
}

LinearFit RestrictedPoint::to_fit(Status status) const {
  LinearFit fit{.status = status};
  for (Index i = 0; i < size(); ++i) {
    if (variables[i].feature < 0) {
      fit.intercepts.push_back(values[i]);
    } else if (values[i] != 0) {
      fit.coefficients.push_back({variables[i].output, variables[i].feature, values[i]});
    }
  }
  return fit;
}

ConvexProblem::ConvexProblem(const Samples& samples, const TablePenalty& penalty,
                             const Matrix<double>* output_weights)
    : samples_(samples),
      penalty_(penalty),
      output_weights_(output_weights),
      numbering_(samples),
      ones_(samples.n_rows()),
      column_norms_(samples.n_features(), -1) {
  std::fill_n(ones_.data(), samples.n_rows(), 1);
  constexpr double kExactFit = Precision::of<double>().tolerance.conditions;
  if (samples.loss == Loss::Squared) {
    for (Index k = 0; k < samples.n_outputs(); ++k) {
      const Column target = samples.target(k);
      target_norm_ += target.energy(get_weights(k));
      negligible_gap_ += std::pow(kExactFit * samples.compute_typical_norm(target), 2);
    }
    target_norm_ = std::sqrt(target_norm_);
    exact_fit_objective_ = negligible_gap_;
  } else {
    target_norm_ = std::sqrt(samples.total_weight);
    negligible_gap_ = kExactFit * samples.total_weight;
    exact_fit_objective_ = Precision::of<double>().tolerance.objective * samples.total_weight;
  }

  // Columns are scaled so that no entry exceeds this.
  constexpr double kMaxEntry = 2;
  for (Index group = 0; group < penalty.groups.n_groups(); ++group) {
    if (penalty.groups.weights[group] == 0) continue;
    const auto size = static_cast<double>(length(penalty.groups[group]) * numbering_.n_outputs());
    max_norm_per_weight_ =
        std::max(max_norm_per_weight_, std::sqrt(size) / penalty.groups.weights[group]);
  }
  max_norm_per_weight_ *= kMaxEntry * std::sqrt(samples.total_weight);
}

RestrictedPoint ConvexProblem::restrict_fit(const LinearFit& fit, Strength strength,
                                            std::span<const Index> block_ids) {
  using Coefficient = LinearFit::Coefficient;
  const auto get_key = [](const auto& entry) { return Index{entry.feature} << 32 | entry.output; };
  std::vector<Coefficient> sorted = fit.coefficients;
  std::ranges::sort(sorted, {}, get_key);

  RestrictedPoint point;
  for (std::int32_t k = 0; samples_.has_intercept && k < samples_.n_outputs(); ++k) {
    point.blocks.push_back({-1, k, k + 1});
    point.variables.push_back({-1, k, std::sqrt(samples_.total_weight)});
    point.values.push_back(fit.intercepts[k]);
  }
  for (const Index id : block_ids) {
    const Index group = numbering_.group_of(id);
    const Index begin = point.size();
    for (const Atom feature : penalty_.groups[group]) {
      double& norm = column_norms_[feature];
      if (norm < 0) norm = std::sqrt((*samples_.table)[feature].energy(samples_.weights.data()));
      for (Index k = 0; norm > 0 && k < numbering_.n_outputs(); ++k) {
        const auto output = static_cast<std::int32_t>(numbering_.first_output_of(id) + k);
        const Index key = get_key(point.variables.emplace_back(Variable{feature, output, norm}));
        const auto match = std::ranges::lower_bound(sorted, key, {}, get_key);
        point.values.push_back(match != sorted.end() && get_key(*match) == key ? match->value : 0);
      }
    }
    if (point.size() == begin) continue;
    point.blocks.push_back({id, begin, point.size(),
                            std::min(strength.l1 * penalty_.groups.weights[group], kHuge<double>),
                            std::min(strength.l2 * penalty_.ridges[group], kHuge<double>),
                            std::min(strength.l1 * penalty_.groups.l1, kHuge<double>),
                            penalty_.groups.positive});
  }
  return point;
}

std::vector<Index> ConvexProblem::list_all_blocks() const {
  std::vector<Index> block_ids(penalty_.groups.n_groups() * numbering_.n_in_group());
  std::iota(block_ids.begin(), block_ids.end(), 0);
  return block_ids;
}

Column ConvexProblem::get_column(const Variable& variable) const {
  return variable.feature < 0 ? Column::dense(ones_.data(), samples_.n_rows())
                              : (*samples_.table)[variable.feature];
}

}  // namespace sparsecode::SPARSECODE_LEVEL
