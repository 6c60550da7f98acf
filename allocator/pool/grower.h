// Puts memory behind a block that no free chunk can hold: new memory, or cached
// pages moved together.

#ifndef HEADROOM_ALLOCATOR_POOL_GROWER_H_
#define HEADROOM_ALLOCATOR_POOL_GROWER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/arena_table.h"
#include "allocator/pool/evictor.h"
#include "allocator/pool/holdings.h"
#include "allocator/pool/ordering.h"
#include "allocator/pool/page_policy.h"

namespace headroom {

// How far the reserved bytes may rise. Both are multiples of the granularity.
struct Budget {
  uint64_t hard = 0;  // The limit, or where the device runs out.
  uint64_t soft = 0;  // The same, leaving the device's reserve alone.
};

// The block, or null for "not this way". Errors are for what no other way
// cures.
using Placed = absl::StatusOr<void*>;

// Needs the pool's lock, and a caller whose debts are paid. Each attempt claims
// chunks under the arena's lock, calls the driver without it, and then
// publishes or rolls back.
class Grower {
 public:
  Grower(Ordering& ordering, ArenaTable& arenas, Holdings& holdings,
         Evictor& evictor)
      : ordering_(ordering),
        arenas_(arenas),
        holdings_(holdings),
        evictor_(evictor) {}

  // With new memory only, keeping the reserved bytes within `ceiling`.
  Placed Grow(Arena& arena, const Request& request, const Budget& budget,
              uint64_t ceiling);
  // With cached pages for whatever exceeds the soft budget. The host never
  // waits: a busy page is mapped a second time, behind a wait on the stream.
  Placed Remap(const Caller& caller, const Request& request,
               const Budget& budget);

  uint64_t remapped_bytes() const { return remapped_bytes_; }

 private:
  // A claimed window.
  struct Site {
    Arena* arena = nullptr;
    Address block = 0;
    uint64_t needed = 0;   // From the start of `gap`.
    Chunk* gap = nullptr;  // Without memory, and maybe longer than needed.
    std::vector<Chunk*> flanks;  // The free chunks that the block reaches into.
  };

  uint64_t RoomBelow(uint64_t ceiling) const {
    return ExcessOver(ceiling, holdings_.ledger().reserved_bytes);
  }
  PagePolicy PolicyFor(const Budget& budget) const {
    return {holdings_.traits().granularity, budget.hard};
  }

  Placed GrowByRegion(Arena& arena, const Request& request, uint64_t room);

  // The gap gets up to `spare` more addresses, and at least `slack` more.
  absl::StatusOr<Site> ClaimSite(Arena& arena, const Request& request,
                                 const Budget& budget, uint64_t spare,
                                 uint64_t slack);
  absl::Status AddAddresses(Arena& arena, Lane lane, uint64_t least,
                            uint64_t wanted);
  static void Abandon(const Site& site);
  // Maps `pages` and then new ones, and places the block or abandons the site.
  Placed Build(const Site& site, const Request& request,
               std::vector<PageRef> pages, const Budget& budget,
               uint64_t ceiling);
  absl::Status MapGap(const Site& site, std::vector<PageRef> pages,
                      const Budget& budget, uint64_t ceiling, uint64_t& mapped);

  // Claims `bytes` of cached pages that the caller's later work may use.
  std::vector<Eviction> Gather(const Caller& caller, uint64_t bytes);

  Ordering& ordering_;
  ArenaTable& arenas_;
  Holdings& holdings_;
  Evictor& evictor_;
  uint64_t remapped_bytes_ = 0;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_GROWER_H_
