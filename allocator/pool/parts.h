// The parts of a pool. docs/architecture.md shows how they fit together.

#ifndef HEADROOM_ALLOCATOR_POOL_PARTS_H_
#define HEADROOM_ALLOCATOR_POOL_PARTS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "allocator/backend/backend.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/pool/aliases.h"
#include "allocator/pool/arena_table.h"
#include "allocator/pool/cache.h"
#include "allocator/pool/deferred_frees.h"
#include "allocator/pool/fences.h"
#include "allocator/pool/growth_policy.h"
#include "allocator/pool/page_table.h"
#include "allocator/pool/usage.h"
#include "headroom/options.h"
#include "headroom/out_of_memory.h"

namespace headroom {

// Each part depends only on those above it, and says which of its calls need
// the mutex.
struct Parts {
  Parts(Options given, Backend opened)
      : options(std::move(given)), backend(std::move(opened)) {}

  // The most that the pool may hold.
  uint64_t Ceiling() const {
    const Memory::Traits& traits = pages.traits();
    return RoundDown(std::min(limit, traits.capacity), traits.granularity);
  }
  uint64_t Room() const {
    return ExcessOver(Ceiling(), pages.ledger().reserved_bytes);
  }
  // The same, leaving the device's reserve alone.
  uint64_t ComfortableRoom() const {
    const uint64_t reserve =
        options.device_reserve.value_or(pages.traits().default_reserve);
    return std::min(Room(), ExcessOver(pages.free_bytes(), reserve));
  }
  GrowthPolicy Policy() const {
    return {pages.traits(), pages.ledger().reserved_bytes +
                                std::min(Room(), pages.free_bytes())};
  }

  const Options options;
  const Backend backend;
  // Puts the slow paths in single file. No warm call takes it, and it is never
  // held across a host wait or a callback. It comes before any other lock.
  Mutex mutex;
  Fences fences{*backend.streams, options.cross_stream_waits};
  UsageMeter meter;
  ArenaTable arenas{fences, meter};
  PageTable pages{*backend.memory, *backend.annotator};
  Aliases aliases{fences, meter, pages};
  DeferredFrees deferred{fences, arenas, aliases};
  Cache cache{fences, arenas, pages, aliases};
  uint64_t limit =
      std::min(options.limit.value_or(pages.traits().default_limit), kMaxBytes);
  uint64_t failures = 0;
  std::optional<OutOfMemory> last_failure;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_PARTS_H_
