#include "runtime/fork.hpp"

#include <atomic>

#include "runtime/openmp.hpp"
#include "runtime/system.hpp"

namespace sparsecode {
namespace {

// GNU OpenMP's pool can be dissolved before a fork. LLVM's cannot, and scikit-learn turns off its
// own cure, so there the child works alone.
using openmp::kIsGnu;

std::atomic<ThreadId> next_id = 1;
ThreadId first_living_id = 1;
thread_local ThreadId own_id = 0;
bool has_unsafe_fork = false;

void before_fork() {
  if (kIsGnu && openmp_pool() == Pool::Sound) openmp::dissolve_pool();
  fork_safe_mutex().lock();
}

void in_parent() { fork_safe_mutex().unlock(); }

void in_child() {
  fork_safe_mutex().unlock();
  first_living_id = next_id;
  if (!kIsGnu) has_unsafe_fork = true;
}

// At loading, not at the first call: another library may be the first to use OpenMP.
[[gnu::constructor]] void watch_forks() {
  has_unsafe_fork = openmp::kIsBuiltIn && may_predate_a_fork(openmp::library_address());
  call_around_forks(before_fork, in_parent, in_child);
}

}  // namespace

ThreadId this_thread_id() {
  if (is_gone(own_id)) own_id = next_id++;
  return own_id;
}

bool is_gone(ThreadId thread) { return thread < first_living_id; }

std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  return mutex;
}

Pool openmp_pool() {
  if (!has_unsafe_fork) return Pool::Sound;
  if (!kIsGnu) return Pool::Lost;
  return is_first_thread() ? Pool::Stale : Pool::Sound;
}

}  // namespace sparsecode
