#include "convert.hpp"

PYBIND11_MODULE(_core, module) {
  module.def("version", &sparsecode::version);
  module.def("simd_level", &sparsecode::simd_level);
  module.def("has_threads", &sparsecode::has_threads);
  module.def("default_threads", &sparsecode::default_threads);
  module.def("describe_shortfalls", &sparsecode::describe_shortfalls);
  sparsecode::python::bind_coders(module);
  sparsecode::python::bind_convolutional(module);
  sparsecode::python::bind_learners(module);
  sparsecode::python::bind_regression(module);
  sparsecode::python::bind_restore(module);
  sparsecode::python::bind_vision(module);
}
