// Describes the pool to compute-sanitizer through NVTX's memory extension.

#include <nvtx3/nvToolsExtMem.h>

#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_map.h"
#include "allocator/backend/annotator.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"

namespace headroom {
namespace {

template <typename Descriptor>
Descriptor Blank() {
  Descriptor descriptor{};
  descriptor.extCompatID = NVTX_EXT_COMPATID_MEM;
  descriptor.structSize = sizeof(Descriptor);
  return descriptor;
}

class NvtxAnnotator final : public Annotator {
 public:
  void OnMap(Range range) override {
    const nvtxMemVirtualRangeDesc_t span = {range.size,
                                            ToPointer(range.address)};
    auto heap = Blank<nvtxMemHeapDesc_t>();
    heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
    heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    heap.typeSpecificDescSize = sizeof(span);
    heap.typeSpecificDesc = &span;
    const Hold hold(mutex_);
    heaps_by_end_[range.end()] = nvtxMemHeapRegister(domain_, &heap);
  }

  void OnUnmap(Range range) override {
    const Hold hold(mutex_);
    if (const auto heap = heaps_by_end_.extract(range.end())) {
      nvtxMemHeapUnregister(domain_, heap.mapped());
    }
  }

  void OnAllocate(Range block) override {
    const nvtxMemVirtualRangeDesc_t span = {block.size,
                                            ToPointer(block.address)};
    auto batch = Blank<nvtxMemRegionsRegisterBatch_t>();
    batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    batch.regionCount = 1;
    batch.regionDescElementSize = sizeof(span);
    batch.regionDescElements = &span;
    const Hold hold(mutex_);
    batch.heap = heaps_by_end_.upper_bound(block.address)->second;
    nvtxMemRegionsRegister(domain_, &batch);
  }

  void OnFree(Range block) override {
    const nvtxMemRegionRef_t region = {.pointer = ToPointer(block.address)};
    auto batch = Blank<nvtxMemRegionsUnregisterBatch_t>();
    batch.refType = NVTX_MEM_REGION_REF_TYPE_POINTER;
    batch.refCount = 1;
    batch.refElementSize = sizeof(region);
    batch.refElements = &region;
    nvtxMemRegionsUnregister(domain_, &batch);
  }

 private:
  nvtxDomainHandle_t domain_ = nvtxDomainCreateA("headroom");
  Mutex mutex_;
  absl::btree_map<Address, nvtxMemHeapHandle_t> heaps_by_end_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Annotator> NewNvtxAnnotator() {
  return std::make_unique<NvtxAnnotator>();
}

}  // namespace headroom
