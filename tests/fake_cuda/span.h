// A stretch of addresses, or of physical memory.

#ifndef HEADROOM_TESTS_FAKE_CUDA_SPAN_H_
#define HEADROOM_TESTS_FAKE_CUDA_SPAN_H_

#include <cstdint>

namespace fake_cuda {

struct Span {
  uint64_t end() const { return begin + size; }
  void* pointer() const { return reinterpret_cast<void*>(begin); }
  bool Overlaps(Span other) const {
    return begin < other.end() && other.begin < end();
  }

  uint64_t begin = 0;
  uint64_t size = 0;
};

constexpr uint64_t RoundUp(uint64_t size, uint64_t unit) {
  return (size + unit - 1) / unit * unit;
}

}  // namespace fake_cuda

#endif  // HEADROOM_TESTS_FAKE_CUDA_SPAN_H_
