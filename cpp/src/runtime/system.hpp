// All that the core asks of the operating system. Only system.cpp knows which one that is.
#pragma once

#include <cstddef>

namespace sparsecode {

/// In bytes.
double physical_memory();

/// The least of the process's own limits (ulimit -v and -d), which can change. Infinite with none.
double process_memory_limit();

void advise_huge_pages(void* start, std::size_t bytes);

/// Starts `thread_count` threads at once, with the stacks that OpenMP would give them, and joins
/// them. Returns zero, or the error number of the first that failed.
int probe_thread_creation(int thread_count);

/// Has these called around each fork, where there is such a thing.
void call_around_forks(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Whether this process is a forked child, and loaded the library that holds an address before this
/// one. That library may then have had threads in the parent. Only Linux can tell.
bool may_predate_a_fork(const void* address);

/// The thread that forked is the child's first.
bool is_first_thread();

}  // namespace sparsecode
