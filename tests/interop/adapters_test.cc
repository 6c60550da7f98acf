// The adapters, against their hosts' real headers and the fake driver. It is
// built once with the toolkit's CCCL and once with RMM's newer one.

#include <cuda.h>
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <stdexcept>
#include <thread>
#include <utility>

#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/cub.h"
#include "headroom/device_buffer.h"
#include "headroom/headroom.h"
#include "headroom/memory_resource.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/support/fake_gpu.h"

#ifdef HEADROOM_HAS_RMM
#include <rmm/mr/per_device_resource.hpp>
#endif

namespace headroom {
namespace {

using fake_cuda::Launch;

// HEADROOM_OPTIONS sets this limit on each of two devices.
constexpr size_t kLimit = 64 * kMiB;

#if CCCL_VERSION >= 3001000
static_assert(
    cuda::mr::resource_with<MemoryResource, cuda::mr::device_accessible>);
static_assert(cuda::mr::synchronous_resource<MemoryResource>);
#else
static_assert(
    cuda::mr::async_resource_with<MemoryResource, cuda::mr::device_accessible>);
#endif

class AdapterTest : public testing::Test {
 protected:
  void SetUp() override { UseDevice(0); }
  void TearDown() override { EXPECT_EQ(pool_.GetStatistics().live_blocks, 0U); }

  Allocator& pool_ = *Must(Allocator::Default(0));
};

TEST_F(AdapterTest, TheResourceIsStreamOrderedThroughCcclsReference) {
  MemoryResource resource;
  for (CUstream stream : {NewStream(), NewStream()}) {
#if CCCL_VERSION >= 3001000
    cuda::mr::resource_ref<cuda::mr::device_accessible> erased = resource;
    void* block = erased.allocate(cuda::stream_ref(stream), kLimit, 256);
    Launch(stream, block, kLimit);
    erased.deallocate(cuda::stream_ref(stream), block, kLimit, 256);
#else
    cuda::mr::async_resource_ref<cuda::mr::device_accessible> erased = resource;
    void* block = erased.allocate_async(kLimit, 256, stream);
    Launch(stream, block, kLimit);
    erased.deallocate_async(block, kLimit, 256, stream);
#endif
  }
  EXPECT_TRUE(fake_cuda::HasQueuedWork());
}

TEST_F(AdapterTest, TheResourcesSynchronousBlocksSuitAnyStream) {
  const MemoryResource resource;
  for (int i = 0; i < 2; ++i) {
    void* block = resource.allocate_sync(kLimit);
    Launch(NewStream(), block, kLimit);
    resource.deallocate_sync(block, kLimit);
  }
  EXPECT_EQ(resource.allocate_sync(0), nullptr);
}

TEST_F(AdapterTest, TheResourceThrowsTheFailureAsABadAlloc) {
  try {
    MemoryResource().allocate_sync(kLimit + kMiB);
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::bad_alloc& error) {
    EXPECT_EQ(dynamic_cast<const BadAlloc&>(error).failure().shortfall_bytes,
              2 * kMiB);  // The limit is used in whole pages.
  }
  EXPECT_THROW(MemoryResource().allocate_sync(1, 3), std::runtime_error);
}

#ifdef HEADROOM_HAS_RMM
TEST_F(AdapterTest, TheResourceInstallsInRmm) {
  const rmm::cuda_device_id device(0);
  const cuda::stream_ref stream(NewStream());
  rmm::mr::set_per_device_resource(device, MemoryResource());
  auto installed = rmm::mr::get_per_device_resource_ref(device);
  void* block = installed.allocate(stream, 1000, 256);
  EXPECT_EQ(pool_.SizeOf(block), 1000U);
  installed.deallocate(stream, block, 1000, 256);
}
#endif

TEST_F(AdapterTest, TheCubClassFreesOnTheStreamOfTheAllocation) {
  CachingDeviceAllocator cache(8, 3, 7);
  void* block = nullptr;
  for (CUstream stream : {NewStream(), CUstream(), NewStream()}) {
    ASSERT_EQ(cache.DeviceAllocate(&block, kLimit, stream), cudaSuccess);
    Launch(stream, block, kLimit);
    EXPECT_EQ(cache.cached_bytes[0].live, kLimit);
    ASSERT_EQ(cache.DeviceFree(block), cudaSuccess);
  }
  EXPECT_EQ(cache.DeviceFree(0, block), cudaErrorInvalidValue);
  EXPECT_EQ(cache.DeviceAllocate(0, &block, kLimit + 1),
            cudaErrorMemoryAllocation);
  EXPECT_EQ(cache.FreeAllCached(), cudaSuccess);
  EXPECT_EQ(pool_.GetStatistics().reserved_bytes, 0U);
}

TEST_F(AdapterTest, ATypedBufferCountsElementsAndRefusesOverflow) {
  auto numbers = Must(DeviceBuffer<double>::Allocate(pool_, 100));
  EXPECT_EQ(pool_.SizeOf(numbers.data()), 800U);
  EXPECT_EQ(numbers.end() - numbers.begin(), 100);
  EXPECT_THAT(DeviceBuffer<double>::Allocate(pool_, (SIZE_MAX >> 3) + 2),
              FailsWith(absl::StatusCode::kResourceExhausted, "too_large"));
}

// Found by name, as Python finds them.
template <typename Function>
Function* Hook(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

TEST_F(AdapterTest, PyTorchGetsAnExceptionAndPeerAccess) {
  auto* allocate = Hook<void*(size_t, int, void*)>("headroom_torch_malloc");
  EXPECT_EQ(allocate(0, 0, nullptr), nullptr);
  EXPECT_THROW(allocate(kLimit + 1, 0, nullptr), BadAlloc);

  void* here = allocate(kMiB, 0, nullptr);
  UseDevice(1);
  CUstream peer = NewStream();
  void* there = allocate(kMiB, 1, peer);
  fake_cuda::FinishAll();
  Launch(peer, here, kMiB);
  EXPECT_EQ(headroom_record_stream(here, peer), HEADROOM_OK);
  headroom_free(here, kMiB, 0, nullptr);
  headroom_free(there, kMiB, 1, peer);
  Hook<void()>("headroom_torch_empty_cache")();
  EXPECT_EQ(fake_cuda::Held().bytes, 0U);
}

TEST_F(AdapterTest, CupyFreesOnTheStreamThatWasCurrentAtTheAllocation) {
  static CUstream current = nullptr;
  void* getter = reinterpret_cast<void*>(+[] { return current; });
  auto* allocate = Hook<void*(void*, size_t, int)>("headroom_cupy_malloc");
  auto* free = Hook<void(void*, void*, int)>("headroom_cupy_free");
  for (CUstream stream : {NewStream(), CU_STREAM_PER_THREAD, NewStream()}) {
    current = stream;
    void* block = allocate(getter, kLimit, 0);
    Launch(stream, block, kLimit);
    current = nullptr;
    std::thread(free, getter, block, 0).join();
  }
  EXPECT_THROW(allocate(getter, kLimit + 1, 0), BadAlloc);
}

}  // namespace
}  // namespace headroom
