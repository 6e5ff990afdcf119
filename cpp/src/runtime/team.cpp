#include "runtime/team.hpp"

#include <cmath>
#include <cstdio>
#include <cstring>
#include <exception>

#include "runtime/backoff.hpp"
#include "runtime/cgroup.hpp"
#include "runtime/check.hpp"
#include "runtime/fork.hpp"
#include "runtime/openmp.hpp"
#include "runtime/system.hpp"

namespace sparsecode {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 50ms;
constexpr int kMaxThreads = 4096;

thread_local Team* current_team = nullptr;
thread_local bool is_caller = false;
thread_local Backoff backoff;

/// Threads fail to start when their stacks do not fit, or at a limit on their number.
class ThreadCreationError final : public std::bad_alloc {
 public:
  ThreadCreationError(int thread_count, int error_number) {
    std::snprintf(message_.data(), message_.size(),
                  "cannot start n_threads=%d threads: %s. Lower n_threads, or raise the limit on "
                  "memory or on processes.",
                  thread_count, std::strerror(error_number));
  }
  [[nodiscard]] const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 256> message_ = {};
};

/// OpenMP ends the process if it cannot start a thread, so this first tries those that its pool
/// lacks. The pool belongs to the calling thread, and has the size of that thread's last team.
void require_threads(int thread_count) {
  thread_local int pool_size = 1;
  thread_local ThreadId pool_owner = 0;
  if (std::exchange(pool_owner, this_thread_id()) != this_thread_id()) pool_size = 1;
  if (thread_count > pool_size) {
    if (const int error_number = probe_thread_creation(thread_count - pool_size))
      throw ThreadCreationError(thread_count, error_number);
  }
  pool_size = thread_count;
}

}  // namespace

bool has_threads() { return openmp::kIsBuiltIn; }

int default_threads() {
  const double usable = openmp::usable_threads();
  return static_cast<int>(std::min(usable, std::ceil(cgroup_limits().cores)));
}

Team::Team(const Execution& execution)
    : execution_(execution),
      outer_(current_team),
      outer_is_caller_(is_caller),
      size_(execution.n_threads) {
  if (size_ < 0 || size_ > kMaxThreads) {
    reject("n_threads must be between 1 and ", kMaxThreads, ", got ", size_);
  }
  if (execution.progress) next_poll_ = Clock::now() + kPollInterval;
  current_team = this;
  is_caller = true;
}

Team::~Team() {
  current_team = outer_;
  is_caller = outer_is_caller_;
}

int Team::size() {
  if (size_ == 0) size_ = default_threads();  // a system call, which one-signal calls never need
  return size_;
}

void Team::report(double fraction) {
  if (is_caller) fraction_ = std::max(fraction_, (stage_ + fraction) / n_stages_);
}

void Team::poll() {
  if (!execution_.progress || Clock::now() < next_poll_) return;
  if (!execution_.progress(fraction_)) throw Cancelled();
  next_poll_ = Clock::now() + kPollInterval;
}

void checkpoint() {
  if (current_team == nullptr) return;
  if (current_team->stopping_.load(std::memory_order_relaxed)) throw Cancelled();
  if (is_caller) current_team->poll();
}

void Team::run(Index n_tasks, const std::function<void(Index, int)>& body) {
  const Pool pool = openmp_pool();
  const bool is_alone =
      !has_threads() || size() == 1 || pool == Pool::Lost || openmp::is_in_parallel();
  if (!is_alone && first_loop_ == Clock::time_point()) first_loop_ = Clock::now();
  Index first = 0;
  for (; first < n_tasks && (is_alone || backoff.is_on(Clock::now(), first_loop_)); ++first) {
    checkpoint();
    body(first, 0);
  }
  if (first == n_tasks) return;
  require_threads(size_);

  const auto start = Clock::now();
  std::atomic<Clock::time_point> last_arrival = start;
  Clock::time_point all_finished = start;
  std::atomic<Index> n_claimed = first;
  std::atomic<int> n_finished = 0;
  std::exception_ptr failure;
  const auto guarded = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      if (!stopping_.exchange(true)) failure = std::current_exception();
    }
  };

  const auto share_tasks = [&] {
    last_arrival = Clock::now();
    const int thread = openmp::thread_number();
    const int n_threads = openmp::thread_count();
    Team* const previous = std::exchange(current_team, this);
    guarded([&] {
      for (Index task = first + thread; task < n_tasks; task = n_threads + n_claimed++) {
        checkpoint();
        body(task, thread);
      }
    });
    ++n_finished;
    // Only the caller may hear of a cancellation, so it keeps listening until the others finish.
    if (thread == 0) {
      guarded([&] { wait_until([&] { return n_finished == n_threads; }, [&] { poll(); }); });
      all_finished = Clock::now();
    }
    current_team = previous;
  };
  // The team keeps one size throughout, as resizing OpenMP's pool costs more than idle threads.
  const auto in_parallel = [&] { openmp::on_each_thread(size_, share_tasks); };
  // GNU OpenMP starts new threads for a nested region, and leaves its pool alone.
  pool == Pool::Stale ? openmp::on_each_thread(1, in_parallel) : in_parallel();
  const auto end = Clock::now();
  backoff.note(start, end, (last_arrival.load() - start) + (end - all_finished));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace sparsecode
