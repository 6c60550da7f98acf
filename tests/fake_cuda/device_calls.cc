// The driver's entry points for devices and contexts, and the way to find all.

#include <cuda.h>
#include <dlfcn.h>

#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "tests/fake_cuda/breach.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/fake_cuda/state.h"

// NOLINTBEGIN(google-build-using-namespace)
using namespace fake_cuda;
// NOLINTEND(google-build-using-namespace)

CUresult cuGetProcAddress(const char* symbol, void** function, int version,
                          cuuint64_t flags, CUdriverProcAddressQueryResult*) {
  return Enter("cuGetProcAddress", [&](State&) {
    // The first version at which a function takes other arguments than here.
    const std::map<std::string, int> changes = {
        {"cuCtxGetDevice", 13000},
        {"cuCtxSynchronize", 13000},
        {"cuStreamGetCaptureInfo", 12030},
        {"cuStreamGetCtx", 12050}};
    const auto change = changes.find(symbol);
    Require(change == changes.end() || version < change->second,
            "a function is asked for at the wrong version");
    Require(flags == CU_GET_PROC_ADDRESS_LEGACY_STREAM,
            "the meaning of stream 0 is left open");
    void* self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    *function = dlsym(self, (std::string(symbol) + "_v2").c_str());
    if (*function == nullptr) *function = dlsym(self, symbol);
    return CUDA_SUCCESS;
  });
}

CUresult cuInit(unsigned) {
  return Enter("cuInit", [](State&) { return CUDA_SUCCESS; });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      *name = "CUDA_ERROR_OUT_OF_MEMORY";
      return CUDA_SUCCESS;
    case CUDA_ERROR_ILLEGAL_ADDRESS:
      *name = "CUDA_ERROR_ILLEGAL_ADDRESS";
      return CUDA_SUCCESS;
    default:
      *name = nullptr;
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDeviceGetCount(int* count) {
  return Enter("cuDeviceGetCount", [&](State& state) {
    *count = state.machine.devices;
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Enter("cuDeviceGet", [&](State& state) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < state.machine.devices
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute,
                              CUdevice) {
  return Enter("cuDeviceGetAttribute", [&](State& state) {
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
        *value = static_cast<int>(state.machine.vmm != Machine::Vmm::kAbsent);
        break;
      case CU_DEVICE_ATTRIBUTE_INTEGRATED:
        *value = static_cast<int>(state.machine.reclaimable > 0);
        break;
      default:
        *value = 0;
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  return Enter("cuDeviceTotalMem", [&](State& state) {
    *bytes = state.machine.capacity;
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceCanAccessPeer(int* possible, CUdevice from, CUdevice to) {
  return Enter("cuDeviceCanAccessPeer", [&](State& state) {
    *possible = static_cast<int>(state.machine.peer_access && from != to);
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Enter("cuDevicePrimaryCtxRetain", [&](State&) {
    *context = ContextOf(device);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  *id = DeviceOf(context);
  if (instant) return CUDA_SUCCESS;
  return Enter("cuCtxGetId", [&](State& state) {
    *id += 64 * state.context_resets[DeviceOf(context)];
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const CUresult result =
      instant ? CUDA_SUCCESS
              : Enter("cuCtxPushCurrent", [](State&) { return CUDA_SUCCESS; });
  if (result == CUDA_SUCCESS) {
    this_thread.contexts.at(this_thread.depth++) = DeviceOf(context);
  }
  return result;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  Require(this_thread.depth > 0, "no context is there to pop");
  if (context != nullptr) *context = ContextOf(this_thread.device());
  --this_thread.depth;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (this_thread.depth > 0) --this_thread.depth;
  if (context != nullptr) {
    this_thread.contexts.at(this_thread.depth++) = DeviceOf(context);
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = this_thread.depth > 0 ? ContextOf(this_thread.device()) : nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = this_thread.device();
  return this_thread.depth > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSynchronize() {
  if (instant) return CUDA_SUCCESS;
  return EnterAndWait("cuCtxSynchronize", [](State& state) {
    if (this_thread.depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
    state.ForEachStream([](const Stream& stream) {
      Require(stream.device != this_thread.device() || !stream.capture,
              "a device-wide wait spoils a capture");
    });
    return state.FinishDevice(this_thread.device());
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned) {
  return Enter("cuCtxEnablePeerAccess", [&](State& state) {
    return state.memory.EnablePeer(this_thread.device(), DeviceOf(peer));
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, this_thread.mode);
  return CUDA_SUCCESS;
}
