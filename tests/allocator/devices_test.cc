// Devices, contexts, pinned memory, and drivers that offer less.

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/support/fake_gpu.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using DeviceTest = FakeGpuTest;
using Vmm = fake_cuda::Machine::Vmm;

TEST_F(DeviceTest, TheCallersContextAndCaptureModeAreLeftAsFound) {
  Start({.device = 1, .limit = 8 * kMiB}, {.devices = 2});
  const auto exercise = [&](CUcontext expected) {
    Must(allocator_->Allocate(8 * kMiB, Stream::PerThread()));
    Must(allocator_->Allocate(8 * kMiB));
    EXPECT_FALSE(allocator_->Allocate(9 * kMiB).ok());
    EXPECT_OK(allocator_->Trim());
    CUcontext current = nullptr;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    cuCtxGetCurrent(&current);
    cuThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(current, expected);
    EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  };
  CUcontext device_zero = nullptr;
  cuCtxGetCurrent(&device_zero);
  exercise(device_zero);
  std::thread(exercise, nullptr).join();
}

TEST_F(DeviceTest, TheDefaultDeviceIsTheCurrentOne) {
  Start({}, {.devices = 2});
  UseDevice(1);
  EXPECT_EQ(Must(Allocator::Create())->options().device, 1);
}

TEST_F(DeviceTest, APeerReachesOldNewAndRemappedBlocks) {
  for (const bool vmm : {true, false}) {
    Start({.limit = 64 * kMiB, .vmm = vmm}, {.devices = 2});
    UseDevice(1);
    CUstream peer = NewStream();
    UseDevice(0);
    void* old = Must(allocator_->AllocateRaw(16 * kMiB));
    const Buffer pin = Must(allocator_->Allocate(16 * kMiB));
    EXPECT_DEATH(fake_cuda::Launch(peer, old, 1), "no access");
    ASSERT_OK(allocator_->EnablePeerAccess(1));
    fake_cuda::Launch(peer, old, 16 * kMiB);
    ASSERT_OK(allocator_->Free(old, peer));
    UseAndFree(48 * kMiB, peer);
  }
}

TEST_F(DeviceTest, ImpossiblePeerAccessIsRefusedAndHarmless) {
  Start({}, {.devices = 2, .peer_access = false});
  EXPECT_THAT(allocator_->EnablePeerAccess(1),
              FailsWith(absl::StatusCode::kFailedPrecondition, "no peer"));
  EXPECT_THAT(allocator_->EnablePeerAccess(2),
              FailsWith(absl::StatusCode::kInvalidArgument, "device 2"));
  UseAndFree(kMiB);
}

TEST_F(DeviceTest, PinnedMemoryIsOrderedByTheStreamsOfAnyDevice) {
  Start({.backend = BackendKind::kPinned, .limit = 8 * kMiB}, {.devices = 2});
  UseAndFree(8 * kMiB, NewStream());
  UseDevice(1);
  UseAndFree(8 * kMiB, NewStream());
  EXPECT_EQ(fake_cuda::Calls("cuMemHostAlloc"), 1U);
}

TEST_F(DeviceTest, RegionsServeWhereMappingIsRefused) {
  for (const Vmm vmm : {Vmm::kAbsent, Vmm::kClaimedButRefused}) {
    Start({.limit = 64 * kMiB}, {.vmm = vmm});
    UseAndFree(40 * kMiB);
    UseAndFree(60 * kMiB);
    EXPECT_EQ(fake_cuda::Calls("cuMemAlloc"), 2U);
  }
}

TEST_F(DeviceTest, SmallerReservationsServeWhereLargeOnesAreRefused) {
  Start({}, {.largest_reservation = 4 * kGiB});
  for (int i = 0; i < 20; ++i) Use(3 * kGiB);
  EXPECT_EQ(Stats().in_use_bytes, 60 * kGiB);
}

TEST_F(DeviceTest, CachedPagesAreUsedBeforeTheDevicesReserve) {
  Start({.device_reserve = 100 * kMiB},
        {.capacity = 400 * kMiB, .unallocatable = 0});
  void* hole = Use(200 * kMiB);
  Use(50 * kMiB);
  ASSERT_OK(allocator_->Free(hole));
  Use(240 * kMiB);
  EXPECT_LE(Stats().peak_reserved_bytes, 300 * kMiB);
  Use(110 * kMiB);
}

TEST_F(DeviceTest, MemoryHeldOutsideThePoolIsBlamed) {
  Start({}, {.capacity = 100 * kMiB});
  CUdeviceptr outside = 0;
  ASSERT_EQ(cuMemAlloc(&outside, 60 * kMiB), CUDA_SUCCESS);
  EXPECT_EQ(Refusal(50 * kMiB).cause, Cause::kHeldByOthers);
  cuMemFree(outside);
  UseAndFree(50 * kMiB);
}

// Only compute-sanitizer can say whether the annotations themselves are right.
TEST_F(DeviceTest, AnAnnotatedBlockLiesInOneAccessibleAllocation) {
  Start({.limit = 64 * kMiB, .annotate = true});
  for (const uint64_t bytes : {uint64_t{1000}, 40 * kMiB, 64 * kMiB}) {
    const auto block = reinterpret_cast<CUdeviceptr>(UseAndFree(bytes));
    CUdeviceptr base = 0;
    size_t size = 0;
    ASSERT_EQ(cuMemGetAddressRange(&base, &size, block), CUDA_SUCCESS);
    EXPECT_LE(block + bytes, base + size);
  }
  EXPECT_EQ(fake_cuda::Calls("cuMemAddressReserve"), 0U);
  EXPECT_EQ(Must(allocator_->Trim()).released_bytes, 64 * kMiB);
}

TEST_F(DeviceTest, MappedPagesCanBeUsedForRdma) {
  Start({});
  int capable = 0;
  cuPointerGetAttribute(&capable,
                        CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
                        reinterpret_cast<CUdeviceptr>(UseAndFree(kMiB)));
  EXPECT_EQ(capable, 1);
}

TEST_F(DeviceTest, ADeviceResetIsNotOutOfMemory) {
  Start({});
  fake_cuda::ResetContext(0);
  EXPECT_THAT(allocator_->Allocate(1),
              FailsWith(absl::StatusCode::kAborted, "reset"));
}

}  // namespace
}  // namespace headroom
