// Best fit with coalescing, on plain addresses.

#ifndef HEADROOM_ALLOCATOR_CORE_HEAP_H_
#define HEADROOM_ALLOCATOR_CORE_HEAP_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "allocator/base/range.h"
#include "allocator/core/bins.h"
#include "allocator/core/chunk.h"
#include "allocator/core/live_index.h"

namespace headroom {

// A block to place. `bytes` is in [1, kMaxBytes]; `alignment` is a power of two
// of at least kQuantum.
struct Request {
  // Padding to the alignment, up to a point, leaves the next chunk aligned too.
  uint64_t size() const {
    return RoundUp(bytes, std::min(alignment, 2 * kQuantum));
  }
  Lane lane() const { return LaneFor(bytes); }

  uint64_t bytes = 0;
  uint64_t alignment = kQuantum;
  OwnerId owner = 0;
  uintptr_t stream = 0;
};

// Regions of addresses, tiled by chunks. The heap never touches the memory and
// knows no device: its user says which addresses have memory behind them.
//
// Calls take constant time unless they say otherwise. Not thread-safe.
class Heap {
 public:
  struct Counters {
    uint64_t live_bytes = 0;
    uint64_t allocations = 0;
    uint64_t pending_bytes = 0;
    uint64_t backed_bytes = 0;  // In live, pending and free chunks.
  };

  // Blocks. The first two are the warm path, so they are inline.

  // Returns null unless a close fit is at hand that starts on a multiple of
  // `unit`. The block is padded to a whole number of them.
  Chunk* Allocate(uint64_t bytes, OwnerId owner, uint64_t unit = kQuantum);
  // Returns false, changing nothing, unless an unshared block starts there.
  // `on_free` is shown the block first.
  template <typename OnFree>
  bool Free(Address address, OnFree on_free);
  bool Free(Address address) {
    return Free(address, [](const Chunk&) {});
  }
  // Like Allocate(), with any alignment, and looks at up to `patience` chunks
  // that only might fit before it settles for one that surely does.
  Chunk* Place(const Request& request, Lane lane, int patience);
  Chunk* FindFit(const Request& request, Lane lane, int patience) const;
  // Makes a block of the start of `at`, which lies in the free chunk `free`.
  Chunk* PlaceAt(Chunk* free, Address at, const Request& request);
  Chunk* FindLive(Address address) { return *live_.Find(address); }
  // Ends a block's life but keeps its memory out of use, as pending.
  void Suspend(Chunk* live);

  // Memory. A claimed chunk belongs to the caller, who may drop any lock around
  // the heap and later settle it as free or vacant.

  // Returns the new region as one claimed chunk.
  Chunk* AddRegion(Range range, Lane lane);
  // `claimed` must span its region.
  void RemoveRegion(Chunk* claimed);
  // Claims `part` of a free or vacant chunk.
  Chunk* Claim(Chunk* chunk, Range part);
  // Cuts a claimed chunk after `size` bytes and returns the upper piece.
  Chunk* Split(Chunk* claimed, uint64_t size);
  // Each takes a claimed chunk, and returns it merged with its like. They also
  // take a pending one.
  Chunk* MakeFree(Chunk* chunk);
  Chunk* MakeVacant(Chunk* chunk);

  // A call may need host memory for records, and a bad_alloc would leave it
  // half done. That cannot happen right after ReserveRecords(), nor to a block
  // that is placed while there are spare ones.
  bool HasSpareRecords() const { return store_.HasSpares() && !live_.full(); }
  void ReserveRecords() {
    store_.Reserve();
    live_.Reserve();
  }

  // Inspection.

  const Bins& free_bins(Lane lane) const { return free_[Index(lane)]; }
  const Bins& vacant_bins(Lane lane) const { return vacant_[Index(lane)]; }
  const Counters& counters() const { return counters_; }
  uint64_t free_bytes() const {
    return counters_.backed_bytes - counters_.live_bytes -
           counters_.pending_bytes;
  }
  uint64_t live_blocks() const { return live_.size(); }
  bool has_regions() const { return !regions_.empty(); }
  uint64_t address_bytes(Lane lane) const {
    return address_bytes_[Index(lane)];
  }
  // To within a bin, if very many are about as large.
  uint64_t LargestFreeChunk() const;

  // Visits every chunk in address order, edges included. Linear.
  void ForEachChunk(absl::FunctionRef<void(const Chunk&)> visit) const;
  // Recomputes every invariant and counter. Linear.
  absl::Status Check();

 private:
  static constexpr size_t Index(Lane lane) { return static_cast<size_t>(lane); }

  Bins& BinsOf(const Chunk* chunk) {
    return (chunk->is_free() ? free_ : vacant_)[Index(chunk->lane)];
  }
  void MakeLive(Chunk* chunk, uint64_t bytes, OwnerId owner);
  Chunk* Coalesce(Chunk* chunk, Chunk::State state, Bins& bins);
  void AbsorbAbove(Chunk* chunk);

  Counters counters_;
  ChunkStore store_;
  LiveIndex live_;
  std::map<Address, Chunk*> regions_;  // To each one's lower edge.
  std::array<uint64_t, 2> address_bytes_{};
  std::array<Bins, 2> free_;
  std::array<Bins, 2> vacant_;
};

[[gnu::always_inline]] inline Chunk* Heap::Allocate(uint64_t bytes,
                                                    OwnerId owner,
                                                    uint64_t unit) {
  const uint64_t size = RoundUp(bytes, unit);
  Bins& bins = free_[Index(LaneFor(bytes))];
  Chunk* chunk = bins.FindFit(size);
  if (chunk == nullptr || (unit != kQuantum && chunk->address % unit != 0))
      [[unlikely]] {
    return nullptr;
  }
  bins.Remove(chunk);
  if (chunk->size != size) {
    Chunk* rest = Split(chunk, size);
    rest->state = Chunk::State::kFree;
    bins.Insert(rest);
  }
  MakeLive(chunk, bytes, owner);
  return chunk;
}

template <typename OnFree>
[[gnu::always_inline]] inline bool Heap::Free(Address address, OnFree on_free) {
  Chunk** link = live_.Find(address);
  if (*link == nullptr || (*link)->shared) [[unlikely]] {
    return false;
  }
  Chunk* chunk = live_.Remove(link);
  on_free(*chunk);
  counters_.live_bytes -= chunk->size;
  Coalesce(chunk, Chunk::State::kFree, free_[Index(chunk->lane)]);
  return true;
}

[[gnu::always_inline]] inline Chunk* Heap::Split(Chunk* claimed,
                                                 uint64_t size) {
  Chunk* rest = store_.New();
  rest->address = claimed->address + size;
  rest->size = claimed->size - size;
  rest->below = claimed;
  rest->above = claimed->above;
  rest->state = Chunk::State::kClaimed;
  rest->lane = claimed->lane;
  claimed->above->below = rest;
  claimed->above = rest;
  claimed->size = size;
  return rest;
}

[[gnu::always_inline]] inline void Heap::MakeLive(Chunk* chunk, uint64_t bytes,
                                                  OwnerId owner) {
  chunk->state = Chunk::State::kLive;
  chunk->padding = chunk->size - bytes;
  chunk->owner = owner;
  ++counters_.allocations;
  counters_.live_bytes += chunk->size;
  live_.Insert(chunk);
}

[[gnu::always_inline]] inline Chunk* Heap::Coalesce(Chunk* chunk,
                                                    Chunk::State state,
                                                    Bins& bins) {
  if (chunk->above->state == state) {
    bins.Remove(chunk->above);
    AbsorbAbove(chunk);
  }
  if (chunk->below->state == state) {
    chunk = chunk->below;
    bins.Remove(chunk);
    AbsorbAbove(chunk);
  }
  chunk->state = state;
  bins.Insert(chunk);
  return chunk;
}

[[gnu::always_inline]] inline void Heap::AbsorbAbove(Chunk* chunk) {
  Chunk* absorbed = chunk->above;
  chunk->size += absorbed->size;
  chunk->above = absorbed->above;
  chunk->above->below = chunk;
  store_.Delete(absorbed);
}

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_CORE_HEAP_H_
