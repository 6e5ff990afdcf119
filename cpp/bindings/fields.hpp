// Structs that list their fields (SPARSECODE_FIELDS), from Python objects with attributes of those
// names, and back into named tuples. A value of the wrong type is refused by name.
#pragma once

#include <sstream>
#include <string>
#include <variant>

#include "convert.hpp"

namespace sparsecode::python {

template <class Struct>
concept HasFields = requires { Struct::kFieldNames; };

struct Anything {
  template <class Value>
  operator Value() const;
};

template <class Struct, class... Fields>
constexpr bool has_unlisted_field(std::tuple<Fields&...>* /*listed*/) {
  return requires { Struct{std::declval<Fields>()..., Anything{}}; };
}

/// Python finds an attribute several times faster by an interned name. It is never freed.
inline py::handle interned(std::string_view name) {
  PyObject* text = py::str(name).release().ptr();
  PyUnicode_InternInPlace(&text);
  return text;
}

/// Calls `visit(name, field)` for each. The GIL guards the names.
template <HasFields Struct, class Visit>
void for_each_field(Struct& value, Visit visit) {
  using Fields = decltype(value.fields());
  static_assert(!has_unlisted_field<Struct>(static_cast<Fields*>(nullptr)),
                "SPARSECODE_FIELDS and SPARSECODE_OPTIONS must name every field");
  static std::array<py::handle, std::tuple_size_v<Fields>> names;
  if (!names.empty() && !names.back()) {
    std::istringstream list{std::string(Struct::kFieldNames)};
    std::string name;
    for (py::handle& slot : names) {
      std::getline(list >> std::ws, name, ',');
      slot = interned(name);
    }
  }
  [[maybe_unused]] auto name = names.begin();
  std::apply([&](auto&... field) { (visit(*name++, field), ...); }, value.fields());
}

/// One Python value on its way into a field.
class Argument {
 public:
  Argument(py::object value, const char* name) : value_(std::move(value)), name_(name) {}

  template <class Value>
  [[nodiscard]] Value as() const {
    Value value = {};
    read(value);
    return value;
  }

  [[nodiscard]] Argument operator[](const char* name) const { return {value_.attr(name), name}; }

 private:
  // "no" is not True, True is no number, and 2.5 is no integer. NumPy's scalars still pass.
  void read(bool& out) const {
    if (!is_flag() && !py::isinstance(value_, py::dtype::of<bool>().attr("type")))
      refuse("True or False");
    out = value_.cast<bool>();
  }

  void read(Index& out, std::string_view rule = "an integer") const {
    if (PyIndex_Check(value_.ptr()) == 0) refuse(rule);
    out = number<Index>(rule);
  }

  void read(double& out, std::string_view rule = "a number") const { out = number<double>(rule); }

  template <class Number>
  void read(std::optional<Number>& out) const {
    out.reset();
    if (!value_.is_none())
      read(out.emplace(), std::is_integral_v<Number> ? "an integer or None" : "a number or None");
  }

  void read(std::variant<double, std::vector<double>>& out) const {
    constexpr std::string_view kRule = "a number or a 1-D array of numbers";
    if (PySequence_Check(value_.ptr()) == 0 ||
        py::getattr(value_, "ndim", py::none()).equal(py::int_(0)))
      return read(out.emplace<double>(), kRule);
    const auto array = py::array::ensure(value_);
    if (!array || array.ndim() != 1 ||
        std::string_view("fiu").find(array.dtype().kind()) == std::string_view::npos)
      refuse(kRule);
    read(out.emplace<std::vector<double>>());
  }

  template <class T>
  void read(std::vector<T>& out) const {
    const auto array = value_.cast<Contiguous<T>>();
    out.assign(array.data(), array.data() + array.size());
  }

  /// Labels of any one type, as their ranks.
  void read(std::vector<std::int32_t>& out) const {
    const py::object ranks =
        py::module_::import("sparsecode._validation").attr("label_ranks")(name_, value_);
    const auto array = ranks.cast<Contiguous<std::int32_t>>();
    out.assign(array.data(), array.data() + array.size());
  }

  /// A saved list ends at the last status that its release had.
  void read(StatusCounts& out) const {
    auto counts = value_.cast<std::vector<Index>>();
    counts.resize(out.size());
    std::ranges::copy(counts, out.begin());
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void read(Enum& out) const {
    constexpr auto names = names_of(Enum{});
    const std::string chosen = py::isinstance<py::str>(value_) ? value_.cast<std::string>() : "";
    if (const auto found = std::ranges::find(names, chosen); found != names.end()) {
      out = static_cast<Enum>(found - names.begin());
      return;
    }
    std::string rule = "one of";
    for (const char* name : names) rule.append(" '").append(name).append("',");
    throw py::value_error(std::string(name_) + " must be " + rule + " got " +
                          std::string(py::repr(value_)));
  }

  template <HasFields Struct>
  void read(Struct& out) const {
    for_each_field(out, [&](py::handle name, auto& field) {
      Argument(value_.attr(name), PyUnicode_AsUTF8(name.ptr())).read(field);
    });
  }

  /// A coder or a learner, whose `_kind` is the name of its options.
  template <HasFields... Options>
  void read(std::variant<Options...>& out) const {
    static const py::handle attribute = interned("_kind");
    const auto kind = value_.attr(attribute).cast<std::string>();
    if (!((kind == Options::kName && (read(out.template emplace<Options>()), true)) || ...))
      throw py::type_error(std::string(name_) + " must be one of sparsecode's own, got " + kind);
  }

  [[nodiscard]] bool is_flag() const { return py::isinstance<py::bool_>(value_); }

  template <class Number>
  [[nodiscard]] Number number(std::string_view rule) const {
    if (is_flag()) refuse(rule);
    try {
      return value_.cast<Number>();
    } catch (const py::cast_error&) {
      refuse(rule);
    }
  }

  [[noreturn]] void refuse(std::string_view rule) const {
    throw py::type_error(std::string(name_) + " must be " + std::string(rule) + ", got " +
                         std::string(py::repr(value_)));
  }

  py::object value_;
  const char* name_;
};

/// The named tuple that stands for a struct. The module keeps it alive.
template <class Struct>
inline py::handle record_type;

/// Arrays take over the memory of vectors.
template <class Value>
py::object to_python(Value value) {
  if constexpr (HasFields<Value>) {
    py::list fields;
    for_each_field(value,
                   [&](auto /*name*/, auto& field) { fields.append(to_python(std::move(field))); });
    return record_type<Value>.attr("_make")(fields);
  } else if constexpr (requires { value.capacity(); }) {
    return to_array(std::move(value));
  } else {
    return py::cast(value);
  }
}

/// With lists for vectors, as loading the module must not load NumPy.
template <class Value>
py::object to_default(const Value& value) {
  if constexpr (HasFields<Value>) {
    return record_type<Value>();
  } else {
    return py::cast(value);
  }
}

/// Makes one named tuple for these structs, with the fields and the defaults of the first.
template <HasFields Struct, HasFields... Twins>
void bind_record(py::module_& module, const char* name) {
  Struct blank;
  py::list defaults;
  for_each_field(blank, [&](auto /*name*/, auto& field) { defaults.append(to_default(field)); });
  const py::object type =
      py::module_::import("collections")
          .attr("namedtuple")(name, Struct::kFieldNames, py::arg("defaults") = defaults,
                              py::arg("module") = module.attr("__name__"));
  module.attr(name) = type;
  record_type<Struct> = type;
  ((record_type<Twins> = type), ...);
}

}  // namespace sparsecode::python
