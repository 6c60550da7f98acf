// The addresses and memory that a pool has taken from its backend.

#ifndef HEADROOM_ALLOCATOR_POOL_HOLDINGS_H_
#define HEADROOM_ALLOCATOR_POOL_HOLDINGS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/annotator.h"
#include "allocator/backend/memory.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/arena.h"

namespace headroom {

// A page is released once its last reference, mapped or not, is gone.
using PageRef = std::shared_ptr<const Page>;

// Memory comes and goes in units: the mapping of one page, or, on a backend
// without pages, a whole region.
//
// HomeOf() needs no lock and calls no driver. The rest need the pool's lock.
class Holdings {
 public:
  struct Ledger {
    uint64_t reserved_bytes = 0;
    uint64_t peak_reserved_bytes = 0;
    uint64_t handles = 0;
    uint64_t driver_calls = 0;
    double driver_microseconds = 0;
  };

  Holdings(Memory& memory, Annotator& annotator)
      : memory_(memory), annotator_(annotator), traits_(memory.traits()) {}

  const Memory::Traits& traits() const { return traits_; }
  const Ledger& ledger() const { return ledger_; }
  void ResetPeak() { ledger_.peak_reserved_bytes = ledger_.reserved_bytes; }

  // The arena whose addresses include `address`, or null.
  Arena* HomeOf(Address address) const;

  // Each gives the arena a new region, as one claimed chunk: the first of bare
  // addresses, the second with memory of its own.
  absl::StatusOr<Chunk*> ReserveRegion(Arena& arena, Lane lane, uint64_t bytes);
  absl::StatusOr<Chunk*> AllocateRegion(Arena& arena, Lane lane,
                                        uint64_t bytes);

  absl::StatusOr<PageRef> CreatePage(uint64_t bytes);
  absl::Status Map(Address address, PageRef page);
  absl::Status GrantAccess(Range mappings);
  std::vector<PageRef> PagesIn(Range range) const;

  // The whole units at the top of `range`: enough for `bytes`, or all of them.
  Range WholeUnitsIn(Range range, uint64_t bytes) const;
  // Returns the units under a claimed chunk, which no work may still touch, and
  // settles the chunk. If the backend refuses, the call can be repeated.
  bool Drop(Arena& arena, Chunk* claimed);
  void ReleaseUnusedPages();
  // Returns all that an arena has, whatever its chunks say.
  void DropAll(const Arena& arena);

  absl::Status EnablePeerAccess(int peer_device);
  // The bytes of `range` that have memory behind them.
  uint64_t BackedBytesIn(Range range) const;
  // The bytes of pages that the backend has yet to take back.
  uint64_t UnusedBytes() const;

 private:
  struct Unit {
    uint64_t size = 0;
    PageRef page;
  };
  struct Home {
    Address begin = 0;
    Arena* arena = nullptr;
  };

  Memory& Driver(double price = 0) {
    ledger_.driver_microseconds += price;
    ++ledger_.driver_calls;
    return memory_;
  }
  void Count(uint64_t bytes);
  void Uncount(uint64_t bytes);
  Chunk* AddRegion(Arena& arena, Lane lane, Range range);
  void ForgetRegion(Range range);
  bool DropUnits(Range range);

  Memory& memory_;
  Annotator& annotator_;
  const Memory::Traits traits_;
  Ledger ledger_;
  std::vector<Page> unused_pages_;  // Outlives `units_`, which adds to it.
  absl::btree_map<Address, Unit> units_;

  alignas(64) mutable SpinLock homes_lock_;
  absl::btree_map<Address, Home> homes_by_end_ ABSL_GUARDED_BY(homes_lock_);
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_HOLDINGS_H_
