// Second mappings, which join free pages from anywhere into one range.

#ifndef HEADROOM_ALLOCATOR_POOL_ALIASES_H_
#define HEADROOM_ALLOCATOR_POOL_ALIASES_H_

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/fences.h"
#include "allocator/pool/growth_policy.h"
#include "allocator/pool/page_table.h"
#include "allocator/pool/usage.h"
#include "headroom/statistics.h"

namespace headroom {

// A page never leaves its first address, its home. A block in an alias borrows
// the same bytes at home for as long as it lives, so nothing else gets them.
// The alias is kept after the free, and serves again whenever enough of it is
// free at home. Repeated work therefore stops calling the driver.
//
// Needs the pool's mutex.
class Aliases {
 public:
  struct Alias {
    Range addresses;
    std::vector<Range> segments;  // Whole pages at home, in the alias's order.
    bool broken = false;          // Some of them have left.
    int blocks = 0;
    uint64_t last_used = 0;
    Fence last_work;
  };
  // A place for a block, and the bytes at home that it needs.
  struct Run {
    Alias* alias = nullptr;
    Address address = 0;
    std::vector<FreePart> parts;
  };

  Aliases(Fences& fences, UsageMeter& meter, PageTable& pages)
      : fences_(fences), pages_(pages), blocks_(fences, meter) {}

  // Holds the live blocks of all aliases, and no free memory.
  Arena& arena() { return blocks_; }

  // Whether such a block is better off with a page of its own. `now` is asked
  // for the pool's statistics only if that is in doubt.
  bool WantsSolitary(uint64_t bytes, const GrowthPolicy& policy,
                     absl::FunctionRef<Statistics()> now);

  // `free` is sorted by address.
  std::optional<Run> FindRun(std::span<const FreePart> free,
                             const Request& request);
  // As much of the block as free chunks can make up. Only the first part begins
  // within a page, and only the last ends within one.
  std::vector<FreePart> ChooseParts(std::vector<FreePart> free,
                                    const Request& request) const;
  // Maps those parts end to end.
  absl::StatusOr<Run> Create(std::vector<FreePart> parts);
  // A range with one new page and no home, which goes when its block does.
  absl::StatusOr<Run> CreateSolitary(uint64_t bytes);
  void* Place(const Run& run, std::vector<Claim> loans, const Request& request);
  // For a suspended block. The caller gives the loans back.
  const std::vector<HeldChunk>& LoansOf(const Chunk* block) const {
    return uses_.at(block->address).loans;
  }
  void Remove(Chunk* block, const Fence& fence);

  // For pages that are about to leave their home.
  void Forget(Range home);
  // Unmaps idle aliases, stalest first, until the pool has at most `mappings`.
  void Prune(uint64_t mappings);
  // Of the idle aliases that Prune() would unmap.
  void AddFencesTo(Fence& all, bool only_broken) const;

 private:
  struct Use {
    Alias* alias = nullptr;
    std::vector<HeldChunk> loans;
  };

  Fences& fences_;
  PageTable& pages_;
  Arena blocks_;
  std::list<Alias> aliases_;  // Oldest first.
  std::map<Address, Use> uses_;
  uint64_t clock_ = 0;
  uint64_t mappings_made_ = 0;
  uint64_t solitaries_made_ = 0;
  int solitaries_left_ = 0;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_ALIASES_H_
