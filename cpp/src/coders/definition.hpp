// All that there is to say of a coder. Its file specialises Definition for its options struct, and
// ends in `template const CoderEntry<Options>& coder_entry();`.
#pragma once

#include "coders/coders.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class Options>
struct Definition;

template <class D, class Options>
concept DefinesCoder = requires(const Options& options, const Request& request,
                                const Job<float>& floats, const Job<double>& doubles) {
  { D::kAbilities } -> std::convertible_to<Abilities>;
  /// Calls reject() for an impossible option, and names it.
  D::check(options, request);
  { D::objective(options) } -> std::same_as<Objective>;
  /// The test that code_by_routes() puts every code to, or else ClosedForm.
  typename D::Certificate;
  { D::code(floats, options) } -> std::same_as<Codes<float>>;
  { D::code(doubles, options) } -> std::same_as<Codes<double>>;
};

/// For a coder that is a formula, with no search that could stop short. It has a Worker of its own,
/// which answers for the rounding.
struct ClosedForm {};

template <class Options>
const CoderEntry<Options>& coder_entry() {
  using D = Definition<Options>;
  static_assert(DefinesCoder<D, Options>);
  static constexpr CoderEntry<Options> kEntry = {D::kAbilities, D::check, D::objective, D::code,
                                                 D::code};
  return kEntry;
}

/// For the options that iterative coders share.
inline void check_limits(std::optional<double> tol, std::optional<Index> max_iter) {
  require_positive("tol", tol.value_or(1));
  require_at_least("max_iter", max_iter.value_or(1), 1);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
