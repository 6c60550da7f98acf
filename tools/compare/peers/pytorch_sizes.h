// The sizes that PyTorch's caching allocator works in, in either of its modes.

#ifndef HEADROOM_TOOLS_COMPARE_PEERS_PYTORCH_SIZES_H_
#define HEADROOM_TOOLS_COMPARE_PEERS_PYTORCH_SIZES_H_

#include <cstddef>
#include <cstdint>

#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "tools/compare/peers/best_fit_heap.h"
#include "tools/model/script.h"

namespace headroom::pytorch {

constexpr uint64_t BlockSize(uint64_t requested) {
  return RoundUp(requested, 512);
}

// Each stream has a pool for blocks of up to 1 MiB, and one for the rest.
inline size_t PoolCount(const Script& script) {
  return 2 * script.streams.size();
}
constexpr BestFitHeap::List PoolOf(const Script::Call& call) {
  return 2 * call.stream + (call.bytes <= kMiB ? 0 : 1);
}
constexpr bool IsSmall(BestFitHeap::List pool) { return pool % 2 == 0; }

// A pool grows by at least this.
constexpr uint64_t GrowthUnit(BestFitHeap::List pool) {
  return IsSmall(pool) ? 2 * kMiB : 20 * kMiB;
}

}  // namespace headroom::pytorch

#endif  // HEADROOM_TOOLS_COMPARE_PEERS_PYTORCH_SIZES_H_
