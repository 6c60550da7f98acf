#include "allocator/pool/evictor.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/bins.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/ordering.h"

namespace headroom {

Eviction Evictor::Claim(Arena& arena, uint64_t bytes) {
  Eviction eviction = {.arena = &arena};
  if (arena.is_private()) return eviction;
  {
    const Hold hold(arena.lock);
    // Small chunks go first: a large one is more likely to serve a request as
    // it is. Those below a granule, which can number millions, are never
    // visited.
    std::vector<std::pair<Chunk*, Range>> runs;
    for (const Lane lane : {Lane::kSmall, Lane::kLarge}) {
      const Bins& bins = arena.heap.free_bins(lane);
      for (Chunk* chunk = bins.FirstNear(holdings_.traits().granularity);
           chunk != nullptr && eviction.bytes < bytes;
           chunk = bins.NextLarger(chunk)) {
        const Range run =
            holdings_.WholeUnitsIn(chunk->range(), bytes - eviction.bytes);
        if (run.size > 0) runs.emplace_back(chunk, run);
        eviction.bytes += run.size;
      }
    }
    for (const auto& [chunk, run] : runs) {
      eviction.chunks.push_back(arena.heap.Claim(chunk, run));
    }
  }
  if (eviction.chunks.empty()) return eviction;
  // Asked after the claim, so that it covers every free that fed it.
  std::optional<Events> work = arenas_.WorkOn(arena);
  if (!work) {
    Cancel(eviction);
    return {.arena = &arena};
  }
  eviction.work = *std::move(work);
  ordering_.Finished(eviction.work);
  return eviction;
}

void Evictor::Cancel(const Eviction& eviction) {
  const Hold hold(eviction.arena->lock);
  for (Chunk* chunk : eviction.chunks) eviction.arena->heap.MakeFree(chunk);
}

void Evictor::Retire(Eviction eviction) {
  if (eviction.chunks.empty()) return;
  retired_.push_back({std::move(eviction), ++tickets_});
}

void Evictor::Evict(uint64_t bytes) {
  for (Arena* arena : arenas_.all()) {
    Eviction eviction = Claim(*arena, bytes);
    bytes = ExcessOver(bytes, eviction.bytes);
    Retire(std::move(eviction));
  }
  Reap();
}

void Evictor::Reap() {
  std::erase_if(retired_, [&](Retired& retired) {
    if (!ordering_.Finished(retired.work)) return false;
    std::erase_if(retired.chunks, [&](Chunk* chunk) {
      return holdings_.Drop(*retired.arena, chunk);
    });
    return retired.chunks.empty();
  });
  holdings_.ReleaseUnusedPages();
}

uint64_t Evictor::AppendEvents(Events& events) const {
  for (const Retired& retired : retired_) {
    events.insert(events.end(), retired.work.begin(), retired.work.end());
  }
  return tickets_;
}

void Evictor::Awaited(uint64_t ticket) {
  for (Retired& retired : retired_) {
    if (retired.ticket <= ticket) retired.work.clear();
  }
}

}  // namespace headroom
