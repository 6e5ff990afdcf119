#pragma once

#include "solvers/active_set/working_set.hpp"
#include "solvers/lasso/certificate.hpp"
#include "solvers/lasso/descent.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// When a descent on inner products has done enough.
struct Stopping {
  /// Violations up to this share of their rounding error are left.
  float noise_share = 1;
  /// So are those up to this share of ‖x‖.
  double signal_share = 0;
  /// Newton steps take out the rounding that has built up, until this holds.
  std::optional<LassoCertificate> certificate = std::nullopt;

  /// The descent gives up at this many atoms.
  Index most_atoms = std::numeric_limits<Index>::max();

  static Stopping once(const LassoCertificate& certificate) {
    const auto& [conditions, objective] = certificate.criterion;
    return {.signal_share = objective ? 0 : conditions.value_or(0) / 2, .certificate = certificate};
  }

  /// A violator left inside float's noise would fail the test in double, and most there are real.
  static Stopping for_polishing() { return {.noise_share = 0.125F}; }
};

/// The exact Lasso (descent.hpp) on inner products. Where passes over all atoms are costly, it
/// seeks violators in a working set first.
template <class T>
class GramLasso {
 public:
  explicit GramLasso(const Stopping& stopping) : stopping_(stopping) {}

  /// Starts from the zero code. Both arguments must outlive the solve.
  void start(Problem<T>& problem, const Penalty<T>& penalty) {
    active_.start(problem, penalty);
    has_working_set_ = false;
  }
  /// Follows a change in the penalty's weights, keeping the code and the working set.
  void reweigh();
  Stop descend(Budget& budget);

  [[nodiscard]] GramActiveSet<T>& active() { return active_; }
  /// Of a finished descent that had a certificate to meet.
  [[nodiscard]] const GramConditions<T>& evidence() const { return conditions_; }

  // The steps of descend().
  bool find_violator();
  bool enter_violator();

 private:
  bool find_among_members();
  [[nodiscard]] bool is_pass_costly() const;
  void admit_violators(T least_violation);
  bool is_worth_settling(T noise);

  Stopping stopping_;
  GramActiveSet<T> active_;
  Violator<T> worst_ = {};
  WorkingSet<T> working_set_;
  bool has_working_set_ = false;
  /// Once no member violates by more than this, it is time for another pass over all atoms.
  T least_member_violation_ = 0;
  Index n_steps_ = 0;
  int n_settlings_ = 0;
  GramConditions<T> conditions_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
