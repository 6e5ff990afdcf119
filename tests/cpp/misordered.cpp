// Compiled for two levels, which then share one inline function.
[[gnu::noinline]] inline void shared() { __asm__ volatile(""); }

namespace LEVEL {
void (*use())() { return shared; }
}  // namespace LEVEL
