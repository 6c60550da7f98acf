// The driver's entry points for memory.

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>

#include "tests/fake_cuda/address_space.h"
#include "tests/fake_cuda/breach.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/fake_cuda/state.h"

// NOLINTBEGIN(google-build-using-namespace)
using namespace fake_cuda;
// NOLINTEND(google-build-using-namespace)

namespace {

// All of these need a context, and can spoil a capture.
CUresult MemoryCall(std::string_view name,
                    const std::function<CUresult(State&)>& body) {
  return Enter(name, [&](State& state) {
    if (this_thread.depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
    state.RequireSafeDuringCapture();
    return body(state);
  });
}

CUresult FreeFixed(std::string_view name, CUdeviceptr address) {
  return EnterAndWait(name, [&](State& state) {
    if (this_thread.depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
    state.RequireSafeDuringCapture();
    const Span span = state.memory.FixedAt(address);
    if (span.size == 0) return CUDA_ERROR_INVALID_VALUE;
    Require(!state.work.Uses(span), "memory is freed under queued work");
    if (state.machine.free_waits) {
      const CUresult waited = state.FinishDevice(this_thread.device());
      if (waited != CUDA_SUCCESS) return waited;
    }
    state.memory.FreeFixed(address);
    return CUDA_SUCCESS;
  });
}

}  // namespace

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return MemoryCall("cuMemGetInfo", [&](State& state) {
    *total = state.machine.capacity;
    *free = *total - std::min(*total, state.memory.used(this_thread.device()) +
                                          state.machine.reclaimable);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemGetAllocationGranularity(size_t* granularity,
                                       const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return Enter("cuMemGetAllocationGranularity", [&](State&) {
    *granularity = kGranularity;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size,
                             size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  return MemoryCall("cuMemAddressReserve", [&](State& state) {
    Require(flags == 0, "a reservation has flags");
    if (size > state.machine.largest_reservation) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return state.memory.Reserve(size, alignment, *address);
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return MemoryCall("cuMemAddressFree", [&](State& state) {
    state.memory.Unreserve({address, size});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return MemoryCall("cuMemCreate", [&](State& state) {
    if (state.machine.vmm != Machine::Vmm::kWorks) {
      return CUDA_ERROR_NOT_SUPPORTED;
    }
    Require(size > 0 && size % kGranularity == 0 && flags == 0 &&
                properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
                properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
            "a handle is created with a bad size or properties");
    uint64_t created = 0;
    const CUresult result = state.memory.Create(
        properties->location.id, size,
        properties->allocFlags.gpuDirectRDMACapable != 0, created);
    *handle = created;
    return result;
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return MemoryCall("cuMemRelease", [&](State& state) {
    state.memory.Release(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long) {
  return MemoryCall("cuMemMap", [&](State& state) {
    state.memory.Map({address, size}, offset, handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size,
                        const CUmemAccessDesc* grants, size_t count) {
  return MemoryCall("cuMemSetAccess", [&](State& state) {
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; ++i) {
      result = state.memory.SetAccess({address, size}, grants[i].location.id);
    }
    return result;
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return MemoryCall("cuMemUnmap", [&](State& state) {
    Require(!state.work.Uses({address, size}),
            "memory is unmapped under queued work");
    state.memory.Unmap({address, size});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return MemoryCall("cuMemAlloc", [&](State& state) {
    return state.memory.AllocateFixed(this_thread.device(), size, *address);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return FreeFixed("cuMemFree", address);
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned) {
  return MemoryCall("cuMemHostAlloc", [&](State& state) {
    CUdeviceptr address = 0;
    const CUresult result = state.memory.AllocateFixed(kHost, size, address);
    *pointer = reinterpret_cast<void*>(address);
    return result;
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return FreeFixed("cuMemFreeHost", reinterpret_cast<CUdeviceptr>(pointer));
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size,
                              CUdeviceptr address) {
  return Enter("cuMemGetAddressRange", [&](State& state) {
    const auto backing = state.memory.BackingOf(address);
    if (!backing) return CUDA_ERROR_NOT_FOUND;
    *base = backing->mapping.begin;
    *size = backing->mapping.size;
    return CUDA_SUCCESS;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
  return Enter("cuPointerGetAttribute", [&](State& state) {
    const auto backing = state.memory.BackingOf(address);
    if (!backing ||
        attribute != CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    *static_cast<int*>(value) = static_cast<int>(backing->rdma);
    return CUDA_SUCCESS;
  });
}

// A handle forgets where in its allocation the pointer was.
CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return MemoryCall("cuIpcGetMemHandle", [&](State& state) {
    const auto backing = state.memory.BackingOf(address);
    if (!backing || !backing->fixed) return CUDA_ERROR_INVALID_VALUE;
    std::memcpy(handle, &backing->mapping.begin, sizeof(CUdeviceptr));
    return CUDA_SUCCESS;
  });
}

// The caller plays the other process.
CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle,
                            unsigned) {
  return MemoryCall("cuIpcOpenMemHandle", [&](State& state) {
    std::memcpy(address, &handle, sizeof(CUdeviceptr));
    return state.memory.FixedAt(*address).size > 0 ? CUDA_SUCCESS
                                                   : CUDA_ERROR_INVALID_HANDLE;
  });
}
