#include "solvers/groups/members.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

void Members::start(std::span<Problem<double>> problems, const GroupPenalty& penalty) {
  problems_ = problems;
  penalty_ = &penalty;
  share_gram_ = whole().signal().observed == nullptr;
  groups_.clear();
  atoms_.clear();
  is_member_.assign(penalty.n_groups(), false);
  if (length(views_) < n_views()) views_.resize(n_views());
  for (View& own : views_) own.n_filled.clear();
  find_norms();
  noise_ = whole().noise(0);
  total_code_norm_ = 0;
}

void Members::find_norms() {
  const Index n_atoms = whole().n_atoms();
  double longest = std::numeric_limits<double>::min();
  for (Index i = 0; i < n_views(); ++i) {
    Array<double>& norms = views_[i].norms;
    norms.reserve(n_atoms);
    for_each_vector<double>(n_atoms, [&, inverses = problems_[i].inverse_norms()](Index at) {
      store(&norms[at], load(inverses + at) > 0 ? 1 / load(inverses + at) : Vec<double>{});
    });
    longest = std::max(longest, max_magnitude(norms.data(), n_atoms));
  }
  for (Index i = 0; i < n_views(); ++i) scale(views_[i].norms.data(), 1 / longest, n_atoms);
  weight_factor_ =
      std::min(1 / longest / whole().signal().scale, std::numeric_limits<double>::max());
  l1_ = std::min(penalty_->l1 * weight_factor_, kHuge<double>);
  l2_ = std::min(penalty_->l2 / longest / longest, kHuge<double>);
}

/// Newton's steps divide by a weight, so none is quite zero.
double Members::weight_of(Index group) const {
  constexpr double kLeastWeight = 1e-60;
  return std::clamp(penalty_->weights[group] * weight_factor_, kLeastWeight, kHuge<double>);
}

bool Members::admit_violators() {
  constexpr Index kLeastAdmitted = 32;
  find_energies();
  violators_.clear();
  for (Index g = 0; g < penalty_->n_groups(); ++g) {
    double energy = 0;
    for (const Atom atom : (*penalty_)[g]) energy += energies_[atom];
    const double squared_weight = weight_of(g) * weight_of(g);
    if (energy > squared_weight && !is_member_[g])
      violators_.emplace_back(-energy / squared_weight, g);
  }
  std::ranges::sort(violators_);
  const Index limit = size() + std::max(kLeastAdmitted, length(code_.atoms));
  for (const auto& [rank, group] : violators_) {
    if (size() < limit) admit(group);
  }
  if (!violators_.empty()) refresh();
  return !violators_.empty();
}

void Members::find_energies() {
  const Index n_atoms = whole().n_atoms();
  for (Array<double>* array : {&energies_, &all_correlations_}) array->reserve(n_atoms);
  energies_.fill(0);
  for (Index i = 0; i < n_signals(); ++i) {
    check_cancellation_at_row(i, n_atoms * (1 + size()));
    write_code(i, code_);
    const double* correlations = problems_[i].signal().correlations;
    if (!code_.atoms.empty()) {
      problems_[i].correlate_residual(code_.atoms, code_.values.data(), all_correlations_.data());
      correlations = all_correlations_.data();
    }
    for_each_vector<double>(n_atoms, [&, norms = view(i).norms.data()](Index at) {
      const Vec<double> own = load(correlations + at);
      const Vec<double> excess =
          ((is_positive() ? own : magnitude(own)) - noise_) * load(norms + at) - l1_;
      store(&energies_[at], load(&energies_[at]) + (excess > 0 ? excess * excess : Vec<double>{}));
    });
  }
}

void Members::admit(Index group) {
  const Support atoms = (*penalty_)[group];
  const Index begin = size();
  check_cancellation_at_row(begin, n_signals() * kLanes<double>);
  is_member_[group] = true;
  atoms_.insert(atoms_.end(), atoms.begin(), atoms.end());
  work_.reserve(std::max(size(), n_signals() * length(atoms)));
  rows_.resize(size());
  for (Matrix<double>* matrix : {&initial_, &values_, &correlations_})
    matrix->reserve(n_signals(), size());
  for (Index i = 0; i < n_signals(); ++i) {
    std::fill(values_[i] + begin, values_[i] + padded<double>(size()), 0.0);
    std::fill(initial_[i] + begin, initial_[i] + padded<double>(size()), 0.0);
    for (Index place = begin; place < size(); ++place)
      initial_[i][place] = problems_[i].signal().correlations[atoms_[place]] * norm(i, place);
  }
  double largest = 0;
  for (Index i = 0; i < n_views(); ++i) {
    views_[i].gram.reserve(size(), size());
    views_[i].n_filled.resize(size());
    largest = std::max(largest, curvature(i, atoms));
  }
  groups_.push_back({begin, size(), weight_of(group), largest + l2_});
}

/// By Gershgorin's theorem.
double Members::curvature(Index signal, Support atoms) {
  const double* norms = view(signal).norms.data();
  if (atoms.size() == 1) return norms[atoms[0]] * norms[atoms[0]];
  double largest = 0;
  for (const Atom atom : atoms) {
    problems_[signal].design().gram_entries(atom, atoms, work_.data());
    double sum = 0;
    for (Index k = 0; k < length(atoms); ++k) sum += std::abs(work_[k]) * norms[atoms[k]];
    largest = std::max(largest, sum * norms[atom]);
  }
  return largest;
}

void Members::extend_row(Index signal, Index place) {
  View& own = views_[share_gram_ ? 0 : signal];
  double* row = own.gram[place];
  const Index first = std::exchange(own.n_filled[place], size());
  if (size() > 256) checkpoint();
  problems_[signal].design().gram_entries(atoms_[place], std::span(atoms_).subspan(first),
                                          row + first);
  const double own_norm = own.norms[atoms_[place]];
  for (Index k = first; k < size(); ++k) row[k] *= own_norm * own.norms[atoms_[k]];
  std::fill(row + size(), row + padded<double>(size()), 0.0);
  if (first <= place) row[place] += l2_;
}

void Members::sweep() {
  for (Index g = 0; g < length(groups_); ++g) {
    check_cancellation_at_row(g, size() * n_signals());
    step(groups_[g]);
  }
}

void Members::step(const Group& group) {
  const Index width = group.end - group.begin;
  const double rate = 1 / group.curvature;
  double energy = 0;
  bool was_zero = true;
  double* moves = work_.data();
  for (Index i = 0; i < n_signals(); ++i, moves += width) {
    const double* values = values_[i] + group.begin;
    const double* correlations = correlations_[i] + group.begin;
    for (Index k = 0; k < width; ++k) {
      moves[k] = soft_threshold(values[k] + rate * correlations[k], rate * l1_, is_positive());
      energy += moves[k] * moves[k];
      was_zero &= values[k] == 0;
    }
  }
  const double threshold = rate * group.weight;
  const bool is_zero = !(energy > threshold * threshold);
  if (is_zero && was_zero) return;

  const double shrink = is_zero ? 0 : 1 - threshold / std::sqrt(energy);
  moves = work_.data();
  for (Index i = 0; i < n_signals(); ++i, moves += width) {
    double* values = values_[i] + group.begin;
    for (Index k = 0; k < width; ++k) {
      const double value = shrink * moves[k];
      moves[k] = value - std::exchange(values[k], value);
      if (i < n_views()) rows_[k] = gram_row(i, group.begin + k);
    }
    subtract_rows(size(), from(correlations_[i]), width, moves, listed(rows_.data()),
                  into(correlations_[i]));
  }
}

void Members::refresh() {
  // A huge code must not pass its own rounding off as the data's.
  constexpr double kMostCancellation = 1e3;
  double energy = 0;
  for (Index i = 0; i < n_signals(); ++i) {
    check_cancellation_at_row(i, size() * size());
    Index count = 0;
    for (Index place = 0; place < size(); ++place) {
      if (values_[i][place] == 0) continue;
      energy += std::pow(values_[i][place] * norm(i, place), 2);
      work_[count] = values_[i][place];
      rows_[count++] = gram_row(i, place);
    }
    subtract_rows(size(), from(initial_[i]), count, work_.data(), listed(rows_.data()),
                  into(correlations_[i]));
  }
  total_code_norm_ = std::sqrt(energy);
  noise_ = whole().noise(std::min(total_code_norm_, kMostCancellation * whole().norm()));
}

/// One rounding error was discounted from each correlation, and the true one may be as large again.
double Members::bound_relative_rounding() const {
  double max_ratio = 0;
  for (Index g = 0; g < penalty_->n_groups(); ++g) {
    const auto size = static_cast<double>(length((*penalty_)[g]));
    max_ratio = larger(size / std::pow(weight_of(g) + l1_, 2), max_ratio);
  }
  return 2 * whole().noise(total_code_norm_) *
         std::sqrt(max_ratio * static_cast<double>(n_signals()));
}

double Members::code_norm(const Group& group) const {
  double energy = 0;
  for (Index i = 0; i < n_signals(); ++i) {
    for (Index place = group.begin; place < group.end; ++place)
      energy += values_[i][place] * values_[i][place];
  }
  return std::sqrt(energy);
}

std::pair<GroupConditions, GroupConditions> Members::measure() const {
  GroupConditions active;
  GroupConditions inactive;
  for (const Group& group : groups_) {
    const double size = code_norm(group);
    const double slope = size != 0 ? group.weight / size : 0;
    double largest = 0;
    double energy = 0;
    for (Index i = 0; i < n_signals(); ++i) {
      for (Index place = group.begin; place < group.end; ++place) {
        const double value = values_[i][place];
        const double correlation = correlations_[i][place];
        const double error =
            std::abs(value != 0 ? correlation - slope * value - std::copysign(l1_, value)
                                : soft_threshold(correlation, l1_, is_positive()));
        const double atom_norm = norm(i, place);
        if (error > largest * atom_norm) largest = error / atom_norm;
        energy += std::pow(larger(0.0, error - noise_ * atom_norm), 2);
      }
    }
    // A group of zeros has its weight to spare.
    const double found = std::sqrt(energy);
    const double excess = size != 0 ? found : larger(0.0, found - group.weight);
    if (size == 0) largest = excess > 0 ? largest * excess / found : 0;
    GroupConditions& worst = size != 0 ? active : inactive;
    worst.error = std::max(worst.error, largest);
    worst.share =
        std::max(worst.share, std::isnan(excess) ? kHuge<double> : excess / (group.weight + l1_));
  }
  return {active, inactive};
}

void Members::write_code(Index signal, Solution& code) const {
  code.clear();
  for (Index place = 0; place < size(); ++place) {
    if (values_[signal][place] == 0) continue;
    code.atoms.push_back(atoms_[place]);
    code.values.push_back(values_[signal][place] * norm(signal, place));
  }
}

}  // namespace sparsecode::SPARSECODE_LEVEL
