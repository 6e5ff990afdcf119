#include "dispatch/engine.hpp"
#include "dispatch/fit_checks.hpp"
#include "learners/batching.hpp"

namespace sparsecode {

template <class T>
Fit<T> learn(const std::type_identity_t<MatrixView<T>>& signals, const Learner& learner, Fit<T> fit,
             const Training<T>& training, const Execution& execution) {
  require_data("X", signals);
  require_at_least("the number of samples in X", signals.rows(), 1);
  require_fit(fit, training, signals.cols());
  const bool has_all_signals = !training.is_partial && !training.remote_sums;
  const BatchPlan plan = plan_batches(
      learner, has_all_signals ? std::optional(signals.rows()) : std::nullopt, signals, execution);
  Team team(execution);
  return engine<T>().learn(signals, replace_batch_size(learner, plan.batch_size), std::move(fit),
                           resolve_iteration_count(training, plan), team);
}

template <class T>
SampleScores score_samples(const std::type_identity_t<MatrixView<T>>& signals,
                           const Dictionary<T>& dictionary, const Coder& coder,
                           const MatrixView<bool>& observed, const Execution& execution) {
  require_signals(signals, dictionary.n_features());
  Team team(execution);
  return engine<T>().score_samples(signals, dictionary.prepared(), coder, observed, team);
}

template <class T>
Sums summarise(const std::type_identity_t<MatrixView<T>>& signals, const Dictionary<T>& dictionary,
               const Learner& learner, const Execution& execution) {
  require_signals(signals, dictionary.n_features());
  Team team(execution);
  return engine<T>().summarise(signals, dictionary.prepared(), learner, team);
}

template <class T>
std::vector<T> update_atoms(const MatrixView<T>& atoms, const Sums& sums, const Learner& learner,
                            const Execution& execution) {
  require_data("atoms", atoms);
  require_at_least("the number of atoms", atoms.rows(), 1);
  Team team(execution);
  return engine<T>().update_atoms(atoms, sums, learner, team);
}

template Fit<float> learn(const MatrixView<float>&, const Learner&, Fit<float>,
                          const Training<float>&, const Execution&);
template Fit<double> learn(const MatrixView<double>&, const Learner&, Fit<double>,
                           const Training<double>&, const Execution&);
template SampleScores score_samples(const MatrixView<float>&, const Dictionary<float>&,
                                    const Coder&, const MatrixView<bool>&, const Execution&);
template SampleScores score_samples(const MatrixView<double>&, const Dictionary<double>&,
                                    const Coder&, const MatrixView<bool>&, const Execution&);
template Sums summarise(const MatrixView<float>&, const Dictionary<float>&, const Learner&,
                        const Execution&);
template Sums summarise(const MatrixView<double>&, const Dictionary<double>&, const Learner&,
                        const Execution&);
template std::vector<float> update_atoms(const MatrixView<float>&, const Sums&, const Learner&,
                                         const Execution&);
template std::vector<double> update_atoms(const MatrixView<double>&, const Sums&, const Learner&,
                                          const Execution&);

}  // namespace sparsecode
