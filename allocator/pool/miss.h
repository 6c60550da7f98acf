// A request that its stream's free chunks could not serve at once.

#ifndef HEADROOM_ALLOCATOR_POOL_MISS_H_
#define HEADROOM_ALLOCATOR_POOL_MISS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/host_waits.h"
#include "allocator/pool/inspect.h"
#include "allocator/pool/parts.h"

namespace headroom {

struct Miss {
  // Runs the steps. Leaves `block` null if none found a way. Errors are for
  // what no other way cures.
  absl::Status Run();

  uint64_t PagesNeeded() const {
    return PagesFor(request, pool.pages.traits());
  }

  Parts& pool;
  const Request request;
  const StreamState stream;
  void* block = nullptr;
  Refusal refusal;
  HostWaits host_waits{pool};

  // For one pass over the steps.
  struct Pass {
    Arena* arena = nullptr;
    bool arena_is_usable = false;  // The stream has waited for its early frees.
    std::optional<std::vector<Arena*>> lenders;
    Fence obstacle;  // Work that kept a step from memory that it could use.
  } pass;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_MISS_H_
