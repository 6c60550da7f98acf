// A fixture for tests that run the CUDA backend on the fake driver.

#ifndef HEADROOM_TESTS_SUPPORT_FAKE_GPU_H_
#define HEADROOM_TESTS_SUPPORT_FAKE_GPU_H_

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>

#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/support/status.h"

namespace headroom {

inline void UseDevice(int device) {
  CUcontext context = nullptr;
  cuDevicePrimaryCtxRetain(&context, device);
  cuCtxSetCurrent(context);
}

inline CUstream NewStream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream = nullptr;
  EXPECT_EQ(cuStreamCreate(&stream, flags), CUDA_SUCCESS);
  return stream;
}

inline void BeginCapture(CUstream stream) {
  EXPECT_EQ(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL),
            CUDA_SUCCESS);
}

inline CUgraphExec EndCapture(CUstream stream) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
  cuGraphInstantiateWithFlags(&executable, graph, 0);
  cuGraphDestroy(graph);
  return executable;
}

inline void DestroyGraph(CUgraphExec executable) {
  cuGraphExecDestroy(executable);
  fake_cuda::AnnounceDeadGraphs();
}

// Makes later work on `waiter` follow the work queued on `leader`.
inline void OrderAfter(CUstream waiter, CUstream leader) {
  CUevent event = nullptr;
  cuEventCreate(&event, 0);
  cuEventRecord(event, leader);
  cuStreamWaitEvent(waiter, event, 0);
  cuEventDestroy(event);
}

// Ends each test by checking the pool and that nothing is left on the device.
class FakeGpuTest : public testing::Test {
 protected:
  void Start(const Options& options, const fake_cuda::Machine& machine = {}) {
    allocator_.reset();
    fake_cuda::Reset(machine);
    UseDevice(0);
    allocator_ = Must(Allocator::Create(options));
  }

  void TearDown() override {
    if (allocator_ == nullptr) return;
    fake_cuda::AnnounceDeadGraphs();
    EXPECT_OK(allocator_->CheckInvariants());
    allocator_.reset();
    EXPECT_EQ(fake_cuda::Held(), fake_cuda::Holdings());
  }

  // Allocates a block and queues work on all of it.
  void* Use(uint64_t bytes, CUstream stream = nullptr) {
    void* block = Must(allocator_->AllocateRaw(bytes, stream));
    fake_cuda::Launch(stream, block, bytes);
    return block;
  }
  // Leaves a cached block with work still queued on it.
  void* UseAndFree(uint64_t bytes, CUstream stream = nullptr) {
    void* block = Use(bytes, stream);
    EXPECT_OK(allocator_->Free(block, stream));
    return block;
  }
  OutOfMemory Refusal(uint64_t bytes, CUstream stream = nullptr) {
    return GetOutOfMemory(allocator_->AllocateRaw(bytes, stream).status())
        .value();
  }
  Statistics Stats() const { return allocator_->GetStatistics(); }

  std::unique_ptr<Allocator> allocator_;
};

}  // namespace headroom

#endif  // HEADROOM_TESTS_SUPPORT_FAKE_GPU_H_
