// PyTorch's default: a cache of segments from cudaMalloc, each of which can go
// back only when all of it is free.

#include <cstdint>
#include <memory>

#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "tools/compare/contender.h"
#include "tools/compare/peers/best_fit_peer.h"
#include "tools/compare/peers/model_driver.h"
#include "tools/compare/peers/peers.h"
#include "tools/compare/peers/pytorch_sizes.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

class PyTorch final : public BestFitPeer {
 public:
  PyTorch(const Script& script, uint64_t device_bytes)
      : BestFitPeer(script, device_bytes, pytorch::PoolCount(script)) {}

 private:
  Block Place(const Script::Call& call) override {
    const uint64_t size = pytorch::BlockSize(call.bytes);
    const List pool = pytorch::PoolOf(call);
    Id chunk = heap().TakeBestFit(pool, size);
    if (chunk == kNoChunk) chunk = AddSegment(pool, size);
    if (chunk == kNoChunk) return {};
    // A remainder too small for the large pool stays in the block.
    if (pytorch::IsSmall(pool) || heap()[chunk].size - size > kMiB) {
      heap().Trim(chunk, size, pool);
    }
    return {chunk, pool};
  }

  Id AddSegment(List pool, uint64_t size) {
    const uint64_t bytes = size < 10 * kMiB ? pytorch::GrowthUnit(pool)
                                            : RoundUp(size, ModelDriver::kPage);
    if (const Id segment = MallocRegion(bytes)) return segment;
    EmptyCache();
    return MallocRegion(bytes);
  }

  void EmptyCache() {
    for (List pool = 0; pool < heap().lists(); ++pool) {
      for (const Id id : heap().FreeChunks(pool)) {
        if (heap()[id].below != kNoChunk || heap()[id].above != kNoChunk)
          continue;
        driver().Free(heap()[id].size);
        heap().RemoveRegion(heap().Take(id));
      }
    }
  }
};

}  // namespace

std::unique_ptr<Contender> ModelPyTorch(const Script& script,
                                        uint64_t device_bytes) {
  return std::make_unique<PyTorch>(script, device_bytes);
}

}  // namespace headroom
