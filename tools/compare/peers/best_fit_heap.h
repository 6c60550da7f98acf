// The structure that PyTorch, TensorFlow and RMM share: regions tiled by
// chunks, and free lists that give the smallest fit, at the lowest address.
// Headroom's own heap settles for a close fit, which would move the peers'
// figures.

#ifndef HEADROOM_TOOLS_COMPARE_PEERS_BEST_FIT_HEAP_H_
#define HEADROOM_TOOLS_COMPARE_PEERS_BEST_FIT_HEAP_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "absl/container/btree_set.h"
#include "allocator/base/range.h"

namespace headroom {

// A chunk is free in one list, or else taken. A call takes time logarithmic in
// the length of a list.
class BestFitHeap {
 public:
  using Id = uint32_t;
  using List = uint32_t;
  static constexpr Id kNoChunk = 0;
  static constexpr List kTaken = std::numeric_limits<List>::max();

  struct Chunk {
    Address end() const { return address + size; }

    Address address = 0;
    uint64_t size = 0;
    Id below = kNoChunk;  // Its neighbours in its region.
    Id above = kNoChunk;
    List list = kTaken;
  };

  struct Entry {
    using absl_btree_prefer_linear_node_search = std::true_type;

    bool operator<(const Entry& other) const {
      return (__uint128_t{size} << 64 | address) <
             (__uint128_t{other.size} << 64 | other.address);
    }

    uint64_t size = 0;
    Address address = 0;
    Id id = kNoChunk;
  };
  using FreeList = absl::btree_set<Entry>;

  explicit BestFitHeap(size_t lists) : lists_(lists) {}

  const Chunk& operator[](Id id) const { return chunks_[id]; }
  const FreeList& free_list(List list) const { return lists_[list]; }
  size_t lists() const { return lists_.size(); }
  std::vector<Id> FreeChunks(List list) const;
  uint64_t LargestFree() const;

  // Returns the region as one taken chunk.
  Id AddRegion(Range range);
  // `taken` must span its region.
  void RemoveRegion(Id taken) { spare_.push_back(taken); }

  // Returns kNoChunk if nothing in the list is large enough.
  Id TakeBestFit(List list, uint64_t size);
  Id Take(Id free);
  // Returns the chunk, merged with its neighbours in that list.
  Id Give(Id taken, List list);

  // Cuts a taken chunk after `size` bytes, and returns the upper piece.
  Id Split(Id taken, uint64_t size);
  // Gives the list whatever the chunk has beyond `size` bytes.
  void Trim(Id taken, uint64_t size, List list);
  // Adds the chunk above to this one. Both must be taken.
  void AbsorbAbove(Id taken);

 private:
  Id Add(Chunk chunk);

  std::vector<Chunk> chunks_ = {Chunk()};
  std::vector<Id> spare_;
  std::vector<FreeList> lists_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_PEERS_BEST_FIT_HEAP_H_
