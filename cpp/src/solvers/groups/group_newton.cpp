#include "solvers/groups/group_newton.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

void GroupNewton::descend(Members& members, const GroupCertificate& certificate, Budget& budget) {
  constexpr int kMaxSteps = 20;
  members_ = &members;
  const Index n_systems = shares_system() ? 1 : members.n_signals();
  if (length(systems_) < n_systems) systems_.resize(n_systems);
  for (Array<double>* array : {&ridges_, &signs_, &work_, &alignments_})
    array->reserve(members.size());
  etas_.clear();
  for (const Group& group : members.groups())
    etas_.push_back(members.code_norm(group) / group.weight);
  sizes_ = next_sizes_ = std::vector<double>(etas_.size(), 1);

  remember();
  int n_steps = 0;
  for (bool has_moved = try_step(0); has_moved && budget.spend(); has_moved = step()) {
    const auto [active, inactive] = members.measure();
    if (active.to_bounds(members.whole().norm()).satisfies(certificate.criterion) ||
        inactive.share > active.share || ++n_steps > kMaxSteps)
      return;
  }
}

/// At the optimum, each group's correlation has the norm of its weight. The inverse of that norm is
/// nearly linear in η, so Newton's method on it, as for a secular equation, goes farther.
bool GroupNewton::step() {
  constexpr int kMaxHalvings = 30;
  remember();
  find_hessian();
  if (find_direction(true) && try_step(1)) return true;
  if (!find_direction(false)) return false;
  for (int halving = 0; halving < kMaxHalvings; ++halving) {
    if (try_step(std::ldexp(1, -halving))) return true;
  }
  return false;
}

/// False unless the cost falls that way.
bool GroupNewton::find_direction(bool is_secular) {
  const std::span<const Group> groups = members_->groups();
  const auto correlation = [&](Index g) { return sizes_[g] / last_.etas[g]; };
  const auto slope = [&](Index g) {
    return (correlation(g) - groups[g].weight) * (1 + groups[g].weight / correlation(g)) / 2;
  };
  gradient_.resize(groups.size());
  ones_.assign(groups.size(), 1);
  for (const Index g : active_)
    gradient_[g] = is_secular ? correlation(g) * (correlation(g) / groups[g].weight - 1) : slope(g);
  hessian_system_.factor(active_,
                         [&](Index g) { return [row = hessian_[g]](Index h) { return row[h]; }; });
  next_sizes_ = sizes_;
  hessian_system_.step_within_signs(gradient_.data(), ones_.data(), next_sizes_.data());

  double fall = 0;
  for (const Index g : active_) fall += slope(g) * (next_sizes_[g] - sizes_[g]);
  return fall >= 0;
}

/// Goes back if the cost has risen.
bool GroupNewton::try_step(double share) {
  for (Index g = 0; g < length(etas_); ++g)
    etas_[g] = sizes_[g] > 0 ? last_.etas[g] * (1 - share + share * next_sizes_[g] / sizes_[g]) : 0;
  regress();
  if (has_descended()) return true;
  for (Index i = 0; i < members_->n_signals(); ++i)
    std::copy_n(last_.values[i], members_->size(), members_->values()[i]);
  members_->refresh();
  return false;
}

/// Moves each code to the ridge regression for etas_, as far as its signs allow.
void GroupNewton::regress() {
  Members& members = *members_;
  bool has_dropped = false;
  for (Index g = 0; g < length(etas_); ++g) {
    const Group& group = members.groups()[g];
    const bool is_kept = etas_[g] > 1 / kHuge<double>;
    std::fill(&ridges_[group.begin], &ridges_[group.begin] + (group.end - group.begin),
              is_kept ? 1 / etas_[g] : 0);
    if (is_kept || last_.etas[g] == 0) continue;
    has_dropped = true;
    etas_[g] = 0;
    for (Index i = 0; i < members.n_signals(); ++i)
      std::fill(members.values()[i] + group.begin, members.values()[i] + group.end, 0.0);
  }
  if (has_dropped) members.refresh();

  for (Index i = 0; i < members.n_signals(); ++i) {
    check_cancellation_at_row(i, members.size() * members.size());
    NewtonSystem& system = systems_[shares_system() ? 0 : i];
    if (i == 0 || !shares_system()) {
      list_support(i);
      system.factor(support_, [&](Index place) {
        return [place, row = members.gram_row(i, place), ridge = ridges_[place]](Index other) {
          return other == place ? row[other] + ridge : row[other];
        };
      });
    }
    double* values = members.values()[i];
    for (const Index place : support_)
      work_[place] = members.correlations()[i][place] - ridges_[place] * values[place] -
                     members.l1() * signs_[place];
    system.step_within_signs(work_.data(), signs_.data(), values);
  }
  members.refresh();
}

/// The atoms that have a value or would take one, in the groups that are kept.
void GroupNewton::list_support(Index signal) {
  Members& members = *members_;
  support_.clear();
  for (Index place = 0; place < members.size(); ++place) {
    if (ridges_[place] == 0 || members.norm(signal, place) == 0) continue;
    double lead = members.values()[signal][place];
    if (lead == 0)
      lead = soft_threshold(members.correlations()[signal][place], members.l1(),
                            members.is_positive());
    if (holds_signs() && lead == 0) continue;
    support_.push_back(place);
    signs_[place] = holds_signs() ? std::copysign(1.0, lead) : 0;
  }
}

/// With Λ the ridges and u the directions, entry (g, h) is u_gᵀ·Λ·(G + Λ)⁻¹·G·u_h, summed over the
/// signals. In that form it cancels for neither large η nor small.
void GroupNewton::find_hessian() {
  Members& members = *members_;
  const Index n_groups = length(etas_);
  directions_.reserve(members.n_signals(), members.size());
  hessian_.reserve(n_groups, n_groups);
  rows_.resize(members.size());
  active_.clear();
  for (Index g = 0; g < n_groups; ++g) {
    const Group& group = members.groups()[g];
    sizes_[g] = members.code_norm(group);
    if (sizes_[g] > 0) active_.push_back(g);
    const double inverse = sizes_[g] > 0 ? 1 / sizes_[g] : 0;
    for (Index i = 0; i < members.n_signals(); ++i) {
      for (Index place = group.begin; place < group.end; ++place)
        directions_[i][place] = members.values()[i][place] * inverse;
    }
  }
  for (const Index g : active_) {
    if (members.size() > 64) checkpoint();
    std::fill_n(hessian_[g], n_groups, 0.0);
    for (Index i = 0; i < (shares_system() ? 1 : members.n_signals()); ++i) add_to_hessian(i, g);
    // Rounding can leave nothing of a group that the others span.
    hessian_[g][g] = std::max(hessian_[g][g], kEpsilon<double> * kEpsilon<double> / etas_[g]);
  }
}

/// One signal's part of a group's row or, if they share their system, that of all.
void GroupNewton::add_to_hessian(Index signal, Index group) {
  Members& members = *members_;
  const auto [begin, end, weight, curvature] = members.groups()[group];
  const double* alignments = directions_[signal];
  if (shares_system()) {
    std::copy_n(members.gram_row(0, begin), members.size(), work_.data());
    weights_.resize(members.n_signals());
    for (Index i = 0; i < members.n_signals(); ++i) weights_[i] = directions_[i][begin];
    add_rows(members.size(), from_zero<double>(), members.n_signals(), weights_.data(),
             rows_of(directions_), into(alignments_.data()));
    alignments = alignments_.data();
  } else {
    for (Index place = begin; place < end; ++place)
      rows_[place - begin] = members.gram_row(signal, place);
    add_rows(members.size(), from_zero<double>(), end - begin, directions_[signal] + begin,
             listed(rows_.data()), into(work_.data()));
  }
  systems_[signal].solve(work_.data());
  for (const Index other : active_) {
    if (other > group) break;
    const Group& own = members.groups()[other];
    double sum = 0;
    for (Index place = own.begin; place < own.end; ++place) sum += alignments[place] * work_[place];
    hessian_[group][other] += sum * ridges_[own.begin];
  }
}

void GroupNewton::remember() {
  Members& members = *members_;
  last_.etas = etas_;
  last_.penalty = penalty();
  for (Matrix<double>* matrix : {&last_.values, &last_.correlations})
    matrix->reserve(members.n_signals(), members.size());
  for (Index i = 0; i < members.n_signals(); ++i) {
    std::copy_n(members.values()[i], members.size(), last_.values[i]);
    std::copy_n(members.correlations()[i], members.size(), last_.correlations[i]);
  }
}

double GroupNewton::penalty() const {
  double total = 0;
  for (Index g = 0; g < length(etas_); ++g) {
    if (etas_[g] == 0) continue;
    const Group& group = members_->groups()[g];
    total += (std::pow(members_->code_norm(group), 2) / etas_[g] +
              group.weight * (group.weight * etas_[g])) /
             2;
  }
  for (Index i = 0; members_->l1() > 0 && i < members_->n_signals(); ++i) {
    for (Index place = 0; place < members_->size(); ++place)
      total += members_->l1() * std::abs(members_->values()[i][place]);
  }
  return total;
}

/// The change in the error is the move times the mean of the correlations, with no ‖x‖² to cancel.
bool GroupNewton::has_descended() const {
  double rise = penalty() - last_.penalty;
  double rounding = 64 * kEpsilon<double> * last_.penalty;
  for (Index i = 0; i < members_->n_signals(); ++i) {
    for (Index place = 0; place < members_->size(); ++place) {
      const double move = members_->values()[i][place] - last_.values[i][place];
      rise -= move * (members_->correlations()[i][place] + last_.correlations[i][place]) / 2;
      rounding += std::abs(move) * members_->norm(i, place) * members_->noise();
    }
  }
  return rise <= rounding;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
