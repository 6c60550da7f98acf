// The bookkeeping of a peer that places its blocks in a BestFitHeap.

#ifndef HEADROOM_TOOLS_COMPARE_PEERS_BEST_FIT_PEER_H_
#define HEADROOM_TOOLS_COMPARE_PEERS_BEST_FIT_PEER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "allocator/base/range.h"
#include "tools/compare/contender.h"
#include "tools/compare/peers/best_fit_heap.h"
#include "tools/compare/peers/model_driver.h"
#include "tools/model/script.h"

namespace headroom {

class BestFitPeer : public Contender {
 public:
  bool Allocate(const Script::Call& call) final {
    const Block block = blocks_[call.slot] = Place(call);
    if (block.chunk != kNoChunk) in_blocks_ += heap_[block.chunk].size;
    return block.chunk != kNoChunk;
  }
  void Free(const Script::Call& call) final {
    const Block block = blocks_[call.slot];
    in_blocks_ -= heap_[block.chunk].size;
    heap_.Give(block.chunk, block.home.value_or(call.stream));
  }

  Holdings holdings() const final { return {driver_.used(), in_blocks_}; }
  uint64_t LargestFreePiece() const final { return heap_.LargestFree(); }
  DriverBill bill() const final { return driver_.bill(); }

 protected:
  using Id = BestFitHeap::Id;
  using List = BestFitHeap::List;
  static constexpr Id kNoChunk = BestFitHeap::kNoChunk;

  struct Block {
    Id chunk = kNoChunk;
    // The list that it goes back to. By default, that of the freeing stream.
    std::optional<List> home;
  };

  BestFitPeer(const Script& script, uint64_t device_bytes, size_t lists)
      : driver_(device_bytes), heap_(lists), blocks_(script.slots) {}

  // The policy.
  virtual Block Place(const Script::Call& call) = 0;

  ModelDriver& driver() { return driver_; }
  BestFitHeap& heap() { return heap_; }

  // A new region from cudaMalloc, as a taken chunk.
  Id MallocRegion(uint64_t bytes) {
    const std::optional<Address> address = driver_.Malloc(bytes);
    return address ? heap_.AddRegion({*address, bytes}) : kNoChunk;
  }
  void TakeWholeDevice(List list) {
    const uint64_t bytes = RoundDown(driver_.capacity(), ModelDriver::kPage);
    if (bytes > 0) heap_.Give(MallocRegion(bytes), list);
  }

 private:
  ModelDriver driver_;
  BestFitHeap heap_;
  std::vector<Block> blocks_;  // By slot.
  uint64_t in_blocks_ = 0;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_PEERS_BEST_FIT_PEER_H_
