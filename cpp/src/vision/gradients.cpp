#include <array>
#include <numbers>

#include "vision/vision.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr int kBins = 8;
constexpr int kCells = 4;
constexpr Index kSize = GradientDescriptor::kSize;
using Bins = VectorOf<float, kBins * sizeof(float)>::Type;
using Kind = GradientDescriptor::Kind;

/// The pixels along one side of a patch that a cell draws on, with their triangular weights.
struct CellWeights {
  Index first = 0;
  std::vector<float> weights;
};

std::array<CellWeights, kCells> cell_weights(Index patch_size) {
  const double width = static_cast<double>(patch_size) / kCells;
  std::array<CellWeights, kCells> cells;
  for (int cell = 0; cell < kCells; ++cell) {
    for (Index pixel = 0; pixel < patch_size; ++pixel) {
      const double weight = 1 - std::abs((static_cast<double>(pixel) + 0.5) / width - cell - 0.5);
      if (weight <= 0) continue;
      if (cells[cell].weights.empty()) cells[cell].first = pixel;
      cells[cell].weights.push_back(static_cast<float>(weight));
    }
  }
  return cells;
}

/// Each pixel's gradient, spread over the orientations. Only the latest rows are kept, in cache.
class OrientationRows {
 public:
  OrientationRows(const MatrixView<float>& image, Index n_kept, Kind kind)
      : pixels_(read_finite("image", image)),
        kind_(kind),
        rows_(n_kept, image.cols() * kBins),
        across_(image.cols()),
        down_(image.cols()),
        magnitudes_(image.cols()) {
    const double span = kind == Kind::Sift ? 2 * std::numbers::pi : std::numbers::pi;
    for (int bin = 0; bin < kBins; ++bin) {
      cosines_[bin] = static_cast<float>(std::cos(span * bin / kBins));
      sines_[bin] = static_cast<float>(std::sin(span * bin / kBins));
    }
  }

  void advance_to(Index top) {
    for (next_ = std::max(next_, top); next_ < top + rows_.rows(); ++next_) {
      differentiate(next_);
      spread(rows_[next_ % rows_.rows()]);
    }
  }

  const float* operator[](Index y) const { return rows_[y % rows_.rows()]; }

 private:
  /// Central differences, one-sided at the border, as a unit direction and a magnitude.
  void differentiate(Index y) {
    const Index width = pixels_.cols();
    const Index above = std::max<Index>(y - 1, 0);
    const Index below = std::min(y + 1, pixels_.rows() - 1);
    const float* row = pixels_[y];
    float* across = across_.data();
    for (Index x = 1; x + 1 < width; ++x) across[x] = (row[x + 1] - row[x - 1]) / 2;
    across[0] = row[1] - row[0];
    across[width - 1] = row[width - 1] - row[width - 2];

    const float factor = 1 / static_cast<float>(below - above);
    const float* upper = pixels_[above];
    const float* lower = pixels_[below];
    float* down = down_.data();
    float* magnitudes = magnitudes_.data();
#pragma omp simd
    for (Index x = 0; x < width; ++x) {
      const float vertical = (lower[x] - upper[x]) * factor;
      magnitudes[x] = std::sqrt(across[x] * across[x] + vertical * vertical);
      const float inverse = 1 / (magnitudes[x] + 1e-20F);
      across[x] *= inverse;
      down[x] = vertical * inverse;
    }
  }

  void spread(float* out) const {
    const auto each_pixel = [&, cosines = cosines_, sines = sines_](auto share) {
      for (Index x = 0; x < pixels_.cols(); ++x) {
        const Bins votes = magnitudes_[x] * share(across_[x] * cosines + down_[x] * sines,
                                                  down_[x] * cosines - across_[x] * sines);
        unrolled<kBins>([&](int bin) { out[x * kBins + bin] = votes[bin]; });
      }
    };
    if (kind_ == Kind::Sift) {
      each_pixel([](Bins cosine, Bins /*sine*/) {
        // The floor keeps the ninth power clear of denormal numbers, which are slow.
        cosine = cosine > 0.01F ? cosine : Bins{};
        const Bins cube = cosine * cosine * cosine;
        return cube * cube * cube;
      });
    } else {
      each_pixel([](Bins /*cosine*/, Bins sine) {
        // The arcsine's series is good to 1e-4 within one bin.
        const Bins square = sine * sine;
        const Bins angle = magnitude(sine) * (1 + square * (1.0F / 6 + square * 0.075F));
        return larger(1 - angle * (kBins / std::numbers::pi_v<float>), Bins{});
      });
    }
  }

  Matrix<float> pixels_;
  Kind kind_;
  Bins cosines_ = {};
  Bins sines_ = {};
  Matrix<float> rows_;
  Index next_ = 0;
  Array<float> across_;
  Array<float> down_;
  Array<float> magnitudes_;
};

/// A descriptor weaker than `floor` is only divided by it, so that flat areas stay weak.
void normalise_descriptor(float* values, float floor, bool root) {
  const float norm = std::sqrt(squared_norm(values, kSize));
  float final_norm = norm / floor;
  if (norm >= floor) {
    const Vec<float> ceiling = splat(0.2F * norm);
    for_each_vector<float>(
        kSize, [&](Index at) { store(values + at, smaller(load(values + at), ceiling)); });
    final_norm = 1;
  }
  if (root) {
#pragma omp simd
    for (Index i = 0; i < kSize; ++i) values[i] = std::sqrt(values[i]);
  }
  const float present_norm = std::sqrt(squared_norm(values, kSize));
  scale(values, present_norm > 0 ? final_norm / present_norm : 0, kSize);
}

}  // namespace

Buffer<float> describe_patches(const MatrixView<float>& image, std::span<const Index> tops,
                               std::span<const Index> lefts, const GradientDescriptor& descriptor) {
  const std::array<CellWeights, kCells> cells = cell_weights(descriptor.patch_size);
  const float relative_size = static_cast<float>(descriptor.patch_size) / 16;
  OrientationRows orientations(image, descriptor.patch_size, descriptor.kind);
  Matrix<float> bands(kCells, image.cols() * kBins);
  std::vector<const float*> rows(descriptor.patch_size);
  Buffer<float> descriptors;
  descriptors.resize(tops.size() * lefts.size() * kSize);

  // The weights are separable: sum down the columns once for a whole row of patches, then across.
  float* out = descriptors.data();
  for (const Index top : tops) {
    orientations.advance_to(top);
    for (Index y = 0; y < descriptor.patch_size; ++y) rows[y] = orientations[top + y];
    for (int i = 0; i < kCells; ++i) {
      add_rows(bands.cols(), from_zero<float>(), length(cells[i].weights), cells[i].weights.data(),
               listed(rows.data() + cells[i].first), into(bands[i]));
    }
    for (const Index left : lefts) {
      for (int j = 0; j < kCells; ++j) {
        Bins sums[kCells] = {};
        Index at = (left + cells[j].first) * kBins;
        for (const float weight : cells[j].weights) {
          unrolled<kCells>([&](int i) {
            Bins votes;
            std::memcpy(&votes, bands[i] + at, sizeof votes);
            sums[i] += weight * votes;
          });
          at += kBins;
        }
        unrolled<kCells>([&](int i) {
          std::memcpy(out + Index{i * kCells + j} * kBins, &sums[i], sizeof(Bins));
        });
      }
      normalise_descriptor(out, 0.4F * relative_size * relative_size, descriptor.root);
      out += kSize;
    }
  }
  return descriptors;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
