#include "vision/vision.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

Buffer<float> intersect(const MatrixView<float>& a, const MatrixView<float>& b, Team& team) {
  // Histograms are mostly zero, so each non-zero bin of a row of `a` meets that bin of all of `b`.
  constexpr Index kRowsATask = 16;
  Matrix<float> bins(b.cols(), b.rows());
  Array<float> row(b.cols());
  for (Index j = 0; j < b.rows(); ++j) {
    b.read(j, row.data());
    for (Index bin = 0; bin < b.cols(); ++bin) bins[bin][j] = row[bin];
  }

  Buffer<float> result;
  result.resize(a.rows() * b.rows());
  team.for_ranges(a.rows(), kRowsATask, [&](Index first, Index last, int) {
    Matrix<float> counts(last - first, a.cols());
    Matrix<float> sums(last - first, b.rows());
    for (Index i = first; i < last; ++i) a.read(i, counts[i - first]);
    for (Index bin = 0; bin < a.cols(); ++bin) {
      for (Index i = 0; i < last - first; ++i) {
        if (counts[i][bin] == 0) continue;
        for_each_vector<float>(
            b.rows(), [sum = sums[i], others = bins[bin], count = splat(counts[i][bin])](Index at) {
              store(sum + at, load(sum + at) + smaller(load(others + at), count));
            });
      }
    }
    for (Index i = first; i < last; ++i)
      std::copy_n(sums[i - first], b.rows(), &result[i * b.rows()]);
  });
  return result;
}

}  // namespace sparsecode::SPARSECODE_LEVEL
