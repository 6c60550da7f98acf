// Reading a pool: statistics, owners, snapshots, failures and invariants.

#ifndef HEADROOM_ALLOCATOR_POOL_INSPECT_H_
#define HEADROOM_ALLOCATOR_POOL_INSPECT_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "allocator/core/heap.h"
#include "allocator/pool/parts.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "headroom/statistics.h"

namespace headroom {

// What the steps of a miss learned before they gave up.
struct Refusal {
  bool by_driver = false;
  bool by_queued_work = false;  // Cached pages were busy, and stayed so.
};

// What a block needs if it shares no page.
inline uint64_t PagesFor(const Request& request, const Memory::Traits& traits) {
  if (request.bytes == 0 || request.bytes > kMaxBytes) return request.bytes;
  const uint64_t lead = ExcessOver(
      request.alignment, traits.maps_pages ? traits.granularity : kQuantum);
  return RoundUp(request.size() + lead, traits.granularity);
}

// These need the pool's mutex.
uint64_t LiveBytes(Parts& pool);
Statistics CountAll(Parts& pool);
absl::Status CheckInvariants(Parts& pool);

// These take it as they need it.
std::vector<OwnerStatistics> UsageByOwner(Parts& pool);
Snapshot TakeSnapshot(Parts& pool);
// A request of no bytes describes a limit that is below the live blocks.
OutOfMemory DescribeFailure(Parts& pool, const Request& request,
                            Refusal refusal);

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_INSPECT_H_
