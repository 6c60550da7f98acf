#include "allocator/backend/cuda/cuda_memory.h"

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "allocator/backend/cuda/context.h"
#include "allocator/backend/cuda/driver.h"
#include "allocator/backend/memory.h"
#include "allocator/backend/system_memory.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"

// Makes one driver call under CudaContext's rules.
#define HEADROOM_CALL(name, ...) \
  context_->Call("cu" #name, [&] { return cu_.name(__VA_ARGS__); })

namespace headroom {
namespace {

constexpr uint64_t kRegionGranularity = 2 * kMiB;

CUmemAccessDesc ReadWrite(CUdevice device) {
  return {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
          .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

// For a step that nobody will come back to, so it gets a second try.
void Undo(absl::FunctionRef<absl::Status()> step) {
  if (!step().ok()) step().IgnoreError();
}

class DeviceMemory : public Memory {
 public:
  explicit DeviceMemory(std::shared_ptr<CudaContext> context)
      : context_(std::move(context)),
        cu_(context_->driver()),
        access_{ReadWrite(context_->device())} {}

  absl::Status Start(bool allow_vmm) {
    size_t capacity = 0;
    HEADROOM_RETURN_IF_ERROR(
        HEADROOM_CALL(DeviceTotalMem, &capacity, context_->device()));
    traits_ = {.granularity = kRegionGranularity,
               .capacity = capacity,
               .default_limit = capacity,
               .default_reserve = std::min<uint64_t>(capacity / 32, kGiB),
               .maps_pages = false,
               .free_bytes_error = 16 * kMiB,
               .most_mappings = kMostMappingsOnGpu};
    if (allow_vmm &&
        Has(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) {
      // Some virtual GPUs claim support and then refuse. A full device is no
      // evidence of that.
      const absl::Status trial = TryMapping();
      traits_.maps_pages = trial.ok() || absl::IsResourceExhausted(trial);
    }
    return context_->Health();
  }

  Traits traits() const override { return traits_; }

  absl::StatusOr<uint64_t> FreeBytes() override {
    size_t free = 0;
    size_t total = 0;
    HEADROOM_RETURN_IF_ERROR(HEADROOM_CALL(MemGetInfo, &free, &total));
    return free;
  }

  absl::StatusOr<Address> Reserve(uint64_t bytes) override {
    CUdeviceptr address = 0;
    HEADROOM_RETURN_IF_ERROR(HEADROOM_CALL(MemAddressReserve, &address, bytes,
                                           traits_.granularity, 0, 0));
    return address;
  }
  absl::Status Unreserve(Range range) override {
    return HEADROOM_CALL(MemAddressFree, range.address, range.size);
  }

  absl::StatusOr<Page> CreatePage(uint64_t bytes) override {
    CUmemGenericAllocationHandle handle = 0;
    HEADROOM_RETURN_IF_ERROR(
        HEADROOM_CALL(MemCreate, &handle, bytes, &properties_, 0));
    return Page{handle, bytes};
  }
  absl::Status ReleasePage(Page page) override {
    return HEADROOM_CALL(MemRelease, page.handle);
  }

  absl::Status Map(Address address, Page page) override {
    return HEADROOM_CALL(MemMap, address, page.size, 0, page.handle, 0);
  }
  absl::Status GrantAccess(Range mappings) override {
    return HEADROOM_CALL(MemSetAccess, mappings.address, mappings.size,
                         access_.data(), access_.size());
  }
  absl::Status Unmap(Range mapping) override {
    return HEADROOM_CALL(MemUnmap, mapping.address, mapping.size);
  }

  absl::StatusOr<Address> AllocateRegion(uint64_t bytes) override {
    CUdeviceptr address = 0;
    HEADROOM_RETURN_IF_ERROR(HEADROOM_CALL(MemAlloc, &address, bytes));
    return address;
  }
  absl::Status FreeRegion(Range region) override {
    return HEADROOM_CALL(MemFree, region.address);
  }

  absl::Status EnablePeerAccess(int peer_device,
                                absl::Span<const Range> mapped) override {
    HEADROOM_ASSIGN_OR_RETURN(const PrimaryContext peer,
                              PrimaryContext::Retain(peer_device));
    if (std::ranges::any_of(access_, [&](const CUmemAccessDesc& granted) {
          return granted.location.id == peer.device;
        })) {
      return absl::OkStatus();
    }
    int possible = 0;
    HEADROOM_RETURN_IF_ERROR(HEADROOM_CALL(DeviceCanAccessPeer, &possible,
                                           peer.device, context_->device()));
    if (possible == 0) {
      return absl::FailedPreconditionError(
          absl::StrCat("device ", peer_device, " has no peer access to device ",
                       context_->device()));
    }
    access_.push_back(ReadWrite(peer.device));
    const absl::Status granted =
        traits_.maps_pages ? GrantAll(mapped) : OpenRegionsTo(peer);
    if (!granted.ok()) access_.pop_back();
    return granted;
  }

 protected:
  const std::shared_ptr<CudaContext> context_;
  const Driver& cu_;
  Traits traits_;

 private:
  bool Has(CUdevice_attribute attribute) {
    int value = 0;
    return HEADROOM_CALL(DeviceGetAttribute, &value, attribute,
                         context_->device())
               .ok() &&
           value != 0;
  }

  absl::Status TryMapping() {
    properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties_.location = access_.front().location;
    properties_.allocFlags.gpuDirectRDMACapable = static_cast<unsigned char>(
        Has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED));
    size_t size = 0;
    HEADROOM_RETURN_IF_ERROR(HEADROOM_CALL(MemGetAllocationGranularity, &size,
                                           &properties_,
                                           CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    traits_.granularity = size;
    HEADROOM_ASSIGN_OR_RETURN(const Address address, Reserve(size));
    const Range range = {address, size};
    const absl::Cleanup unreserve = [&] {
      Undo([&] { return Unreserve(range); });
    };
    HEADROOM_ASSIGN_OR_RETURN(const Page page, CreatePage(size));
    const absl::Cleanup release = [&] {
      Undo([&] { return ReleasePage(page); });
    };
    HEADROOM_RETURN_IF_ERROR(Map(address, page));
    const absl::Cleanup unmap = [&] { Undo([&] { return Unmap(range); }); };
    return GrantAccess(range);
  }

  absl::Status GrantAll(absl::Span<const Range> mapped) {
    for (const Range range : mapped) {
      HEADROOM_RETURN_IF_ERROR(GrantAccess(range));
    }
    return absl::OkStatus();
  }

  absl::Status OpenRegionsTo(PrimaryContext peer) {
    return context_->CallIn(peer.handle, "cuCtxEnablePeerAccess", [&] {
      const CUresult result = cu_.CtxEnablePeerAccess(context_->handle(), 0);
      return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ? CUDA_SUCCESS
                                                              : result;
    });
  }

  CUmemAllocationProp properties_{};
  std::vector<CUmemAccessDesc> access_;  // This device, then its peers.
};

// Regions only: mapping host pages needs a recent driver, and permissions that
// containers often lack. Every device can reach them.
class PinnedMemory final : public DeviceMemory {
 public:
  explicit PinnedMemory(std::shared_ptr<CudaContext> context)
      : DeviceMemory(std::move(context)) {
    traits_ = SystemMemoryTraits(kRegionGranularity, /*maps_pages=*/false);
  }

  absl::StatusOr<uint64_t> FreeBytes() override {
    return ExcessOver(traits_.capacity, used_);
  }
  absl::StatusOr<Address> AllocateRegion(uint64_t bytes) override {
    void* pointer = nullptr;
    HEADROOM_RETURN_IF_ERROR(
        HEADROOM_CALL(MemHostAlloc, &pointer, bytes, CU_MEMHOSTALLOC_PORTABLE));
    used_ += bytes;
    return ToAddress(pointer);
  }
  absl::Status FreeRegion(Range region) override {
    HEADROOM_RETURN_IF_ERROR(
        HEADROOM_CALL(MemFreeHost, ToPointer(region.address)));
    used_ -= region.size;
    return absl::OkStatus();
  }
  absl::Status EnablePeerAccess(int, absl::Span<const Range>) override {
    return absl::OkStatus();
  }

 private:
  uint64_t used_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Memory>> OpenCudaMemory(
    std::shared_ptr<CudaContext> context, const Options& options) {
  if (options.backend == BackendKind::kPinned) {
    return std::make_unique<PinnedMemory>(std::move(context));
  }
  auto memory = std::make_unique<DeviceMemory>(std::move(context));
  // compute-sanitizer can be shown only the insides of fixed regions.
  HEADROOM_RETURN_IF_ERROR(memory->Start(options.vmm && !options.annotate));
  return memory;
}

}  // namespace headroom

#undef HEADROOM_CALL
