#include "tools/compare/peers/best_fit_heap.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "allocator/base/range.h"

namespace headroom {

using Id = BestFitHeap::Id;

std::vector<Id> BestFitHeap::FreeChunks(List list) const {
  std::vector<Id> ids;
  for (const Entry& entry : lists_[list]) ids.push_back(entry.id);
  return ids;
}

uint64_t BestFitHeap::LargestFree() const {
  uint64_t largest = 0;
  for (const FreeList& list : lists_) {
    if (!list.empty()) largest = std::max(largest, list.rbegin()->size);
  }
  return largest;
}

Id BestFitHeap::AddRegion(Range range) {
  return Add({range.address, range.size});
}

Id BestFitHeap::TakeBestFit(List list, uint64_t size) {
  const auto fit = lists_[list].lower_bound({size});
  if (fit == lists_[list].end()) return kNoChunk;
  const Id id = fit->id;
  lists_[list].erase(fit);
  chunks_[id].list = kTaken;
  return id;
}

Id BestFitHeap::Take(Id free) {
  Chunk& chunk = chunks_[free];
  lists_[chunk.list].erase({chunk.size, chunk.address});
  chunk.list = kTaken;
  return free;
}

Id BestFitHeap::Give(Id taken, List list) {
  if (const Id above = chunks_[taken].above; chunks_[above].list == list) {
    Take(above);
    AbsorbAbove(taken);
  }
  if (const Id below = chunks_[taken].below; chunks_[below].list == list) {
    taken = Take(below);
    AbsorbAbove(taken);
  }
  Chunk& chunk = chunks_[taken];
  chunk.list = list;
  lists_[list].insert({chunk.size, chunk.address, taken});
  return taken;
}

Id BestFitHeap::Split(Id taken, uint64_t size) {
  const Chunk whole = chunks_[taken];
  const Id upper =
      Add({whole.address + size, whole.size - size, taken, whole.above});
  chunks_[whole.above].below = upper;
  chunks_[taken].above = upper;
  chunks_[taken].size = size;
  return upper;
}

void BestFitHeap::Trim(Id taken, uint64_t size, List list) {
  if (chunks_[taken].size > size) Give(Split(taken, size), list);
}

void BestFitHeap::AbsorbAbove(Id taken) {
  Chunk& chunk = chunks_[taken];
  const Chunk& upper = chunks_[spare_.emplace_back(chunk.above)];
  chunk.size += upper.size;
  chunk.above = upper.above;
  chunks_[upper.above].below = taken;
}

Id BestFitHeap::Add(Chunk chunk) {
  if (spare_.empty()) {
    chunks_.push_back(chunk);
    return chunks_.size() - 1;
  }
  const Id id = spare_.back();
  spare_.pop_back();
  chunks_[id] = chunk;
  return id;
}

}  // namespace headroom
