#include <numeric>

#include "learners/spread_picker.hpp"
#include "learners/steps.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
template <class T>
Matrix<T> start_atoms(const Learning<T>& learning) {
  const auto& [data, updater, fit, training, team] = learning;
  const bool is_euclidean = updater.traits().atoms_are_points;
  const Index n_atoms = fit.n_atoms;
  const Index size = data.signals.cols();
  const std::vector<Index> rows = starting_rows(data.size(), n_atoms, training.seed);
  const Data<T> drawn{data.signals, data.observed, rows};
  std::mt19937_64 random = random_stream(training.seed, kStartStage);
  Matrix<T> atoms(n_atoms, size);
  const Index n_picks = training.start == Start::Noise ? 0 : std::min(n_atoms, drawn.size());

  if (training.start == Start::Spread) {
    const auto pick_from = [&]<class Points>(const Points& points) {
      SpreadPicker<T, Points> picker(points, is_euclidean, random, learning.team);
      for (Index j = 0; j < n_picks; ++j) drawn.read(picker.pick(), atoms[j], nullptr);
    };
    drawn.is_sparse() ? pick_from(SparsePoints<T>(drawn, is_euclidean))
                      : pick_from(DensePoints<T>(drawn, is_euclidean));
  } else {
    std::vector<Index> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    for (Index j = 0; j < n_picks; ++j) {
      std::swap(order[j], order[j + random_below(random, length(order) - j)]);
      drawn.read(order[j], atoms[j], nullptr);
    }
  }
  for (Index j = 0; j < n_atoms; ++j) {
    if (j >= n_picks && is_euclidean)
      drawn.read(random_below(random, drawn.size()), atoms[j], nullptr);
    updater.constrain_or_draw(atoms[j], size, random);
  }
  return atoms;
}

template Matrix<float> start_atoms(const Learning<float>&);
template Matrix<double> start_atoms(const Learning<double>&);

}  // namespace sparsecode::SPARSECODE_LEVEL
