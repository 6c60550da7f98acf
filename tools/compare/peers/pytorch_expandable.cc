// PyTorch with expandable_segments:True. Each pool maps pages into a long range
// of addresses, and when the device is full it unmaps every page that is free.

#include <cstdint>
#include <iterator>
#include <memory>
#include <vector>

#include "absl/container/btree_map.h"
#include "allocator/base/range.h"
#include "tools/compare/contender.h"
#include "tools/compare/peers/best_fit_heap.h"
#include "tools/compare/peers/best_fit_peer.h"
#include "tools/compare/peers/peers.h"
#include "tools/compare/peers/pytorch_sizes.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

// A gap is a stretch of a segment with no pages. To the heap it is taken.
class PyTorchExpandable final : public BestFitPeer {
 public:
  PyTorchExpandable(const Script& script, uint64_t device_bytes)
      : BestFitPeer(script, device_bytes, pytorch::PoolCount(script)),
        gaps_(pytorch::PoolCount(script)) {}

 private:
  Block Place(const Script::Call& call) override {
    const uint64_t size = pytorch::BlockSize(call.bytes);
    const List pool = pytorch::PoolOf(call);
    Id chunk = FindFree(pool, size);
    if (chunk == kNoChunk) chunk = Grow(pool, size);
    if (chunk == kNoChunk) {
      EmptyCache();
      chunk = Grow(pool, size);
    }
    if (chunk == kNoChunk) return {};
    heap().Trim(heap().Take(chunk), size, pool);
    return {chunk, pool};
  }

  // Best fit, except that a chunk counts at the size that it could grow to.
  Id FindFree(List pool, uint64_t size) {
    const auto reach = [&](const BestFitHeap::Entry& entry) {
      const Id above = heap()[entry.id].above;
      return entry.size + (IsGap(above) ? heap()[above].size : 0);
    };
    const BestFitHeap::FreeList& free = heap().free_list(pool);
    auto fit = free.lower_bound({size});
    if (fit == free.end()) return kNoChunk;
    for (auto next = std::next(fit);
         next != free.end() && reach(*next) < reach(*fit); ++next) {
      fit = next;
    }
    return fit->id;
  }

  // Maps pages until a free chunk is large enough. Pages stay if a later gap
  // is refused its own.
  Id Grow(List pool, uint64_t size) {
    Id chunk = FindRoom(pool, size);
    if (chunk != kNoChunk && IsGap(chunk)) chunk = Map(chunk, size, pool);
    while (chunk != kNoChunk && heap()[chunk].size < size) {
      chunk = Map(heap()[chunk].above, size - heap()[chunk].size, pool);
    }
    return chunk;
  }

  // The start of the lowest run of gaps and free chunks that is long enough.
  Id FindRoom(List pool, uint64_t size) {
    for (const auto& [address, gap] : gaps_[pool]) {
      const Id below = heap()[gap].below;
      const Id start = heap()[below].list == pool ? below : gap;
      for (Id id = start; heap()[id].list == pool || IsGap(id);
           id = heap()[id].above) {
        if (heap()[id].end() - heap()[start].address >= size) return start;
      }
    }
    const uint64_t capacity = driver().capacity();
    if (size > capacity) return kNoChunk;
    const uint64_t length =
        RoundUp(capacity + capacity / 8, pytorch::GrowthUnit(pool));
    return AddGap(heap().AddRegion({Reserve(length), length}), pool);
  }

  // Pages lie on multiples of their size, in both pools.
  Address Reserve(uint64_t length) {
    return driver().Reserve(RoundUp(length, pytorch::GrowthUnit(1)));
  }

  // Maps up to `bytes` at the start of the gap, and returns the free chunk.
  Id Map(Id gap, uint64_t bytes, List pool) {
    const uint64_t page = pytorch::GrowthUnit(pool);
    bytes = bytes < heap()[gap].size ? RoundUp(bytes, page) : heap()[gap].size;
    if (!driver().MapPages(bytes / page, page)) return kNoChunk;
    RemoveGap(gap, pool);
    if (bytes < heap()[gap].size) AddGap(heap().Split(gap, bytes), pool);
    return heap().Give(gap, pool);
  }

  void EmptyCache() {
    for (List pool = 0; pool < heap().lists(); ++pool) {
      for (const Id free : heap().FreeChunks(pool)) Unmap(free, pool);
    }
  }

  // Unmaps the pages that lie wholly within the free chunk.
  void Unmap(Id chunk, List pool) {
    const uint64_t page = pytorch::GrowthUnit(pool);
    const Address start = heap()[chunk].address;
    const Range pages = Range::Between(RoundUp(start, page),
                                       RoundDown(heap()[chunk].end(), page));
    if (pages.size == 0) return;
    driver().UnmapPages(pages.size / page, page);
    heap().Trim(heap().Take(chunk), pages.end() - start, pool);
    Id gap = chunk;
    if (pages.address > start) {
      gap = heap().Split(chunk, pages.address - start);
      heap().Give(chunk, pool);
    }

    if (IsGap(heap()[gap].above)) {
      RemoveGap(heap()[gap].above, pool);
      heap().AbsorbAbove(gap);
    }
    if (IsGap(heap()[gap].below)) {
      gap = heap()[gap].below;
      RemoveGap(gap, pool);
      heap().AbsorbAbove(gap);
    }
    if (heap()[gap].below == kNoChunk && heap()[gap].above == kNoChunk) {
      heap().RemoveRegion(gap);
    } else {
      AddGap(gap, pool);
    }
  }

  bool IsGap(Id id) const { return id < is_gap_.size() && is_gap_[id]; }
  Id AddGap(Id id, List pool) {
    if (id >= is_gap_.size()) is_gap_.resize(id + 1);
    is_gap_[id] = true;
    return gaps_[pool][heap()[id].address] = id;
  }
  void RemoveGap(Id id, List pool) {
    is_gap_[id] = false;
    gaps_[pool].erase(heap()[id].address);
  }

  std::vector<absl::btree_map<Address, Id>> gaps_;  // By pool.
  std::vector<bool> is_gap_;                        // By chunk.
};

}  // namespace

std::unique_ptr<Contender> ModelPyTorchExpandable(const Script& script,
                                                  uint64_t device_bytes) {
  return std::make_unique<PyTorchExpandable>(script, device_bytes);
}

}  // namespace headroom
