// One piece of work's own measure of peaks and refusals, and requests that stay
// out of all such records.

#ifndef HEADROOM_MEMORY_WATCH_H_
#define HEADROOM_MEMORY_WATCH_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "headroom/allocator.h"
#include "headroom/export.h"
#include "headroom/out_of_memory.h"

namespace headroom {

// Watches an allocator for as long as it lives. Watches may nest and overlap,
// and neither they nor Allocator::ResetPeaks() disturb one another.
class HEADROOM_API MemoryWatch {
 public:
  struct Reading {
    // Bytes in use, by all threads and streams.
    uint64_t start_bytes = 0;
    uint64_t peak_bytes = 0;
    // The latest on the thread that made the watch.
    std::optional<OutOfMemory> refusal;
    // Whether that thread has been given a block since, as a fallback would be.
    bool carried_on = false;
    std::optional<OutOfMemory> refusal_on_another_thread;
  };

  // `allocator` must outlive it.
  explicit MemoryWatch(Allocator& allocator);
  MemoryWatch(const MemoryWatch&) = delete;
  MemoryWatch& operator=(const MemoryWatch&) = delete;
  ~MemoryWatch();

  Reading Read() const;

 private:
  friend class Watches;
  struct State;

  Pool& pool_;
  std::unique_ptr<State> state_;
};

// Marks this thread's requests as ones that it can do without, such as a probe
// for a larger workspace. They fail as usual, but at once: no release callback
// runs, nothing is dumped or traced, and no statistic or watch counts them.
class HEADROOM_API ScopedOptionalRequests {
 public:
  ScopedOptionalRequests();
  ScopedOptionalRequests(const ScopedOptionalRequests&) = delete;
  ScopedOptionalRequests& operator=(const ScopedOptionalRequests&) = delete;
  ~ScopedOptionalRequests();

 private:
  bool outer_;
};

}  // namespace headroom

#endif  // HEADROOM_MEMORY_WATCH_H_
