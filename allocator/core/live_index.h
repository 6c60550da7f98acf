// Finds a live chunk by its address.

#ifndef HEADROOM_ALLOCATOR_CORE_LIVE_INDEX_H_
#define HEADROOM_ALLOCATOR_CORE_LIVE_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "allocator/base/range.h"
#include "allocator/core/chunk.h"

namespace headroom {

// A hash table chained through the chunk records themselves. Insertion is two
// stores and removal leaves no tombstone, which a general-purpose map cannot
// offer on this path.
class LiveIndex {
 public:
  size_t size() const { return size_; }

  bool full() const { return size_ >= capacity_; }
  void Reserve() {
    if (full()) [[unlikely]] {
      Grow();
    }
  }

  void Insert(Chunk* chunk) {
    Reserve();
    ++size_;
    Link(chunk);
  }

  // The pointer to the chunk at `address`; it holds null if there is none.
  Chunk** Find(Address address) {
    Chunk** link = &Bucket(address);
    while (*link != nullptr && (*link)->address != address) {
      link = &(*link)->next;
    }
    return link;
  }

  Chunk* Remove(Chunk** link) {
    --size_;
    return std::exchange(*link, (*link)->next);
  }

 private:
  // A sparse table keeps nearly every chain at one link, so that the search
  // loop is predictable.
  static constexpr size_t kBucketsPerChunk = 4;
  static constexpr unsigned kInitialBits = 12;

  Chunk*& Bucket(Address address) {
    return buckets_[address * 0x9e3779b97f4a7c15 >> shift_];
  }

  void Link(Chunk* chunk) {
    chunk->next = std::exchange(Bucket(chunk->address), chunk);
  }

  [[gnu::noinline]] void Grow() {
    const std::vector<Chunk*> old =
        std::exchange(buckets_, std::vector<Chunk*>(2 * buckets_.size()));
    capacity_ *= 2;
    --shift_;
    for (Chunk* chunk : old) {
      while (chunk != nullptr) Link(std::exchange(chunk, chunk->next));
    }
  }

  std::vector<Chunk*> buckets_ = std::vector<Chunk*>(1 << kInitialBits);
  size_t size_ = 0;
  size_t capacity_ = (1 << kInitialBits) / kBucketsPerChunk;
  uint64_t shift_ = 64 - kInitialBits;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_CORE_LIVE_INDEX_H_
