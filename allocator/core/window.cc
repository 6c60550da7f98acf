#include "allocator/core/window.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "allocator/base/range.h"
#include "allocator/core/bins.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"

namespace headroom {
namespace {

constexpr int kFreeChunksExamined = 64;

class WindowSearch {
 public:
  WindowSearch(const Request& request, uint64_t granularity)
      : request_(request), granularity_(granularity) {}

  // Tries the block flush with each end of the addresses around `vacant`.
  void Consider(Chunk* vacant) {
    if (vacant == nullptr || vacant->state != Chunk::State::kVacant) return;
    const Range span = Range::Between(
        (vacant->below->is_free() ? vacant->below : vacant)->address,
        (vacant->above->is_free() ? vacant->above : vacant)->end());
    if (span.size < request_.size()) return;
    Try(vacant, span, RoundUp(span.address, request_.alignment));
    Try(vacant, span,
        RoundDown(span.end() - request_.size(), request_.alignment));
  }

  const std::optional<Window>& best() const { return best_; }

 private:
  void Try(Chunk* vacant, Range span, Address start) {
    const Range block = {start, request_.size()};
    const Range gap = Range::Between(
        std::max(vacant->address, RoundDown(block.address, granularity_)),
        std::min(vacant->end(), RoundUp(block.end(), granularity_)));
    if (block.address < span.address || block.end() > span.end() ||
        gap.size == 0) {
      return;
    }
    if (!best_ || gap.size < best_->gap.size) best_ = {vacant, block, gap};
  }

  const Request request_;
  const uint64_t granularity_;
  std::optional<Window> best_;
};

}  // namespace

std::optional<Window> FindWindow(const Heap& heap, const Request& request,
                                 uint64_t granularity) {
  WindowSearch search(request, granularity);
  const Bins& free = heap.free_bins(request.lane());
  const Chunk* chunk = free.Largest();
  for (int i = 0; i < kFreeChunksExamined && chunk != nullptr; ++i) {
    search.Consider(chunk->above);
    search.Consider(chunk->below);
    chunk = free.NextSmaller(chunk);
  }
  const Bins& vacant = heap.vacant_bins(request.lane());
  search.Consider(vacant.FindFit(
      RoundUp(request.size() + ExcessOver(request.alignment, granularity),
              granularity)));
  return search.best();
}

}  // namespace headroom
