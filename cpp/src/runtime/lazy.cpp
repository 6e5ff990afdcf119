#include "runtime/lazy.hpp"

#include "runtime/team.hpp"

namespace sparsecode {

Turn::Turn(std::atomic<ThreadId>& holder) : holder_(holder) {
  const ThreadId self = this_thread_id();
  wait_until(
      [&] {
        ThreadId other = holder_;
        return (is_gone(other) || other == self) && holder_.compare_exchange_strong(other, self);
      },
      checkpoint);
}

}  // namespace sparsecode
