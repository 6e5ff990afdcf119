#include "plan.hpp"

namespace sparsecode::python {
namespace {

using convolutional::Shape;
using convolutional::Stack;

/// Of an array with four axes, in any layout and native real type, which must outlive it.
Stack stack_of(const py::array& array) {
  if (array.ndim() != 4) throw py::value_error("expected a 4-D array");
  const std::array strides = {array.strides(0), array.strides(1), array.strides(2),
                              array.strides(3)};
  return with_stored_type(array, [&]<class Stored>(Stored /*type*/) {
    const auto read = [data = static_cast<const char*>(array.data()), strides](
                          Index item, Index channel, Index y, Index x, Index count, double* out) {
      const char* first =
          data + item * strides[0] + channel * strides[1] + y * strides[2] + x * strides[3];
      convert_values<Stored>(first, strides[3], count, out);
    };
    return Stack{read,
                 array.shape(0),
                 {array.shape(1), array.shape(2), array.shape(3)},
                 std::is_same_v<Stored, float>};
  });
}

/// Signals, and the arrays that they and their mask are read from.
struct BoundSignals {
  py::tuple arrays;
  Stack stack;
  int n_threads;

  template <class Function, class... Arguments>
  auto call(Function function, const Arguments&... arguments) const {
    return interruptibly(n_threads, [&](const Execution& execution) {
      return function(stack, arguments..., execution);
    });
  }

  /// Returns the values of the slices `items` and `columns`, whose steps must be 1.
  [[nodiscard]] py::array_t<double> to_array(const py::slice& items,
                                             const py::slice& columns) const {
    const auto get_range = [](const py::slice& slice, Index size) {
      std::array<py::ssize_t, 4> parts{};
      if (!slice.compute(size, parts.data(), &parts[1], &parts[2], &parts[3]))
        throw py::error_already_set();
      return std::pair<Index, Index>(parts[0], parts[3]);
    };
    const auto [n_channels, height, width] = stack.shape;
    const auto [first_item, item_count] = get_range(items, stack.n_items);
    const auto [left, column_count] = get_range(columns, width);
    py::array_t<double> values({item_count, n_channels, height, column_count});
    for (Index row = 0; row < item_count * n_channels * height; ++row)
      stack.read(first_item + row / height / n_channels, row / height % n_channels, row % height,
                 left, column_count, values.mutable_data() + row * column_count);
    return values;
  }

  [[nodiscard]] Shape atom(std::pair<Index, Index> size) const {
    return {stack.shape.n_channels, size.first, size.second};
  }
};

}  // namespace

void bind_convolutional(py::module_& module) {
  using Self = BoundSignals;
  using Size = std::pair<Index, Index>;
  py::class_<Self>(module, "Recordings")
      .def(py::init(
          [](const py::array& array, const std::optional<py::array>& observed, int n_threads) {
            Stack stack = stack_of(array);
            if (observed) {
              if (!std::ranges::equal(std::span(array.shape(), array.ndim()),
                                      std::span(observed->shape(), observed->ndim())))
                throw py::value_error("observed must have the shape of X");
              stack.read_observed = stack_of(*observed).read;
            }
            return Self{py::make_tuple(array, observed), stack, n_threads};
          }))
      .def("without_baseline",
           [](const Self& self, Size size) {
             return Self{self.arrays, self.call(convolutional::without_baseline, self.atom(size)),
                         self.n_threads};
           })
      .def("scale_channels",
           [](Self self, const std::vector<double>& weights) {
             if (std::ssize(weights) != self.stack.shape.n_channels)
               throw py::value_error("weights must have one entry for each channel");
             self.stack.read = [read = self.stack.read, weights](Index item, Index channel, Index y,
                                                                 Index x, Index count,
                                                                 double* out) {
               read(item, channel, y, x, count, out);
               for (double& value : std::span(out, count)) value *= weights[channel];
             };
             return self;
           })
      .def("to_array", &Self::to_array)
      .def("suggested_alpha",
           [](const Self& self, Size size) {
             return self.call(convolutional::suggested_alpha, self.atom(size));
           })
      .def("encode",
           [](const Self& self, const py::array& atoms, const py::object& coder) {
             auto codes = self.call(convolutional::encode, stack_of(atoms), to_coder(coder));
             return py::make_tuple(to_array(std::move(codes.values)),
                                   to_array(std::move(codes.indices)),
                                   to_array(std::move(codes.indptr)),
                                   describe_shortfalls(count_statuses(codes.status)));
           })
      .def(
          "summarise",
          [](const Self& self, const py::array& atoms, const py::object& coder) {
            return to_python(self.call(convolutional::summarise, stack_of(atoms), to_coder(coder)));
          })
      .def("learn", [](const Self& self, Size size, const py::object& coder,
                       const py::object& start, const py::object& plan) {
        const Coder options = to_coder(coder);
        auto fit = Argument(start, "start").as<Fit<double>>();
        return to_python(
            Plan<double>(plan).run([&](const auto& training, const Execution& execution) {
              return convolutional::learn(self.stack, self.atom(size), options, std::move(fit),
                                          training, execution);
            }));
      });
  module.def(
      "reconstruct_shifts",
      [](const Contiguous<double>& values, const Contiguous<Index>& indices,
         const Contiguous<Index>& indptr, const py::array& atoms, Size size, int n_threads) {
        const auto copy = [](const auto& array) {
          return std::vector(array.data(), array.data() + array.size());
        };
        const convolutional::CodeMaps codes{copy(indptr), copy(indices), copy(values)};
        return to_array(
            interruptibly(n_threads, [&, stack = stack_of(atoms)](const Execution& execution) {
              return convolutional::reconstruct(codes, stack, size.first, size.second, execution);
            }));
      });
}

}  // namespace sparsecode::python
