// The one parallel loop, and the means of stopping it.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "sparsecode/core.hpp"

namespace sparsecode {

/// The threads of one public call. It lives on the calling thread's stack.
class Team {
 public:
  explicit Team(const Execution& execution);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  /// An upper bound on the `thread` that for_each passes.
  [[nodiscard]] int size();

  /// Runs `body(task, thread)` for every task, and rethrows the first exception. Thread t starts
  /// with task t, so short loops that repeat find their data in cache.
  template <class Body>
  void for_each(Index n_tasks, const Body& body) {
    if (n_tasks == 1) {
      body(Index{0}, 0);
    } else if (n_tasks > 1) {
      run(n_tasks, std::cref(body));
    }
  }

  /// Runs `body(begin, end, thread)` over [0, count) in ranges of `grain`.
  template <class Body>
  void for_ranges(Index count, Index grain, const Body& body) {
    for_each((count + grain - 1) / grain, [&](Index task, int thread) {
      body(task * grain, std::min(count, (task + 1) * grain), thread);
    });
  }

  /// Makes report() speak of one stage of the call.
  void begin_stage(Index stage, Index n_stages) {
    stage_ = static_cast<double>(stage);
    n_stages_ = static_cast<double>(n_stages);
  }

  /// Raises the fraction that the caller's callback sees. Only the calling thread is heard.
  void report(double fraction);

 private:
  using Clock = std::chrono::steady_clock;
  friend void checkpoint();

  void run(Index n_tasks, const std::function<void(Index, int)>& body);
  void poll();

  const Execution& execution_;
  Team* outer_;
  bool outer_is_caller_;
  int size_;
  std::atomic<bool> stopping_ = false;
  double stage_ = 0;
  double n_stages_ = 1;
  double fraction_ = 0;
  Clock::time_point next_poll_;
  Clock::time_point first_loop_;
};

/// Throws if the current call should stop. Any loop that can run for long calls it now and then.
void checkpoint();

/// checkpoint() for a loop over the rows of a matrix. It polls about once per million entries.
inline void check_cancellation_at_row(Index row, Index row_size) {
  constexpr int kEntriesPerPollLog2 = 20;
  if ((row * row_size) >> kEntriesPerPollLog2 != ((row + 1) * row_size) >> kEntriesPerPollLog2)
    checkpoint();
}

/// Spins for a short wait and sleeps through a long one, calling `listen` all the while.
template <class Condition, class Listen>
void wait_until(const Condition& is_over, const Listen& listen) {
  using namespace std::chrono_literals;
  const auto patience = std::chrono::steady_clock::now() + 2ms;
  while (!is_over()) {
    listen();
    if (std::chrono::steady_clock::now() < patience) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(100us);
    }
  }
}

}  // namespace sparsecode
