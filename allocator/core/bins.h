// Chunks sorted by size, with constant-time insertion, removal and search.

#ifndef HEADROOM_ALLOCATOR_CORE_BINS_H_
#define HEADROOM_ALLOCATOR_CORE_BINS_H_

#include <array>
#include <bit>
#include <cstdint>

#include "allocator/base/range.h"
#include "allocator/core/chunk.h"

namespace headroom {

// Each power of two is cut into 32 bins, so a bin's chunks differ by at most
// 3%. Two levels of bitmap find the next occupied bin in two bit scans.
class Bins {
 public:
  Bins() { heads_.fill(&end_); }
  Bins(const Bins&) = delete;
  Bins& operator=(const Bins&) = delete;

  static constexpr unsigned BinFor(uint64_t size) {
    const uint64_t quanta = size / kQuantum;
    const unsigned shift = std::bit_width(quanta | kSteps) - kStepBits - 1;
    return (shift << kStepBits) + static_cast<unsigned>(quanta >> shift);
  }

  void Insert(Chunk* chunk) {
    const unsigned bin = BinFor(chunk->size);
    Chunk* first = heads_[bin];
    chunk->bin = bin;
    chunk->next = first;
    chunk->link = &heads_[bin];
    first->link = &chunk->next;
    heads_[bin] = chunk;
    words_[bin / 64] |= uint64_t{1} << bin % 64;
    summary_ |= uint64_t{1} << bin / 64;
  }

  // Free of branches: whether a bin runs empty is close to a coin toss.
  void Remove(const Chunk* chunk) {
    const unsigned bin = chunk->bin;
    *chunk->link = chunk->next;
    chunk->next->link = chunk->link;
    uint64_t& word = words_[bin / 64];
    word ^= uint64_t{heads_[bin] == &end_} << bin % 64;
    summary_ ^= uint64_t{word == 0} << bin / 64;
  }

  // A close fit in constant time, or null. The request's own bin comes first,
  // because training frees and asks for the same sizes over and over.
  Chunk* FindFit(uint64_t size) const {
    const unsigned bin = BinFor(size);
    Chunk* first = heads_[bin];
    return first->size >= size ? first : FirstFrom(bin + 1);
  }

  // Iteration, in order of bins. Each returns null when no chunk is left.
  Chunk* FirstNear(uint64_t size) const { return FirstFrom(BinFor(size)); }
  Chunk* NextLarger(const Chunk* chunk) const {
    return chunk->next != &end_ ? chunk->next : FirstFrom(chunk->bin + 1);
  }
  Chunk* Largest() const { return FirstBelow(kBins - 1); }
  Chunk* NextSmaller(const Chunk* chunk) const {
    return chunk->next != &end_ ? chunk->next : FirstBelow(chunk->bin);
  }

  // Whether the bitmaps agree with the lists.
  bool Consistent() const {
    for (unsigned bin = 0; bin < kBins; ++bin) {
      const uint64_t word = words_[bin / 64];
      if (((word >> bin % 64 & 1) != 0) != (heads_[bin] != &end_) ||
          ((summary_ >> bin / 64 & 1) != 0) != (word != 0)) {
        return false;
      }
    }
    return true;
  }

 private:
  static constexpr unsigned kStepBits = 5;
  static constexpr unsigned kSteps = 1 << kStepBits;
  static constexpr unsigned kWords = 19;  // Sizes up to 16 * kMaxBytes.
  static constexpr unsigned kBins = kWords * 64;

  Chunk* FirstFrom(unsigned bin) const {
    unsigned word = bin / 64;
    uint64_t bits = words_[word] & (~uint64_t{0} << bin % 64);
    if (bits == 0) {
      const uint64_t later = summary_ & (~uint64_t{1} << word);
      if (later == 0) return nullptr;
      word = std::countr_zero(later);
      bits = words_[word];
    }
    return heads_[word * 64 + std::countr_zero(bits)];
  }

  Chunk* FirstBelow(unsigned bin) const {
    unsigned word = bin / 64;
    uint64_t bits = words_[word] & ~(~uint64_t{0} << bin % 64);
    if (bits == 0) {
      const uint64_t earlier = summary_ & ~(~uint64_t{0} << word);
      if (earlier == 0) return nullptr;
      word = std::bit_width(earlier) - 1;
      bits = words_[word];
    }
    return heads_[word * 64 + std::bit_width(bits) - 1];
  }

  Chunk end_;  // Ends every list. Its size is zero, so it fits nothing.
  uint64_t summary_ = 0;
  std::array<uint64_t, kWords> words_{};
  std::array<Chunk*, kBins> heads_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_CORE_BINS_H_
