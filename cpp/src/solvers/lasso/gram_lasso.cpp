#include "solvers/lasso/gram_lasso.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
void GramLasso<T>::reweigh() {
  active_.reweigh();
  // Past this many for each active atom, most members are stale, and a working set starts afresh.
  constexpr Index kMostMembers = 4;
  has_working_set_ = has_working_set_ && working_set_.size() < kMostMembers * (active_.size() + 32);
  if (!has_working_set_) return;
  working_set_.reweigh();
  least_member_violation_ = active_.problem().noise(active_.code_norm());
}

template <class T>
Stop GramLasso<T>::descend(Budget& budget) {
  n_steps_ = n_settlings_ = 0;
  return enter_violators(*this, budget);
}

template <class T>
[[gnu::always_inline]] inline bool GramLasso<T>::find_violator() {
  if (has_working_set_ && find_among_members()) return true;
  const Problem<T>& problem = active_.problem();
  for (;; active_.settle()) {
    worst_ = active_.correlate();
    const T noise = problem.noise(active_.code_norm());
    const T least_violation = std::max(stopping_.noise_share * noise,
                                       static_cast<T>(stopping_.signal_share) * problem.norm());
    if (worst_.violation > least_violation) {
      if (has_working_set_ || is_pass_costly()) admit_violators(least_violation);
      return true;
    }
    if (!is_worth_settling(noise)) return false;
  }
}

template <class T>
[[gnu::always_inline]] inline bool GramLasso<T>::enter_violator() {
  return ++n_steps_ <= active_.step_limit() && active_.size() < stopping_.most_atoms &&
         active_.enter(worst_.atom, worst_.correlation);
}

template <class T>
[[gnu::always_inline]] inline bool GramLasso<T>::find_among_members() {
  worst_ = working_set_.worst_violator(active_);
  // An active atom can be the worst only by rounding.
  return worst_.violation > least_member_violation_ && active_.can_enter(worst_.atom);
}

/// Whether a pass over all atoms now costs more than keeping a working set.
template <class T>
bool GramLasso<T>::is_pass_costly() const {
  // In vectors read: for one Gram row, and for a whole pass.
  constexpr Index kShortRow = 32;
  constexpr Index kCheapPass = 1200;
  const Index n_vectors = padded<T>(active_.problem().n_atoms()) / kLanes<T>;
  return !active_.problem().design().has_gram() ||
         (n_vectors > kShortRow && n_vectors * (active_.size() + 4) > kCheapPass);
}

template <class T>
void GramLasso<T>::admit_violators(T least_violation) {
  if (!std::exchange(has_working_set_, true)) {
    working_set_.start(active_.problem(), active_.penalty());
    for (const Atom atom : active_.atoms()) working_set_.admit(atom);
  }
  working_set_.admit(worst_.atom);
  const T worst_outside = working_set_.admit_violators(active_.correlations(), least_violation);
  // A member that enters with a smaller violation than this share of that mostly leaves again.
  constexpr float kOutsiderShare = 0.25F;
  least_member_violation_ = std::max(least_violation, kOutsiderShare * worst_outside);
}

/// With no violator left: whether the code falls short by an error that Newton steps can remove.
template <class T>
bool GramLasso<T>::is_worth_settling(T noise) {
  constexpr int kMaxSettlings = 3;
  if (!stopping_.certificate) return false;
  const T error = std::max(active_.stationarity_error(), worst_.violation) + noise;
  conditions_ = {&active_, error, worst_.violation};
  return !(error < 2 * noise) && !stopping_.certificate->holds(active_.problem(), conditions_) &&
         ++n_settlings_ <= kMaxSettlings;
}

template class GramLasso<float>;
template class GramLasso<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL
