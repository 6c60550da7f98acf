// Freed blocks that wait for work outside their arena's stream, and the
// declarations of further streams that lead to that.

#ifndef HEADROOM_ALLOCATOR_POOL_DEFERRED_FREES_H_
#define HEADROOM_ALLOCATOR_POOL_DEFERRED_FREES_H_

#include <cstdint>
#include <list>
#include <map>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/pool/aliases.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/arena_table.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/fence_queue.h"
#include "allocator/pool/fences.h"

namespace headroom {

// Add() needs no lock and calls no driver. The rest need the pool's mutex.
class DeferredFrees {
 public:
  // What no wait for events can release.
  struct Blocked {
    uint64_t by_graphs = 0;
    uint64_t by_unrecorded_streams = 0;
  };

  DeferredFrees(Fences& fences, ArenaTable& arenas, Aliases& aliases)
      : fences_(fences), arenas_(arenas), aliases_(aliases) {}

  // Ends the life of a block. False if it has none.
  bool Add(Arena& home, Address address, Fence fence);

  // Notes that a stream uses the live block at `address`.
  absl::Status Declare(Address address, const StreamState& state);
  // Marks the work of the block's declared streams, ahead of its free. Those in
  // the capture that allocated it need no mark.
  absl::Status CoverDeclared(Address address, uint64_t capture_id);
  // Marks the stream wherever it is named, since it is about to be destroyed.
  absl::Status Retire(const StreamState& state);

  // Moves each block on as far as it can go without asking about events.
  // `alive` is a stream that the caller knows to exist.
  void Sort(StreamId alive = kUnknownStreamId);
  // Then frees those whose work has finished.
  void FreeFinished(StreamId alive = kUnknownStreamId);
  // Frees those that wait only for events, which their arenas must now do.
  bool FreeEarly();

  void AddFencesTo(Fence& all) const { waiting_.AddFencesTo(all); }
  Blocked BlockedBytes();
  // Whether a live graph may still use a freed block of this arena.
  bool GraphHolds(const Arena& arena) const;

 private:
  struct Entry {
    HeldChunk block;
    Fence fence;
    uint64_t serial = 0;
  };
  using List = std::list<Entry>;

  void TakeInbox();
  void RecordLiveStreams(Entry& entry, StreamId alive);
  List::iterator ReturnLoans(List::iterator entry);

  Fences& fences_;
  ArenaTable& arenas_;
  Aliases& aliases_;

  alignas(64) SpinLock inbox_lock_;
  List inbox_ ABSL_GUARDED_BY(inbox_lock_);
  List unsorted_;
  List blocked_;  // By a graph or an unrecorded stream.
  FenceQueue<Entry> waiting_{fences_};
  std::map<Address, Fence> declared_;  // The streams are in `unrecorded`.
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_DEFERRED_FREES_H_
