// The one loop behind every learner: code, update the atoms, replace the useless ones.
#include "learners/steps.hpp"
#include "learners/usage.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Online, the objective is judged by its mean over this many batches.
constexpr Index kWindow = 100;
/// Weak atoms are moved this often. They need the iterations between to prove themselves.
constexpr Index kShakePeriod = 5;

template <class T>
class Alternation : Learning<T> {
 public:
  explicit Alternation(const Learning<T>& learning)
      : Learning<T>(learning),
        objective_(objective_of(traits().coder)),
        is_online_(learning.is_online()),
        schedule_(make_schedule(learning)),
        atoms_(first_atoms(learning)) {}

  void run() {
    const Index n_iter = training.is_partial ? length(fit.history) + 1 : training.n_iter;
    resume_trial();
    for (bool goes_on = true; goes_on && length(fit.history) < n_iter;) {
      checkpoint();
      team.begin_stage(length(fit.history), n_iter);
      iterate();
      fit.has_settled = !training.is_partial && has_settled();
      if (training.callback) publish();
      if (!is_online_) require_some_code(coded_in_call_);
      goes_on = (!training.callback || training.callback(fit)) && !fit.has_settled;
    }
    // A stream may well have a batch with nothing in it.
    require_some_code(training.is_partial ? fit.sums : coded_in_call_);
    if (best_ && measure(atoms_) <= fit.least_cost) best_.reset();
    publish();
  }

 private:
  using Learning<T>::updater, Learning<T>::fit, Learning<T>::training, Learning<T>::team;

  void iterate() {
    Sums sums = extrapolates() ? code_ahead() : schedule_->code_next(atoms_);
    checkpoint();
    record(sums);
    is_online_ ? updater.update_online(atoms_, sums, team) : updater.update(atoms_, sums, team);
    checkpoint();
    if (this->judges_atoms_after(sums.n_samples())) replace_useless_atoms(sums);
    // Such a learner replaces only atoms that do nothing, so its newest need no trial.
    if (updater.is_monotone()) best_.reset();
    keep(std::move(sums));
  }

  [[nodiscard]] const LearnerTraits& traits() const { return updater.traits(); }

  [[nodiscard]] bool extrapolates() const { return traits().extrapolates && !is_online_; }

  /// Goes on past the last update, by a share of its move that grows for as long as the objective
  /// falls (Ang and Gillis, 2019). If it would rise, the update is taken as it was.
  Sums code_ahead() {
    constexpr double kFirstMomentum = 0.5;
    constexpr double kGrowth = 1.1;
    constexpr double kCut = 1.5;
    const std::vector<T> previous = std::exchange(fit.previous_atoms, flattened(atoms_));
    if (previous.empty() || fit.history.empty()) {
      fit.momentum = kFirstMomentum;
      return schedule_->code_next(atoms_);
    }
    Matrix<T> ahead =
        read_finite("previous_atoms", MatrixView<T>(previous.data(), atoms_.rows(), atoms_.cols()));
    const auto momentum = static_cast<T>(fit.momentum);
    for (Index j = 0; j < ahead.rows(); ++j) {
      scale(ahead[j], -momentum, ahead.cols());
      add_scaled(ahead[j], 1 + momentum, atoms_[j], ahead.cols());
      updater.make_feasible(ahead[j], ahead.cols());
    }
    Sums sums = schedule_->code_next(ahead);
    if (sums.objective / static_cast<double>(sums.n_samples()) > fit.history.back()) {
      fit.momentum /= kCut;
      return schedule_->code_next(atoms_);
    }
    fit.momentum = std::min(fit.momentum * kGrowth, 1.0);
    atoms_ = std::move(ahead);
    return sums;
  }

  Matrix<T> first_atoms(const Learning<T>& learning) const {
    if (fit.atoms.empty()) return start_atoms(learning);
    return fit.history.empty() ? given_start(fit.view(), updater, training.seed)
                               : read_finite("init", fit.view());
  }

  /// Notes how the present atoms did, and keeps them if they are the best so far.
  void record(const Sums& sums) {
    const auto n_samples = static_cast<double>(sums.n_samples());
    fit.history.push_back(sums.objective / n_samples);
    fit.sparsity.push_back(static_cast<double>(sums.n_nonzero) / n_samples);
    if (is_online_ || (best_ && !(cost_of(sums) <= fit.least_cost))) return;
    best_ = atoms_.copy();
    fit.least_cost = cost_of(sums);
  }

  void replace_useless_atoms(Sums& sums) {
    const Index n_done = length(fit.history);
    if (const auto changed = updater.rearrange(atoms_, sums, n_done, team)) {
      for (const Index atom : *changed) forget(sums, atom);
      return;
    }
    std::mt19937_64 random = random_stream(training.seed, n_done - 1);
    const bool also_weak = traits().moves_weak_atoms && n_done % kShakePeriod == kShakePeriod / 2;
    std::vector<double> usage = updater.usage(sums, fit.n_atoms);
    if (is_online_) usage = without_traces(std::move(usage));
    for (const Index atom : replace_useless(atoms_, usage, sums, updater, also_weak, random, team))
      forget(sums, atom);
  }

  void forget(Sums& sums, Index atom) const {
    fit.previous_atoms.clear();
    if (!sums.usage.empty()) sums.usage[atom] = 0;
    if (!traits().takes_streams) return;
    const Index n_atoms = fit.n_atoms;
    std::fill_n(&sums.signal_products[atom * atoms_.cols()], atoms_.cols(), 0.0);
    if (traits().is_clustering) {
      sums.code_products[atom] = 0;
      return;
    }
    for (Index j = 0; j < n_atoms; ++j)
      sums.code_products[atom * n_atoms + j] = sums.code_products[j * n_atoms + atom] = 0;
  }

  /// The fit adds up the counts, and has the latest products if a stream could go on from them.
  void keep(Sums sums) {
    coded_in_call_.add(
        {.squared_norm = sums.squared_norm, .n_nonzero = sums.n_nonzero, .outcomes = sums.outcomes},
        fit.n_atoms);
    sums.candidates.clear();
    sums.candidate_errors.clear();
    fit.sums.code_products = fit.sums.signal_products = fit.sums.usage = {};
    if (!traits().takes_streams) sums.code_products = sums.signal_products = {};
    sums.add(fit.sums, fit.n_atoms);
    fit.sums = std::move(sums);
  }

  /// A trial goes on only if the best atoms cost what they did. Otherwise the data, the coder or
  /// those atoms have changed, and learning starts from them.
  void resume_trial() {
    const std::vector<T> trial = std::exchange(fit.trial_atoms, {});
    if (trial.empty() || is_online_ || measure(atoms_) != fit.least_cost) return;
    best_ = std::exchange(
        atoms_,
        read_finite("trial_atoms", MatrixView<T>(trial.data(), atoms_.rows(), atoms_.cols())));
  }

  /// What atoms are compared by. A bound holds the error steady while the codes get shorter, so
  /// under one, each non-zero costs as much as the error allowed.
  [[nodiscard]] double cost_of(const Sums& sums) const {
    const auto n_samples = static_cast<double>(sums.n_samples());
    const std::optional<double> bound = objective_.max_squared_error;
    const double price = bound ? std::max(*bound, kEpsilon<T> * sums.squared_norm / n_samples) : 0;
    return (sums.objective + price / 2 * static_cast<double>(sums.n_nonzero)) / n_samples;
  }

  double measure(const Matrix<T>& atoms) { return cost_of(schedule_->code_next(atoms)); }

  [[nodiscard]] bool has_settled() const {
    // A step that overshoots can gain next to nothing, long before the end.
    const Index window = is_online_ ? kWindow : extrapolates() ? 2 : 1;
    const Index count = length(fit.history);
    if (training.tol == 0 || count < 2 * window || count % window != 0) return false;
    const auto change = [window](const std::vector<double>& values) {
      const double recent = std::reduce(values.end() - window, values.end());
      const double earlier = std::reduce(values.end() - 2 * window, values.end() - window);
      return earlier > 0 ? std::abs(recent - earlier) / earlier : recent;
    };
    return change(fit.history) <= training.tol &&
           (objective_.prices_sparsity || change(fit.sparsity) <= training.tol);
  }

  void require_some_code(const Sums& sums) const {
    if (sums.n_nonzero > 0 || sums.n_samples() == 0) return;
    if (sums.squared_norm == 0) reject("X is all zeros, so there is nothing to learn");
    if (!objective_.penalty && !objective_.max_squared_error) {
      reject(
          "every code was empty, so nothing was learnt: no atom lowers the error of any row of X ",
          "under ", name_of(traits().coder),
          ", as when X is negative and codes and atoms must not be");
    }
    std::ostringstream option;
    if (const auto& [name, value] = objective_.strength; !name.empty())
      option << ", " << name << " = " << value << ",";
    reject("every code was empty, so nothing was learnt: ", name_of(traits().coder), "'s penalty",
           option.str(), " is too large for the scale of X, whose rows have a root-mean-square ",
           "norm of ", std::sqrt(sums.squared_norm / static_cast<double>(sums.n_samples())));
  }

  void publish() {
    fit.atoms = flattened(best_ ? *best_ : atoms_);
    fit.trial_atoms = best_ ? flattened(atoms_) : std::vector<T>();
  }

  Objective objective_;
  bool is_online_;
  std::unique_ptr<Schedule<T>> schedule_;
  Matrix<T> atoms_;
  /// The atoms of least cost so far, while atoms_ are on trial against them.
  std::optional<Matrix<T>> best_;
  Sums coded_in_call_;
};

}  // namespace

template <class T>
void alternate(const Learning<T>& learning) {
  Alternation<T>(learning).run();
}

template void alternate(const Learning<float>&);
template void alternate(const Learning<double>&);

}  // namespace sparsecode::SPARSECODE_LEVEL
