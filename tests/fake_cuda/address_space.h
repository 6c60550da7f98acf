// The fake's reservations, physical allocations and mappings.

#ifndef HEADROOM_TESTS_FAKE_CUDA_ADDRESS_SPACE_H_
#define HEADROOM_TESTS_FAKE_CUDA_ADDRESS_SPACE_H_

#include <cuda.h>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "tests/fake_cuda/fake_cuda.h"
#include "tests/fake_cuda/real_memory.h"
#include "tests/fake_cuda/span.h"

namespace fake_cuda {

// Where pinned memory lives, in place of a device number.
inline constexpr int kHost = -1;

// A handle is its allocation's offset on one line that never reuses one, so two
// uses meet in physical memory exactly when their spans on that line overlap.
class AddressSpace {
 public:
  // What is behind an address.
  struct Backing {
    Span mapping;
    int device = 0;
    bool fixed = false;
    bool rdma = false;
    int mappings = 0;
  };

  explicit AddressSpace(const Machine& machine);

  CUresult Reserve(uint64_t size, uint64_t alignment, CUdeviceptr& address);
  void Unreserve(Span span);
  CUresult Create(int device, uint64_t size, bool rdma, uint64_t& handle);
  void Release(uint64_t handle);
  void Map(Span span, uint64_t offset, uint64_t handle);
  CUresult SetAccess(Span span, int device);
  void Unmap(Span span);

  // Fixed allocations. FixedAt() is empty unless one starts there.
  CUresult AllocateFixed(int device, uint64_t size, CUdeviceptr& address);
  Span FixedAt(CUdeviceptr address) const;
  void FreeFixed(CUdeviceptr address);
  CUresult EnablePeer(int from, int to);

  std::optional<Backing> BackingOf(uint64_t address) const;
  bool CanAccess(int device, uint64_t address) const;
  // The physical memory under a span, all of which `device` must have access
  // to.
  std::vector<Span> Resolve(Span span, int device) const;

  uint64_t used(int device) { return used_[device]; }
  uint64_t peak() const { return peak_; }
  Holdings Held() const;

 private:
  struct Allocation {
    int device = 0;
    uint64_t size = 0;
    int mappings = 0;
    bool released = false;
    bool rdma = false;
  };
  struct Mapping {
    uint64_t size = 0;
    uint64_t handle = 0;
    uint64_t devices = 0;  // A bit for each that has access.
    bool fixed = false;
  };

  bool Admits(const Mapping& mapping, int device) const;
  void Collect(uint64_t handle);

  const Machine& machine_;
  std::optional<RealMemory> real_;
  std::map<uint64_t, uint64_t> reservations_;
  uint64_t reserved_addresses_ = 0;
  std::map<uint64_t, Allocation> allocations_;
  std::map<uint64_t, Mapping> mappings_;
  std::map<int, uint64_t> used_;
  std::map<int, uint64_t> peers_;  // Who may use a device's fixed allocations.
  uint64_t peak_ = 0;
  uint64_t next_address_ = uint64_t{1} << 52;  // Clear of host pointers.
  uint64_t next_handle_ = kGranularity;
};

}  // namespace fake_cuda

#endif  // HEADROOM_TESTS_FAKE_CUDA_ADDRESS_SPACE_H_
