// Freed blocks that wait for work outside their arena's stream, and the
// declarations of further streams that lead to that.

#ifndef HEADROOM_ALLOCATOR_POOL_DEFERRED_FREES_H_
#define HEADROOM_ALLOCATOR_POOL_DEFERRED_FREES_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/arena_table.h"
#include "allocator/pool/ordering.h"

namespace headroom {

// Add() needs no lock and calls no driver. The rest need the pool's lock.
class DeferredFrees {
 public:
  struct Entry {
    Arena* arena = nullptr;
    Chunk* chunk = nullptr;  // Pending.
    PendingWork work;
    bool has_declarations = false;  // They are yet to be added to `work`.
  };

  DeferredFrees(Ordering& ordering, ArenaTable& arenas)
      : ordering_(ordering), arenas_(arenas) {}

  void Add(Entry entry);

  // Notes that a stream uses the live block at `address`.
  absl::Status Declare(Address address, const StreamState& state);
  // The streams declared for a block, in `unmarked`, and their work so far.
  PendingWork& DeclarationsOf(Address address) { return declared_[address]; }

  // Frees the blocks whose work has finished. Unless `thorough`, it stops at
  // the oldest that has not. `alive` is a stream that the caller vouches for.
  void Reap(const StreamState* alive, bool thorough);
  // Frees the blocks that wait only for events, as their arenas' debts.
  void FreeOnCredit();
  // Marks the stream wherever it is named, since it is about to be destroyed.
  absl::Status Retire(const StreamState& state);
  // A wait for the whole device ends the work of every stream that was unmarked
  // when the ticket was taken.
  uint64_t Ticket();
  void DeviceAwaited(uint64_t ticket);

  void AppendEvents(Events& events);
  // The freed bytes that a live graph may still use.
  uint64_t GraphBytes();
  // Whether a live graph may still use a freed block of this arena.
  bool GraphHolds(const Arena& arena) const;

 private:
  struct Parked : Entry {
    uint64_t serial = 0;
  };

  void SortInbox();
  // Gives an event to each unmarked stream that is known to be alive.
  void MarkLiveStreams(PendingWork& work, const StreamState* alive);

  Ordering& ordering_;
  ArenaTable& arenas_;

  alignas(64) SpinLock inbox_lock_;
  std::vector<Entry> inbox_ ABSL_GUARDED_BY(inbox_lock_);
  std::vector<Entry> sorting_;  // The inbox's twin, kept for its capacity.

  std::deque<Entry> timed_;     // Waiting only for events, oldest first.
  std::vector<Parked> parked_;  // Waiting for a graph or an unmarked stream.
  uint64_t parked_ever_ = 0;
  absl::flat_hash_map<Address, PendingWork> declared_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_DEFERRED_FREES_H_
