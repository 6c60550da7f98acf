// Reads and writes the memory of any backend, and drives CUDA's streams and
// graphs through whichever libcuda.so.1 the process finds, real or fake.

#ifndef HEADROOM_TESTS_SUPPORT_DEVICE_H_
#define HEADROOM_TESTS_SUPPORT_DEVICE_H_

#include <gtest/gtest.h>

#include <cstdint>

#include "headroom/stream.h"

#ifdef HEADROOM_HAS_CUDA
#include <cuda.h>
#include <dlfcn.h>

// Calls the driver without linking it. cuda.h maps names to their versions.
#define HEADROOM_QUOTE(name) #name
#define CU_RESULT(name, ...)                 \
  reinterpret_cast<decltype(&(name))>(dlsym( \
      dlopen("libcuda.so.1", RTLD_NOW), HEADROOM_QUOTE(name)))(__VA_ARGS__)
#define CU(name, ...) EXPECT_EQ(CU_RESULT(name, __VA_ARGS__), CUDA_SUCCESS)
#endif

namespace headroom {

// Host memory, on which work is done at once.
class Device {
 public:
  virtual ~Device() = default;

  virtual Stream NewStream() { return Stream::FromValue(last_stream_ += 16); }
  virtual void Destroy(Stream /*stream*/) {}
  virtual void Fill(void* block, uint8_t value, uint64_t bytes,
                    Stream /*stream*/) {
    // Only the bytes that tests read back, to spare the sanitizers.
    auto* data = static_cast<uint8_t*>(block);
    for (uint64_t at = 0; at < bytes; at += 1 << 20) data[at] = value;
    data[bytes - 1] = value;
  }
  // Waits for the stream.
  virtual uint8_t Read(const void* block, uint64_t offset, Stream /*stream*/) {
    return static_cast<const uint8_t*>(block)[offset];
  }

 private:
  uintptr_t last_stream_ = 0;
};

#ifdef HEADROOM_HAS_CUDA
class CudaDevice : public Device {
 public:
  CudaDevice() {
    CUcontext context = nullptr;
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxSetCurrent, context);
  }

  Stream NewStream() override {
    CUstream stream = nullptr;
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
  }
  void Destroy(Stream stream) override { CU(cuStreamDestroy, stream.handle()); }
  void Fill(void* block, uint8_t value, uint64_t bytes,
            Stream stream) override {
    CU(cuMemsetD8Async, reinterpret_cast<CUdeviceptr>(block), value, bytes,
       stream.handle());
  }
  uint8_t Read(const void* block, uint64_t offset, Stream stream) override {
    uint8_t value = 0;
    CU(cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(&value),
       reinterpret_cast<CUdeviceptr>(block) + offset, 1, stream.handle());
    CU(cuStreamSynchronize, stream.handle());
    return value;
  }
};
#endif

}  // namespace headroom

#endif  // HEADROOM_TESTS_SUPPORT_DEVICE_H_
