#include "runtime/system.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#endif

#ifdef __linux__
#include <dlfcn.h>
#include <link.h>
#include <sys/syscall.h>
#endif

namespace sparsecode {

#ifdef _WIN32

double physical_memory() {
  MEMORYSTATUSEX status = {};
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) != 0 ? static_cast<double>(status.ullTotalPhys)
                                            : process_memory_limit();
}

double process_memory_limit() { return std::numeric_limits<double>::infinity(); }

int probe_thread_creation(int /*thread_count*/) { return 0; }

void call_around_forks(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

#else

double physical_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double process_memory_limit() {
  double least = std::numeric_limits<double>::infinity();
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit = {};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY && limit.rlim_cur > 0)
      least = std::min(least, static_cast<double>(limit.rlim_cur));
  }
  return least;
}

int probe_thread_creation(int thread_count) {
  // A thread also needs its thread-local storage and OpenMP's state.
  constexpr std::size_t kOverheadBytes = 256 << 10;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t stack_bytes = 0;
  pthread_attr_getstacksize(&attributes, &stack_bytes);
  if (const char* setting = std::getenv("OMP_STACKSIZE")) {
    std::size_t size = 0;
    char unit = 'K';
    std::istringstream(setting) >> size >> unit;
    const std::size_t power = std::string_view("BKMG").find(static_cast<char>(std::toupper(unit)));
    if (size > 0 && power != std::string_view::npos) stack_bytes = size << (10 * power);
  }
  pthread_attr_setstacksize(&attributes, stack_bytes + kOverheadBytes);

  const auto wait_for_gate = [](void* gate) -> void* {
    const std::scoped_lock lock(*static_cast<std::mutex*>(gate));
    return nullptr;
  };
  std::vector<pthread_t> threads(thread_count);
  std::mutex gate;
  std::unique_lock lock(gate);
  int started_count = 0;
  int error = 0;
  for (; started_count < thread_count; ++started_count) {
    error = pthread_create(&threads[started_count], &attributes, wait_for_gate, &gate);
    if (error != 0) break;
  }
  lock.unlock();
  for (int i = 0; i < started_count; ++i) pthread_join(threads[i], nullptr);
  pthread_attr_destroy(&attributes);
  return error;
}

void call_around_forks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

#endif

#ifdef __linux__

namespace {

bool is_forked_child() {
  constexpr unsigned kForkedWithoutExec = 0x40;  // the kernel's PF_FORKNOEXEC
  constexpr int kFieldsBeforeFlags = 6;          // after the name, which may hold anything
  std::ostringstream stat;
  stat << std::ifstream("/proc/self/stat").rdbuf();
  std::istringstream fields(stat.str().substr(stat.str().rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < kFieldsBeforeFlags; ++i) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

/// The place, in the order of loading, of the library that holds an address.
std::ptrdiff_t load_order(const void* address) {
  std::vector<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &names);
  Dl_info owner;
  if (dladdr(address, &owner) == 0) return 0;
  return std::ranges::find(names, owner.dli_fname) - names.begin();
}

}  // namespace

void advise_huge_pages(void* start, std::size_t bytes) {
  // From the start of its page: realloc would have to copy a mapping that was advised in part.
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(start) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<char*>(start) - offset, offset + bytes + sizeof(std::max_align_t),
          MADV_HUGEPAGE);
}

bool may_predate_a_fork(const void* address) {
  return is_forked_child() &&
         load_order(address) < load_order(reinterpret_cast<void*>(&is_forked_child));
}

bool is_first_thread() { return syscall(SYS_gettid) == getpid(); }

#else

void advise_huge_pages(void* /*start*/, std::size_t /*bytes*/) {}
bool may_predate_a_fork(const void* /*address*/) { return false; }
bool is_first_thread() { return false; }

#endif

}  // namespace sparsecode
