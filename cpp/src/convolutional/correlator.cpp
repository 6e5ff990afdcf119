#include "convolutional/correlator.hpp"

#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

template <class T>
Correlator<T>::Correlator(const Matrix<double>& atoms, Shape shape)
    : shape_(shape), packed_(round_up(atoms.rows(), kAtoms) / kAtoms, kAtoms * shape.size()) {
  for (Index k = 0; k < atoms.rows(); ++k) {
    for (Index tap = 0; tap < shape.size(); ++tap)
      packed_[k / kAtoms][tap * kAtoms + k % kAtoms] = static_cast<T>(atoms[k][tap]);
  }
}

/// With the rows laid end to end, each tap is one offset, whatever the number of axes.
template <class T>
void Correlator<T>::gather(const Patch& patch, const Box& positions, Correlations<T>& out) const {
  const Box box = covered_by(positions, shape_);
  const Shape covered{shape_.n_channels, box.height, box.width};
  out.stride = box.width;
  out.size = (positions.height - 1) * box.width + positions.width;
  out.samples.reserve(covered.size() + (kVectors + 1) * kLanes<T>);
  out.scale = binary_scale(max_magnitude(patch.data(), patch.size()));
  Patch::for_each_row(patch, covered, box.y, box.x, [&](const double* values, Index first) {
    std::transform(
        values, values + box.width, &out.samples[first],
        [factor = 1 / out.scale](double value) { return static_cast<T>(value * factor); });
  });
  std::fill_n(&out.samples[covered.size()], kVectors * kLanes<T>, T{0});
  out.norm = std::sqrt(squared_norm(out.samples.data(), covered.size()));
  out.offsets.clear();
  for (Index channel = 0; channel < shape_.n_channels; ++channel) {
    Box{0, 0, shape_.height, shape_.width}.for_each([&](Index y, Index x) {
      out.offsets.push_back((channel * box.height + y) * box.width + x);
    });
  }
}

template <class T>
void Correlator<T>::apply(const Patch& patch, const Box& positions, Correlations<T>& out) const {
  gather(patch, positions, out);
  out.maps.reserve(packed_.rows() * kAtoms, out.size + kVectors * kLanes<T>);
  for (Index block = 0; block < packed_.rows(); ++block) {
    if (out.size * shape_.size() > (1 << 20)) checkpoint();
    for (Index at = 0; at < out.size; at += kVectors * kLanes<T>) {
      Vec<T> sums[kAtoms][kVectors] = {};
      const T* weights = packed_[block];
      const T* samples = &out.samples[at];
      for (const Index offset : out.offsets) {
        Vec<T> values[kVectors];
        unrolled<kVectors>([&](int v) { values[v] = load(samples + offset + v * kLanes<T>); });
        unrolled<kAtoms>([&](int k) {
          unrolled<kVectors>([&](int v) { sums[k][v] += weights[k] * values[v]; });
        });
        weights += kAtoms;
      }
      unrolled<kAtoms>([&](int k) {
        T* map = out.maps[block * kAtoms + k] + at;
        unrolled<kVectors>([&](int v) { store(map + v * kLanes<T>, sums[k][v]); });
      });
    }
  }
}

template class Correlator<float>;
template class Correlator<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
