// Live bytes and their peaks, in all and by owner, across a pool's arenas.
//
// A counter that all streams shared would make their threads contend. So each
// arena counts alone, and tells the meter only when it passes its own
// high-water mark. The sum of those marks bounds the true total, and only when
// that sum passes the peak does the meter visit the arenas and count exactly.

#ifndef HEADROOM_ALLOCATOR_POOL_USAGE_H_
#define HEADROOM_ALLOCATOR_POOL_USAGE_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "allocator/base/locks.h"
#include "allocator/core/chunk.h"

namespace headroom {

struct Account {
  // Returns how far that raised the high-water mark.
  uint64_t Add(uint64_t size) {
    bytes += size;
    if (bytes <= high_water) [[likely]] {
      return 0;
    }
    return bytes - std::exchange(high_water, bytes);
  }

  uint64_t bytes = 0;
  uint64_t high_water = 0;
  uint64_t blocks = 0;  // Counted for owners only.
};

// One arena's accounts, under that arena's lock.
struct Accounts {
  struct Rise {
    uint64_t total = 0;
    uint64_t owner = 0;
  };

  Rise Add(const Chunk& block) {
    Account& owner = by_owner[block.owner];
    ++owner.blocks;
    return {total.Add(block.size), owner.Add(block.size)};
  }
  void Remove(const Chunk& block) {
    Account& owner = by_owner[block.owner];
    --owner.blocks;
    owner.bytes -= block.size;
    total.bytes -= block.size;
  }

  Account total;
  std::vector<Account> by_owner;
};

// Thread-safe. Its lock comes before any arena's.
class UsageMeter {
 public:
  struct Usage {
    uint64_t bytes = 0;
    uint64_t blocks = 0;
    uint64_t peak_bytes = 0;
  };

  void Watch(Accounts& accounts, SpinLock& lock);
  // Comes before the owner's first block, so that Note() need not allocate.
  void Expect(OwnerId owner);
  void Note(OwnerId owner, Accounts::Rise rise);

  uint64_t peak_bytes();
  std::vector<Usage> ByOwner();
  void ResetPeaks();

  // Keeps a further peak of the total in `peak`, from now until EndPeak().
  // Returns the total now.
  uint64_t StartPeak(uint64_t& peak);
  uint64_t ReadPeak(const uint64_t& peak);
  void EndPeak(uint64_t& peak);

 private:
  struct Peak {
    uint64_t bytes = 0;
    uint64_t bound = 0;  // The sum of the arenas' high-water marks.
  };
  static constexpr size_t kTotal = ~size_t{0};

  void Raise(size_t account, uint64_t rise)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  // Also lowers each arena's high-water mark to what it has now.
  Usage Recount(size_t account) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  Peak& PeakOf(size_t account) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_) {
    return account == kTotal ? total_ : by_owner_[account];
  }

  alignas(64) SpinLock lock_;
  std::vector<std::pair<Accounts*, SpinLock*>> arenas_ ABSL_GUARDED_BY(lock_);
  Peak total_ ABSL_GUARDED_BY(lock_);
  std::vector<Peak> by_owner_ ABSL_GUARDED_BY(lock_);
  // Oldest first, so the last is the lowest.
  std::vector<uint64_t*> further_peaks_ ABSL_GUARDED_BY(lock_);
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_USAGE_H_
