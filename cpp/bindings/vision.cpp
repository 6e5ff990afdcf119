#include "convert.hpp"

namespace sparsecode::python {
namespace {

auto describe_array(const py::array& image, const Contiguous<Index>& tops,
                    const Contiguous<Index>& lefts, Index patch_size, bool is_sift, bool root) {
  using Kind = GradientDescriptor::Kind;
  const MatrixView<float> pixels = view<float>(image);
  return to_array(interruptibly(1,
                                [&](const Execution&) {
                                  return describe(
                                      pixels, span_of(tops), span_of(lefts),
                                      {is_sift ? Kind::Sift : Kind::Hog, patch_size, root});
                                }),
                  {tops.size() * lefts.size(), GradientDescriptor::kSize});
}

auto pool_threshold_array(const py::array& descriptors, const Dictionary<float>& dictionary,
                          double alpha, const Contiguous<std::int32_t>& indices, Index n_cells,
                          bool is_max) {
  const MatrixView<float> rows = view<float>(descriptors);
  const Cells cells{span_of(indices), indices.shape(1), n_cells};
  return to_array(interruptibly(1, [&](const Execution&) {
    return pool_thresholded(rows, dictionary, alpha, cells, is_max ? Pooling::Max : Pooling::Sum);
  }));
}

auto pool_moment_array(const py::array& descriptors, const Dictionary<float>& components,
                       Index n_best, const Contiguous<std::int32_t>& indices, Index n_cells) {
  const MatrixView<float> rows = view<float>(descriptors);
  const Cells cells{span_of(indices), indices.shape(1), n_cells};
  return to_array(interruptibly(
      1, [&](const Execution&) { return pool_moments(rows, components, n_best, cells); }));
}

auto intersect_arrays(const py::array& a, const py::array& b, int n_threads) {
  const MatrixView<float> left = view<float>(a);
  const MatrixView<float> right = view<float>(b);
  return to_array(interruptibly(n_threads,
                                [&](const Execution& execution) {
                                  return histogram_intersections(left, right, execution);
                                }),
                  {left.rows(), right.rows()});
}

}  // namespace

void bind_vision(py::module_& module) {
  module.def("describe", &describe_array);
  module.def("pool_thresholded", &pool_threshold_array);
  module.def("pool_moments", &pool_moment_array);
  module.def("histogram_intersections", &intersect_arrays);
}

}  // namespace sparsecode::python
