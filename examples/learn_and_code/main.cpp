// Learns a dictionary from mixtures of three sine waves, and codes them with it.
#include <cmath>
#include <iostream>
#include <random>
#include <sparsecode/sparsecode.hpp>

int main() try {
  constexpr std::size_t kSamples = 2000;
  constexpr std::size_t kFeatures = 32;
  std::mt19937 random(0);
  std::normal_distribution<float> amplitude;
  std::vector<float> x(kSamples * kFeatures);
  for (std::size_t wave = 0; wave < 3 * kSamples; ++wave) {
    const float size = amplitude(random);
    const float frequency = 0.15F * static_cast<float>(1 + random() % 20);
    for (std::size_t t = 0; t < kFeatures; ++t) {
      x[wave / 3 * kFeatures + t] += size * std::sin(frequency * static_cast<float>(t));
    }
  }

  const sparsecode::MatrixView<float> signals(x.data(), kSamples, kFeatures);
  const sparsecode::Omp coder{.n_nonzero = 3};
  const auto fit =
      sparsecode::learn<float>(signals, sparsecode::Ksvd{coder}, {.n_atoms = 20}, {.n_iter = 30});
  const sparsecode::Dictionary<float> dictionary(fit.view());
  const auto codes = sparsecode::encode(signals, dictionary, coder);

  std::cout << "The error fell from " << fit.history.front() << " to " << fit.history.back()
            << ".\nThe first signal is";
  for (auto i = codes.indptr[0]; i < codes.indptr[1]; ++i) {
    std::cout << std::showpos << ' ' << codes.values[i] << std::noshowpos << " atom "
              << codes.indices[i];
  }
  std::cout << '\n';
  return fit.history.back() < fit.history.front() / 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
