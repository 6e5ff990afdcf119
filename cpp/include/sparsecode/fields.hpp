// How a struct lists its fields, so that bindings to other languages need no code for it.
#pragma once

#include <string_view>
#include <tuple>

/// Names all the fields of the struct that it stands in, in their order.
#define SPARSECODE_FIELDS(...)                                  \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  auto fields() { return std::tie(__VA_ARGS__); }

/// The same for the options of a coder or a learner, whose name is also its Python class's.
#define SPARSECODE_OPTIONS(name, ...)             \
  static constexpr std::string_view kName = name; \
  SPARSECODE_FIELDS(__VA_ARGS__)
