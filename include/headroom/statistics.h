// An allocator's totals.

#ifndef HEADROOM_STATISTICS_H_
#define HEADROOM_STATISTICS_H_

#include <cstdint>

namespace headroom {

// Blocks count at their size rounded up to 256 bytes, or to 512 if they asked
// for more than the default alignment. reserved_bytes = in_use_bytes +
// cached_bytes + pending_bytes + graph_bytes.
struct Statistics {
  uint64_t limit_bytes = 0;
  uint64_t reserved_bytes = 0;  // Memory taken from the device.
  uint64_t in_use_bytes = 0;
  uint64_t cached_bytes = 0;
  uint64_t pending_bytes = 0;  // Freed, and waiting for queued work.
  uint64_t graph_bytes = 0;    // Free, but private to a CUDA graph.
  uint64_t live_blocks = 0;
  uint64_t physical_handles = 0;

  // Since the last ResetPeaks().
  uint64_t peak_in_use_bytes = 0;
  uint64_t peak_reserved_bytes = 0;

  // Since the allocator was created.
  uint64_t allocations = 0;
  uint64_t failures = 0;          // Requests refused as out of memory.
  uint64_t driver_calls = 0;      // Calls that take, map or return memory.
  uint64_t remapped_bytes = 0;    // Cached pages mapped at a new address.
  uint64_t stream_waits = 0;      // Times a stream was made to wait.
  uint64_t synchronizations = 0;  // Times the host waited.
  // What `driver_calls` would take on a GPU, at published prices.
  uint64_t driver_microseconds = 0;
};

}  // namespace headroom

#endif  // HEADROOM_STATISTICS_H_
