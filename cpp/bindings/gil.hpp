// Releasing and retaking the GIL, in a way that survives the interpreter's exit.
#pragma once

#include <pybind11/pybind11.h>

namespace sparsecode::python {

namespace py = pybind11;

/// Kept from the release, as an interpreter that is exiting can no longer look it up.
inline thread_local PyThreadState* released_state = nullptr;

inline void release_gil() { released_state = PyEval_SaveThread(); }

inline void retake_gil() { PyEval_RestoreThread(released_state); }

template <void (*kEnter)(), void (*kLeave)()>
struct GilScope {
  GilScope() { kEnter(); }
  GilScope(const GilScope&) = delete;
  GilScope& operator=(const GilScope&) = delete;
  ~GilScope() { kLeave(); }
};

using WithoutGil = GilScope<release_gil, retake_gil>;
/// For a callback on the thread that is inside a WithoutGil.
using WithGil = GilScope<retake_gil, release_gil>;

}  // namespace sparsecode::python
