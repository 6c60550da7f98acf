// How large the next physical page should be.

#ifndef HEADROOM_ALLOCATOR_POOL_PAGE_POLICY_H_
#define HEADROOM_ALLOCATOR_POOL_PAGE_POLICY_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "headroom/bytes.h"

namespace headroom {

// A page costs two driver calls whatever its size, and each gap between live
// blocks strands about one page. So pages are coarse while memory is plentiful
// and fine once it is not, and both scale with the memory there is.
//
// Coarse pages of twice this size would halve the calls of a cold start, but
// activation checkpointing leaves a gap in every layer, and then needs over 1%
// more than its live bytes. Sizing pages by the request is worse still: the
// pages of a huge temporary are soon shared by many small blocks.
class PagePolicy {
 public:
  static constexpr uint64_t kLargestPage = 64 * kMiB;

  // `budget` is the most that the pool can hold.
  PagePolicy(uint64_t granularity, uint64_t budget)
      : granularity_(granularity),
        scarce_room_(budget / 5 * 2),
        fine_(RoundUp(
            std::clamp(budget / kFinePages,
                       std::min(2 * kMiB, std::bit_floor(budget / 1024 + 1)),
                       kLargestPage),
            granularity)),
        coarse_(std::max(
            fine_, RoundDown(std::min(budget / kCoarsePages, kLargestPage),
                             granularity))) {}

  uint64_t fine() const { return fine_; }

  // `room` is what is left of the budget. Small blocks often need just one
  // page, so theirs start at a granule and grow with `small_bytes`, their total
  // so far.
  uint64_t PageSize(Lane lane, uint64_t room, uint64_t small_bytes) const {
    if (lane == Lane::kLarge) return room > scarce_room_ ? coarse_ : fine_;
    return std::clamp(RoundDown(small_bytes / 8, granularity_), granularity_,
                      fine_);
  }

 private:
  // How many of each would fill the budget. Drivers run out of mappings, so
  // with the first small pages the total stays within 16,384.
  static constexpr uint64_t kCoarsePages = 4096;
  static constexpr uint64_t kFinePages = 16'000;

  uint64_t granularity_;
  uint64_t scarce_room_;
  uint64_t fine_;
  uint64_t coarse_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_PAGE_POLICY_H_
