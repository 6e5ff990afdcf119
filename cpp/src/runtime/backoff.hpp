#pragma once

#include <algorithm>
#include <chrono>

namespace sparsecode {

/// A loop waits for every thread, so if another program holds a core, each short loop costs a time
/// slice. After such a stall the caller works alone for a while, twice as long if it recurs.
///
/// Short calls in a row need that as much as short loops do. But a later call waits no longer for
/// its threads than one stall would have cost it.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  constexpr Backoff() noexcept = default;

  /// `call_start` is when the present call began its first loop.
  [[nodiscard]] bool is_on(Clock::time_point now, Clock::time_point call_start) const {
    const bool is_own_stall = until_ - pause_ > call_start;
    return now < until_ && (is_own_stall || now < call_start + last_stall_);
  }

  /// Takes note of a loop that spent `stall` of its time waiting for a thread.
  void note(Clock::time_point start, Clock::time_point end, Clock::duration stall) {
    if (stall < kShortestStall || 2 * stall < end - start) return;
    const bool recurs = start < until_ + kPatience;
    pause_ = std::min<Clock::duration>(recurs ? 2 * pause_ : stall, kLongestPause);
    until_ = end + pause_;
    last_stall_ = std::min<Clock::duration>(stall, kPatience);
  }

 private:
  static constexpr std::chrono::milliseconds kShortestStall{1};
  static constexpr std::chrono::milliseconds kPatience{10};
  static constexpr std::chrono::milliseconds kLongestPause{100};

  Clock::time_point until_;
  Clock::duration pause_ = kShortestStall;
  Clock::duration last_stall_ = {};
};

}  // namespace sparsecode
