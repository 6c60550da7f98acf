// The peers that run on a GPU and on the stand-in alike.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cub/util_allocator.cuh>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "allocator/base/prices.h"
#include "bench/allocator/peer.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"

namespace headroom {
namespace {

struct Meter {
  std::mutex mutex;
  uint64_t room = 0;
  DriverCounts counts;
  absl::flat_hash_map<void*, uint64_t> sizes;
} meter;

class HeadroomPeer : public Peer {
 public:
  HeadroomPeer(const Options& options, const std::vector<cudaStream_t>& attach)
      : allocator_(ValueOrThrow(Allocator::Create(options))) {
    for (cudaStream_t stream : attach) {
      allocator_->AttachStream(stream).IgnoreError();
    }
  }

  void* Allocate(uint64_t bytes, cudaStream_t stream) override {
    return allocator_->AllocateRaw(bytes, stream).value_or(nullptr);
  }
  void Free(void* block, uint64_t, cudaStream_t stream) override {
    allocator_->Free(block, stream).IgnoreError();
  }
  std::optional<DriverCounts> Counts() override {
    const Statistics statistics = allocator_->GetStatistics();
    return DriverCounts{statistics.driver_calls, statistics.synchronizations,
                        static_cast<double>(statistics.driver_microseconds)};
  }

 private:
  std::unique_ptr<Allocator> allocator_;
};

class CudaMallocPeer : public MeteredPeer {
 public:
  using MeteredPeer::MeteredPeer;

  void* Allocate(uint64_t bytes, cudaStream_t) override {
    void* block = nullptr;
    return cudaMalloc(&block, bytes) == cudaSuccess ? block : nullptr;
  }
  void Free(void* block, uint64_t, cudaStream_t) override { cudaFree(block); }
};

// By default CUB caches nothing over 2 MiB. This is the setting that suits
// training: every power of two, without a cap.
class CubPeer : public MeteredPeer {
 public:
  using MeteredPeer::MeteredPeer;

  void* Allocate(uint64_t bytes, cudaStream_t stream) override {
    void* block = nullptr;
    return cache_.DeviceAllocate(&block, bytes, stream) == cudaSuccess
               ? block
               : nullptr;
  }
  void Free(void* block, uint64_t, cudaStream_t) override {
    cache_.DeviceFree(block);
  }

 private:
  cub::CachingDeviceAllocator cache_{2, 8, 40};
};

PeerKind HeadroomKind(const char* name, bool vmm, bool attach) {
  return {name, [=](uint64_t limit, const std::vector<cudaStream_t>& streams) {
            return std::make_unique<HeadroomPeer>(
                Options{.limit = limit, .vmm = vmm},
                attach ? streams : std::vector<cudaStream_t>());
          }};
}

}  // namespace

MeteredPeer::MeteredPeer(uint64_t limit) {
  meter.room = limit;
  meter.counts = {};
}

std::optional<DriverCounts> MeteredPeer::Counts() { return meter.counts; }

std::vector<PeerKind>& AllPeers() {
  static auto* const peers =
      new std::vector<PeerKind>{HeadroomKind("headroom", true, false),
                                HeadroomKind("headroom-attached", true, true),
                                HeadroomKind("headroom-no-vmm", false, false)};
  return *peers;
}

const bool kAdded =
    AddPeer<CudaMallocPeer>("cudaMalloc") && AddPeer<CubPeer>("cub");

}  // namespace headroom

// The linker sends this program's cudaMalloc and cudaFree through the meter.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

cudaError_t __real_cudaMalloc(void** block, size_t bytes);
cudaError_t __real_cudaFree(void* block);

cudaError_t __wrap_cudaMalloc(void** block, size_t bytes) {
  using headroom::kMiB;
  using headroom::meter;
  const uint64_t unit = bytes < kMiB ? 512 : 2 * kMiB;  // As the driver rounds.
  const uint64_t rounded = (bytes + unit - 1) / unit * unit;
  const std::scoped_lock lock(meter.mutex);
  ++meter.counts.calls;
  meter.counts.microseconds += headroom::price::kMalloc;
  if (rounded > meter.room) return cudaErrorMemoryAllocation;
  const cudaError_t result = __real_cudaMalloc(block, bytes);
  if (result == cudaSuccess) meter.room -= meter.sizes[*block] = rounded;
  return result;
}

cudaError_t __wrap_cudaFree(void* block) {
  using headroom::meter;
  const std::scoped_lock lock(meter.mutex);
  ++meter.counts.calls;
  ++meter.counts.synchronizations;
  if (const auto size = meter.sizes.extract(block)) {
    meter.room += size.mapped();
    meter.counts.microseconds += headroom::price::Free(size.mapped());
  }
  return __real_cudaFree(block);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
