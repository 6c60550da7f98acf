#include "tools/explain/blockers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>

#include "absl/types/span.h"
#include "headroom/snapshot.h"

namespace headroom {
namespace {

using Chunks = absl::Span<const Snapshot::Chunk>;

bool IsFree(const Snapshot::Chunk& chunk) {
  return chunk.state == Snapshot::State::kFree;
}

uint64_t LiveBytes(const Snapshot::Chunk& chunk) {
  return IsFree(chunk) ? 0 : chunk.size;
}

// Neighbouring chunks.
struct Window {
  Chunks chunks;
  uint64_t size = 0;
  uint64_t live = 0;
};

void FindCheapest(Chunks chunks, uint64_t wanted, std::optional<Window>& best) {
  Window window;
  for (size_t first = 0, last = 0; last < chunks.size(); ++last) {
    window.size += chunks[last].size;
    window.live += LiveBytes(chunks[last]);
    for (; first < last && window.size - chunks[first].size >= wanted;
         ++first) {
      window.size -= chunks[first].size;
      window.live -= LiveBytes(chunks[first]);
    }
    window.chunks = chunks.subspan(first, last - first + 1);
    if (window.size >= wanted && (!best || window.live < best->live))
      best = window;
  }
}

}  // namespace

std::optional<Blockers> FindBlockers(const Snapshot& layout, uint64_t wanted) {
  std::optional<Window> best;
  for (const Snapshot::Region& region : layout.regions) {
    if (!region.graph) FindCheapest(region.chunks, wanted, best);
  }
  // If it takes freeing the whole size, no gap helps and nothing is "between".
  if (!best || best->live == 0 || best->live >= wanted) return std::nullopt;

  Blockers blockers = {.opens = best->size, .bytes = best->live};
  std::ranges::remove_copy_if(best->chunks, std::back_inserter(blockers.blocks),
                              IsFree);
  std::ranges::sort(blockers.blocks, std::greater(), &Snapshot::Chunk::size);
  return blockers;
}

}  // namespace headroom
