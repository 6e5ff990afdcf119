#include "convolutional/filters.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

Matrix<double> read_atoms(const Stack& atoms) {
  const auto [n_channels, height, width] = atoms.shape;
  Matrix<double> rows(atoms.n_items, atoms.shape.size());
  for (Index k = 0; k < atoms.n_items; ++k) {
    for (Index row = 0; row < n_channels * height; ++row)
      atoms.read(k, row / height, row % height, 0, width, rows[k] + row * width);
    if (!all_finite(rows[k], rows.cols()))
      reject("D contains NaN or infinity in atom ", k, "; values must be finite");
  }
  return rows;
}

Filters::Filters(const Matrix<double>& atoms, Shape shape, Team& team)
    : shape_(shape),
      lag_shape_(shape),
      unit_(atoms),
      correlator_(unit_.rows(), shape),
      padded_(n_atoms(), shape.n_channels * shape.height * padded<double>(shape.width)),
      overlaps_(n_atoms(), n_atoms() * lag_shape_.lags.size(), {}) {
  const Box lags = lag_shape_.lags;
  const Index grain = 1 + (1 << 20) / (n_atoms() * lags.size() * shape.size());
  team.for_ranges(n_atoms(), grain, [&](Index begin, Index end, int /*thread*/) {
    Patch patch;
    Correlations<double> found;
    for (Index k = begin; k < end; ++k) {
      for (Index row = 0; row < shape.n_channels * shape.height; ++row)
        std::copy_n(unit_[k] + row * shape.width, shape.width,
                    padded_[k] + row * padded<double>(shape.width));
      patch.surround(unit_[k], shape, lags);
      correlator_.apply(patch, lags, found);
      double* out = overlaps_[k];
      for (Index other = 0; other < n_atoms(); ++other) {
        Box{0, 0, lags.height, lags.width}.for_each([&](Index y, Index x) {
          *out++ = found.scale * found.maps[other][y * found.stride + x];
        });
      }
    }
  });
}

/// Calls `visit(taps, offset)`, with the vector's place in the patch.
template <class Visit>
void Filters::for_each_vector_of(const Activation& at, const Patch& patch, Visit visit) const {
  const double* taps = padded_[at.atom];
  const Index width = padded<double>(shape_.width);
  const Index stride = patch.box().width;
  for (Index channel = 0; channel < shape_.n_channels; ++channel) {
    Index first = patch.offset(channel, at.y, at.x);
    for (Index row = shape_.height; row > 0; --row, taps += width, first += stride)
      for_each_vector<double>(width, [&](Index x) { visit(load(taps + x), first + x); });
  }
}

double Filters::dot(const Activation& at, const Patch& patch, const double* values) const {
  Vec<double> sum = {};
  Vec<double> other = {};
  for_each_vector_of(at, patch, [&](Vec<double> taps, Index offset) {
    sum = std::exchange(other, sum + taps * load(values + offset));
  });
  return lane_sum(sum + other);
}

double Filters::compute_gain(const Activation& at, const Patch& patch) const {
  if (!patch.has_mask()) return 1;
  Vec<double> sum = {};
  for_each_vector_of(at, patch, [&](Vec<double> taps, Index offset) {
    sum += taps * taps * load(patch.mask() + offset);
  });
  return get_gain(lane_sum(sum));
}

void Filters::add(const Activation& at, double multiple, const Patch& patch, double* values) const {
  for_each_vector_of(at, patch, [=](Vec<double> taps, Index offset) {
    store(values + offset, load(values + offset) + multiple * taps);
  });
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
