// The fake is no kinder than a real driver, and its emulated work really runs.

#include "tests/fake_cuda/fake_cuda.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <future>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "headroom/bytes.h"
#include "tests/support/fake_gpu.h"

namespace headroom {
namespace {

using fake_cuda::kGranularity;
using fake_cuda::Launch;

void Start(const fake_cuda::Machine& machine = {}) {
  fake_cuda::Reset(machine);
  UseDevice(0);
}

CUdeviceptr Fixed(uint64_t bytes) {
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, bytes), CUDA_SUCCESS);
  return address;
}

CUmemGenericAllocationHandle NewPage(int device = 0) {
  const CUmemAllocationProp properties = {
      .type = CU_MEM_ALLOCATION_TYPE_PINNED,
      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  CUmemGenericAllocationHandle page = 0;
  EXPECT_EQ(cuMemCreate(&page, kGranularity, &properties, 0), CUDA_SUCCESS);
  return page;
}

void Open(CUdeviceptr address, int device) {
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                  CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  cuMemSetAccess(address, kGranularity, &access, 1);
}

CUdeviceptr Mapped(CUmemGenericAllocationHandle page, int device = 0) {
  CUdeviceptr address = 0;
  cuMemAddressReserve(&address, kGranularity, 0, 0, 0);
  cuMemMap(address, kGranularity, 0, page, 0);
  Open(address, device);
  return address;
}

volatile int* AsInt(CUdeviceptr address) {
  return reinterpret_cast<int*>(address);
}

TEST(FakeTest, AddressesRunOutAt128TiBAndComeBack) {
  Start();
  constexpr uint64_t kHalf = uint64_t{64} << 40;
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAddressReserve(&address, kHalf, 0, 0, 0), CUDA_SUCCESS);
  EXPECT_EQ(cuMemAddressReserve(&address, kHalf, 0, 0, 0), CUDA_SUCCESS);
  CUdeviceptr more = 0;
  EXPECT_EQ(cuMemAddressReserve(&more, kGranularity, 0, 0, 0),
            CUDA_ERROR_OUT_OF_MEMORY);
  cuMemAddressFree(address, kHalf);
  EXPECT_EQ(cuMemAddressReserve(&more, kHalf, 0, 0, 0), CUDA_SUCCESS);
}

TEST(FakeTest, TheFreeFigureIsNotWhatCanBeAllocated) {
  size_t free = 0;
  size_t total = 0;
  CUdeviceptr address = 0;
  Start();
  cuMemGetInfo(&free, &total);
  EXPECT_EQ(cuMemAlloc(&address, free), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc(&address, free - 6 * kMiB), CUDA_SUCCESS);
  Start({.reclaimable = 30 * kGiB});
  cuMemGetInfo(&free, &total);
  EXPECT_EQ(cuMemAlloc(&address, free + 20 * kGiB), CUDA_SUCCESS);
}

TEST(FakeTest, AFreeMayWaitForUnrelatedWork) {
  Start();
  const CUdeviceptr address = Fixed(kMiB);
  fake_cuda::Stall(NewStream());
  auto freed = std::async(std::launch::async, [&] {
    UseDevice(0);
    return cuMemFree(address);
  });
  EXPECT_EQ(freed.wait_for(std::chrono::milliseconds(20)),
            std::future_status::timeout);
  fake_cuda::Resume();
  EXPECT_EQ(freed.get(), CUDA_SUCCESS);
}

TEST(FakeTest, CudaFreeIsLegalOnlyInARelaxedCapture) {
  Start();
  void* block = reinterpret_cast<void*>(Fixed(kMiB));
  BeginCapture(NewStream());
  EXPECT_DEATH(cudaFree(block), "breach");
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
  EXPECT_EQ(cudaFree(block), cudaSuccess);
  EXPECT_DEATH(cudaDeviceSynchronize(), "breach");
}

TEST(FakeTest, TheLegacyStreamTakesTurnsWithBlockingStreamsOnly) {
  Start();
  const void* block = reinterpret_cast<void*>(Fixed(kMiB));
  CUstream blocking = NewStream(CU_STREAM_DEFAULT);
  for (CUstream stream : {blocking, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    Launch(stream, block, kMiB);
  }
  EXPECT_DEATH(Launch(blocking, block, kMiB), "breach");
  Launch(CU_STREAM_LEGACY, block, kMiB);
  EXPECT_DEATH(Launch(NewStream(), block, kMiB), "breach");
}

TEST(FakeTest, UserObjectsDieLaterOnAnotherThread) {
  Start();
  CUstream stream = NewStream();
  CUgraph graph = nullptr;
  BeginCapture(stream);
  cuStreamEndCapture(stream, &graph);
  using Witness = std::optional<std::thread::id>;
  Witness died_on;
  CUuserObject object = nullptr;
  cuUserObjectCreate(
      &object, &died_on,
      [](void* at) { *static_cast<Witness*>(at) = std::this_thread::get_id(); },
      1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  cuGraphDestroy(graph);
  cuCtxSynchronize();
  EXPECT_FALSE(died_on);
  for (int call = 0; call < 20; ++call) cuStreamQuery(stream);
  EXPECT_NE(died_on.value(), std::this_thread::get_id());
}

TEST(FakeTest, APlainCopyBetweenGpusNeedsAccessToMappedMemory) {
  Start({.devices = 2});
  UseDevice(1);
  const CUdeviceptr fixed = Fixed(kMiB);
  const CUdeviceptr mapped = Mapped(NewPage(1), 1);
  UseDevice(0);
  const CUdeviceptr here = Fixed(kMiB);
  EXPECT_EQ(cuMemcpyAsync(here, fixed, kMiB, nullptr), CUDA_SUCCESS);
  EXPECT_EQ(cuMemcpyAsync(here, mapped, kMiB, nullptr),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyPeerAsync(here, nullptr, mapped, nullptr, kMiB, nullptr),
            CUDA_SUCCESS);
  Open(mapped, 0);
  EXPECT_EQ(cuMemcpyAsync(here, mapped, kMiB, nullptr), CUDA_SUCCESS);
}

TEST(FakeTest, AnIpcHandleNamesAWholeFixedAllocation) {
  Start();
  const CUdeviceptr base = Fixed(8 * kMiB);
  CUipcMemHandle handle;
  CUdeviceptr opened = 0;
  ASSERT_EQ(cuIpcGetMemHandle(&handle, base + kMiB), CUDA_SUCCESS);
  cuIpcOpenMemHandle(&opened, handle, 0);
  EXPECT_EQ(opened, base);
  EXPECT_EQ(cuIpcGetMemHandle(&handle, Mapped(NewPage())),
            CUDA_ERROR_INVALID_VALUE);
}

TEST(EmulationTest, TwoMappingsShareTheirBytesAndAnOldOneFaults) {
  Start({.emulate = true});
  const CUmemGenericAllocationHandle page = NewPage();
  const CUdeviceptr first = Mapped(page);
  const CUdeviceptr second = Mapped(page);
  EXPECT_EQ(*AsInt(second), -1);
  *AsInt(first) = 7;
  cuMemUnmap(first, kGranularity);
  EXPECT_EQ(*AsInt(second), 7);
  EXPECT_DEATH(*AsInt(first) = 8, "illegal address");
}

TEST(EmulationTest, WorkRunsLateAndInEveryOrderThatIsAllowed) {
  std::set<std::string> orders;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Start({.emulate = true, .seed = seed});
    CUstream left = NewStream();
    CUstream right = NewStream();
    std::string order;
    Launch(left, [&] { order += 'a'; });
    Launch(left, [&] { order += 'b'; });
    Launch(right, [&] { order += 'x'; });
    OrderAfter(right, left);
    Launch(right, [&] { order += 'y'; });
    Launch(left, [&] { order += '!'; });
    EXPECT_EQ(order, "");
    cuStreamSynchronize(right);
    orders.insert(order);
  }
  EXPECT_THAT(orders, testing::ElementsAre("abxy", "axby", "xaby"));
}

TEST(EmulationTest, AGraphRunsAtEachLaunch) {
  Start({.emulate = true});
  CUstream stream = NewStream();
  int runs = 0;
  BeginCapture(stream);
  Launch(stream, [&] { ++runs; });
  CUgraphExec graph = EndCapture(stream);
  cuGraphLaunch(graph, stream);
  cuGraphLaunch(graph, stream);
  cuStreamSynchronize(stream);
  EXPECT_EQ(runs, 2);
}

// The pool hands one stream's block to another while a write to it is queued.
int ValueAfterHandOver(const std::string& sabotaged) {
  Start({.emulate = true});
  const auto allocator = Must(Allocator::Create({.limit = 2 * kMiB}));
  fake_cuda::Sabotage(sabotaged);
  fake_cuda::Stall(CU_STREAM_LEGACY);
  int* block = nullptr;
  Buffer buffer;
  for (const int value : {1, 2}) {
    CUstream stream = value == 1 ? CU_STREAM_LEGACY : NewStream();
    buffer.reset();
    buffer = Must(allocator->Allocate(2 * kMiB, stream));
    block = buffer.as<int>();
    Launch(stream, [=] { *block = value; });
  }
  fake_cuda::Resume();
  cuStreamSynchronize(buffer.stream().handle());
  cuCtxSynchronize();
  return *block;
}

TEST(EmulationTest, AMissingEventWaitGivesAWrongResult) {
  EXPECT_EQ(ValueAfterHandOver(""), 2);
  EXPECT_EQ(ValueAfterHandOver("cuStreamWaitEvent"), 1);
}

}  // namespace
}  // namespace headroom
