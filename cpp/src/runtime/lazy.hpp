// Values that are made on first use, once for all threads.
#pragma once

#include <atomic>
#include <memory>

#include "runtime/fork.hpp"

namespace sparsecode {

/// One thread's turn to make a value. Unlike a lock, the wait for it can be cancelled, and ends if
/// the holder was lost in a fork, or is this very thread, re-entered from a callback.
class Turn {
 public:
  explicit Turn(std::atomic<ThreadId>& holder);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { holder_ = 0; }

 private:
  std::atomic<ThreadId>& holder_;
};

/// A value that is kept once made. If its maker throws, the next thread tries.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  [[nodiscard]] const T* peek() const { return value_.load(std::memory_order_acquire); }

  template <class Make>
  const T& get(const Make& make) const {
    const T* known = peek();
    return known != nullptr ? *known : make_in_turn(make);
  }

 private:
  template <class Make>
  [[gnu::noinline]] const T& make_in_turn(const Make& make) const {
    const Turn turn(maker_);
    const T* known = peek();
    if (known != nullptr) return *known;
    std::unique_ptr<const T> made(new T(make()));
    // A call that re-entered may have finished first, and its value may be in use.
    return value_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

  mutable std::atomic<const T*> value_ = nullptr;
  mutable std::atomic<ThreadId> maker_ = 0;
};

/// A value that is quick to make, and is freed when its last user lets go.
template <class T>
class WhileInUse {
 public:
  template <class... Arguments>
  std::shared_ptr<const T> share(const Arguments&... arguments) const {
    const std::scoped_lock lock(fork_safe_mutex());
    std::shared_ptr<const T> value = value_.lock();
    if (!value) value_ = value = std::make_shared<T>(arguments...);
    return value;
  }

 private:
  mutable std::weak_ptr<const T> value_;
};

}  // namespace sparsecode
