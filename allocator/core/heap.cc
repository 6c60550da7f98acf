#include "allocator/core/heap.h"

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "allocator/base/range.h"
#include "allocator/core/bins.h"
#include "allocator/core/chunk.h"

namespace headroom {

Chunk* Heap::Place(const Request& request, Lane lane, int patience) {
  Chunk* chunk = FindFit(request, lane, patience);
  if (chunk == nullptr) return nullptr;
  return PlaceAt(chunk, RoundUp(chunk->address, request.alignment), request);
}

Chunk* Heap::FindFit(const Request& request, Lane lane, int patience) const {
  const Bins& bins = free_bins(lane);
  const auto start_in = [&](const Chunk* chunk) {
    return RoundUp(chunk->address, request.alignment);
  };
  Chunk* chunk = bins.FirstNear(request.size());
  while (chunk != nullptr && start_in(chunk) + request.size() > chunk->end()) {
    chunk = --patience > 0
                ? bins.NextLarger(chunk)
                : bins.FindFit(request.size() + request.alignment - kQuantum);
  }
  return chunk;
}

Chunk* Heap::PlaceAt(Chunk* free, Address at, const Request& request) {
  Chunk* chunk = Claim(free, {at, request.size()});
  counters_.backed_bytes += chunk->size;
  MakeLive(chunk, request.bytes, request.owner);
  chunk->stream = request.stream;
  return chunk;
}

void Heap::Suspend(Chunk* live) {
  live_.Remove(live_.Find(live->address));
  counters_.live_bytes -= live->size;
  counters_.pending_bytes += live->size;
  live->state = Chunk::State::kPending;
  live->shared = false;
}

Chunk* Heap::AddRegion(Range range, Lane lane) {
  Chunk*& lower = regions_[range.address];
  lower = store_.New();
  Chunk* chunk = store_.New();
  Chunk* upper = store_.New();
  *lower = {.address = range.address, .above = chunk};
  *chunk = {.address = range.address,
            .size = range.size,
            .below = lower,
            .above = upper,
            .state = Chunk::State::kClaimed,
            .lane = lane};
  *upper = {.address = range.end(), .below = chunk};
  address_bytes_[Index(lane)] += range.size;
  return chunk;
}

void Heap::RemoveRegion(Chunk* claimed) {
  regions_.erase(claimed->address);
  address_bytes_[Index(claimed->lane)] -= claimed->size;
  store_.Delete(claimed->below);
  store_.Delete(claimed->above);
  store_.Delete(claimed);
}

Chunk* Heap::Claim(Chunk* chunk, Range part) {
  Bins& bins = BinsOf(chunk);
  const Chunk::State state = chunk->state;
  if (chunk->is_free()) counters_.backed_bytes -= part.size;
  bins.Remove(chunk);
  if (part.address != chunk->address) {
    Chunk* before = chunk;
    chunk = Split(before, part.address - before->address);
    bins.Insert(before);
  }
  if (part.size != chunk->size) {
    Chunk* after = Split(chunk, part.size);
    after->state = state;
    bins.Insert(after);
  }
  chunk->state = Chunk::State::kClaimed;
  return chunk;
}

Chunk* Heap::MakeFree(Chunk* chunk) {
  if (chunk->state == Chunk::State::kPending) {
    counters_.pending_bytes -= chunk->size;
  } else {
    counters_.backed_bytes += chunk->size;
  }
  return Coalesce(chunk, Chunk::State::kFree, free_[Index(chunk->lane)]);
}

Chunk* Heap::MakeVacant(Chunk* chunk) {
  if (chunk->state == Chunk::State::kPending) {
    counters_.pending_bytes -= chunk->size;
    counters_.backed_bytes -= chunk->size;
  }
  return Coalesce(chunk, Chunk::State::kVacant, vacant_[Index(chunk->lane)]);
}

uint64_t Heap::LargestFreeChunk() const {
  uint64_t largest = 0;
  for (const Bins& bins : free_) {
    const Chunk* chunk = bins.Largest();
    for (int i = 0; i < 256 && chunk != nullptr; ++i) {
      largest = std::max(largest, chunk->size);
      chunk = bins.NextSmaller(chunk);
    }
  }
  return largest;
}

void Heap::ForEachChunk(absl::FunctionRef<void(const Chunk&)> visit) const {
  for (const auto& [address, lower_edge] : regions_) {
    for (const Chunk* chunk = lower_edge; chunk != nullptr;
         chunk = chunk->above) {
      visit(*chunk);
    }
  }
}

}  // namespace headroom
