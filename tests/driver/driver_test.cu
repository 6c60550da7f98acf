// Asks a driver what its documentation leaves open, and tries the pool at a
// real device's scale. Each answer is printed on a line that starts with
// "fact:".

#include <cuda.h>
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <memory>
#include <vector>

#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "kernels/cuda/launch.cuh"
#include "tests/support/device.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using Clock = std::chrono::steady_clock;

__global__ void Spin(long long ticks) {
  const long long start = clock64();
  while (clock64() - start < ticks) {
  }
}

__global__ void AddOne(const int* from, int* to) { *to = *from + 1; }

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start)
      .count();
}

class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    if (cudaSetDevice(0) != cudaSuccess) GTEST_SKIP() << "no GPU";
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking),
              cudaSuccess);
  }

  void QueueAddOne(const int* from, int* to) {
    kernels::LaunchKernel(AddOne, 1, 1, stream_, from, to);
  }
  void Write(int* to, int value) {
    cudaMemcpyAsync(to, &value, sizeof(int), cudaMemcpyDefault, stream_);
  }
  int Read(const int* from) {
    int value = 0;
    cudaMemcpyAsync(&value, from, sizeof(int), cudaMemcpyDefault, stream_);
    EXPECT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
    return value;
  }
  CUgraphExec EndCapture() {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    CU(cuStreamEndCapture, stream_, &graph);
    if (graph == nullptr) return nullptr;
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    CU(cuGraphDestroy, graph);
    return executable;
  }

  cudaStream_t stream_ = nullptr;
};

// One page, and two places to map it.
class MappingGpuTest : public GpuTest {
 protected:
  static constexpr uint64_t kPage = 2 * kMiB;
  static constexpr CUmemLocation kDevice = {CU_MEM_LOCATION_TYPE_DEVICE, 0};

  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped()) return;
    const CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = kDevice};
    CU(cuMemCreate, &page_, kPage, &properties, 0);
    CU(cuMemAddressReserve, &base_, 2 * kPage, 0, 0, 0);
  }

  int* Map(int place) {
    const CUmemAccessDesc access = {kDevice,
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CU(cuMemMap, base_ + place * kPage, kPage, 0, page_, 0);
    CU(cuMemSetAccess, base_ + place * kPage, kPage, &access, 1);
    return reinterpret_cast<int*>(base_ + place * kPage);
  }
  void Unmap(int place) { CU(cuMemUnmap, base_ + place * kPage, kPage); }

  CUmemGenericAllocationHandle page_ = 0;
  CUdeviceptr base_ = 0;
};

TEST_F(MappingGpuTest, TwoLiveMappingsAreCoherentInStreamOrder) {
  int* places[] = {Map(0), Map(1)};
  Write(places[0], 0);
  for (int i = 0; i < 1000; ++i) QueueAddOne(places[i % 2], places[i % 2]);
  EXPECT_EQ(Read(places[0]), 1000);
  Unmap(0);
  EXPECT_EQ(Read(places[1]), 1000);
}

TEST_F(MappingGpuTest, ARemapBesideALongKernel) {
  Write(Map(0), 7);
  kernels::LaunchKernel(Spin, 1, 1, stream_, 0);  // Loads its code.
  ASSERT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
  const Clock::time_point start = Clock::now();
  kernels::LaunchKernel(Spin, 1, 1, stream_, 400'000'000);
  const int* moved = Map(1);
  const double mapped = MillisecondsSince(start);
  Unmap(0);
  const double unmapped = MillisecondsSince(start);
  EXPECT_EQ(Read(moved), 7);
  std::cout << "fact: beside a kernel of " << MillisecondsSince(start)
            << " ms, mapping took " << mapped << " ms and unmapping "
            << unmapped - mapped << " ms\n";
}

using PoolGpuTest = GpuTest;

TEST_F(PoolGpuTest, TheWholeDeviceCanBeFilledAndRemappedIntoOneBlock) {
  const auto allocator = Must(Allocator::Create());
  const uint64_t available = Must(allocator->AvailableBytes());
  const Clock::time_point start = Clock::now();
  std::vector<Buffer> blocks;
  for (uint64_t bytes = 256 * kMiB; bytes >= 2 * kMiB; bytes /= 2) {
    while (true) {
      absl::StatusOr<Buffer> block = allocator->Allocate(bytes, stream_);
      if (!block.ok()) break;
      Write(block->as<int>(), blocks.size());
      blocks.push_back(*std::move(block));
    }
  }
  const OutOfMemory failure = allocator->LastFailure().value();
  const Statistics full = allocator->GetStatistics();
  std::cout << "fact: " << FormatBytes(full.in_use_bytes) << " of "
            << FormatBytes(available) << " filled in "
            << MillisecondsSince(start) << " ms with " << full.physical_handles
            << " handles; then " << CauseName(failure.cause) << " with "
            << FormatBytes(failure.device_free_bytes) << " reported free\n";
  EXPECT_GT(full.in_use_bytes, available - available / 100);

  uint64_t freed = 0;
  for (size_t i = 0; i < blocks.size(); i += 2) {
    freed += blocks[i].size();
    blocks[i].reset();
  }
  const Buffer joined = Must(allocator->Allocate(freed / 10 * 9, stream_));
  CU(cuMemsetD8Async, reinterpret_cast<CUdeviceptr>(joined.data()), 0xee,
     joined.size(), stream_);
  for (size_t i = 1; i < blocks.size(); i += 2) {
    ASSERT_EQ(Read(blocks[i].as<int>()), static_cast<int>(i));
  }
}

TEST_F(PoolGpuTest, AThousandSmallGraphsRunAndHoldLittle) {
  constexpr int kGraphs = 1000;
  const auto allocator = Must(Allocator::Create());
  const Buffer counter = Must(allocator->Allocate(sizeof(int), stream_));
  Write(counter.as<int>(), 0);
  std::vector<CUgraphExec> graphs;
  for (int i = 0; i < kGraphs; ++i) {
    CU(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
    Buffer scratch = Must(allocator->Allocate(kMiB, stream_));
    QueueAddOne(counter.as<int>(), scratch.as<int>());
    QueueAddOne(scratch.as<int>(), counter.as<int>());
    scratch.reset();
    graphs.push_back(EndCapture());
  }
  for (CUgraphExec graph : graphs) CU(cuGraphLaunch, graph, stream_);
  EXPECT_EQ(Read(counter.as<int>()), 2 * kGraphs);
  const uint64_t held = allocator->GetStatistics().reserved_bytes;
  std::cout << "fact: " << kGraphs << " graphs of 1 MiB hold "
            << FormatBytes(held) << "\n";
  EXPECT_LE(held, (kGraphs + 16) * 2 * kMiB);
  for (CUgraphExec graph : graphs) CU(cuGraphExecDestroy, graph);
}

// These run with and without the cudaMalloc replacement.
using RuntimeGpuTest = GpuTest;

TEST_F(RuntimeGpuTest, CudaFreeIsLegalInARelaxedCapture) {
  int* kept = nullptr;
  int* freed = nullptr;
  ASSERT_EQ(cudaMalloc(&kept, sizeof(int)), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&freed, sizeof(int)), cudaSuccess);
  Write(kept, 1);
  CU(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
  QueueAddOne(kept, kept);
  EXPECT_EQ(cudaFree(freed), cudaSuccess);
  CUgraphExec graph = EndCapture();
  ASSERT_NE(graph, nullptr);
  CU(cuGraphLaunch, graph, stream_);
  EXPECT_EQ(Read(kept), 2);
}

TEST_F(RuntimeGpuTest, AKernelReadsMappedHostMemory) {
  void* host = nullptr;
  int* device = nullptr;
  ASSERT_EQ(cudaHostAlloc(&host, sizeof(int), cudaHostAllocMapped),
            cudaSuccess);
  ASSERT_EQ(cudaMalloc(&device, sizeof(int)), cudaSuccess);
  *static_cast<int*>(host) = 41;
  QueueAddOne(static_cast<int*>(host), device);
  EXPECT_EQ(Read(device), 42);
}

}  // namespace
}  // namespace headroom
