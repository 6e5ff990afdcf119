#include "learners/restarts.hpp"
#include "runtime/check.hpp"
#include "sparsecode/learn.hpp"

namespace sparsecode {
namespace {

template <class T>
std::vector<T> centred_columns(const MatrixView<T>& signals) {
  const Index n_samples = signals.rows();
  std::vector<T> row(signals.cols());
  std::vector<T> columns(n_samples * signals.cols());
  for (Index i = 0; i < n_samples; ++i) {
    signals.read(i, row.data());
    require_finite("X", i, row.data(), signals.cols());
    for (Index f = 0; f < signals.cols(); ++f) columns[f * n_samples + i] = row[f];
  }
  for (auto column = columns.begin(); column != columns.end(); column += n_samples) {
    const double mean =
        std::accumulate(column, column + n_samples, 0.0) / static_cast<double>(n_samples);
    std::for_each_n(column, n_samples, [mean](T& value) { value = static_cast<T>(value - mean); });
  }
  return columns;
}

}  // namespace

// Sparse PCA is dictionary learning on the transpose: the features are the signals.
template <class T>
SparseComponents<T> sparse_components(const std::type_identity_t<MatrixView<T>>& features,
                                      double alpha, Fit<T> scores, const Training<T>& training,
                                      const Execution& execution) {
  const DictionaryLearning learner{Lasso{.alpha = alpha}, std::nullopt};
  scores = learn(features, learner, std::move(scores), training, execution);
  Codes<T> loadings = encode(features, Dictionary<T>(scores.view()), learner.coder, {}, execution);
  return {std::move(scores), std::move(loadings)};
}

template <class T>
Codes<T> sparse_pca(const MatrixView<T>& signals, Index n_components, double alpha,
                    const Training<T>& training, const Execution& execution) {
  require_data("X", signals);
  const std::vector<T> columns = centred_columns(signals);
  const MatrixView<T> features(columns.data(), signals.cols(), signals.rows());
  const auto run = [&](const Training<T>& restart) {
    // With dense codes, K-SVD's sweeps turn the atoms towards the principal components.
    const Training<T> warm_up{.n_iter = 10, .seed = restart.seed, .start = Start::Noise};
    Fit<T> start{n_components};
    start.atoms = learn(features, Ksvd{Ridge{1e-3}}, start, warm_up, execution).atoms;
    return sparse_components(features, alpha, std::move(start), restart, execution);
  };
  const auto compute_objective = [&](const SparseComponents<T>& result) {
    return -score_samples(features, Dictionary<T>(result.scores.view()), Lasso{.alpha = alpha}, {},
                          execution)
                .mean();
  };
  return select_best_restart(training, run, compute_objective).loadings;
}

template SparseComponents<float> sparse_components(const MatrixView<float>&, double, Fit<float>,
                                                   const Training<float>&, const Execution&);
template SparseComponents<double> sparse_components(const MatrixView<double>&, double, Fit<double>,
                                                    const Training<double>&, const Execution&);
template Codes<float> sparse_pca(const MatrixView<float>&, Index, double, const Training<float>&,
                                 const Execution&);
template Codes<double> sparse_pca(const MatrixView<double>&, Index, double, const Training<double>&,
                                  const Execution&);

}  // namespace sparsecode
