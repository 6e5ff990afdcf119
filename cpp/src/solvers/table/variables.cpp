#include "solvers/table/variables.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

template <class Part>
double norm_of(const Part& part) {
  return part.size() == 1 ? std::abs(part[0]) : part.matrix().norm();
}

}  // namespace

Variables::Variables(const Samples& samples, const TablePenalty& penalty, Team& team)
    : samples_(samples),
      penalty_(penalty),
      team_(team),
      numbering_(samples),
      loss_(samples),
      ones_(samples.n_rows()),
      scores_(samples.n_outputs(), samples.n_rows()) {
  std::fill_n(ones_.data(), samples.n_rows(), 1);
  double energy = 0;
  for (Index k = 0; k < samples.n_outputs(); ++k)
    energy += samples.target(k).energy(samples.weights.data());
  target_norm_ = std::sqrt(loss_.is_quadratic() ? energy : samples.total_weight);
}

std::vector<Index> Variables::regroup(std::vector<Index> numbers) {
  // In order of their columns' lengths, so that the CPU can foresee where each loop ends.
  const auto key_of = [&](Index number) {
    const Atom feature = penalty_.groups[numbering_.group_of(number)].front();
    return (Index{(*samples_.table)[feature].size} << 32) + number;
  };
  std::ranges::transform(numbers, numbers.begin(), key_of);
  std::ranges::sort(numbers);

  const std::vector<Block> last = std::exchange(blocks_, {});
  const Index last_size = size();
  std::vector<Index> origins;
  features_.clear();
  outputs_.clear();
  auto known = last.begin();
  for (const Index key : numbers) {
    const Index number = key & 0xFFFFFFFF;
    while (known != last.end() && !known->is_intercept() && known->number != number &&
           key_of(known->number) < key)
      ++known;
    const bool is_known = known != last.end() && known->number == number;
    const Index begin = length(features_);
    for (const Atom feature : penalty_.groups[numbering_.group_of(number)]) {
      for (Index k = 0; k < numbering_.n_outputs(); ++k) {
        origins.push_back(is_known ? known->begin + length(features_) - begin : -1);
        features_.push_back(feature);
        outputs_.push_back(static_cast<std::int32_t>(numbering_.first_output_of(number) + k));
      }
    }
    blocks_.push_back({number, begin, length(features_)});
    known += is_known ? 1 : 0;
  }

  table_ = samples_.table->of_columns(features_);
  for (std::int32_t k = 0; samples_.has_intercept && k < samples_.n_outputs(); ++k) {
    blocks_.push_back({-1, size(), size() + 1});
    origins.push_back(last.empty() ? -1 : last_size - samples_.n_outputs() + k);
    table_.append(Column::dense(ones_.data(), samples_.n_rows()));
    features_.push_back(-1);
    outputs_.push_back(k);
  }

  const Values last_norms = std::exchange(norms_, Values(size()));
  for (Index place = 0; place < size(); ++place) {
    norms_[place] = origins[place] >= 0 ? last_norms[origins[place]]
                                        : std::sqrt(table_[place].energy(samples_.weights.data()));
  }
  curvatures_ = norms_.square();
  select(norms_, all_);
  for (Values* array : {&correlations_, &errors_, &allowances_, &is_free_}) array->setZero(size());
  return origins;
}

void Variables::weigh(Strength strength) {
  for (Block& block : blocks_) {
    if (block.is_intercept()) continue;
    const Index group = numbering_.group_of(block.number);
    block.weight = std::min(strength.l1 * penalty_.groups.weights[group], kHuge<double>);
    block.ridge = std::min(strength.l2 * penalty_.ridges[group], kHuge<double>);
    block.is_positive = penalty_.groups.positive;
  }
}

void Variables::renew_curvatures() {
  // Keeps a step finite where all of a column's samples are classified beyond doubt.
  constexpr double kLeastCurvature = 1e-18;
  if (loss_.is_quadratic()) return;
  for (Index place = 0; place < size(); ++place) {
    curvatures_[place] = table_[place].energy(loss_.curvatures(outputs_[place])) +
                         kLeastCurvature * norms_[place] * norms_[place];
  }
}

void Variables::select(const Values& values, Selection& places) const {
  places.resize(samples_.n_outputs());
  for (auto& own : places) own.clear();
  for (std::int32_t place = 0; place < size(); ++place) {
    if (values[place] != 0) places[outputs_[place]].push_back(place);
  }
}

void Variables::combine(const Selection& places, const Values& values, Matrix<double>& scores) {
  checkpoint();
  scores.clear();
  for (Index k = 0; k < length(places); ++k) {
    gathered_.resize(places[k].size());
    std::ranges::transform(places[k], gathered_.begin(), [&](Index at) { return values[at]; });
    table_.add(places[k], gathered_.data(), scores[k], &team_);
  }
}

void Variables::correlate(const Selection& places, const Matrix<double>& scores, Values& out) {
  for (Index k = 0; k < length(places); ++k) {
    gathered_.resize(places[k].size());
    table_.dots(places[k], scores[k], gathered_.data(), &team_);
    for (Index i = 0; i < length(gathered_); ++i) out[places[k][i]] = gathered_[i];
  }
}

void Variables::move_to(const Values& values) {
  select(values, support_);
  combine(support_, values, scores_);
  accept(values);
}

/// The first-order part comes from the correlations, so that nothing large cancels.
bool Variables::try_move(const Values& values) {
  // Where a logistic loss is flat, a step could run so far that the scores lose their digits.
  constexpr double kMostGrowth = 100;
  if (!loss_.is_quadratic() &&
      norm_of(values * norms_) > kMostGrowth * (target_norm_ + norm_of(values_ * norms_)))
    return false;
  select(values, support_);
  combine(support_, values, scores_);
  const double rise = loss_.rise_above_tangent(scores_) + change_in_penalty(values) -
                      (correlations_ * (values - values_)).sum();
  if (!(rise <= noise_ * ((values - values_).abs() * norms_).sum())) return false;
  accept(values);
  return true;
}

void Variables::accept(const Values& values) {
  // A huge fit must not pass its own rounding off as the data's.
  constexpr double kMostCancellation = 1e4;
  values_ = values;
  loss_.move_to(scores_);
  correlate(all_, loss_.residuals(), correlations_);
  const double fit_norm = std::min(norm_of(values_ * norms_), kMostCancellation * target_norm_);
  noise_ = product_rounding<double>(samples_.n_rows()) * (target_norm_ + fit_norm);
}

double Variables::change_in_penalty(const Values& values) const {
  double change = 0;
  for (const Block& block : blocks_) {
    const auto next = block.of(values);
    const auto last = block.of(values_);
    const double sizes = norm_of(next) + norm_of(last);
    if (sizes > 0)
      change += ((next - last) * (next + last)).sum() * (block.weight / sizes + block.ridge / 2);
  }
  return change;
}

Variables::Errors Variables::measure() {
  for (const Block& block : blocks_) measure(block);
  find_allowances();
  if (size() == 0) return {};
  const Values shares = errors_.abs() / allowances_;
  if (std::isnan(shares.sum())) return {kHuge<double>, kHuge<double>};
  return {(shares * is_free_).maxCoeff(), (shares * (1 - is_free_)).maxCoeff()};
}

void Variables::measure(const Block& block) {
  const double size = norm_of(block.of(values_));
  const double slope = block.ridge + (size > 0 ? block.weight / size : 0);
  const bool is_smooth = size > 0 || block.weight == 0;
  for (Index place = block.begin; place < block.end; ++place) {
    const bool is_at_bound = block.is_positive && values_[place] == 0;
    const double error = correlations_[place] - slope * values_[place];
    errors_[place] = is_at_bound ? std::max(error, 0.0) : error;
    is_free_[place] = is_smooth && !is_at_bound && norms_[place] > 0 ? 1 : 0;
  }
  // A block of zeros has its weight to spare.
  if (!is_smooth) block.of(errors_) *= std::max(1 - block.weight / norm_of(block.of(errors_)), 0.0);
}

/// The stopping rule: errors that are small enough for the duality gap to be accepted, by the
/// weight or by the ridge's curvature, or that are only rounding, which no step could remove.
void Variables::find_allowances() {
  // These fractions of the accepted gap leave room for the intercepts' errors.
  constexpr double kWeightFraction = 0.5;
  constexpr double kRidgeFraction = 0.25;
  double ridge_term = 0;
  for (const Block& block : blocks_) {
    if (block.ridge > 0) ridge_term += block.ridge * block.of(values_).square().sum();
  }
  const double ridge_share =
      kRidgeFraction * kDoubleCriterion.get_max_violation(ridge_term) / static_cast<double>(size());
  const double most =
      kWeightFraction * kDoubleCriterion.get_max_violation(kHuge<double>, target_norm_);
  // The intercepts come last, and must be as accurate as any coefficient.
  double least = most;
  for (const Block& block : blocks_) {
    double own = kWeightFraction * kDoubleCriterion.get_max_violation(block.weight);
    if (block.size() > 1) own /= std::sqrt(static_cast<double>(block.size()));
    if (block.ridge > 0) own += std::sqrt(block.ridge * ridge_share);
    for (Index place = block.begin; place < block.end; ++place) {
      const double norm = norms_[place];
      double allowed =
          block.is_intercept() ? least * norm : std::min(most * norm, own + noise_ * norm);
      allowed = std::max(allowed, kHuge<double> / std::numeric_limits<double>::max());
      if (allowed < least * norm && is_free_[place] > 0) least = allowed / norm;
      allowances_[place] = allowed;
    }
  }
}

}  // namespace sparsecode::SPARSECODE_LEVEL
