// Streams and events. The fake driver aborts on any early reuse or unmapping.

#include <cuda.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <latch>
#include <random>
#include <string_view>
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

using fake_cuda::Calls;

constexpr uint64_t kLimit = 64 * kMiB;

class StreamTest : public FakeGpuTest {
 protected:
  void SetUp() override { Start({.limit = kLimit}); }

  // For one allocation and one free.
  uint64_t WarmCalls(CUstream stream, std::string_view prefix = "") {
    UseAndFree(kMiB, stream);
    const uint64_t before = Calls(prefix);
    UseAndFree(kMiB, stream);
    return Calls(prefix) - before;
  }
};

TEST_F(StreamTest, WarmCallsMakeOnlyTheDriverCallsPromised) {
  CUstream stream = NewStream();
  EXPECT_EQ(WarmCalls(nullptr), 0U);
  EXPECT_EQ(WarmCalls(stream), 5U);  // Two probes, two ids and one event.
  EXPECT_EQ(WarmCalls(stream, "cuEventRecord"), 1U);
  ASSERT_OK(allocator_->AttachStream(stream));
  EXPECT_EQ(WarmCalls(stream), 2U);
  EXPECT_EQ(WarmCalls(stream, "cuStreamIsCapturing"), 2U);
}

TEST_F(StreamTest, AStreamReusesItsOwnBusyBlockAtOnce) {
  CUstream stream = NewStream();
  EXPECT_EQ(UseAndFree(8 * kMiB, stream), UseAndFree(8 * kMiB, stream));
  EXPECT_EQ(Stats().stream_waits, 0U);
}

TEST_F(StreamTest, NoMemoryIsStrandedOnAnotherStream) {
  CUstream attached = NewStream();
  ASSERT_OK(allocator_->AttachStream(attached));
  for (CUstream stream : {CU_STREAM_LEGACY, attached, NewStream(),
                          CU_STREAM_PER_THREAD, CU_STREAM_LEGACY}) {
    UseAndFree(kLimit, stream);
  }
  EXPECT_GE(Stats().stream_waits, 4U);
  EXPECT_EQ(Stats().synchronizations, 0U);
}

TEST_F(StreamTest, AStreamThatKeepsBorrowingEndsUpWarm) {
  UseAndFree(kLimit);
  CUstream stream = NewStream();
  for (int i = 0; i < 100; ++i) UseAndFree(kMiB, stream);
  EXPECT_EQ(WarmCalls(stream), 5U);
}

TEST_F(StreamTest, BusyPagesAreRemappedWithoutAHostWait) {
  CUstream other = NewStream();
  std::vector<void*> blocks(16);
  for (int i = 0; i < 16; ++i) {
    blocks[i] = Use(4 * kMiB, i < 8 ? nullptr : other);
  }
  for (int i = 0; i < 16; i += 2) {
    ASSERT_OK(allocator_->Free(blocks[i], i < 8 ? nullptr : other));
  }
  const uint64_t unmaps = Calls("cuMemUnmap");
  UseAndFree(32 * kMiB);
  EXPECT_EQ(Stats().remapped_bytes, 32 * kMiB);
  EXPECT_EQ(Calls("cuEventSynchronize") + Calls("cuCtxSynchronize"), 0U);
  EXPECT_EQ(Calls("cuMemUnmap"), unmaps);

  fake_cuda::FinishAll();
  ASSERT_OK(allocator_->Trim());
  EXPECT_EQ(fake_cuda::Held().mappings, fake_cuda::Held().handles);
}

TEST_F(StreamTest, AReusedHandleIsANewStream) {
  for (const bool attach : {false, true}) {
    CUstream first = NewStream();
    if (attach) ASSERT_OK(allocator_->AttachStream(first));
    UseAndFree(kLimit, first);
    if (attach) ASSERT_OK(allocator_->DetachStream(first));
    cuStreamDestroy(first);
    CUstream second = NewStream();
    ASSERT_EQ(second, first);
    UseAndFree(kLimit, second);
    cuStreamDestroy(second);
  }
}

TEST_F(StreamTest, AStreamPerTaskDoesNotGrowThePool) {
  Start({});
  for (int task = 0; task < 500; ++task) {
    CUstream stream = NewStream();
    UseAndFree(kGiB, stream);
    cuStreamSynchronize(stream);
    cuStreamDestroy(stream);
  }
  EXPECT_LT(Stats().peak_reserved_bytes, 2 * kGiB);
  EXPECT_EQ(fake_cuda::Held().reservations, 1U);
}

TEST_F(StreamTest, EachThreadHasItsOwnPerThreadStream) {
  for (int i = 0; i < 3; ++i) {
    std::thread([&] {
      UseDevice(0);
      UseAndFree(kLimit, CU_STREAM_PER_THREAD);
    }).join();
  }
  EXPECT_THAT(allocator_->AttachStream(Stream::PerThread()),
              FailsWith(absl::StatusCode::kInvalidArgument, "per-thread"));
}

TEST_F(StreamTest, AFreeOnAnotherStreamAndThreadWaitsForThatStream) {
  CUstream producer = NewStream();
  CUstream consumer = NewStream();
  void* block = Use(kLimit, producer);
  OrderAfter(consumer, producer);
  fake_cuda::Launch(consumer, block, kLimit);
  std::thread([&] { EXPECT_OK(allocator_->Free(block, consumer)); }).join();
  cuStreamDestroy(consumer);
  EXPECT_EQ(Stats().pending_bytes, kLimit);
  UseAndFree(kLimit, producer);
  EXPECT_EQ(Stats().synchronizations, 0U);
}

TEST_F(StreamTest, ADeclaredStreamIsCoveredUpToTheFree) {
  for (const bool destroy_first : {false, true}) {
    CUstream side = NewStream();
    void* block = Use(kLimit);
    OrderAfter(side, nullptr);
    ASSERT_OK(allocator_->RecordStream(block, side));
    fake_cuda::Launch(side, block, kLimit);
    if (destroy_first) {
      ASSERT_OK(allocator_->DetachStream(side));
      cuStreamDestroy(side);
    }
    ASSERT_OK(allocator_->Free(block));
    EXPECT_EQ(UseAndFree(kLimit), block);
  }
}

TEST_F(StreamTest, ADeclaredPerThreadStreamIsCoveredFromAnotherThread) {
  void* block = Must(allocator_->AllocateRaw(kLimit));
  ASSERT_OK(allocator_->RecordStream(block, Stream::PerThread()));
  fake_cuda::Launch(CU_STREAM_PER_THREAD, block, kLimit);
  std::thread([&] { EXPECT_OK(allocator_->Free(block)); }).join();
  UseAndFree(kLimit, NewStream());
}

TEST_F(StreamTest, DeclaredBlocksComeBackAfterAFreeOnNoStream) {
  for (const bool in_callback : {false, true}) {
    Start({});
    for (int step = 0; step < 200; ++step) {
      CUstream side = NewStream();
      void* block = Must(allocator_->AllocateRaw(kGiB, Stream::None()));
      ASSERT_OK(allocator_->RecordStream(block, side));
      fake_cuda::Launch(side, block, kGiB);
      if (in_callback) {
        fake_cuda::RunAsHostCallback(
            [&] { EXPECT_OK(allocator_->FreeFinished(block)); });
      } else {
        ASSERT_OK(allocator_->Free(block, Stream::None()));
      }
      cuStreamDestroy(side);
      if (step % 2 == 0) fake_cuda::FinishAll();
    }
    EXPECT_LE(Stats().peak_reserved_bytes, 8 * kGiB);
    ASSERT_OK(allocator_->Trim());
    EXPECT_EQ(Stats().reserved_bytes, 0U);
  }
}

TEST_F(StreamTest, ABufferOnNoStreamIsFreedAsByCudaFree) {
  for (int i = 0; i < 2; ++i) {
    const Buffer buffer = Must(allocator_->Allocate(kLimit, Stream::None()));
    fake_cuda::Launch(NewStream(), buffer.data(), kLimit);
  }
}

TEST_F(StreamTest, ASlowStreamHoldsBackOnlyItsOwnMemory) {
  Start({});
  CUstream slow = NewStream();
  CUstream consumer = NewStream();
  void* held = Must(allocator_->AllocateRaw(kMiB));
  fake_cuda::Launch(slow, held, kMiB);
  ASSERT_OK(allocator_->Free(held, slow));
  for (int step = 0; step < 1000; ++step) {
    void* block = Use(64 * kMiB);
    OrderAfter(consumer, nullptr);
    ASSERT_OK(allocator_->Free(block, consumer));
    cuStreamSynchronize(consumer);
  }
  EXPECT_LE(Stats().peak_reserved_bytes, 200 * kMiB);
}

TEST_F(StreamTest, ThePeakIsOfAllStreamsAtOneMoment) {
  Start({});
  for (int i = 0; i < 4; ++i) {
    CUstream stream = NewStream();
    const Buffer kept = Must(allocator_->Allocate(kMiB));
    UseAndFree(kGiB, stream);
  }
  EXPECT_EQ(Stats().peak_in_use_bytes, kGiB + kMiB);
}

TEST_F(StreamTest, StreamsReserveAddressesByTheirUse) {
  Start({});
  for (int i = 0; i < 1000; ++i) Use(kMiB, NewStream());
  EXPECT_LE(fake_cuda::Held().addresses, 32 * kMiB * 1000);
}

TEST_F(StreamTest, AHostCallbackFreesWithoutCallingCuda) {
  CUstream stream = NewStream();
  void* block = Use(kLimit, stream);
  cuStreamSynchronize(stream);
  fake_cuda::RunAsHostCallback(
      [&] { EXPECT_OK(allocator_->FreeFinished(block)); });
  EXPECT_EQ(UseAndFree(kLimit, stream), block);
}

TEST_F(StreamTest, WithoutCrossStreamWaitsOnlyFinishedMemoryMoves) {
  Start({.limit = kLimit, .cross_stream_waits = false}, {.slow_events = true});
  CUstream stream = NewStream();
  UseAndFree(kLimit);
  EXPECT_EQ(Refusal(kLimit, stream).cause, Cause::kPendingWork);
  fake_cuda::FinishAll();
  UseAndFree(kLimit, stream);
  EXPECT_EQ(Calls("cuStreamWaitEvent") + Calls("cuEventSynchronize"), 0U);
}

// Every driver call of a busy scene is held up in turn, while another thread
// makes warm calls and a callback's free on the same streams.
TEST_F(StreamTest, NoLockOfTheWarmPathIsHeldInTheDriver) {
  CUstream stream = NewStream();
  const Buffer keeps_legacy_warm = Must(allocator_->Allocate(256));
  const Buffer keeps_stream_warm = Must(allocator_->Allocate(256, stream));
  const std::thread::id main_thread = std::this_thread::get_id();
  int interruptions = 0;
  fake_cuda::SetHook([&](std::string_view call) {
    if (std::this_thread::get_id() != main_thread) return;
    ++interruptions;
    auto warm = std::async(std::launch::async, [&] {
      Must(allocator_->Allocate(256, stream));
      EXPECT_OK(allocator_->FreeFinished(Must(allocator_->AllocateRaw(256))));
    });
    if (warm.wait_for(std::chrono::seconds(30)) != std::future_status::ready) {
      ADD_FAILURE() << "a warm call is stuck behind " << call;
      std::abort();
    }
  });
  UseAndFree(20 * kMiB, stream);
  UseAndFree(50 * kMiB);
  EXPECT_OK(allocator_->Trim());
  fake_cuda::SetHook(nullptr);
  EXPECT_GT(interruptions, 100);
}

TEST_F(StreamTest, EightThreadsRunIntoTheLimitUnderQueuedWork) {
  std::latch all_started(8);
  const auto work = [&](int index) {
    UseDevice(0);
    std::mt19937_64 random(index);
    CUstream stream = index < 2   ? CU_STREAM_LEGACY
                      : index < 4 ? CU_STREAM_PER_THREAD
                                  : NewStream();
    if (index >= 6) EXPECT_OK(allocator_->AttachStream(stream));
    std::vector<Buffer> held(3);
    all_started.arrive_and_wait();
    for (int step = 0; step < 400; ++step) {
      auto buffer = allocator_->Allocate(1 + random() % (10 * kMiB), stream);
      if (!buffer.ok()) {
        ASSERT_TRUE(absl::IsResourceExhausted(buffer.status()));
        buffer = Buffer();
      } else {
        fake_cuda::Launch(stream, buffer->data(), buffer->size());
      }
      held[random() % held.size()] = *std::move(buffer);
      std::this_thread::yield();
      if (step % 4 == 0) fake_cuda::FinishOne(random());
      if (step % 100 == 0) EXPECT_OK(allocator_->Trim());
    }
  };
  {
    std::vector<std::jthread> threads(8);
    for (int i = 0; i < 8; ++i) threads[i] = std::jthread(work, i);
  }
  EXPECT_GT(Stats().stream_waits, 0U);
  EXPECT_LE(fake_cuda::PeakBytes(), kLimit);
  UseAndFree(kLimit);
}

}  // namespace
}  // namespace headroom
