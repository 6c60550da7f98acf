// The heap's invariant checker.

#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "allocator/base/range.h"
#include "allocator/core/bins.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"

namespace headroom {
namespace {

bool IsBinned(const Chunk& chunk) {
  return chunk.is_free() || chunk.state == Chunk::State::kVacant;
}

// What is wrong between a chunk and its neighbours, or null.
const char* FindTilingFault(const Chunk& chunk) {
  if ((chunk.size == 0) != (chunk.state == Chunk::State::kEdge)) {
    return "is empty, or an edge that is not";
  }
  if ((chunk.address | chunk.size) % kQuantum != 0) return "is misaligned";
  if (chunk.shared && chunk.state != Chunk::State::kLive) {
    return "is shared but not live";
  }
  if (chunk.above == nullptr) return nullptr;
  if (chunk.above->below != &chunk) return "is not linked back";
  if (chunk.above->address != chunk.end()) return "does not meet the next";
  if (IsBinned(chunk) && chunk.above->state == chunk.state) {
    return "is not merged with the next";
  }
  return nullptr;
}

}  // namespace

absl::Status Heap::Check() {
  absl::Status status;
  const auto expect = [&](bool holds, Address address, const char* fault) {
    if (holds) return;
    status.Update(absl::InternalError(
        absl::StrFormat("corrupt heap: chunk %#x %s", address, fault)));
  };

  absl::flat_hash_set<const Chunk*> binned;
  for (const Bins* bins :
       {&free_bins(Lane::kSmall), &free_bins(Lane::kLarge),
        &vacant_bins(Lane::kSmall), &vacant_bins(Lane::kLarge)}) {
    if (!bins->Consistent()) {
      return absl::InternalError("corrupt heap: a bin disagrees with its bit");
    }
    for (const Chunk* chunk = bins->Largest(); chunk != nullptr;
         chunk = bins->NextSmaller(chunk)) {
      expect(*chunk->link == chunk && &BinsOf(chunk) == bins &&
                 chunk->bin == Bins::BinFor(chunk->size),
             chunk->address, "is in the wrong bin");
      binned.insert(chunk);
    }
  }

  uint64_t live_bytes = 0;
  uint64_t free = 0;
  uint64_t pending = 0;
  uint64_t blocks = 0;
  ForEachChunk([&](const Chunk& chunk) {
    const char* fault = FindTilingFault(chunk);
    expect(fault == nullptr, chunk.address, fault);
    expect((binned.erase(&chunk) == 1) == IsBinned(chunk), chunk.address,
           "is binned against its state");
    if (chunk.is_free()) free += chunk.size;
    if (chunk.state == Chunk::State::kPending) pending += chunk.size;
    if (chunk.state != Chunk::State::kLive) return;
    expect(FindLive(chunk.address) == &chunk, chunk.address, "is not indexed");
    live_bytes += chunk.size;
    ++blocks;
  });
  if (!binned.empty() || live_bytes != counters_.live_bytes ||
      free != free_bytes() || pending != counters_.pending_bytes ||
      blocks != live_.size()) {
    status.Update(absl::InternalError("corrupt heap: the totals are wrong"));
  }
  return status;
}

}  // namespace headroom
