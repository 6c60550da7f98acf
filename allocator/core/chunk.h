// The record of one stretch of addresses, and the store that recycles records.

#ifndef HEADROOM_ALLOCATOR_CORE_CHUNK_H_
#define HEADROOM_ALLOCATOR_CORE_CHUNK_H_

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "allocator/base/range.h"

namespace headroom {

// Small blocks are packed in regions of their own, so that one long-lived
// scalar does not pin a page in the middle of a large free range.
enum class Lane : uint8_t { kSmall, kLarge };

constexpr Lane LaneFor(uint64_t bytes) {
  return bytes < (uint64_t{1} << 20) ? Lane::kSmall : Lane::kLarge;
}

// Names a block's owner. Zero is no owner.
using OwnerId = uint32_t;

// One cache line. The chunks of a region tile it in address order, between two
// edge markers, so that no neighbour is ever null.
struct alignas(64) Chunk {
  enum class State : uint8_t {
    kFree,     // Memory to hand out. Binned, and merged with its like.
    kVacant,   // Addresses with no memory behind them. Binned and merged too.
    kLive,     // A block in use.
    kPending,  // A freed block that queued work may still touch.
    kClaimed,  // Set aside while memory is mapped into it or out of it.
    kEdge,     // The empty marker at each end of a region.
  };

  Range range() const { return {address, size}; }
  Address end() const { return address + size; }
  uint64_t requested() const { return size - padding; }
  bool is_free() const { return state == State::kFree; }
  bool spans_region() const {
    return below->state == State::kEdge && above->state == State::kEdge;
  }

  Address address = 0;
  uint64_t size = 0;
  Chunk* below = nullptr;
  Chunk* above = nullptr;

  // The list that holds the record: a bin, a bucket of the live index, or the
  // store's spares. In a bin, `link` is the pointer that points here.
  Chunk* next = nullptr;
  union {
    Chunk** link = nullptr;
    uintptr_t stream;  // A live block's, for a free that names none.
  };

  OwnerId owner = 0;
  uint16_t bin = 0;
  uint16_t padding = 0;
  State state = State::kEdge;
  Lane lane = Lane::kLarge;
  bool shared = false;  // The block was declared on further streams.
};

// Hands out records at stable addresses. It asks the host for memory only when
// the number of chunks reaches a new high.
class ChunkStore {
 public:
  Chunk* New() {
    if (spares_ == nullptr) [[unlikely]] {
      AddSlab();
    }
    Chunk* chunk = spares_;
    spares_ = chunk->next;
    return chunk;
  }

  void Delete(Chunk* chunk) {
    chunk->state = Chunk::State::kEdge;  // For whoever still points here.
    chunk->next = spares_;
    spares_ = chunk;
  }

  // Placing a block takes up to two records.
  bool HasSpares(int count = 2) const {
    const Chunk* spare = spares_;
    while (spare != nullptr && --count > 0) spare = spare->next;
    return spare != nullptr;
  }
  // Enough to add a region, which takes three, and then place a block.
  void Reserve() {
    if (!HasSpares(5)) AddSlab();
  }

 private:
  using Slab = std::array<Chunk, 256>;

  [[gnu::noinline]] void AddSlab() {
    for (Chunk& chunk : *slabs_.emplace_back(std::make_unique<Slab>())) {
      Delete(&chunk);
    }
  }

  Chunk* spares_ = nullptr;
  std::vector<std::unique_ptr<Slab>> slabs_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_CORE_CHUNK_H_
