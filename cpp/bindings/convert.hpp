// NumPy arrays in and out, and calls that Ctrl-C can stop.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <bit>
#include <cstring>
#include <optional>

#include "gil.hpp"
#include "sparsecode/sparsecode.hpp"

namespace sparsecode::python {

template <class T>
using Contiguous = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> span_of(const Contiguous<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class Stored, class T>
void convert_values(const char* first, py::ssize_t stride, Index count, T* out) {
  const auto convert = [=](py::ssize_t step) {
    for (Index i = 0; i < count; ++i) {
      Stored value;
      std::memcpy(&value, first + i * step, sizeof value);  // may be unaligned
      out[i] = static_cast<T>(+value);
    }
  };
  stride == sizeof(Stored) ? convert(sizeof(Stored)) : convert(stride);  // the first vectorises
}

template <class Stored, class T>
MatrixView<T> converting_view(const py::array& array) {
  if constexpr (std::is_same_v<Stored, T>) {
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) == 0;
    if (is_aligned && (array.flags() & py::array::c_style) != 0)
      return {static_cast<const T*>(array.data()), array.shape(0), array.shape(1)};
  }
  const auto read = [data = static_cast<const char*>(array.data()), cols = array.shape(1),
                     row_stride = array.strides(0), stride = array.strides(1)](Index row, T* out) {
    convert_values<Stored>(data + row * row_stride, stride, cols, out);
  };
  return {read, array.shape(0), array.shape(1)};
}

/// Calls `use` with a value of the array's type, which must be native and real.
template <class Use>
auto with_stored_type(const py::array& array, Use use) {
  const py::dtype type = array.dtype();
  const auto size = type.itemsize();
  if (type.byteorder() != (std::endian::native == std::endian::little ? '>' : '<')) {
    switch (type.kind()) {
      case 'f':
        if (size == 4) return use(float{});
        if (size == 8) return use(double{});
        break;
      case 'i':
        if (size == 1) return use(std::int8_t{});
        if (size == 2) return use(std::int16_t{});
        return size == 4 ? use(std::int32_t{}) : use(std::int64_t{});
      case 'b':
      case 'u':
        if (size == 1) return use(std::uint8_t{});
        if (size == 2) return use(std::uint16_t{});
        return size == 4 ? use(std::uint32_t{}) : use(std::uint64_t{});
      default:
        break;
    }
  }
  throw py::type_error("expected an array of native integers, float32 or float64");
}

/// A view of a 2-D array of any layout. The array must outlive it.
template <class T>
MatrixView<T> view(const py::array& array) {
  if (array.ndim() != 2) throw py::value_error("expected a 2-D array");
  return with_stored_type(
      array, [&]<class Stored>(Stored /*type*/) { return converting_view<Stored, T>(array); });
}

/// Signals: a 2-D array, or a SciPy matrix of compressed rows whose indices have been checked.
template <class T>
class Signals {
 public:
  explicit Signals(const py::object& given) {
    if (py::isinstance<py::array>(given)) {
      view_ = python::view<T>(py::reinterpret_borrow<py::array>(given));
      return;
    }
    const auto& [indptr, indices, values] =
        parts_.emplace(given.attr("indptr"), given.attr("indices"), given.attr("data"));
    const auto n_features = given.attr("shape").cast<std::pair<Index, Index>>().second;
    view_ = MatrixView<T>::csr(span_of(indptr), span_of(indices), span_of(values), n_features);
  }

  [[nodiscard]] const MatrixView<T>& view() const { return view_; }

 private:
  std::optional<std::tuple<Contiguous<Index>, Contiguous<std::int32_t>, Contiguous<T>>> parts_;
  MatrixView<T> view_;
};

inline MatrixView<bool> mask_view(const std::optional<py::array>& mask) {
  if (!mask) return {};
  if (mask->ndim() != 2 || mask->dtype().kind() != 'b')
    throw py::type_error("expected a 2-D boolean array");
  return converting_view<std::uint8_t, bool>(*mask);
}

/// An array that takes over a container's memory, unless a copy is quicker.
template <class Container>
auto to_array(Container values, std::vector<py::ssize_t> shape = {}) {
  using Result = py::array_t<typename Container::value_type>;
  if (shape.empty()) shape.push_back(static_cast<py::ssize_t>(values.size()));
  if (values.size() <= 256) {
    Result copy(std::move(shape));
    std::ranges::copy(values, copy.mutable_data());
    return copy;
  }
  auto owner = std::make_unique<Container>(std::move(values));
  const py::capsule base(owner.get(),
                         [](void* pointer) { delete static_cast<Container*>(pointer); });
  return Result(std::move(shape), owner.release()->data(), base);
}

/// Runs `work(execution)` without the GIL. Ctrl-C is still heard.
template <class Work>
auto interruptibly(int n_threads, const Work& work) {
  const Execution execution{n_threads, [](double /*fraction*/) {
                              const WithGil gil;
                              if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                              return true;
                            }};
  const WithoutGil released;
  return work(execution);
}

/// The C++ twin of one of the Python package's coders.
Coder to_coder(const py::object& coder);

/// (values, indices, indptr, what to warn of, n_careful). Indices are 32 bits wide up to
/// `max_int32` entries or rows.
template <class T>
py::tuple to_tuple(Codes<T> codes, Index max_int32 = std::numeric_limits<std::int32_t>::max()) {
  const auto cast = []<class To>(const auto& from, To /*unused*/) {
    py::array_t<To> to(static_cast<py::ssize_t>(from.size()));
    std::transform(from.begin(), from.end(), to.mutable_data(),
                   [](auto i) { return static_cast<To>(i); });
    return to;
  };
  const bool is_narrow = std::max(codes.indptr.back(), codes.n_samples()) <= max_int32;
  py::object indices =
      is_narrow ? py::object(to_array(std::move(codes.indices))) : cast(codes.indices, Index{});
  py::object indptr = is_narrow ? py::object(cast(codes.indptr, std::int32_t{}))
                                : to_array(std::move(codes.indptr));
  return py::make_tuple(to_array(std::move(codes.values)), indices, indptr,
                        describe_shortfalls(count_statuses(codes.status)), codes.n_careful);
}

void bind_coders(py::module_& module);
void bind_convolutional(py::module_& module);
void bind_learners(py::module_& module);
void bind_regression(py::module_& module);
void bind_restore(py::module_& module);
void bind_vision(py::module_& module);

}  // namespace sparsecode::python
