// OpenMP, or in a build without it, one thread.
#pragma once

#include <algorithm>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace sparsecode::openmp {

#ifdef _OPENMP

inline constexpr bool kIsBuiltIn = true;

template <class Body>
void on_each_thread([[maybe_unused]] int n_threads, const Body& body) {
#pragma omp parallel num_threads(n_threads)
  body();
}

inline int usable_threads() { return std::min(omp_get_max_threads(), omp_get_num_procs()); }
inline int thread_number() { return omp_get_thread_num(); }
inline int thread_count() { return omp_get_num_threads(); }
inline bool is_in_parallel() { return omp_in_parallel() != 0; }
inline void dissolve_pool() { omp_pause_resource_all(omp_pause_soft); }
inline const void* library_address() { return reinterpret_cast<void*>(&omp_get_max_threads); }

#else

inline constexpr bool kIsBuiltIn = false;

template <class Body>
void on_each_thread(int /*n_threads*/, const Body& body) {
  body();
}

inline int usable_threads() { return 1; }
inline int thread_number() { return 0; }
inline int thread_count() { return 1; }
inline bool is_in_parallel() { return false; }
inline void dissolve_pool() {}
inline const void* library_address() { return nullptr; }

#endif

#ifdef KMP_VERSION_MAJOR
inline constexpr bool kIsGnu = false;
#else
inline constexpr bool kIsGnu = true;
#endif

}  // namespace sparsecode::openmp
