#include <array>

#include "dispatch/cpu.hpp"
#include "dispatch/engine.hpp"
#include "runtime/check.hpp"

namespace sparsecode {

namespace baseline {
extern const Level kLevel;
}
namespace avx2 {
extern const Level kLevel;
}
namespace avx512 {
extern const Level kLevel;
}

namespace {

constexpr std::array<std::string_view, 3> kNames = {"baseline", "avx2", "avx512"};

struct Choice {
  std::string_view name;
  const Level* level;
};

Index highest_allowed() {
  const char* wanted = std::getenv("SPARSECODE_SIMD");
  if (wanted == nullptr || *wanted == '\0') return kNames.size();
  const auto* found = std::ranges::find(kNames, wanted);
  if (found == kNames.end())
    reject("SPARSECODE_SIMD must be baseline, avx2 or avx512, got '", wanted, "'");
  return found - kNames.begin();
}

Choice choose() {
  [[maybe_unused]] const Index cap = highest_allowed();
#ifdef SPARSECODE_HAS_avx512
  if (cap >= 2 && cpu_features().include(kX86V4)) return {kNames[2], &avx512::kLevel};
#endif
#ifdef SPARSECODE_HAS_avx2
  if (cap >= 1 && cpu_features().include(kX86V3)) return {kNames[1], &avx2::kLevel};
#endif
  return {kNames[0], &baseline::kLevel};
}

const Choice& choice() {
  static const Choice once = choose();
  return once;
}

}  // namespace

const Level& level() { return *choice().level; }

std::string_view simd_level() { return choice().name; }

std::string_view version() { return SPARSECODE_VERSION; }

}  // namespace sparsecode
