// A small CUDA runtime on top of the fake driver. The real one cannot start on
// it, because it needs the driver's undocumented tables.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <utility>

#include "tests/fake_cuda/fake_cuda.h"

namespace {

thread_local cudaError_t last_error = cudaSuccess;

// The codes that matter here are the same numbers in both interfaces.
cudaError_t Note(CUresult result) {
  const auto error = static_cast<cudaError_t>(result);
  if (error != cudaSuccess) last_error = error;
  return error;
}

void EnsureContext() {
  CUdevice device = 0;
  if (cuCtxGetDevice(&device) != CUDA_SUCCESS) cudaSetDevice(0);
}

CUdeviceptr* AsDevicePointer(void** pointer) {
  return reinterpret_cast<CUdeviceptr*>(pointer);
}

// Not through the exported names, which a preloaded shim would catch.
cudaError_t Allocate(void** pointer, size_t bytes) {
  EnsureContext();
  return Note(cuMemAlloc(AsDevicePointer(pointer), bytes));
}

cudaError_t Free(void* pointer) {
  EnsureContext();
  if (pointer == nullptr) return cudaSuccess;
  if (const CUresult waited = fake_cuda::WaitBeforeFree()) return Note(waited);
  return Note(cuMemFree(reinterpret_cast<CUdeviceptr>(pointer)));
}

}  // namespace

cudaError_t cudaSetDevice(int device) {
  CUcontext context = nullptr;
  if (const CUresult result = cuDeviceGet(&device, device)) return Note(result);
  cuDevicePrimaryCtxRetain(&context, device);
  return Note(cuCtxSetCurrent(context));
}

cudaError_t cudaGetDevice(int* device) {
  if (cuCtxGetDevice(device) != CUDA_SUCCESS) *device = 0;
  return cudaSuccess;
}

cudaError_t cudaGetLastError() {
  return std::exchange(last_error, cudaSuccess);
}
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorString(cudaError_t) { return "an error"; }
const char* cudaGetErrorName(cudaError_t) { return "cudaError"; }

cudaError_t cudaDeviceSynchronize() {
  EnsureContext();
  return Note(cuCtxSynchronize());
}

cudaError_t cudaDeviceReset() {
  int device = 0;
  cudaGetDevice(&device);
  fake_cuda::ResetContext(device);
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
  CUcontext context = nullptr;
  EnsureContext();
  cuDevicePrimaryCtxRetain(&context, peer);
  return Note(cuCtxEnablePeerAccess(context, 0));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  cudaStreamCaptureStatus* status) {
  EnsureContext();
  return Note(cuStreamIsCapturing(
      stream, reinterpret_cast<CUstreamCaptureStatus*>(status)));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  EnsureContext();
  return Note(cuStreamCreate(stream, flags));
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return Note(cuStreamDestroy(stream));
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  EnsureContext();
  return Note(cuStreamSynchronize(stream));
}
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return static_cast<cudaError_t>(cuStreamQuery(stream));
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                            cudaMemcpyKind, cudaStream_t stream) {
  EnsureContext();
  return Note(cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to),
                            reinterpret_cast<CUdeviceptr>(from), bytes,
                            stream));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  EnsureContext();
  return Note(cuEventCreate(event, flags));
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return Note(cuEventDestroy(event));
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return Note(cuEventRecord(event, stream));
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return static_cast<cudaError_t>(cuEventQuery(event));
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  EnsureContext();
  return Note(cuMemGetInfo(free, total));
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return Allocate(pointer, bytes);
}
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned) {
  return Allocate(pointer, bytes);
}
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  EnsureContext();
  return Note(cuMemHostAlloc(pointer, bytes, flags));
}
cudaError_t cudaFree(void* pointer) { return Free(pointer); }
cudaError_t cudaFreeHost(void* pointer) { return Free(pointer); }

// The driver's own pool is not modelled. The code shows a test that a call came
// through.
cudaError_t cudaMallocAsync(void**, size_t, cudaStream_t) {
  return Note(CUDA_ERROR_NOT_SUPPORTED);
}
cudaError_t cudaFreeAsync(void*, cudaStream_t) {
  return Note(CUDA_ERROR_NOT_SUPPORTED);
}

// A program links against these, but the shim never passes them on.
cudaError_t cudaMallocHost(void**, size_t) { return cudaErrorNotSupported; }
cudaError_t cudaMallocPitch(void**, size_t*, size_t, size_t) {
  return cudaErrorNotSupported;
}
cudaError_t cudaMalloc3D(cudaPitchedPtr*, cudaExtent) {
  return cudaErrorNotSupported;
}
// NOLINTBEGIN(misc-use-internal-linkage)
extern "C" cudaError_t cudaMallocAsync_ptsz(void**, size_t, cudaStream_t) {
  return cudaErrorNotSupported;
}
extern "C" cudaError_t cudaFreeAsync_ptsz(void*, cudaStream_t) {
  return cudaErrorNotSupported;
}
// NOLINTEND(misc-use-internal-linkage)
