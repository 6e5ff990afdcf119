#include "solvers/table/table_solver.hpp"

#include <map>

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// A step along a path that keeps this share of the penalty is short: the last fit foretells the
/// next one's support.
constexpr double kShortStep = 0.8;

double size_of(Strength strength) { return strength.l1 > 0 ? strength.l1 : strength.l2; }

}  // namespace

TableSolver::TableSolver(const Samples& samples, const TablePenalty& penalty,
                         const LinearFit& start, Team& team)
    : samples_(samples),
      penalty_(penalty),
      numbering_(samples),
      scan_(samples, penalty.groups, team),
      variables_(samples, penalty, team),
      sweep_(variables_),
      newton_(variables_),
      is_member_(penalty.groups.n_groups() * numbering_.n_in_group()) {
  start_from(start);
}

void TableSolver::start_from(const LinearFit& start) {
  std::map<std::pair<Index, Atom>, double> given;
  std::vector<bool> is_given(samples_.n_features());
  for (const auto& [output, feature, value] : start.coefficients) {
    given[{output, feature}] = value;
    is_given[feature] = true;
  }
  const auto intercepts = start.intercepts.empty() ? null_intercepts(samples_) : start.intercepts;
  for (Index k = 0; k < length(intercepts); ++k) given[{k, -1}] = intercepts[k];

  std::vector<Index> numbers;
  for (Index group = 0; group < penalty_.groups.n_groups(); ++group) {
    if (penalty_.groups.weights[group] > 0 &&
        std::ranges::none_of(penalty_.groups[group], [&](Atom j) { return is_given[j]; }))
      continue;
    for (Index k = 0; k < numbering_.n_in_group(); ++k)
      numbers.push_back(numbering_.number(group, k));
  }
  for (const Index number : numbers) is_member_[number] = true;
  Values values = regroup(std::move(numbers));
  for (Index place = 0; place < values.size(); ++place)
    values[place] = given[{variables_.output(place), variables_.feature(place)}];
  variables_.move_to((variables_.norms() > 0).select(values, 0));
}

LinearFit TableSolver::solve(Strength strength) {
  bool is_rough = !(size_of(strength) >= kShortStep * size_of(strength_) && size_of(strength_) > 0);
  head_for(strength);
  for (;;) {
    if (descend(is_rough) && !is_rough) polish();
    if (!has_candidates_) find_candidates(kShortStep * strength.l1);
    std::vector<Index> numbers;
    for (const Variables::Block& block : variables_.blocks()) {
      if (!block.is_intercept()) numbers.push_back(block.number);
    }
    const Index n_members = length(numbers);
    const Index n_admitted = admit(strength.l1, numbers);
    if (n_admitted == 0 && !is_rough) return get_fit();
    // While blocks keep coming, the support is not worth its digits.
    is_rough = 20 * n_admitted > n_members;
    if (n_admitted > 0) variables_.move_to(regroup(std::move(numbers)));
  }
}

double TableSolver::largest_l1() {
  variables_.weigh({kHuge<double>, 0});
  descend(false);
  find_candidates(0);
  return candidates_.empty() ? 0 : std::ranges::max(candidates_, {}, &CandidateBlock::l1).l1;
}

/// Chooses the working set by the strong rule (Tibshirani and others, 2012), and moves along the
/// line through the last two solutions.
void TableSolver::head_for(Strength strength) {
  const double step = size_of(strength_) - size_of(strength);
  const double last_step = size_of(earlier_strength_) - size_of(strength_);
  earlier_strength_ = std::exchange(strength_, strength);

  for (const Variables::Block& block : variables_.blocks()) {
    if (!block.is_intercept()) is_member_[block.number] = false;
  }
  std::vector<Index> numbers = blocks_in_use();
  for (const Index number : numbers) is_member_[number] = true;
  admit(strength.l1 - std::abs(earlier_strength_.l1 - strength.l1), numbers);
  Values values = regroup(std::move(numbers));
  const Values earlier = std::exchange(earlier_values_, values);
  if (step > 0 && last_step > 0) {
    // A squared loss's path is straight in alpha, and a logistic one's nearly so in its logarithm.
    const double stretch =
        variables_.loss().is_quadratic() ? 1 : size_of(earlier_strength_) / size_of(strength);
    const double reach = stretch * step / last_step;
    values += std::min(reach, 1.0) * (values - earlier);
    for (const Variables::Block& block : variables_.blocks()) {
      auto own = block.of(values);
      if (!block.is_intercept() && (own * block.of(earlier_values_)).sum() <= 0) own = 0;
      if (block.is_positive) own = own.max(0.0);
    }
  }
  variables_.move_to(values);
  has_candidates_ = false;
}

/// Optimises the working set, or if rough, only by a digit. False if rounding stops it.
bool TableSolver::descend(bool is_rough) {
  using Step = TruncatedNewton::Step;
  constexpr Index kHastyRounds = 12;
  // Far more than a solve takes, unless it is going in circles.
  const Index max_rounds = 300 + 4 * std::min<Index>(variables_.size(), 1000);
  Variables::Errors errors = variables_.measure();
  const double goal = is_rough ? std::max(1.0, errors.worst() / 10) : 1;
  // The share of its errors that a Newton step may leave. It falls while the support holds.
  const double first_forcing = is_rough ? 0.1 : 0.003;
  double forcing = first_forcing;
  Step last = Step::Whole;
  bool has_swept = false;
  for (Index round = 0; errors.worst() > goal; ++round, errors = variables_.measure()) {
    if (round == max_rounds) return false;
    has_candidates_ = false;
    // Blocks that a Newton step drops could come straight back, so in the end it must go on alone.
    const bool has_settled =
        last == Step::Whole || (last == Step::Projected && round < kHastyRounds);
    const bool is_support_wrong = errors.held > std::max(goal, 0.3 * errors.free);
    has_swept = round == 0 || errors.free <= goal || last == Step::Failed ||
                (is_support_wrong && has_settled && !has_swept);
    if (has_swept) {
      if (!sweep_.step() && last == Step::Failed) return false;
      if (last == Step::Failed) last = Step::Whole;
      forcing = first_forcing;
    } else {
      last = newton_.step(std::max(goal / 2, forcing * errors.free));
      if (last == Step::Whole) forcing *= forcing;
    }
  }
  return true;
}

/// On a small working set, a few more digits cost next to nothing, and equivalent problems then
/// agree in all that a user would compare.
void TableSolver::polish() {
  constexpr Index kSmall = Index{1} << 13;
  constexpr double kShareLeft = 1e-3;
  if (variables_.size() * samples_.n_rows() > kSmall || variables_.measure().free <= kShareLeft)
    return;
  has_candidates_ = false;
  newton_.step(kShareLeft);
  descend(false);
}

void TableSolver::find_candidates(double least_l1) {
  candidates_ = scan_.candidates(variables_.loss().residuals(), least_l1);
  has_candidates_ = true;
}

/// Adds the best candidates above a line that are no members, and returns how many.
Index TableSolver::admit(double least_l1, std::vector<Index>& numbers) {
  constexpr Index kLeastAdmitted = 64;
  std::vector<CandidateBlock> chosen;
  std::ranges::copy_if(candidates_, std::back_inserter(chosen),
                       [&](const CandidateBlock& candidate) {
                         return candidate.l1 >= least_l1 && !is_member_[candidate.block];
                       });
  const Index most = std::max(kLeastAdmitted, length(blocks_in_use()));
  if (strength_.l1 > 0 && length(chosen) > most) {
    std::ranges::nth_element(chosen, chosen.begin() + most, {}, [](const CandidateBlock& own) {
      return std::pair(-own.l1, own.block);
    });
    chosen.resize(most);
  }
  for (const CandidateBlock& candidate : chosen) {
    is_member_[candidate.block] = true;
    numbers.push_back(candidate.block);
  }
  return length(chosen);
}

/// Returns the values in their new places.
Values TableSolver::regroup(std::vector<Index> numbers) {
  const std::vector<Index> origins = variables_.regroup(std::move(numbers));
  variables_.weigh(strength_);
  newton_.renumber(origins);
  const auto carried = [&](const Values& last) -> Values {
    return Values::NullaryExpr(length(origins),
                               [&](Index i) { return origins[i] >= 0 ? last[origins[i]] : 0; });
  };
  earlier_values_ = carried(earlier_values_);
  return carried(variables_.values());
}

/// Those that are not zero, or have no penalty.
std::vector<Index> TableSolver::blocks_in_use() const {
  std::vector<Index> numbers;
  for (const Variables::Block& block : variables_.blocks()) {
    if (!block.is_intercept() && ((block.of(variables_.values()) != 0).any() ||
                                  penalty_.groups.weights[numbering_.group_of(block.number)] == 0))
      numbers.push_back(block.number);
  }
  return numbers;
}

std::vector<Index> TableSolver::list_near_active_blocks(double relative_slack) const {
  std::vector<Index> block_ids = blocks_in_use();
  for (const CandidateBlock& candidate : candidates_) {
    if (candidate.l1 >= (1 - relative_slack) * strength_.l1) block_ids.push_back(candidate.block);
  }
  std::ranges::sort(block_ids);
  block_ids.erase(std::ranges::unique(block_ids).begin(), block_ids.end());
  return block_ids;
}

LinearFit TableSolver::get_fit() const {
  LinearFit found{.status = Status::Unverified};
  for (Index place = 0; place < variables_.size(); ++place) {
    const double value = variables_.values()[place];
    if (variables_.feature(place) < 0) {
      found.intercepts.push_back(value);
    } else if (value != 0) {
      found.coefficients.push_back({variables_.output(place), variables_.feature(place), value});
    }
  }
  return found;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
