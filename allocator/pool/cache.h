// Memory entering and leaving the arenas.

#ifndef HEADROOM_ALLOCATOR_POOL_CACHE_H_
#define HEADROOM_ALLOCATOR_POOL_CACHE_H_

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/aliases.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/arena_table.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/fence_queue.h"
#include "allocator/pool/fences.h"
#include "allocator/pool/growth_policy.h"
#include "allocator/pool/page_table.h"

namespace headroom {

// Free chunks taken from their arenas, and the work that may still touch them.
struct Claims {
  std::vector<Claim> claims;
  Fence fence;
};

// Memory is unmapped only once the host has seen the work on it finish. Needs
// the pool's mutex.
class Cache {
 public:
  Cache(Fences& fences, ArenaTable& arenas, PageTable& pages, Aliases& aliases)
      : fences_(fences), arenas_(arenas), pages_(pages), aliases_(aliases) {}

  // Gives the arena vacant addresses.
  absl::Status AddAddresses(Arena& arena, Lane lane, uint64_t least,
                            const GrowthPolicy& policy);
  absl::StatusOr<Claim> AddFixedRegion(Arena& arena, Lane lane, uint64_t bytes);
  // These put memory behind a vacant claim, or else give it up.
  absl::StatusOr<Claim> MapNewPages(Claim gap, Address block_end,
                                    const GrowthPolicy& policy);
  absl::Status MovePages(Claims pages, Claim gap);

  // The arena's whole free pages: enough for `bytes`, or all of them. Those in
  // small chunks go first, since a large one may yet serve a request as it is.
  std::vector<FreePart> FreePagesOf(Arena& arena, uint64_t bytes = kMaxBytes);
  // Null if another thread took a part, or its work cannot be marked. The
  // fence leaves out the work of `own`.
  static std::optional<Claims> Take(std::span<const FreePart> parts,
                                    const Arena* own = nullptr);

  // Starts to return whole free pages to the backend.
  void Release(Arena& arena, uint64_t bytes);
  // The same from any arenas, idle ones first. Returns how many bytes it found.
  uint64_t Release(uint64_t bytes);
  // Returns what has finished since, and what dead graphs left.
  void Tidy();

  uint64_t leaving_bytes() const { return leaving_bytes_; }
  void AddFencesTo(Fence& all) const { leaving_.AddFencesTo(all); }

 private:
  struct Leaving {
    HeldChunk held;
    Fence fence;
    bool moved = false;  // Its pages stay with the pool.
  };
  using List = std::list<Leaving>;

  absl::StatusOr<Claim> Fill(Claim gap, absl::FunctionRef<absl::Status()> map);
  void Retire(Claim claim, List& entry);
  void DropFinished();

  Fences& fences_;
  ArenaTable& arenas_;
  PageTable& pages_;
  Aliases& aliases_;
  List unqueued_;
  FenceQueue<Leaving> leaving_{fences_};
  uint64_t leaving_bytes_ = 0;
};

inline uint64_t BytesIn(std::span<const FreePart> parts) {
  uint64_t bytes = 0;
  for (const FreePart& part : parts) bytes += part.range.size;
  return bytes;
}

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_CACHE_H_
