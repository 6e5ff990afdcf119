#pragma once

#include <cstddef>
#include <string_view>

#include "sparsecode/core.hpp"

namespace sparsecode {

inline constexpr std::size_t kHugePage = 2 << 20;

/// memory_limit() within the process's own limits (ulimit -v and -d), which can change.
double current_memory_limit();

/// Throws OutOfMemory, before the system would kill the process for it.
void require_memory(std::string_view purpose, double bytes);

/// Spares a large array most of its page faults and TLB misses, where the system allows.
void prefer_huge_pages(void* start, std::size_t bytes);

}  // namespace sparsecode
