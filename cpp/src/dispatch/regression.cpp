#include "dispatch/engine.hpp"
#include "runtime/check.hpp"

namespace sparsecode {
namespace {

MatrixView<double> one_row(std::span<const double> signal, const Dictionary<double>& dictionary) {
  MatrixView<double> row(signal.data(), 1, signal.size());
  require_signals(row, dictionary.n_features());
  return row;
}

template <class T>
void require_one_each(std::string_view name, std::span<const T> values, Index count,
                      std::string_view things) {
  if (!values.empty() && std::ssize(values) != count) {
    reject(name, " has ", values.size(), " values; it must have one for each of the ", count, " ",
           things);
  }
}

}  // namespace

Path exact_path(std::span<const double> signal, const Dictionary<double>& dictionary, PathKind kind,
                const Execution& execution) {
  Team team(execution);
  return level().paths.follow(one_row(signal, dictionary), dictionary.prepared(), kind, team);
}

Codes<double> grid_path(std::span<const double> signal, const Dictionary<double>& dictionary,
                        std::span<const double> alphas, std::span<const double> l2s,
                        const Execution& execution) {
  if (alphas.size() != l2s.size())
    reject("alphas has ", alphas.size(), " values and l2s has ", l2s.size(), "; they must pair up");
  for (const double alpha : alphas) require_non_negative("alphas", alpha);
  for (const double l2 : l2s) require_non_negative("l2s", l2);
  Team team(execution);
  return level().paths.solve_grid(one_row(signal, dictionary), dictionary.prepared(), alphas, l2s,
                                  team);
}

std::unique_ptr<Regression> Regression::of(const RegressionData& data,
                                           const RegressionOptions& options,
                                           const Execution& execution) {
  const Index n_samples = data.is_transposed ? data.X.cols() : data.X.rows();
  const Index n_features = data.is_transposed ? data.X.rows() : data.X.cols();
  constexpr Index kMost = std::numeric_limits<std::int32_t>::max();
  if (std::min(n_samples, n_features) < 1 || std::max(n_samples, n_features) > kMost) {
    reject("X has shape (", n_samples, ", ", n_features,
           "); it must have at least one sample and one feature, and at most ", kMost);
  }
  require_data("X", data.X);
  require_data("y", data.y);
  if (data.y.rows() != n_samples || (options.loss == Loss::Logistic && data.y.cols() != 1)) {
    reject("y has shape (", data.y.rows(), ", ", data.y.cols(), "); it must have one ",
           options.loss == Loss::Logistic ? "class" : "row", " for each of the ", n_samples,
           " samples");
  }
  require_one_each("weights", data.weights, n_samples, "samples");
  require_one_each("penalty_weights", options.penalty_weights, n_features, "features");
  require_one_each("feature_groups", options.feature_groups, n_features, "features");
  for (const double weight : data.weights) require_non_negative("weights", weight);
  for (const double weight : options.penalty_weights) {
    if (!(weight >= 0))
      reject("penalty_weights must be non-negative, or infinite to exclude a feature, got ",
             weight);
  }
  if (!data.weights.empty() && std::ranges::max(data.weights) == 0) reject("weights are all zero");
  Team team(execution);
  return level().paths.regression(data, options, team);
}

}  // namespace sparsecode
