// Graph capture. The fake driver aborts on any call that would spoil one.

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/support/fake_gpu.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

class GraphTest : public FakeGpuTest {
 protected:
  static constexpr uint64_t kAll = 64 * kMiB;

  void SetUp() override {
    Start({.limit = kAll}, {.slow_events = true});
    stream_ = NewStream();
  }

  CUstream stream_ = nullptr;
};

TEST_F(GraphTest, AddressesStayMappedAndPrivateUntilTheLastLaunchEnds) {
  BeginCapture(stream_);
  void* first = UseAndFree(40 * kMiB, stream_);
  EXPECT_EQ(UseAndFree(40 * kMiB, stream_), first);
  CUgraphExec graph = EndCapture(stream_);

  EXPECT_EQ(Must(allocator_->Trim()).graph_bytes, 40 * kMiB);
  EXPECT_EQ(Refusal(40 * kMiB, stream_).cause, Cause::kGraphs);
  cuGraphLaunch(graph, stream_);
  DestroyGraph(graph);
  EXPECT_EQ(Refusal(40 * kMiB).cause, Cause::kGraphs);
  fake_cuda::FinishAll();
  fake_cuda::AnnounceDeadGraphs();
  UseAndFree(kAll);
}

TEST_F(GraphTest, AnOutputFreedAfterTheCaptureStaysWithTheGraph) {
  BeginCapture(stream_);
  void* output = Use(kAll, stream_);
  CUgraphExec graph = EndCapture(stream_);
  ASSERT_OK(allocator_->Free(output, stream_));
  EXPECT_EQ(Refusal(1).cause, Cause::kGraphs);
  DestroyGraph(graph);
  UseAndFree(kAll);
}

TEST_F(GraphTest, AnOlderBlockFreedInACaptureWaitsForGraphAndEarlierWork) {
  void* input = Use(kAll, stream_);
  BeginCapture(stream_);
  ASSERT_OK(allocator_->Free(input, stream_));
  CUgraphExec graph = EndCapture(stream_);
  EXPECT_EQ(Stats().graph_bytes, kAll);
  DestroyGraph(graph);

  UseAndFree(kAll, stream_);
  EXPECT_EQ(Stats().synchronizations, 0U);
  UseAndFree(kAll);
}

TEST_F(GraphTest, ABlockFreedInACaptureComesBackAfterItsStreamIsGone) {
  for (const bool free_waits : {true, false}) {
    Start({.limit = kAll}, {.free_waits = free_waits});
    CUstream stream = NewStream();
    void* input = Use(kAll, stream);
    BeginCapture(stream);
    ASSERT_OK(allocator_->Free(input, stream));
    DestroyGraph(EndCapture(stream));
    cuStreamDestroy(stream);
    UseAndFree(kAll);
  }
}

TEST_F(GraphTest, OnlyFinishedMemoryFeedsACapture) {
  UseAndFree(kAll, stream_);
  BeginCapture(stream_);
  UseAndFree(kAll, stream_);
  CUgraphExec graph = EndCapture(stream_);
  EXPECT_FALSE(fake_cuda::HasQueuedWork());
  cuGraphLaunch(graph, NewStream());
  DestroyGraph(graph);
  fake_cuda::FinishAll();
}

TEST_F(GraphTest, BranchesOfOneCaptureDoNotShareBlocks) {
  CUstream branch = NewStream();
  BeginCapture(stream_);
  OrderAfter(branch, stream_);
  EXPECT_NE(UseAndFree(8 * kMiB, stream_), UseAndFree(8 * kMiB, branch));
  void* handed_over = Use(8 * kMiB, branch);
  OrderAfter(stream_, branch);
  fake_cuda::Launch(stream_, handed_over, 8 * kMiB);
  ASSERT_OK(allocator_->Free(handed_over, stream_));
  EXPECT_NE(UseAndFree(8 * kMiB, branch), handed_over);
  OrderAfter(stream_, branch);
  DestroyGraph(EndCapture(stream_));
  UseAndFree(kAll);
}

TEST_F(GraphTest, AnotherThreadGrowsFailsAndTrimsDuringACapture) {
  CUstream blocking = NewStream(CU_STREAM_DEFAULT);
  ASSERT_OK(allocator_->AttachStream(blocking));
  UseAndFree(8 * kMiB, blocking);
  UseAndFree(8 * kMiB);
  BeginCapture(blocking);
  std::thread([&] {
    UseAndFree(20 * kMiB, stream_);
    UseAndFree(40 * kMiB, stream_);
    EXPECT_GT(Refusal(60 * kMiB, stream_).shortfall_bytes, 0U);
    EXPECT_GT(Refusal(60 * kMiB).shortfall_bytes, 0U);
    EXPECT_OK(allocator_->Trim());
  }).join();
  DestroyGraph(EndCapture(blocking));
}

TEST_F(GraphTest, ACaptureThatBeginsWhileItsStreamIsMarkedIsNotSpoiled) {
  ASSERT_OK(allocator_->AttachStream(stream_));
  UseAndFree(kAll, stream_);
  bool begun = false;
  fake_cuda::SetHook([&](std::string_view call) {
    if (call == "cuEventRecord" && !std::exchange(begun, true)) {
      BeginCapture(stream_);
    }
  });
  EXPECT_FALSE(allocator_->Allocate(kAll).ok());
  fake_cuda::SetHook(nullptr);
  DestroyGraph(EndCapture(stream_));
  UseAndFree(kAll);
}

TEST_F(GraphTest, BuffersUnwindOutOfAnInvalidatedCapture) {
  BeginCapture(stream_);
  Buffer buffer = Must(allocator_->Allocate(kAll, stream_));
  fake_cuda::InvalidateCapture(stream_);
  EXPECT_THAT(allocator_->Allocate(1, stream_),
              FailsWith(absl::StatusCode::kFailedPrecondition, "invalidated"));
  buffer.reset();
  CUgraph graph = nullptr;
  EXPECT_EQ(cuStreamEndCapture(stream_, &graph),
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  fake_cuda::AnnounceDeadGraphs();
  UseAndFree(kAll);
}

TEST_F(GraphTest, AGraphOutlivesItsAllocator) {
  BeginCapture(stream_);
  UseAndFree(8 * kMiB, stream_);
  CUgraphExec graph = EndCapture(stream_);
  allocator_.reset();
  EXPECT_EQ(cuGraphLaunch(graph, stream_), CUDA_SUCCESS);
  DestroyGraph(graph);
}

TEST_F(GraphTest, ANewGraphDoesNotInheritADeadOnesMemory) {
  Start({});
  stream_ = NewStream();
  CUgraphExec graph = nullptr;
  for (const uint64_t bytes : {60 * kGiB, kMiB}) {
    if (graph != nullptr) DestroyGraph(graph);
    BeginCapture(stream_);
    UseAndFree(bytes, stream_);
    graph = EndCapture(stream_);
  }
  EXPECT_OK(allocator_->Allocate(79 * kGiB));
  DestroyGraph(graph);
}

TEST_F(GraphTest, AGraphThatHasJustDiedIsWaitedFor) {
  BeginCapture(stream_);
  UseAndFree(kAll, stream_);
  cuGraphExecDestroy(EndCapture(stream_));
  EXPECT_OK(allocator_->Allocate(kAll));
}

TEST_F(GraphTest, ThousandsOfGraphsHoldWhatTheyUseAndGiveItBack) {
  Start({});
  stream_ = NewStream();
  std::vector<CUgraphExec> graphs(2000);
  for (CUgraphExec& graph : graphs) {
    BeginCapture(stream_);
    UseAndFree(kMiB, stream_);
    graph = EndCapture(stream_);
  }
  EXPECT_EQ(Stats().reserved_bytes, graphs.size() * 2 * kMiB);
  EXPECT_LE(fake_cuda::Held().addresses, graphs.size() * 32 * kMiB);
  for (CUgraphExec graph : graphs) DestroyGraph(graph);
  ASSERT_OK(allocator_->Trim());
  EXPECT_EQ(fake_cuda::Held().addresses, 0U);
}

TEST_F(GraphTest, ABlockLeftByADestroyedStreamSpoilsNoCaptureAsItComesBack) {
  CUstream doomed = NewStream();
  void* input = Use(kAll, doomed);
  BeginCapture(doomed);
  ASSERT_OK(allocator_->Free(input, doomed));
  DestroyGraph(EndCapture(doomed));
  cuStreamDestroy(doomed);
  BeginCapture(stream_);
  UseAndFree(kAll);
  DestroyGraph(EndCapture(stream_));
}

TEST_F(GraphTest, ABufferOnNoStreamSpoilsNoCaptureThatThePoolHasSeen) {
  Buffer buffer = Must(allocator_->Allocate(kAll / 2, Stream::None()));
  fake_cuda::Launch(NewStream(), buffer.data(), buffer.size());
  BeginCapture(stream_);
  UseAndFree(kMiB, stream_);
  buffer.reset();
  UseAndFree(kAll / 4 * 3);
  DestroyGraph(EndCapture(stream_));
}

}  // namespace
}  // namespace headroom
