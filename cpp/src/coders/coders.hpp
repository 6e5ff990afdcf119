// All coders behind one door. Each is defined in a file of its own kind (definition.hpp).
#pragma once

#include "batch/job.hpp"
#include "coders/objective.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// What a coder can do. It is refused whatever else is asked of it.
struct Abilities {
  bool takes_masks = false;
  bool leaves_out_an_atom = false;
  /// Without this, an identity block is stored after the atoms for it.
  bool implies_identity_block = false;
  bool codes_jointly = false;
  /// Whether codes·atoms comes near the signals, so that atoms can be learnt from the codes.
  bool rebuilds_signals = true;
};

/// Those of any coder whose solvers see the atoms only through a Design, and heed can_use().
inline constexpr Abilities kAnyDesign = {true, true, true};
inline constexpr Abilities kAnyDesignJointly = {true, true, true, true};

/// Of a Coder or a Learner.
template <class... Options>
std::string_view name_of(const std::variant<Options...>& any) {
  return std::visit([](const auto& options) { return options.kName; }, any);
}

Abilities abilities_of(const Coder& coder);
Objective objective_of(const Coder& coder);

/// Refuses impossible options, and restrictions that the coder cannot obey or that do not fit.
void check_coder(const Coder& coder, const Restrictions& restrictions, Index n_signals,
                 Index n_features, Index n_atoms);

/// The coder must have passed that check.
template <class T>
Codes<T> code(const Job<T>& job, const Coder& coder);

/// What a coder's options are checked against.
struct Request {
  /// With any identity block.
  Index n_atoms;
  const Restrictions& restrictions;
};

/// One coder's Definition, as the functions above reach it.
template <class Options>
struct CoderEntry {
  Abilities abilities;
  void (*check)(const Options&, const Request&);
  Objective (*objective)(const Options&);
  Codes<float> (*code_floats)(const Job<float>&, const Options&);
  Codes<double> (*code_doubles)(const Job<double>&, const Options&);
};

/// Hidden, so that a coder with no definition fails the link and not the first call.
template <class Options>
[[gnu::visibility("hidden")]] const CoderEntry<Options>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
