// Why one of Headroom's own pools refused a request.

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "allocator/base/range.h"
#include "allocator/report/arithmetic.h"
#include "headroom/diagnosis.h"

namespace headroom {
namespace {

// The bytes were there, so something kept Headroom from using them.
Diagnosis BlameUnusable(uint64_t requested, uint64_t free, uint64_t cached,
                        const MemoryFigures::Unusable& unusable) {
  const auto blame = [&](Cause cause, uint64_t bytes, const char* why) {
    return Diagnosis{
        cause,
        absl::StrCat(Sizes("$0 requested with $1 not in use, but $2 of that ",
                           requested, free, bytes),
                     why),
        0};
  };
  if (unusable.graphs > std::max(unusable.pending, cached)) {
    return blame(Cause::kGraphs, unusable.graphs, "is private to CUDA graphs");
  }
  if (unusable.pending > cached) {
    return blame(Cause::kPendingWork, unusable.pending,
                 "waits for queued work");
  }
  if (!unusable.remaps && cached > 0) {
    return blame(Cause::kFragmentation, cached,
                 "lies in pieces between live blocks");
  }
  return blame(Cause::kPartUsedPages, cached > 0 ? cached : free,
               "is in parts of pages, and memory is mapped by the page");
}

}  // namespace

// Headroom can use or return its cache, so only live bytes count against
// a limit, and every figure is known.
Diagnosis DiagnosePool(const MemoryFigures& f) {
  const uint64_t requested = *f.requested;
  const MemoryFigures::Unusable& unusable = *f.unusable;
  const uint64_t in_use = f.in_use.value_or(0);
  const uint64_t reserved = f.reserved.value_or(0);
  const uint64_t capacity = f.capacity.value_or(0);
  const uint64_t reachable = Sum(reserved, f.device_free.value_or(0));
  const uint64_t bound = std::min(f.cap.value_or(reachable), reachable);
  const uint64_t needed = Sum(in_use, requested);
  if (needed <= bound) {
    if (f.growth_refused) {
      return RefusedWithRoom(requested, f.device_free.value_or(0));
    }
    return BlameUnusable(
        requested, bound - in_use,
        ExcessOver(reserved, Sum(Sum(in_use, unusable.whole_pages),
                                 Sum(unusable.pending, unusable.graphs))),
        unusable);
  }
  if (f.cap && *f.cap <= reachable) {
    return Overflow(Cause::kCapped, requested, in_use, bound, "limit");
  }
  const uint64_t others = ExcessOver(capacity, reachable);
  if (others > capacity / 4 && needed <= capacity) {
    return HeldByOthers(requested, others, capacity, ExcessOver(bound, in_use));
  }
  return Overflow(Cause::kExhausted, requested, in_use, bound, "available");
}

}  // namespace headroom
