// Gives every failed allocation its size, be it a std::vector's, a Buffer's or Eigen's.
//
// The linker's --wrap=f sends this library's calls of f to __wrap_f, and __real_f to the true f.
// So the process's allocator is neither replaced nor bypassed.
#include <cxxabi.h>

#include <typeinfo>

#include "sparsecode/core.hpp"

namespace {

/// Smaller requests are not worth a look at the limits.
constexpr std::size_t kLarge = 16 << 20;

/// Callers take malloc not to throw, so its failure is named when they throw std::bad_alloc.
thread_local std::size_t last_refused = 0;

template <class Allocate>
void* allocate_or_null(std::size_t bytes, const Allocate& allocate) {
  // Under a container's limit the request would succeed, and the process be killed later.
  const bool may_fit = bytes < kLarge || static_cast<double>(bytes) <= sparsecode::memory_limit();
  void* memory = may_fit ? allocate() : nullptr;
  if (memory == nullptr) last_refused = bytes;
  return memory;
}

[[noreturn]] void throw_last_refused() {
  throw sparsecode::OutOfMemory("an array", static_cast<double>(std::exchange(last_refused, 0)));
}

void* allocate_or_throw(std::size_t bytes, void* (*allocate)(std::size_t)) {
  try {
    if (void* memory = allocate_or_null(bytes, [&] { return allocate(bytes); })) return memory;
  } catch (const std::bad_alloc&) {
    last_refused = bytes;
  }
  throw_last_refused();
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {

void* __real_malloc(std::size_t bytes);
void* __real_calloc(std::size_t count, std::size_t size);
void* __real_realloc(void* old, std::size_t bytes);
void* __real__Znwm(std::size_t bytes);
void* __real__Znam(std::size_t bytes);
[[noreturn]] void __real___cxa_throw(void* exception, std::type_info* type, void (*destroy)(void*));

void* __wrap_malloc(std::size_t bytes) {
  return allocate_or_null(bytes, [&] { return __real_malloc(bytes); });
}

// Compilers turn a malloc that is then cleared into this.
void* __wrap_calloc(std::size_t count, std::size_t size) {
  return allocate_or_null(count * size, [&] { return __real_calloc(count, size); });
}

void* __wrap_realloc(void* old, std::size_t bytes) {
  return allocate_or_null(bytes, [&] { return __real_realloc(old, bytes); });
}

// operator new and operator new[]
void* __wrap__Znwm(std::size_t bytes) { return allocate_or_throw(bytes, __real__Znwm); }
void* __wrap__Znam(std::size_t bytes) { return allocate_or_throw(bytes, __real__Znam); }

// Every throw expression
[[noreturn]] void __wrap___cxa_throw(void* exception, std::type_info* type,
                                     void (*destroy)(void*)) {
  if (*type != typeid(std::bad_alloc) || last_refused == 0)
    __real___cxa_throw(exception, type, destroy);
  abi::__cxa_free_exception(exception);
  throw_last_refused();
}
}
// NOLINTEND(bugprone-reserved-identifier)
