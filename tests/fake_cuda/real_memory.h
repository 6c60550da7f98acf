// The memory of the emulated GPU. Each allocation is a slice of one memfd, so
// two mappings of it really share their bytes, and a touch of an address that
// is unmapped or closed really faults.

#ifndef HEADROOM_TESTS_FAKE_CUDA_REAL_MEMORY_H_
#define HEADROOM_TESTS_FAKE_CUDA_REAL_MEMORY_H_

#include <cstdint>

#include "tests/fake_cuda/span.h"

namespace fake_cuda {

// `physical` spans are offsets in the file, and the rest are addresses.
class RealMemory {
 public:
  RealMemory();
  RealMemory(const RealMemory&) = delete;
  RealMemory& operator=(const RealMemory&) = delete;
  ~RealMemory();

  // Zero if the process has no addresses left.
  static uint64_t Reserve(uint64_t size);
  static void Unreserve(Span span);
  // New memory is all ones, which is NaN in every floating-point type.
  void Create(Span physical) const;
  void Release(Span physical) const;
  void Map(uint64_t address, Span physical) const;
  static void GrantAccess(Span span);
  static void Unmap(Span span);

 private:
  const int file_;
};

}  // namespace fake_cuda

#endif  // HEADROOM_TESTS_FAKE_CUDA_REAL_MEMORY_H_
