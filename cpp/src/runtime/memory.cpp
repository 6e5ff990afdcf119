#include "runtime/memory.hpp"

#include <cstdio>

#include "runtime/cgroup.hpp"
#include "runtime/system.hpp"

namespace sparsecode {
namespace {

constexpr double kKiB = 1 << 10;
constexpr double kMiB = 1 << 20;
constexpr double kGiB = 1 << 30;

// Later, memory may be too short to read the limits, or a fork may cut the reading off.
[[gnu::constructor]] void read_limits() { memory_limit(); }

}  // namespace

double memory_limit() {
  static const double limit = std::min(physical_memory(), cgroup_limits().bytes);
  return limit;
}

double current_memory_limit() { return std::min(memory_limit(), process_memory_limit()); }

OutOfMemory::OutOfMemory(std::string_view purpose, double bytes) noexcept {
  const auto [unit, name] = bytes >= kGiB   ? std::pair(kGiB, "GiB")
                            : bytes >= kMiB ? std::pair(kMiB, "MiB")
                                            : std::pair(kKiB, "KiB");
  const double limit = current_memory_limit();
  std::snprintf(message_.data(), message_.size(),
                "%.*s would need %.1f %s of memory, %s the %.1f GiB that this process may use",
                static_cast<int>(purpose.size()), purpose.data(), bytes / unit, name,
                bytes > limit ? "which is more than" : "and too little is left of", limit / kGiB);
}

void require_memory(std::string_view purpose, double bytes) {
  // A call on one signal cannot afford the system calls.
  if (bytes >= kHugePage && bytes > current_memory_limit()) throw OutOfMemory(purpose, bytes);
}

void prefer_huge_pages(void* start, std::size_t bytes) {
  if (bytes >= kHugePage) advise_huge_pages(start, bytes);
}

}  // namespace sparsecode
