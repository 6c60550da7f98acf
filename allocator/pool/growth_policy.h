// Every size that a pool chooses, each with its reason.

#ifndef HEADROOM_ALLOCATOR_POOL_GROWTH_POLICY_H_
#define HEADROOM_ALLOCATOR_POOL_GROWTH_POLICY_H_

#include <algorithm>
#include <cstdint>

#include "allocator/backend/memory.h"
#include "allocator/base/prices.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "headroom/bytes.h"

namespace headroom {

class GrowthPolicy {
 public:
  // `budget` is the most that the pool can expect to hold.
  GrowthPolicy(const Memory::Traits& traits, uint64_t budget)
      : traits_(traits), budget_(budget) {}

  // One granule, unless that would fill the budget with too many mappings.
  uint64_t SmallestPage() const {
    return Granules(budget_ / (traits_.most_mappings / 2) + 1);
  }

  // The next page at `address`, in a gap that ends at `end`. A page costs the
  // driver the same whatever its size, so large ones make a cold start quick.
  // But a page is pinned while any block touches it. So the page across a
  // block's end, which it shares with its neighbour, is as small as can be.
  uint64_t PageAt(Address address, Address end, Address block_end) const {
    const uint64_t largest =
        std::max(SmallestPage(),
                 RoundDown(std::min(budget_ / kPagesInBudget, kLargestPage),
                           traits_.granularity));
    const uint64_t left = end - address;
    if (left <= SmallestPage()) return left;
    return std::min(largest, block_end < end ? left - SmallestPage() : left);
  }

  // Free chunks merge only within a reservation, so there should be few. But a
  // process's addresses are finite, and there may be thousands of arenas.
  uint64_t Reservation(uint64_t least, uint64_t reserved_so_far) const {
    const uint64_t wanted = std::max(4 * least, kGrowth * reserved_so_far);
    return Granules(std::max(least, std::min(wanted, budget_)));
  }

  // A fixed region returns only when all of it is free, so it stays close to
  // its first block's size, short of making a driver call for every few blocks.
  uint64_t FixedRegion(uint64_t least, Lane lane, uint64_t room) const {
    const uint64_t usual = lane == Lane::kSmall ? 2 * kMiB : 32 * kMiB;
    return std::max(Granules(least),
                    RoundDown(std::min(usual, room / 16), traits_.granularity));
  }

  // Mappings cost the driver memory of its own, so idle ones go beyond this.
  static uint64_t MappingsToKeep(uint64_t pages) {
    return std::max<uint64_t>(30'000, 2 * pages);
  }

  // A borrowed block costs a few events and never turns warm. After this many,
  // moving its pages for good has paid for itself.
  uint64_t BorrowingsPerMove(uint64_t bytes) const {
    return 64 * (Granules(bytes) / traits_.granularity);
  }

  // Work that never repeats can cost more in aliases than cudaMalloc and
  // cudaFree would have for all its blocks. While all those aliases can be
  // kept, it may yet be a long step's first run.
  static bool AliasesHaveOverspent(uint64_t mappings, uint64_t blocks) {
    return ExcessOver(mappings, 24'000) *
               (price::kMap + price::kSetAccess + price::kUnmap) >
           blocks * (price::kMalloc + price::Free(0));
  }
  // Large blocks then get one page each, as from cudaMalloc, until this many in
  // a row have found the pool with room to spare.
  static constexpr int kSolitaryBlocksAfterPressure = 256;
  bool IsUnderPressure(uint64_t live_bytes) const {
    return live_bytes > budget_ / 10 * 9;
  }

  // Freed memory that only a wait for the whole device can release may pile up
  // to this, before that wait is made though there is room.
  uint64_t MostUnrecordedBytes() const { return budget_ / 16; }

 private:
  // Twice as large pages would halve a cold start. But activation checkpointing
  // leaves a gap in every layer, and each gap pins about a page.
  static constexpr uint64_t kPagesInBudget = 2700;
  static constexpr uint64_t kLargestPage = 64 * kMiB;
  static constexpr uint64_t kGrowth = 7;

  uint64_t Granules(uint64_t bytes) const {
    return RoundUp(bytes, traits_.granularity);
  }

  const Memory::Traits& traits_;
  uint64_t budget_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_GROWTH_POLICY_H_
