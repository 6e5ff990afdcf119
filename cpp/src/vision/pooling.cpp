// Pooling for the codes that are too dense to store: each tile of the product is used in cache.
#include "linalg/select.hpp"
#include "vision/vision.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr Index kBlock = 32;

/// Calls `visit(i, signal, products)` for each of `count` signals, which `read(i, out)` gives.
template <class Read, class Visit>
void for_each_product(Index count, const Atoms<float>& atoms, const Read& read,
                      const Visit& visit) {
  const PackedRows<float>& packed = atoms.packed();
  Matrix<float> signals(kBlock, atoms.n_features());
  Matrix<float> products;
  Array<float> scratch;
  for (Index begin = 0; begin < count; begin += kBlock) {
    const Index size = std::min(kBlock, count - begin);
    for (Index i = 0; i < size; ++i) {
      read(begin + i, signals[i]);
      require_finite_row("descriptors", begin + i, signals[i], signals.cols());
    }
    packed.multiply(signals, size, products, scratch);
    for (Index i = 0; i < size; ++i) visit(begin + i, signals[i], products[i]);
  }
}

/// Splits a pyramid into the levels that descriptors are pooled into, and those whose cells are
/// unions of the last level's, which are pooled from that afterwards.
class Nesting {
 public:
  Nesting(const Cells& cells, Index n_descriptors) : cells_(cells) {
    const Index last = cells.n_levels - 1;
    std::vector<Index> level_of(cells.n_cells, -1);
    bool is_shared = false;
    for (Index at = 0; at < length(cells.indices); ++at)
      is_shared |= !settle(level_of[cells.indices[at]], at % cells.n_levels);
    for (Index level = 0; level <= last; ++level) {
      std::vector<Index> parents(cells.n_cells, -1);
      bool is_nested = level < last && !is_shared;
      for (Index i = 0; i < n_descriptors && is_nested; ++i)
        is_nested = settle(parents[cell(i, last)], cell(i, level));
      is_nested ? parents_.push_back(std::move(parents)) : direct_.push_back(level);
    }
  }

  template <class Visit>
  void for_each_direct_cell(Index descriptor, Visit visit) const {
    for (const Index level : direct_) visit(cell(descriptor, level));
  }

  /// Calls `merge(parent's row, child's row)`, where each cell has `n_rows` rows of `pooled`.
  template <class Merge>
  void fill_parents(Matrix<float>& pooled, Index n_rows, Merge merge) const {
    for (const std::vector<Index>& parents : parents_) {
      for (Index child = 0; child < cells_.n_cells; ++child) {
        for (Index row = 0; row < n_rows && parents[child] >= 0; ++row)
          merge(pooled[parents[child] * n_rows + row], pooled[child * n_rows + row]);
      }
    }
  }

 private:
  /// Sets an entry, and returns whether it was unset or the same.
  static bool settle(Index& entry, Index value) {
    const Index earlier = std::exchange(entry, value);
    return earlier < 0 || earlier == value;
  }

  [[nodiscard]] Index cell(Index descriptor, Index level) const {
    return cells_.indices[descriptor * cells_.n_levels + level];
  }

  Cells cells_;
  std::vector<Index> direct_;
  std::vector<std::vector<Index>> parents_;
};

/// `add(pooled, part)` takes in how far a product passes the threshold, which may be negative.
template <class Add>
std::vector<float> pool_signs(const MatrixView<float>& descriptors, const Atoms<float>& atoms,
                              float threshold, const Cells& cells, Add add) {
  const Nesting nesting(cells, descriptors.rows());
  Matrix<float> pooled(2 * cells.n_cells, atoms.n_atoms());
  const auto read = [&](Index i, float* out) { descriptors.read(i, out); };
  for_each_product(descriptors.rows(), atoms, read,
                   [&](Index i, const float*, const float* products) {
                     nesting.for_each_direct_cell(i, [&](Index cell) {
                       float* positive = pooled[2 * cell];
                       float* negative = pooled[2 * cell + 1];
                       for_each_vector<float>(atoms.n_atoms(), [=](Index at) {
                         const Vec<float> product = load(products + at);
                         store(positive + at, add(load(positive + at), product - threshold));
                         store(negative + at, add(load(negative + at), -threshold - product));
                       });
                     });
                   });
  nesting.fill_parents(pooled, 2, [&](float* parent, const float* child) {
    for_each_vector<float>(atoms.n_atoms(), [=](Index at) {
      store(parent + at, add(load(parent + at), load(child + at)));
    });
  });
  return flattened(pooled);
}

}  // namespace

std::vector<float> pool_soft_threshold(const MatrixView<float>& descriptors,
                                       const Atoms<float>& atoms, double alpha, const Cells& cells,
                                       Pooling pooling) {
  const auto threshold = static_cast<float>(alpha);
  return pooling == Pooling::Max
             ? pool_signs(descriptors, atoms, threshold, cells,
                          [](Vec<float> most, Vec<float> part) { return larger(most, part); })
             : pool_signs(descriptors, atoms, threshold, cells,
                          [](Vec<float> sum, Vec<float> part) {
                            return sum + larger(part, Vec<float>{});
                          });
}

std::vector<float> sum_moments(const MatrixView<float>& descriptors, const Atoms<float>& components,
                               Index n_best, const Cells& cells) {
  constexpr float kNegligibleShare = 1e-4F;
  const Index size = descriptors.cols();
  const Index n_components = components.n_atoms();
  Matrix<float> sums(cells.n_cells * n_components, components.n_features());
  const Nesting nesting(cells, descriptors.rows());
  std::vector<std::pair<float, Index>> best;
  Array<float> scratch;

  const auto read = [&](Index i, float* out) {
    descriptors.read(i, out + size);
    std::transform(out + size, out + 2 * size, out, [](float x) { return x * x; });
    out[2 * size] = 1;
  };
  for_each_product(
      descriptors.rows(), components, read, [&](Index i, const float* moments, float* scores) {
        std::fill(scores + n_components, scores + padded<float>(n_components), -kHuge<float>);
        const float top = floor_of_largest<float>(n_components, 1, from(scores));
        const float floor =
            std::max(top + std::log(kNegligibleShare),
                     floor_of_largest<float>(n_components, n_best, from(scores), scratch));
        const auto is_likely = [&](Index at) { return load(scores + at) >= floor; };
        best.clear();
        for_each_where<float>(n_components, is_likely,
                              [&](Index k) { best.emplace_back(top - scores[k], k); });
        if (length(best) > n_best) {
          std::ranges::nth_element(best, best.begin() + n_best);
          best.resize(n_best);
        }
        float total = 0;
        for (auto& [share, k] : best) total += share = std::exp(-share);
        nesting.for_each_direct_cell(i, [&](Index cell) {
          for (const auto& [share, k] : best)
            add_scaled(sums[cell * n_components + k], share / total, moments, sums.cols());
        });
      });
  nesting.fill_parents(sums, n_components, [&](float* parent, const float* child) {
    add_scaled(parent, 1.0F, child, sums.cols());
  });
  return flattened(sums);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
