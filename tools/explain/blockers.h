// The live blocks that keep free memory in pieces.

#ifndef HEADROOM_TOOLS_EXPLAIN_BLOCKERS_H_
#define HEADROOM_TOOLS_EXPLAIN_BLOCKERS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "headroom/snapshot.h"

namespace headroom {

struct Blockers {
  uint64_t opens = 0;  // The free piece that there would be without them.
  uint64_t bytes = 0;
  std::vector<Snapshot::Chunk> blocks;  // Largest first.
};

// The fewest live bytes in the way of a piece of `wanted` bytes, if joining
// gaps can make one. Linear in the chunks.
std::optional<Blockers> FindBlockers(const Snapshot& layout, uint64_t wanted);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_BLOCKERS_H_
