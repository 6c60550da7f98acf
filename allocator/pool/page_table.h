// The addresses and memory that a pool has taken from its backend.

#ifndef HEADROOM_ALLOCATOR_POOL_PAGE_TABLE_H_
#define HEADROOM_ALLOCATOR_POOL_PAGE_TABLE_H_

#include <cstdint>
#include <iterator>
#include <list>
#include <map>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/annotator.h"
#include "allocator/backend/memory.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"

namespace headroom {

class Arena;

// Nothing else calls the backend's memory. A page may be mapped in several
// places, and is released with its last mapping. On a backend without pages, a
// fixed region counts as one page, mapped once.
//
// HomeOf() needs no lock and calls no driver. The rest need the pool's mutex.
class PageTable {
 public:
  struct Ledger {
    uint64_t reserved_bytes = 0;
    uint64_t peak_reserved_bytes = 0;
    uint64_t pages = 0;
    uint64_t driver_calls = 0;
    double driver_microseconds = 0;
    uint64_t remapped_bytes = 0;
  };

  PageTable(Memory& memory, Annotator& annotator)
      : memory_(memory), annotator_(annotator), traits_(memory.traits()) {}

  const Memory::Traits& traits() const { return traits_; }
  const Ledger& ledger() const { return ledger_; }
  uint64_t mappings() const { return mappings_.size(); }
  void ResetPeak() { ledger_.peak_reserved_bytes = ledger_.reserved_bytes; }

  // The driver's figure for free memory: now, and as last asked for.
  absl::StatusOr<uint64_t> AskFreeBytes();
  uint64_t free_bytes() const {
    return ExcessOver(reachable_bytes_, ledger_.reserved_bytes);
  }
  // That figure can be wrong either way. Near it, this asks for one handle of
  // the whole size, which is far cheaper than failing page by page.
  absl::Status CheckRoom(uint64_t bytes);

  // The arena whose addresses include `address`, or null.
  Arena* HomeOf(Address address) const;
  absl::StatusOr<Range> Reserve(uint64_t bytes, Arena& home);
  absl::StatusOr<Range> AllocateRegion(uint64_t bytes, Arena& home);
  // All of it must have been unmapped.
  void Unreserve(Range range);

  absl::Status MapNewPage(Range range);
  // Maps the pages under `source` a second time.
  absl::Status MapAgain(Address address, Range source);
  absl::Status GrantAccess(Range mappings);
  // No work may still touch the range, nor for Release() any other mapping of
  // its pages. If the backend refuses, the call can be repeated.
  bool Unmap(Range range) { return Drop(range, /*every_mapping=*/false); }
  bool Release(Range range) { return Drop(range, /*every_mapping=*/true); }
  // Also tries again what the backend refused to take back.
  void ReleaseUnmapped();
  // Returns all that an arena has, whatever its chunks say.
  void DropAll(const Arena& arena);

  // The whole pages in a mapped range, and the pages that it touches.
  Range PagesInside(Range range) const;
  Range PagesAround(Range range) const;
  uint64_t CountPages(Range range) const {
    return std::distance(mappings_.lower_bound(range.address),
                         mappings_.lower_bound(range.end()));
  }
  bool IsMapped(Range range) const;

  absl::Status EnablePeerAccess(int peer_device);

 private:
  struct PageRecord {
    Page page;
    std::vector<Address> addresses;
  };
  using Pages = std::list<PageRecord>;
  struct Home {
    Address begin = 0;
    Arena* arena = nullptr;
  };

  Memory& Driver(double price = 0) {
    ++ledger_.driver_calls;
    ledger_.driver_microseconds += price;
    return memory_;
  }
  void Count(uint64_t bytes);
  void Uncount(uint64_t bytes);
  void AddHome(Range range, Arena& home);
  absl::Status Map(Address address, Pages::iterator page);
  bool Drop(Range range, bool every_mapping);
  bool DropMapping(Address address);
  Range MappingAt(Address address) const;

  Memory& memory_;
  Annotator& annotator_;
  const Memory::Traits traits_;
  Ledger ledger_;
  uint64_t reachable_bytes_ = traits_.capacity;  // Reserved, or free.
  Pages mapped_;
  Pages unmapped_;
  std::map<Address, Pages::iterator> mappings_;
  std::vector<Range> unreturned_;  // Addresses that the backend refused.

  alignas(64) mutable SpinLock homes_lock_;
  std::map<Address, Home> homes_by_end_ ABSL_GUARDED_BY(homes_lock_);
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_PAGE_TABLE_H_
