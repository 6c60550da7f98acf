// The memory that one stream can reuse without waiting.

#ifndef HEADROOM_ALLOCATOR_POOL_ARENA_H_
#define HEADROOM_ALLOCATOR_POOL_ARENA_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/fences.h"
#include "allocator/pool/usage.h"
#include "headroom/stream.h"

namespace headroom {

class Arena;

// Part of a chunk that was free when it was listed, and may not be by now.
struct FreePart {
  Arena* arena = nullptr;
  Chunk* chunk = nullptr;
  Range range;
};

// A chunk that is out of use until its arena is given it back.
struct HeldChunk {
  Arena* arena = nullptr;
  Chunk* chunk = nullptr;
};

// A free or vacant chunk, set aside while the driver is called. If it is
// dropped, it goes back as it was.
class Claim {
 public:
  Claim(HeldChunk held, Chunk::State was) : held_(held), was_(was) {}
  Claim(Claim&& other) noexcept : held_(other.Keep()), was_(other.was_) {}
  Claim& operator=(Claim&&) = delete;
  ~Claim();

  Range range() const { return held_.chunk->range(); }
  HeldChunk held() const { return held_; }
  HeldChunk Keep() { return std::exchange(held_, {}); }

 private:
  HeldChunk held_;
  Chunk::State was_;
};

// One heap, its lock, and the stream or graph that it serves. It has addresses
// of its own, so a block always returns to the arena that it came from. Its
// rule:
//
//   Only its own stream's earlier work can touch a free chunk, apart from the
//   work on chunks that were freed early, which that stream waits for first.
//
// So the stream reuses chunks at once, and any other follows FenceForOthers().
// The lock is never held across a call to the driver. Calls marked "slow" also
// need the pool's mutex.
class alignas(128) Arena {
 public:
  // A live block, as seen at one moment.
  struct Block {
    Range requested;
    Stream stream = Stream::Legacy();
    OwnerId owner = 0;
    bool shared = false;
    bool in_graph = false;
  };
  struct Gap {
    Claim claim;
    Range block;  // Reaches into the free chunks on either side.
  };

  Arena(Fences& fences, UsageMeter& meter) : fences_(fences), meter_(meter) {
    meter.Watch(accounts_, lock_);
  }

  // Blocks.

  // If the arena serves `id` and need not wait, hands out the block that
  // `find` places in the heap. It asks the host for no memory.
  template <typename Finder>
  void* TryAllocate(StreamId id, Stream stream, OwnerId owner, Finder find);
  // Frees a block, unless it is shared. For the arena's own attached stream,
  // or a block that no work can touch.
  bool Free(Address address);
  bool FreeLegacyBlock(Address address);
  // The same if the arena serves `id`, attached or not.
  bool FreeOnStream(StreamId id, Address address);
  std::optional<Block> Find(Address address);
  // Sends the block's free down the full path.
  bool Share(Address address);
  // Ends a block's life, but keeps its chunk out of use. Null if it is not
  // live.
  Chunk* Suspend(Address address, Fence& fence);
  // Slow. Comes before Place().
  void OpenAccount(OwnerId owner);
  // Slow. The block lies in the claim, or reaches from it into free chunks.
  // Those may have been taken, and the claim is then only freed.
  void* Place(Claim claim, Address at, const Request& request);

  // Memory. All slow.

  void MakeFree(Chunk* held);
  // Before its work has finished.
  void FreeEarly(Chunk* held, const Fence& fence);
  // Returns its region, if all of that is now vacant and so removed.
  std::optional<Range> MakeVacant(Chunk* held);
  Claim AddRegion(Range range, Lane lane);
  std::optional<Claim> ClaimFit(const Request& request, Lane lane);
  std::optional<Claim> ClaimPart(const FreePart& part);
  // Vacant addresses for the block, to a multiple of `unit`, and as few as the
  // free chunks beside them allow.
  std::optional<Gap> ClaimGap(const Request& request, uint64_t unit);
  std::optional<Claim> ClaimVacant(uint64_t bytes, Lane lane);
  void ListFree(uint64_t least_size, std::vector<FreePart>& parts);
  // The work that can touch the chunks that are free, or were claimed, by now.
  // Null if no event can mark it, because of a graph or a capture.
  std::optional<Fence> FenceForOthers();
  // Makes the arena's stream wait for what was freed early. If it cannot, adds
  // that work to `obstacle`.
  bool CatchUp(const StreamState& state, Fence& obstacle);

  template <typename Visit>
  auto Inspect(Visit visit) {
    const Hold hold(lock_);
    return visit(heap_);
  }

  // What it serves. Calls that change this are slow.

  StreamId id() const { return id_; }
  Stream stream() const { return stream_; }
  // Zero, unless the stream is known to be alive and so can record on demand.
  // Any other records an event at each free.
  uintptr_t attached_handle() const { return attached_handle_; }
  uint64_t capture_id() const { return capture_id_; }
  // Whether a live graph owns the addresses.
  bool is_private() const { return !graph_.expired(); }

  void ServeStream(const StreamState& state, Event event);
  void ServeGraph(const StreamState& state, std::weak_ptr<void> graph);
  // Ends the service of an unattached stream whose work has finished.
  bool TryVacate(bool even_with_blocks);
  void Attach();
  absl::Status Detach();

  // Slow. Blocks borrowed since pages were last moved here.
  uint64_t borrowings = 0;

 private:
  friend class Claim;

  bool FreeLocked(Address address) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_) {
    // The analysis cannot see that the lambda runs under this lock.
    return heap_.Free(
        address, [this](const Chunk& block) ABSL_NO_THREAD_SAFETY_ANALYSIS {
          accounts_.Remove(block);
        });
  }
  bool RecordOwnWork();

  SpinLock lock_;
  // The id that a warm request must present. Unknown while a wait is due.
  StreamId warm_id_ ABSL_GUARDED_BY(lock_) = kUnknownStreamId;
  Accounts accounts_ ABSL_GUARDED_BY(lock_);
  int frees_recording_ ABSL_GUARDED_BY(lock_) = 0;
  bool free_event_recorded_ ABSL_GUARDED_BY(lock_) = false;
  Heap heap_ ABSL_GUARDED_BY(lock_);

  // Changed under both the lock and the pool's mutex; read under either.
  std::atomic<StreamId> id_ = kUnknownStreamId;
  std::atomic<uintptr_t> attached_handle_ = 0;
  Stream stream_ = Stream::Legacy();
  Event free_event_;
  std::weak_ptr<void> graph_;
  uint64_t capture_id_ = 0;

  // Under the pool's mutex.
  Fence own_work_;
  uint64_t frees_in_own_work_ = 0;
  Fence early_work_;
  bool wait_is_due_ = false;

  Fences& fences_;
  UsageMeter& meter_;
};

template <typename Finder>
[[gnu::always_inline]] inline void* Arena::TryAllocate(StreamId id,
                                                       Stream stream,
                                                       OwnerId owner,
                                                       Finder find) {
  Accounts::Rise rise;
  Address address = 0;
  {
    const Hold hold(lock_);
    if (warm_id_ != id || !heap_.HasSpareRecords() ||
        owner >= accounts_.by_owner.size()) [[unlikely]] {
      return nullptr;
    }
    Chunk* chunk = find(heap_);
    if (chunk == nullptr) return nullptr;
    chunk->stream = stream.value();
    address = chunk->address;
    rise = accounts_.Add(*chunk);
  }
  if ((rise.total | rise.owner) != 0) [[unlikely]] {
    meter_.Note(owner, rise);
  }
  return ToPointer(address);
}

[[gnu::always_inline]] inline bool Arena::Free(Address address) {
  const Hold hold(lock_);
  return FreeLocked(address);
}

[[gnu::always_inline]] inline bool Arena::FreeLegacyBlock(Address address) {
  const Hold hold(lock_);
  const Chunk* chunk = heap_.FindLive(address);
  return chunk != nullptr && Stream::FromValue(chunk->stream).is_legacy() &&
         FreeLocked(address);
}

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_ARENA_H_
