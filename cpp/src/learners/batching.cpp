#include "learners/batching.hpp"

#include <numbers>

#include "learners/random.hpp"
#include "runtime/check.hpp"

namespace sparsecode {
namespace {

constexpr Index kAutomaticBatchSize = 512;
constexpr Index kMaxAutomaticFullBatchSize = 4 * kAutomaticBatchSize;

/// Returns whether a signal's norm is over 50 times the 90th percentile of the nonzero ones. From
/// about 100 times, such a signal attracts several atoms of a Lasso dictionary in full batches.
template <class T>
bool has_extreme_outlier(const MatrixView<T>& signals) {
  constexpr double kMaxNormRatio = 50;
  std::vector<double> squared_norms;
  std::vector<T> dense_row(signals.is_sparse() ? 0 : signals.cols());
  for (Index row = 0; row < signals.rows(); ++row) {
    check_cancellation_at_row(row, std::ssize(dense_row));
    if (!signals.is_sparse()) signals.read(row, dense_row.data());
    const std::span<const T> values =
        signals.is_sparse() ? signals.nonzeros(row).values : dense_row;
    const double squared_norm = std::inner_product(values.begin(), values.end(), values.begin(),
                                                   0.0, std::plus(), std::multiplies<double>());
    if (squared_norm > 0) squared_norms.push_back(squared_norm);
  }
  if (squared_norms.empty()) return false;
  std::ranges::sort(squared_norms);
  const double percentile = squared_norms[(squared_norms.size() - 1) * 9 / 10];
  return squared_norms.back() > kMaxNormRatio * kMaxNormRatio * percentile;
}

template <class Options, class T>
std::optional<Index> choose_batch_size(const Options& options, std::optional<Index> n_samples,
                                       const MatrixView<T>& signals) {
  if (!options.batch_size) return std::nullopt;
  const bool is_automatic = options.batch_size == kAutomatic;
  const Index batch_size = is_automatic ? kAutomaticBatchSize : *options.batch_size;
  require_at_least("batch_size", batch_size, 1);
  if (!n_samples) return batch_size;

  const bool is_nnls = std::holds_alternative<Nnls>(options.coder);
  if (is_automatic && is_nnls) return std::nullopt;
  if (*n_samples > (is_automatic ? kMaxAutomaticFullBatchSize : batch_size)) return batch_size;
  if (std::is_same_v<Options, DictionaryLearning> && !is_nnls && has_extreme_outlier(signals))
    return std::min(batch_size, *n_samples);
  return std::nullopt;
}

}  // namespace

template <class T>
BatchPlan plan_batches(const Learner& learner, std::optional<Index> n_samples,
                       const MatrixView<T>& signals, const Execution& execution) {
  const Team team(execution);  // Lets the loop over the signals be cancelled.
  const auto get_batch_size = [&](const auto& options) -> std::optional<Index> {
    if constexpr (requires { options.batch_size; }) {
      return choose_batch_size(options, n_samples, signals);
    } else {
      return std::nullopt;
    }
  };
  const std::optional<Index> batch_size = std::visit(get_batch_size, learner);
  const Index batches_per_epoch = batch_size && n_samples ? (*n_samples - 1) / *batch_size + 1 : 1;
  return {batch_size, std::max(kDefaultIterationCount, batches_per_epoch)};
}

template BatchPlan plan_batches(const Learner&, std::optional<Index>, const MatrixView<float>&,
                                const Execution&);
template BatchPlan plan_batches(const Learner&, std::optional<Index>, const MatrixView<double>&,
                                const Execution&);

Learner replace_batch_size(Learner learner, std::optional<Index> batch_size) {
  std::visit(
      [&](auto& options) {
        if constexpr (requires { options.batch_size; }) options.batch_size = batch_size;
      },
      learner);
  return learner;
}

// The stride is the golden section of n_samples, and coprime to it. That spreads each batch evenly
// over the rows, and needs no stored permutation.
std::vector<Index> select_batch_rows(Index n_samples, Index batch_size, Index n_visited,
                                     std::uint64_t seed) {
  require_at_least("n_samples", n_samples, 1);
  require_at_least("batch_size", batch_size, 1);
  require_at_least("n_visited", n_visited, 0);
  auto stride = static_cast<Index>(static_cast<double>(n_samples) / std::numbers::phi);
  while (std::gcd(stride, n_samples) != 1) ++stride;
  std::mt19937_64 random = random_stream(seed, kBatchStage);
  const __int128_t step_count = random_below(random, n_samples) + n_visited;
  std::vector<Index> rows(batch_size, static_cast<Index>(step_count * stride % n_samples));
  for (Index i = 1; i < batch_size; ++i) {
    const Index next = rows[i - 1] + stride;
    rows[i] = next < n_samples ? next : next - n_samples;
  }
  return rows;
}

}  // namespace sparsecode
