// Convolutional learning, as an updater in the learners' loop.
#include "convolutional/coding/coders.hpp"
#include "convolutional/convolutional.hpp"
#include "convolutional/learning/filter_update.hpp"
#include "learners/steps.hpp"
#include "linalg/input.hpp"
#include "linalg/select.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {
namespace {

class ShiftUpdater final : public Updater<double> {
 public:
  ShiftUpdater(const Recordings& recordings, const Coder& coder, const Training<double>& training)
      : Updater({.coder = coder, .extrapolates = true}),
        recordings_(recordings),
        shape_(recordings.layout().atom()),
        training_(training) {}

  void accumulate(const Pass<double>& pass, Sums& sums, Team& team) override {
    sums = code_and_sum(recordings_, pass.atoms.given(), traits().coder, codes_, team);
  }

  void update(Matrix<double>& atoms, const Sums& sums, Team& /*team*/) override {
    update_filters(atoms, shape_, sums);
  }

  void make_feasible(double* atom, Index size) const override { normalize(atom, size); }

  [[nodiscard]] std::vector<double> usage(const Sums& sums, Index n_atoms) const override {
    const LagShape shape(shape_);
    std::vector<double> usage(n_atoms);
    for (Index k = 0; k < n_atoms; ++k)
      usage[k] = sums.code_products[k * (n_atoms + 1) * shape.lags.size() + shape.offset(0, 0)];
    return usage;
  }

  std::optional<std::vector<Index>> rearrange(Matrix<double>& atoms, const Sums& sums, Index n_done,
                                              Team& team) override {
    // The last iterations are left to settle what these moves disturb.
    constexpr Index kQuietIterations = 3;
    constexpr Index kShakePeriod = 4;
    std::vector<Index> changed;
    if (n_done + kQuietIterations > training_.n_iter) return changed;
    const std::vector<double> uses = usage(sums, atoms.rows());
    changed = replace(
        atoms,
        useless(atoms, uses, n_done % kShakePeriod == 0 && 2 * n_done <= training_.n_iter, team),
        sums, team);
    for (Index k = 0; k < atoms.rows(); ++k) {
      if (std::isnormal(uses[k]) && std::ranges::count(changed, k) == 0 &&
          recentre(atoms[k], shape_, &sums.signal_products[k * with_margins(shape_).size()],
                   uses[k]))
        changed.push_back(k);
    }
    for (auto& cell : codes_)
      std::erase_if(
          cell, [&](const Activation& own) { return std::ranges::count(changed, own.atom) > 0; });
    return changed;
  }

 private:
  /// Those that are unused, or a shifted copy of one that is used more. With `also_weak`, so is one
  /// that adds far less than the rest: often two atoms share a waveform, while another has none.
  std::vector<Index> useless(const Matrix<double>& atoms, const std::vector<double>& uses,
                             bool also_weak, Team& team) const {
    constexpr double kCopy = 0.97;
    constexpr double kShareOfMedian = 0.2;
    const Filters filters(atoms, shape_, team);
    const Index n_lags = filters.lag_shape().lags.size();
    std::vector<Index> found;
    std::vector<double> worths;
    for (Atom k = 0; k < atoms.rows(); ++k) {
      double coherence = 0;
      for (Atom other = 0; other < atoms.rows(); ++other) {
        if (std::pair(uses[other], other) <= std::pair(uses[k], k)) continue;
        for (const double overlap : std::span(filters.overlaps(k) + other * n_lags, n_lags))
          coherence = std::max(coherence, std::abs(overlap));
      }
      if (uses[k] == 0 || coherence > kCopy) found.push_back(k);
      worths.push_back(uses[k] * (1 - coherence * coherence));
    }
    const auto weakest = std::ranges::min_element(worths);
    if (also_weak && found.empty() && *weakest < kShareOfMedian * quantile(worths, 0.5))
      found.push_back(weakest - worths.begin());
    return found;
  }

  /// By typical windows of the residual, for as many as there are.
  std::vector<Index> replace(Matrix<double>& atoms, std::vector<Index> chosen, const Sums& sums,
                             Team& team) const {
    if (chosen.empty()) return chosen;
    const Matrix<double> windows = read_finite(
        "candidates",
        MatrixView<double>(sums.candidates.data(), sums.candidate_errors.size(), atoms.cols()));
    TypicalWindows typical(windows, atoms, atoms.rows(), shape_, team);
    std::erase_if(chosen, [&](Index k) {
      const double* window = typical.pick();
      if (window != nullptr) std::copy_n(window, atoms.cols(), atoms[k]);
      return window == nullptr;
    });
    return chosen;
  }

  const Recordings& recordings_;
  Shape shape_;
  const Training<double>& training_;
  CodeCells codes_;
};

void require_shape(const Sums& sums, Index n_atoms, Shape atom) {
  if (length(sums.code_products) != n_atoms * n_atoms * LagShape(atom).lags.size() ||
      length(sums.signal_products) != n_atoms * with_margins(atom).size() ||
      length(sums.candidates) != length(sums.candidate_errors) * atom.size() ||
      sums.n_samples() < 1)
    reject("remote_sums must return what summarise gives for these atoms");
}

}  // namespace

Fit<double> learn(const Stack& signals, Shape atom, const Coder& coder, Fit<double> fit,
                  const Training<double>& training, Team& team) {
  check_shift_coder(coder, fit.n_atoms);
  const Recordings recordings(signals, atom, team);
  std::mt19937_64 random = random_stream(training.seed, kSamplingStage);
  const Matrix<double> windows =
      draw_loud(sample_windows(recordings, team), std::max<Index>(256, 4 * fit.n_atoms), random);
  if (fit.atoms.empty() && training.start == Start::Spread) {
    // The loop draws noise for any atom that stays zero.
    fit.atoms.resize(fit.n_atoms * atom.size());
    TypicalWindows typical(windows, windows, 0, atom, team);
    for (Index k = 0; k < fit.n_atoms; ++k) {
      if (const double* window = typical.pick())
        std::copy_n(window, atom.size(), &fit.atoms[k * atom.size()]);
    }
  }

  Training<double> checked = training;
  if (training.remote_sums) {
    checked.remote_sums = [&](const Fit<double>& so_far) {
      Sums sums = training.remote_sums(so_far);
      require_shape(sums, so_far.n_atoms, atom);
      return sums;
    };
  }
  ShiftUpdater updater(recordings, coder, training);
  alternate(Learning<double>{{windows.view(), {}}, updater, fit, checked, team});
  return fit;
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
