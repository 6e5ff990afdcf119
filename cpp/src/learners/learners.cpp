#include "learners/learners.hpp"

#include "learners/restarts.hpp"
#include "learners/scoring.hpp"
#include "learners/steps.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

template <class T>
std::unique_ptr<Updater<T>> checked_updater(const Learner& learner, const MatrixView<T>& signals,
                                            const MatrixView<bool>& observed, Index n_atoms) {
  auto updater = std::visit([](const auto& options) { return make_updater<T>(options); }, learner);
  const LearnerTraits& traits = updater->traits();
  check_coder(traits.coder, {observed}, signals.rows(), signals.cols(), n_atoms);
  if (traits.batch_size != kAutomatic)
    require_at_least("batch_size", traits.batch_size.value_or(1), 1);
  if (!abilities_of(traits.coder).rebuilds_signals) {
    reject("coder must give codes that rebuild the signals, to learn atoms from; got ",
           name_of(traits.coder));
  }
  if (observed.has_data() && !traits.takes_masks)
    reject("observed is not for ", name_of(learner), ", which cannot use a mask; K-SVD can");
  return updater;
}

/// What a Sums must look like, for one learner and one shape of dictionary.
struct SumsShape {
  Index n_atoms;
  Index n_features;
  bool is_diagonal;

  static void require_values(std::string_view name, std::string_view part,
                             const std::vector<double>& values, Index size) {
    if (length(values) != size)
      reject(name, " has ", values.size(), " values in ", part, "; it must have ", size);
    if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); }))
      reject(name, " has NaN or infinity in ", part, "; values must be finite");
  }

  void check_values(std::string_view name, const Sums& sums) const {
    require_values(name, "code_products", sums.code_products,
                   is_diagonal ? n_atoms : n_atoms * n_atoms);
    require_values(name, "signal_products", sums.signal_products, n_atoms * n_features);
    require_values(name, "candidates", sums.candidates, length(sums.candidate_errors) * n_features);
    require_values(name, "objective and squared_norm", {sums.objective, sums.squared_norm}, 2);
  }

  void check(std::string_view name, const Sums& sums) const {
    check_values(name, sums);
    if (std::ranges::min(sums.outcomes) < 0 || sums.n_samples() == 0)
      reject(name, " counts ", sums.n_samples(),
             " signals in outcomes; it must count at least one");
  }
};

}  // namespace

template <class T>
Fit<T> Learners<T>::learn(const MatrixView<T>& signals, const Learner& learner, Fit<T> fit,
                          const Training<T>& training, Team& team) {
  const auto updater = checked_updater(learner, signals, training.observed, fit.n_atoms);
  const SumsShape shape{fit.n_atoms, signals.cols(), updater->traits().is_clustering};
  if (!fit.sums.code_products.empty() || !fit.sums.signal_products.empty())
    shape.check("the fit's sums", fit.sums);
  if (!fit.sums.usage.empty())
    SumsShape::require_values("the fit's sums", "usage", fit.sums.usage, fit.n_atoms);
  if (training.is_partial && !updater->traits().takes_streams)
    reject("is_partial is not for ", name_of(learner), ", which cannot learn from a stream");

  Training<T> checked = training;
  if (training.remote_sums) {
    checked.remote_sums = [&](const Fit<T>& so_far) {
      Sums sums = training.remote_sums(so_far);
      shape.check("remote_sums", sums);
      return sums;
    };
  }
  const Data<T> data{signals, training.observed};
  const auto run = [&](Fit<T> result, const Training<T>& restart) {
    // An updater keeps state between iterations, so each restart has its own.
    const auto restart_updater =
        checked_updater(learner, signals, training.observed, shape.n_atoms);
    if (!training.remote_sums) restart_updater->attach(data, result, training.start, team);
    alternate(Learning<T>{data, *restart_updater, result, restart, team});
    return result;
  };
  if (!fit.atoms.empty() || training.is_partial) return run(std::move(fit), checked);
  return select_best_restart(checked, std::bind_front(run, fit), [&](const Fit<T>& result) {
    if (training.remote_sums) return checked.remote_sums(result).objective;
    const Atoms<T> atoms(read_finite("atoms", result.view()));
    return -score_signals(data, atoms, updater->traits().coder, team).mean();
  });
}

template <class T>
SampleScores Learners<T>::score_samples(const MatrixView<T>& signals, const Atoms<T>& atoms,
                                        const Coder& coder, const MatrixView<bool>& observed,
                                        Team& team) {
  check_coder(coder, {observed}, signals.rows(), signals.cols(), atoms.n_atoms());
  if (!abilities_of(coder).rebuilds_signals)
    reject("coder must give codes that rebuild the signals, to score them; got ", name_of(coder));
  return score_signals(Data<T>{signals, observed}, atoms, coder, team);
}

template <class T>
Sums Learners<T>::summarise(const MatrixView<T>& signals, const Atoms<T>& atoms,
                            const Learner& learner, Team& team) {
  const auto updater = checked_updater(learner, signals, {}, atoms.n_atoms());
  Sums sums;
  CodedSignals<T> coded;
  add_sums(Pass<T>{{signals, {}}, atoms, true, updater->is_monotone()}, updater->traits(), coded,
           sums, team);
  return sums;
}

template <class T>
std::vector<T> Learners<T>::update_atoms(const MatrixView<T>& atoms, const Sums& sums,
                                         const Learner& learner, Team& team) {
  const auto updater = checked_updater(learner, atoms, {}, atoms.rows());
  SumsShape{atoms.rows(), atoms.cols(), updater->traits().is_clustering}.check_values("sums", sums);
  Matrix<T> updated = given_start(atoms, *updater, 0);
  updater->update(updated, sums, team);
  return flattened(updated);
}

template struct Learners<float>;
template struct Learners<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL
