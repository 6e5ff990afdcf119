#include "fields.hpp"

namespace sparsecode::python {
namespace {

/// Returns the codes as an array, what to warn of, and zero for the count that it does not keep.
template <class T>
py::tuple encode_to_array(const MatrixView<T>& rows, const Dictionary<T>& dictionary,
                          const Coder& coder, const Restrictions& restrictions, int n_threads) {
  const Index width = dictionary.n_atoms() + (restrictions.identity_block ? rows.cols() : 0);
  const double bytes = static_cast<double>(rows.rows()) * static_cast<double>(width) * sizeof(T);
  if (bytes > memory_limit()) throw OutOfMemory("the dense codes", bytes);
  py::array_t<T> codes({rows.rows(), width});
  const std::span room(codes.mutable_data(), static_cast<std::size_t>(codes.size()));
  const Buffer<Status> statuses = interruptibly(n_threads, [&](const Execution& execution) {
    return encode_dense(rows, dictionary, coder, room, restrictions, execution);
  });
  return py::make_tuple(codes, describe_shortfalls(count_statuses(statuses)), 0);
}

template <class T>
py::tuple encode_signals(const Dictionary<T>& dictionary, const py::object& signals,
                         const py::object& coder, const std::optional<py::array>& observed,
                         const std::optional<Contiguous<std::int32_t>>& joint,
                         const std::optional<Contiguous<std::int32_t>>& excluded,
                         const std::optional<py::array>& candidates, bool identity_block,
                         bool dense, int n_threads, Index max_int32) {
  const Signals<T> rows(signals);
  const Coder options = to_coder(coder);
  Restrictions restrictions{.observed = mask_view(observed), .identity_block = identity_block};
  if (joint) restrictions.joint = span_of(*joint);
  if (excluded) restrictions.excluded = span_of(*excluded);
  if (candidates) restrictions.candidates = view<std::int32_t>(*candidates);
  if (dense) return encode_to_array(rows.view(), dictionary, options, restrictions, n_threads);
  const auto work = [&](const Execution& execution) {
    return encode(rows.view(), dictionary, options, restrictions, execution);
  };
  return to_tuple(interruptibly(n_threads, work), max_int32);
}

template <class T>
void bind_dictionary(py::module_& module, const char* name) {
  py::class_<Dictionary<T>>(module, name)
      .def(py::init([](const py::array& atoms) {
        const MatrixView<T> rows = view<T>(atoms);
        const WithoutGil released;
        return Dictionary<T>(rows);
      }))
      .def("encode", &encode_signals<T>);
}

template <class... Options>
py::dict fields_by_name(const std::variant<Options...>& /*any*/) {
  py::dict fields;
  ((fields[py::str(Options::kName)] = Options::kFieldNames), ...);
  return fields;
}

}  // namespace

Coder to_coder(const py::object& coder) { return Argument(coder, "coder").as<Coder>(); }

void bind_coders(py::module_& module) {
  module.def("coder_fields", [] { return fields_by_name(Coder()); });
  bind_dictionary<float>(module, "Dictionary32");
  bind_dictionary<double>(module, "Dictionary64");
}

}  // namespace sparsecode::python
