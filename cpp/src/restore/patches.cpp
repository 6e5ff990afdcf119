#include "coders/coders.hpp"
#include "restore/overlay.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr Index kPatchRowsABand = 16;
/// A patch that knows less than this share of its pixels would only invent the rest.
constexpr float kLeastKnown = 0.1F;

/// One row of patches at a time, made ready for coding.
template <class T>
struct PatchRow {
  PatchRow(Index count, Index size)
      : values(count, size), known(count, size), means(count), counts(count) {}

  void cut(const Matrix<T>& plane, const Matrix<T>& mask, Index top, std::span<const Index> lefts,
           Index patch_size) {
    const Index size = values.cols();
    for (Index i = 0; i < length(lefts); ++i) {
      copy_patch(plane, top, lefts[i], patch_size, values[i]);
      copy_patch(mask, top, lefts[i], patch_size, known[i]);
      counts[i] = squared_norm(known[i], size);
      means[i] = dot(values[i], known[i], size) / std::max(counts[i], T{1});
      add_scaled(values[i], -means[i], known[i], size);
      scale(values[i], is_usable(i) ? 1 / std::sqrt(counts[i]) : 0, size);
    }
  }

  [[nodiscard]] T share_known(Index i) const { return counts[i] / static_cast<T>(values.cols()); }
  [[nodiscard]] bool is_usable(Index i) const { return share_known(i) >= kLeastKnown; }

  Matrix<T> values;
  Matrix<T> known;
  std::vector<T> means;
  std::vector<T> counts;
};

}  // namespace

template <class T>
Overlay<T> overlay_patches(const MatrixView<T>& plane, const Atoms<T>& atoms,
                           const MatrixView<bool>& observed, const Coder& coder, Index step,
                           Team& team) {
  check_coder(coder, {observed}, plane.rows(), plane.cols(), atoms.n_atoms());
  const Index size = atoms.n_features();
  const auto patch_size = static_cast<Index>(std::lround(std::sqrt(size)));
  Matrix<T> pixels(plane.rows(), plane.cols());
  Matrix<T> mask(plane.rows(), plane.cols());
  Array<bool> known(plane.cols(), true);
  for (Index y = 0; y < plane.rows(); ++y) {
    read_signal(plane, observed, y, pixels[y], known.data());
    std::copy_n(known.data(), plane.cols(), mask[y]);
  }
  const std::vector<Index> tops = patch_starts(plane.rows(), patch_size, step);
  const std::vector<Index> lefts = patch_starts(plane.cols(), patch_size, step);

  const std::vector<T> window(patch_size, 1);
  std::vector<Band<T>> bands((tops.size() + kPatchRowsABand - 1) / kPatchRowsABand);
  team.for_ranges(length(tops), kPatchRowsABand, [&](Index first, Index last, int) {
    Band<T>& band = bands[first / kPatchRowsABand] =
        Band<T>(1, tops[first], tops[last - 1] + patch_size, plane.cols(), window);
    PatchRow<T> row(length(lefts), size);
    const MatrixView<T> signals = row.values.view();
    Restrictions restrictions;
    if (observed.has_data())
      restrictions.observed = {[&](Index i, bool* out) { std::copy_n(row.known[i], size, out); },
                               lefts.size(), size};
    Array<T> patch(size);
    for (const Index top : std::span(tops).subspan(first, last - first)) {
      row.cut(pixels, mask, top, lefts, patch_size);
      const Codes<T> codes = code(Job<T>{signals, atoms, restrictions, team}, coder);
      for (Index i = 0; i < length(lefts); ++i) {
        if (!row.is_usable(i)) continue;
        band.note(codes.status[i]);
        const Index at = codes.indptr[i];
        const auto atom = [&](Index k) { return atoms.given()[codes.indices[at + k]]; };
        add_rows(size, from_zero<T>(), codes.indptr[i + 1] - at, codes.values.data() + at, atom,
                 [&, root = std::sqrt(row.counts[i])](Index f, Vec<T> v) {
                   store(&patch[f], row.means[i] + root * v);
                 });
        const T weight = row.share_known(i) * row.share_known(i);
        band.add_patch(0, top, lefts[i], patch.data(), weight);
        band.add_weight(top, lefts[i], weight);
      }
    }
  });
  return Band<T>::join(bands, 1, plane.rows(), plane.cols());
}

template Overlay<float> overlay_patches(const MatrixView<float>&, const Atoms<float>&,
                                        const MatrixView<bool>&, const Coder&, Index, Team&);
template Overlay<double> overlay_patches(const MatrixView<double>&, const Atoms<double>&,
                                         const MatrixView<bool>&, const Coder&, Index, Team&);

}  // namespace sparsecode::SPARSECODE_LEVEL
