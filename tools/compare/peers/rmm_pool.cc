// RMM's pool, given the whole device at the start. Each stream has a free list,
// and chunks in different lists do not merge.

#include <cstdint>
#include <memory>

#include "allocator/base/range.h"
#include "tools/compare/contender.h"
#include "tools/compare/peers/best_fit_peer.h"
#include "tools/compare/peers/peers.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

class RmmPool final : public BestFitPeer {
 public:
  RmmPool(const Script& script, uint64_t device_bytes)
      : BestFitPeer(script, device_bytes, script.streams.size()) {
    TakeWholeDevice(kFirstStream);
  }

 private:
  static constexpr List kFirstStream = 0;

  Block Place(const Script::Call& call) override {
    const uint64_t size = RoundUp(call.bytes, 256);
    const List own = call.stream;
    Id chunk = TakeFrom(own, size);
    // RMM asks the streams in the order of their events' addresses, which is
    // chance. Here it is the order of first use.
    for (List other = 0; chunk == kNoChunk && other < heap().lists(); ++other) {
      chunk = TakeFrom(other, size);
    }
    // As a last resort it takes over whole lists, so that their chunks merge.
    for (List other = 0; chunk == kNoChunk && other < heap().lists(); ++other) {
      if (other == own) continue;
      for (const Id id : heap().FreeChunks(other))
        heap().Give(heap().Take(id), own);
      chunk = TakeFrom(own, size);
    }
    return {chunk};
  }

  Id TakeFrom(List list, uint64_t size) {
    const Id chunk = heap().TakeBestFit(list, size);
    if (chunk != kNoChunk) heap().Trim(chunk, size, list);
    return chunk;
  }
};

}  // namespace

std::unique_ptr<Contender> ModelRmmPool(const Script& script,
                                        uint64_t device_bytes) {
  return std::make_unique<RmmPool>(script, device_bytes);
}

}  // namespace headroom
