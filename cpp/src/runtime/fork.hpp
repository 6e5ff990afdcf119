// A forked child inherits the memory of its parent's threads, but not the threads.
#pragma once

#include <cstdint>
#include <mutex>

namespace sparsecode {

/// Names one thread. Zero names none.
using ThreadId = std::uint64_t;

ThreadId this_thread_id();

/// True for zero, and for a thread that a fork left behind in the parent.
bool is_gone(ThreadId thread);

/// For short critical sections. No fork happens while it is held.
std::mutex& fork_safe_mutex();

/// What a fork has left of OpenMP for the calling thread.
enum class Pool : std::uint8_t {
  Sound,
  /// Its idle threads may be gone, so a loop must start its own.
  Stale,
  /// No thread can be started.
  Lost,
};

Pool openmp_pool();

}  // namespace sparsecode
