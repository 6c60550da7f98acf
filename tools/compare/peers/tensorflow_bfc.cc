// TensorFlow's best fit with coalescing: one region of the whole device, and no
// notion of streams.

#include <cstdint>
#include <memory>

#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "tools/compare/contender.h"
#include "tools/compare/peers/best_fit_peer.h"
#include "tools/compare/peers/peers.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

class TensorFlowBfc final : public BestFitPeer {
 public:
  TensorFlowBfc(const Script& script, uint64_t device_bytes)
      : BestFitPeer(script, device_bytes, /*lists=*/1) {
    TakeWholeDevice(kOnlyList);
  }

 private:
  static constexpr List kOnlyList = 0;

  Block Place(const Script::Call& call) override {
    const uint64_t size = RoundUp(call.bytes, 256);
    const Id chunk = heap().TakeBestFit(kOnlyList, size);
    if (chunk == kNoChunk) return {};
    // It would rather pad a block, up to double its size, than leave a sliver.
    const uint64_t rest = heap()[chunk].size - size;
    if (rest >= size || rest >= 128 * kMiB) heap().Trim(chunk, size, kOnlyList);
    return {chunk, kOnlyList};
  }
};

}  // namespace

std::unique_ptr<Contender> ModelTensorFlowBfc(const Script& script,
                                              uint64_t device_bytes) {
  return std::make_unique<TensorFlowBfc>(script, device_bytes);
}

}  // namespace headroom
