// A program that calls only the CUDA runtime. It runs on the fake with the
// replacement linked in, and again under `headroom run`, with a limit of 64 MiB
// on each of two devices.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>

#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/interop/plugin.h"
#include "tests/support/fake_gpu.h"

namespace headroom {
namespace {

using fake_cuda::Launch;
using testing::HasSubstr;

constexpr size_t kLimit = 64 * kMiB;

Allocator& DefaultPool(int device = 0) {
  return *Must(Allocator::Default(device));
}

[[gnu::noinline]] void* Malloc(size_t bytes) {
  void* block = nullptr;
  EXPECT_EQ(cudaMalloc(&block, bytes), cudaSuccess);
  return block;
}

class RuntimeTest : public testing::Test {
 protected:
  void SetUp() override { cudaSetDevice(0); }
  void TearDown() override {
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(DefaultPool().GetStatistics().live_blocks, 0U);
    EXPECT_OK(DefaultPool().CheckInvariants());
  }
};

// Two functions of one shape, so that only the return addresses differ.
[[gnu::noinline]] void LoadWeights(void** block) { *block = Malloc(8 * kMiB); }
[[gnu::noinline]] void LoadImages(void** block) { *block = Malloc(16 * kMiB); }

TEST_F(RuntimeTest, AFailurePrintsOwnersByCallStack) {
  void* blocks[4] = {};
  for (int i = 0; i < 4; ++i)
    (i % 2 == 0 ? LoadWeights : LoadImages)(blocks + i);
  void* refused = blocks;
  testing::internal::CaptureStderr();
  EXPECT_EQ(cudaMalloc(&refused, kLimit), cudaErrorMemoryAllocation);
  const std::string first = testing::internal::GetCapturedStderr();
  EXPECT_THAT(first, HasSubstr("headroom: Out of memory (capped)"));
  EXPECT_THAT(first, testing::ContainsRegex(
                         "LoadImages[^,]* 32.00 MiB \\(2 blocks\\), "
                         "[^,]*LoadWeights[^,]* 16.00 MiB \\(2 blocks\\)"));
  EXPECT_EQ(refused, nullptr);

  testing::internal::CaptureStderr();
  EXPECT_EQ(cudaMalloc(&refused, kLimit), cudaErrorMemoryAllocation);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("capped"));
  cudaGetLastError();
  for (void* block : blocks) cudaFree(block);
}

TEST_F(RuntimeTest, TheLastErrorIsPerThreadAndTheLatest) {
  void* block = nullptr;
  EXPECT_EQ(cudaSetDevice(9), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaMalloc(&block, SIZE_MAX), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaFree(Malloc(1)), cudaSuccess);
  std::thread([] { EXPECT_EQ(cudaGetLastError(), cudaSuccess); }).join();
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);

  EXPECT_EQ(cudaMalloc(nullptr, 1), cudaErrorInvalidValue);
  EXPECT_EQ(cudaSetDevice(9), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
}

TEST_F(RuntimeTest, ZeroNullAndDoubleFreesAreAsInCuda) {
  EXPECT_EQ(Malloc(0), nullptr);
  EXPECT_EQ(cudaFree(nullptr), cudaSuccess);
  void* block = Malloc(100);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
  EXPECT_EQ(cudaFree(block), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
}

TEST_F(RuntimeTest, CudaFreeWaitsAndTheBlockIsCached) {
  void* block = Malloc(kLimit);
  Launch(NewStream(), block, kLimit);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
  EXPECT_FALSE(fake_cuda::HasQueuedWork());
  const uint64_t calls = fake_cuda::Calls("cuMem");
  EXPECT_EQ(cudaFree(Malloc(kLimit)), cudaSuccess);
  EXPECT_EQ(fake_cuda::Calls("cuMem"), calls);
}

TEST_F(RuntimeTest, ANewBlockIsUsableOnAnyStream) {
  CUstream stream = NewStream();
  void* block = nullptr;
  ASSERT_EQ(cudaMallocAsync(&block, kLimit, stream), cudaSuccess);
  Launch(stream, block, kLimit);
  ASSERT_EQ(cudaFreeAsync(block, stream), cudaSuccess);
  EXPECT_TRUE(fake_cuda::HasQueuedWork());
  for (int i = 0; i < 2; ++i) {
    block = Malloc(kLimit);
    stream = NewStream();
    Launch(stream, block, kLimit);
    ASSERT_EQ(cudaFreeAsync(block, stream), cudaSuccess);
  }
}

TEST_F(RuntimeTest, ANullStreamIsPerThreadWhereTheCallerWasBuiltSo) {
  void* block = nullptr;
  ASSERT_EQ(PluginMallocAsync(&block, kLimit), cudaSuccess);
  Launch(CU_STREAM_PER_THREAD, block, kLimit);
  ASSERT_EQ(PluginFreeAsync(block), cudaSuccess);
  ASSERT_EQ(cudaMallocAsync(&block, kLimit, nullptr), cudaSuccess);
  Launch(CU_STREAM_LEGACY, block, kLimit);
  ASSERT_EQ(cudaFreeAsync(block, nullptr), cudaSuccess);
}

TEST_F(RuntimeTest, BlocksCrossBetweenProgramAndLibrary) {
  EXPECT_EQ(PluginFree(Malloc(kMiB)), cudaSuccess);
  void* block = nullptr;
  ASSERT_EQ(PluginMalloc(&block, kMiB), cudaSuccess);
  EXPECT_EQ(DefaultPool().SizeOf(block), kMiB);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
}

TEST_F(RuntimeTest, WhatIsNotOursIsPassedOn) {
  const uint64_t before = fake_cuda::Held().bytes;
  void* block = nullptr;
  ASSERT_EQ(cudaMallocManaged(&block, 2 * kLimit, cudaMemAttachGlobal),
            cudaSuccess);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
  ASSERT_EQ(cudaHostAlloc(&block, kMiB, cudaHostAllocWriteCombined),
            cudaSuccess);
  EXPECT_EQ(cudaFreeHost(block), cudaSuccess);
  EXPECT_EQ(fake_cuda::Held().bytes, before);

  CUstream stream = NewStream();
  BeginCapture(stream);
  EXPECT_EQ(cudaMallocAsync(&block, 1, stream), cudaErrorNotSupported);
  EXPECT_EQ(cudaFreeAsync(&block, stream), cudaErrorNotSupported);
  cuGraphExecDestroy(EndCapture(stream));
  EXPECT_EQ(cudaGetLastError(), cudaErrorNotSupported);
}

TEST_F(RuntimeTest, FreeingWhatIsNotOursSpoilsNoRelaxedCapture) {
  void* block = nullptr;
  ASSERT_EQ(cudaFree(Malloc(1)), cudaSuccess);
  ASSERT_EQ(cudaMallocManaged(&block, kMiB, cudaMemAttachGlobal), cudaSuccess);
  CUstream stream = NewStream();
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
  DestroyGraph(EndCapture(stream));
}

TEST_F(RuntimeTest, PitchedBlocksSuitTextures) {
  void* small = Malloc(1);
  void* block = nullptr;
  size_t pitch = 0;
  ASSERT_EQ(cudaMallocPitch(&block, &pitch, 1000, 30), cudaSuccess);
  EXPECT_EQ(pitch, 1024U);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 512, 0U);
  EXPECT_EQ(DefaultPool().SizeOf(block), 30 * 1024U);
  cudaPitchedPtr volume{};
  ASSERT_EQ(cudaMalloc3D(&volume, {100, 4, 5}), cudaSuccess);
  EXPECT_EQ(DefaultPool().SizeOf(volume.ptr), volume.pitch * 20);
  EXPECT_EQ(volume.ysize, 4U);
  for (void* done : {small, block, volume.ptr}) cudaFree(done);
  EXPECT_EQ(cudaMallocPitch(&block, &pitch, 1ULL << 40, 1ULL << 24),
            cudaErrorMemoryAllocation);
  cudaGetLastError();
}

TEST_F(RuntimeTest, PinnedMemoryIsCachedOutsideTheLimit) {
  void* block = nullptr;
  const uint64_t before = fake_cuda::Calls("cuMemHostAlloc");
  ASSERT_EQ(cudaMallocHost(&block, 2 * kLimit), cudaSuccess);
  Launch(NewStream(), block, kLimit);
  EXPECT_EQ(cudaFreeHost(block), cudaSuccess);
  ASSERT_EQ(cudaHostAlloc(&block, 2 * kLimit, cudaHostAllocMapped),
            cudaSuccess);
  Launch(NewStream(), block, kLimit);
  EXPECT_EQ(cudaFreeHost(block), cudaSuccess);
  EXPECT_EQ(fake_cuda::Calls("cuMemHostAlloc"), before + 1);
}

TEST_F(RuntimeTest, ThePinnedCacheStaysNearThePeakInUse) {
  const uint64_t before = fake_cuda::Held().bytes;
  for (size_t bytes = 2 * kMiB; bytes < 500 * kMiB; bytes += 4 * kMiB) {
    void* block = nullptr;
    ASSERT_EQ(cudaMallocHost(&block, bytes), cudaSuccess);
    ASSERT_EQ(cudaFreeHost(block), cudaSuccess);
    ASSERT_LE(fake_cuda::Held().bytes, before + 1100 * kMiB);
  }
}

TEST_F(RuntimeTest, CachedBytesCountAsFreeWithinTheLimit) {
  cudaFree(Malloc(kLimit));
  void* block = Malloc(24 * kMiB);
  size_t free = 0;
  size_t total = 0;
  ASSERT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  EXPECT_EQ(free, 40 * kMiB);
  EXPECT_EQ(total, kLimit);
  cudaFree(block);
}

TEST_F(RuntimeTest, PeersReachBlocksAndAFreeWaitsForThem) {
  void* block = Malloc(kMiB);
  cudaSetDevice(1);
  CUstream peer = NewStream();
  ASSERT_EQ(cudaDeviceEnablePeerAccess(0, 0), cudaSuccess);
  Launch(peer, block, kMiB);
  cudaSetDevice(0);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
  EXPECT_FALSE(fake_cuda::HasQueuedWork());

  ASSERT_EQ(cudaMallocAsync(&block, kMiB, peer), cudaSuccess);
  EXPECT_EQ(DefaultPool(1).SizeOf(block), kMiB);
  EXPECT_EQ(cudaFreeAsync(block, peer), cudaSuccess);
}

TEST_F(RuntimeTest, AResetFreesEverythingAndTheProgramGoesOn) {
  Launch(nullptr, Malloc(kLimit), kLimit);
  const uint64_t before = fake_cuda::Held().bytes;
  ASSERT_EQ(cudaDeviceReset(), cudaSuccess);
  EXPECT_LE(fake_cuda::Held().bytes, before - kLimit);
  EXPECT_EQ(cudaFree(Malloc(kLimit)), cudaSuccess);
}

TEST_F(RuntimeTest, AStickyErrorKeepsItsCode) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        void* block = Malloc(1);
        fake_cuda::FailNthCall(1, CUDA_ERROR_ILLEGAL_ADDRESS);
        _exit(cudaMalloc(&block, 3 * kMiB) == cudaErrorIllegalAddress ? 0 : 1);
      },
      testing::ExitedWithCode(0), "must restart");
}

}  // namespace
}  // namespace headroom
