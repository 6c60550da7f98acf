// The memory that one stream can reuse without waiting.

#ifndef HEADROOM_ALLOCATOR_POOL_ARENA_H_
#define HEADROOM_ALLOCATOR_POOL_ARENA_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/core/heap.h"
#include "allocator/pool/ordering.h"
#include "headroom/stream.h"

namespace headroom {

// An arena has addresses of its own, so a block always returns to the arena
// that it came from. Its one rule:
//
//   All work that can touch a free chunk is either ordered before the tail of
//   the arena's stream, or one of its debts.
//
// So the stream itself reuses chunks at once, and any other must first follow
// that tail. Arenas live as long as their pool and serve one stream after
// another.
struct alignas(128) Arena {
  // Whether a graph still owns the addresses. Needs either lock.
  bool is_private() const { return !graph.expired(); }
  // Whether the stream is known to be alive, so that its tail can be marked on
  // demand. Any other records `event` at each free.
  bool is_attached() const { return attached_handle != 0; }

  SpinLock lock;
  // The id that a warm call must present. Unknown while the arena has debts.
  StreamId warm_id ABSL_GUARDED_BY(lock) = kUnknownStreamId;
  // Frees that are recording `event` outside the lock.
  int recording ABSL_GUARDED_BY(lock) = 0;

  // Changed under both this lock and the pool's; read under either.
  std::atomic<StreamId> id = kUnknownStreamId;
  std::atomic<uintptr_t> attached_handle = 0;
  Stream stream = Stream::Legacy();
  Event event;
  std::weak_ptr<void> graph;
  uint64_t capture_id = 0;

  Heap heap ABSL_GUARDED_BY(lock);

  // Under the pool's lock.
  Events debts;  // Other streams' work on chunks that are already free.
  uint64_t small_bytes = 0;  // Mapped for small blocks since the last trim.
  int borrowings = 0;        // Since it last got pages of its own.
};

// The stream that asks for a block, and its arena.
struct Caller : StreamState {
  Arena* arena = nullptr;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_ARENA_H_
