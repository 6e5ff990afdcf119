#include "fields.hpp"

namespace sparsecode::python {
namespace {

template <class T>
py::tuple to_arrays(Overlay<T> overlay, const MatrixView<T>& plane) {
  const auto n_planes = static_cast<Index>(overlay.sums.size() / overlay.weights.size());
  return py::make_tuple(to_array(std::move(overlay.sums), {n_planes, plane.rows(), plane.cols()}),
                        to_array(std::move(overlay.weights), {plane.rows(), plane.cols()}),
                        overlay.outcomes);
}

template <class T>
py::tuple overlay_patches(const py::array& plane, const std::optional<py::array>& observed,
                          const Dictionary<T>& dictionary, const py::object& coder, Index step,
                          int n_threads) {
  const MatrixView<T> pixels = view<T>(plane);
  const MatrixView<bool> mask = mask_view(observed);
  const Coder options = to_coder(coder);
  return to_arrays(interruptibly(n_threads,
                                 [&](const Execution& execution) {
                                   return overlay_coded_patches(pixels, mask, dictionary, options,
                                                                step, execution);
                                 }),
                   pixels);
}

template <class T>
py::tuple overlay_groups(const std::vector<py::array>& noisy, const std::vector<py::array>& pilot,
                         const py::object& settings, int n_threads) {
  const auto filter = Argument(settings, "settings").as<GroupFilter>();
  std::vector<MatrixView<T>> noisy_planes;
  std::vector<MatrixView<T>> pilot_planes;
  std::ranges::transform(noisy, std::back_inserter(noisy_planes), view<T>);
  std::ranges::transform(pilot, std::back_inserter(pilot_planes), view<T>);
  Overlay<T> overlay = interruptibly(n_threads, [&](const Execution& execution) {
    return overlay_filtered_groups<T>(noisy_planes, pilot_planes, filter, execution);
  });
  return to_arrays(std::move(overlay), noisy_planes[0]);
}

}  // namespace

void bind_restore(py::module_& module) {
  module.def("overlay_patches", &overlay_patches<float>);
  module.def("overlay_patches", &overlay_patches<double>);
  module.def("overlay_groups32", &overlay_groups<float>);
  module.def("overlay_groups64", &overlay_groups<double>);
}

}  // namespace sparsecode::python
