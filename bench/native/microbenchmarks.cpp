// Times on one thread, for Gaussian data. `signal` is the time for each one.
#include <benchmark/benchmark.h>

#include <cmath>
#include <random>
#include <sparsecode/sparsecode.hpp>

namespace {

namespace sc = sparsecode;

template <class T>
std::vector<T> gaussian_rows(sc::Index rows, sc::Index cols, unsigned seed = 0) {
  std::mt19937 random(seed);
  std::normal_distribution<T> normal(0, 1 / std::sqrt(static_cast<T>(cols)));
  std::vector<T> values(rows * cols);
  std::ranges::generate(values, [&] { return normal(random); });
  return values;
}

void count_signals(benchmark::State& state, sc::Index count) {
  using benchmark::Counter;
  state.counters["signal"] =
      Counter(static_cast<double>(count), Counter::kIsIterationInvariantRate | Counter::kInvert);
}

template <class T>
void encode(benchmark::State& state, T /*precision*/, const sc::Coder& coder) {
  const sc::Index n_features = state.range(0);
  const sc::Index n_atoms = state.range(1);
  const sc::Index n_signals = state.range(2);
  const std::vector<T> atoms = gaussian_rows<T>(n_atoms, n_features);
  const std::vector<T> signals = gaussian_rows<T>(n_signals, n_features, 1);
  const sc::Dictionary<T> dictionary({atoms.data(), n_atoms, n_features});
  sc::encode({atoms.data(), n_atoms, n_features}, dictionary, coder);  // prepares the Gram matrix
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(sc::encode({signals.data(), n_signals, n_features}, dictionary, coder,
                                        {}, {.n_threads = 1}));
  }
  count_signals(state, n_signals);
}

void learn(benchmark::State& state, const sc::Learner& learner) {
  const sc::Index n_features = state.range(0);
  const sc::Index n_signals = state.range(2);
  const std::vector<float> signals = gaussian_rows<float>(n_signals, n_features);
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(sc::learn<float>({signals.data(), n_signals, n_features}, learner,
                                              {.n_atoms = state.range(1)}, {.n_iter = 1},
                                              {.n_threads = 1}));
  }
  count_signals(state, n_signals);
}

void dense_sift(benchmark::State& state) {
  constexpr sc::Index kSide = 256;
  const std::vector<float> image = gaussian_rows<float>(kSide, kSide);
  std::vector<sc::Index> starts;
  for (sc::Index start = 0; start + 16 <= kSide; start += 8) starts.push_back(start);
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(sc::describe({image.data(), kSide, kSide}, starts, starts, {}));
  }
  count_signals(state, std::ssize(starts) * std::ssize(starts));
}

void shapes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"features", "atoms", "signals"})
      ->Args({64, 256, 1})
      ->Args({64, 256, 4096})
      ->Args({256, 1024, 1024});
}

/// Each axis by factors of two, from 64 features, 256 atoms and 1,024 signals.
void axes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"features", "atoms", "signals"});
  for (sc::Index size = 16; size <= 4096; size *= 2) benchmark->Args({size, 256, 1024});
  for (sc::Index size = 2; size <= 16384; size *= 2) benchmark->Args({64, size, 1024});
  for (sc::Index size = 2; size <= 65536; size *= 2) benchmark->Args({64, 256, size});
}

void groups(benchmark::State& state) {
  sc::GroupLasso coder{.alpha = 0.1};
  for (int atom = 0; atom < state.range(1); ++atom) coder.groups.push_back(atom / 4);
  encode(state, 0.0, coder);
}

void sweep(benchmark::State& state, const sc::Coder& coder) { encode(state, 0.0F, coder); }

// No product reaches this threshold, so it times Eigen's bare product: the floor.
BENCHMARK_CAPTURE(encode, product_float, 0.0F, sc::Threshold{100})->Apply(shapes);
BENCHMARK_CAPTURE(encode, omp_float, 0.0F, sc::Omp{8})->Apply(shapes);
BENCHMARK_CAPTURE(encode, omp_double, 0.0, sc::Omp{8})->Apply(shapes);
BENCHMARK_CAPTURE(encode, lsomp_float, 0.0F, sc::LsOmp{8})->Apply(shapes);
BENCHMARK_CAPTURE(encode, lasso_float, 0.0F, sc::Lasso{0.15})->Apply(shapes);
BENCHMARK_CAPTURE(encode, lasso_double, 0.0, sc::Lasso{0.15})->Apply(shapes);
BENCHMARK_CAPTURE(encode, simplex_double, 0.0, sc::Nnls{true})->Apply(shapes);
BENCHMARK(groups)->Apply(shapes);
BENCHMARK_CAPTURE(encode, llc_float, 0.0F, sc::Llc{})->Apply(shapes);
BENCHMARK_CAPTURE(encode, vq_float, 0.0F, sc::Vq{})->Apply(shapes);
BENCHMARK_CAPTURE(sweep, omp, sc::Omp{8})->Apply(axes);
BENCHMARK_CAPTURE(sweep, lsomp, sc::LsOmp{8})->Apply(axes);
BENCHMARK_CAPTURE(sweep, mp, sc::Mp{8})->Apply(axes);
BENCHMARK_CAPTURE(sweep, lars, sc::Lars{8})->Apply(axes);
BENCHMARK_CAPTURE(sweep, lasso, sc::Lasso{0.25})->Apply(axes);
BENCHMARK_CAPTURE(sweep, llc, sc::Llc{})->Apply(axes);
BENCHMARK_CAPTURE(sweep, vq, sc::Vq{})->Apply(axes);
BENCHMARK_CAPTURE(learn, ksvd, sc::Ksvd{sc::Omp{8}})->Apply(axes);
BENCHMARK_CAPTURE(learn, online, sc::DictionaryLearning{sc::Lasso{0.02}})->Apply(axes);
BENCHMARK_CAPTURE(learn, kmeans, sc::KMeans{})->Apply(axes);
BENCHMARK(dense_sift);

}  // namespace
