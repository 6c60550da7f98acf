// Locks that both Clang's lock analysis and ThreadSanitizer understand.
// absl::Mutex is opaque to the latter unless Abseil itself is rebuilt with it.

#ifndef HEADROOM_ALLOCATOR_BASE_LOCKS_H_
#define HEADROOM_ALLOCATOR_BASE_LOCKS_H_

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "absl/base/thread_annotations.h"

namespace headroom {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

// For sections of a few nanoseconds that are rarely contended: one atomic
// exchange, where a mutex takes two and a pair of calls.
class ABSL_LOCKABLE SpinLock {
 public:
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return !held_.exchange(true, std::memory_order_acquire);
  }
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      WaitAndLock();
    }
  }
  void unlock() ABSL_UNLOCK_FUNCTION() {
    held_.store(false, std::memory_order_release);
  }

 private:
  // Sleeps in the end, so that a holder of lower priority gets to run.
  [[gnu::noinline, gnu::cold]] void WaitAndLock() {
    for (int tries = 0; held_.load(std::memory_order_relaxed) ||
                        held_.exchange(true, std::memory_order_acquire);
         ++tries) {
      if (tries < 2000) continue;  // About a microsecond.
      if (tries < 2100) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    }
  }

  std::atomic<bool> held_ = false;
};

template <typename Lock>
class ABSL_SCOPED_LOCKABLE Hold {
 public:
  explicit Hold(Lock& lock) ABSL_EXCLUSIVE_LOCK_FUNCTION(lock) : lock_(lock) {
    lock.lock();
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }

 private:
  Lock& lock_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_BASE_LOCKS_H_
