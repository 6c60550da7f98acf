// What a pool costs and says near its limit, on devices of real sizes.

#include <cuda.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <random>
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

using fake_cuda::Calls;

class PressureTest : public FakeGpuTest {
 protected:
  // Until one is refused.
  std::deque<Buffer> Fill(uint64_t least, uint64_t most) {
    std::deque<Buffer> blocks;
    while (true) {
      auto block = allocator_->Allocate(least + random_() % (most - least + 1));
      if (!block.ok()) return blocks;
      blocks.push_back(*std::move(block));
    }
  }

  // Adds a large block, and frees others at random to stay within 97%.
  void Churn() {
    const uint64_t size = 16 * kMiB + random_() % (800 * kMiB);
    while (Stats().in_use_bytes + size > Stats().limit_bytes / 100 * 97) {
      live_.erase(live_.begin() + random_() % live_.size());
    }
    live_.push_back(Must(allocator_->Allocate(size)));
    fake_cuda::Launch(nullptr, live_.back().data(), size);
    if (random_() % 4 == 0) fake_cuda::FinishAll();
  }
  void TearDown() override {
    live_.clear();
    FakeGpuTest::TearDown();
  }

  std::deque<Buffer> live_;
  std::mt19937_64 random_{5};  // NOLINT(*-random-generator-seed)
};

TEST_F(PressureTest, RepeatedWorkAtTheLimitMakesNoDriverMemoryCall) {
  for (const size_t stream_count : {1, 10}) {
    Start({.limit = 4 * kGiB});
    std::vector<CUstream> streams = {nullptr};
    while (streams.size() < stream_count) streams.push_back(NewStream());
    const auto step = [&] {
      std::mt19937_64 random(1);
      std::vector<Buffer> live;
      uint64_t bytes = 0;
      for (int call = 0; call < 150; ++call) {
        const uint64_t size = 16 * kMiB + random() % (400 * kMiB);
        for (bytes += size; bytes > 4 * kGiB / 100 * 97; live.pop_back()) {
          std::swap(live[random() % live.size()], live.back());
          bytes -= live.back().size();
        }
        CUstream stream = streams[random() % streams.size()];
        live.emplace_back(*allocator_, Use(size, stream), size, stream);
      }
    };
    for (int warm_up = 0; warm_up < 3; ++warm_up) step();
    const Statistics warm = Stats();
    step();
    EXPECT_GT(warm.remapped_bytes, 0U);
    EXPECT_EQ(Stats().driver_calls, warm.driver_calls) << stream_count;
    EXPECT_EQ(Stats().synchronizations, 0U);
  }
}

TEST_F(PressureTest, KeptMappingsAreBounded) {
  Start({.limit = 4 * kGiB});
  for (int call = 0; call < 1500; ++call) {
    Churn();
    // Enough other work for aliases to be the cheaper way.
    for (int i = 0; i < 200; ++i) Must(allocator_->Allocate(256));
    ASSERT_LE(fake_cuda::Held().mappings, 32'768U);
  }
  EXPECT_GT(Stats().remapped_bytes / (2 * kMiB), 3 * 32'768U);
}

TEST_F(PressureTest, WorkThatNeverRepeatsEndsUpCostingWhatCudaMallocWould) {
  Start({.limit = 4 * kGiB}, {.slow_events = true});
  for (int call = 0; call < 1000; ++call) Churn();
  const uint64_t creates = Calls("cuMemCreate");
  const uint64_t maps = Calls("cuMemMap");
  for (int call = 0; call < 500; ++call) Churn();
  EXPECT_LE(Calls("cuMemCreate") - creates, 500U);
  EXPECT_LE(Calls("cuMemMap") - maps, 500U);

  // With the pressure gone, the pool caches again.
  live_.clear();
  for (int call = 0; call < 300; ++call) UseAndFree(kGiB);
  const uint64_t calls = Stats().driver_calls;
  UseAndFree(kGiB);
  EXPECT_EQ(Stats().driver_calls, calls);
}

TEST_F(PressureTest, AHeapOfGapsNeedsNoMoreThanOnCudaMalloc) {
  for (const uint64_t most : {2 * kMiB, 30 * kMiB}) {
    Start({.limit = 78 * kGiB});
    std::deque<Buffer> blocks = Fill(2 * kMiB, most);
    uint64_t on_cuda_malloc = 0;
    for (Buffer& block : blocks) {
      if (random_() % 4 != 0) block.reset();
      on_cuda_malloc += (block.size() + 2 * kMiB - 1) / (2 * kMiB) * 2 * kMiB;
    }
    EXPECT_OK(allocator_->Allocate(78 * kGiB / 100 * 99 - on_cuda_malloc));
  }
}

TEST_F(PressureTest, AnIdleCacheServesARequestOnNoStreamAsItIs) {
  Start({.limit = 78 * kGiB}, {.slow_events = true});
  Fill(kGiB, kGiB);
  const uint64_t before = Stats().driver_calls;
  EXPECT_OK(allocator_->AllocateRaw(64 * kMiB, Stream::None()));
  EXPECT_EQ(Stats().driver_calls, before);
}

TEST_F(PressureTest, TheShortfallIsEnough) {
  Start({.limit = 40 * kGiB});
  std::deque<Buffer> blocks = Fill(kMiB, 30 * kMiB);
  for (int round = 0; round < 200; ++round) {
    for (int i = 0; i < 3; ++i) blocks[random_() % blocks.size()].reset();
    const uint64_t size =
        Must(allocator_->AvailableBytes()) + random_() % (64 * kMiB);
    const OutOfMemory failure = Refusal(size);
    ASSERT_OK(
        allocator_->SetLimit(failure.limit_bytes + failure.shortfall_bytes));
    ASSERT_OK(allocator_->Allocate(size));
    ASSERT_OK(allocator_->SetLimit(40 * kGiB));
  }
}

TEST_F(PressureTest, ACallbackRunsAgainForAsLongAsItFreesMemory) {
  Start({.limit = 78 * kGiB});
  std::deque<Buffer> cache = Fill(kMiB, 30 * kMiB);
  std::ranges::shuffle(cache, random_);
  allocator_->AddReleaseCallback([&](const OutOfMemory& failure) {
    for (uint64_t freed = 0; freed < failure.shortfall_bytes;
         cache.pop_back()) {
      freed += cache.back().size();
    }
  });
  EXPECT_OK(allocator_->Allocate(2 * kGiB));
  EXPECT_GT(Stats().in_use_bytes, 75 * kGiB);
}

TEST_F(PressureTest, ARequestThatCanNeverFitEmptiesNoCacheAndDoesNotWait) {
  Start(Must(Options::Parse("limit=8GiB,oom_wait=1h")));
  allocator_->AddReleaseCallback([](const OutOfMemory&) { std::abort(); });
  EXPECT_EQ(Refusal(9 * kGiB).cause, Cause::kCapped);
  ASSERT_OK(allocator_->SetLimit(1024 * kGiB));
  EXPECT_EQ(Refusal(81 * kGiB).cause, Cause::kRequestTooLarge);
}

TEST_F(PressureTest, ALowerLimitAsksTheCallbacksAndTakesWhatIsFreedLater) {
  Start({.limit = 8 * kGiB}, {.slow_events = true});
  std::deque<Buffer> blocks = Fill(kGiB, kGiB);
  allocator_->AddReleaseCallback([&](const OutOfMemory&) {
    if (blocks.size() > 6) blocks.pop_back();
  });
  ASSERT_OK(allocator_->SetLimit(4 * kGiB));
  EXPECT_EQ(Stats().reserved_bytes, 6 * kGiB);
  blocks.resize(4);
  EXPECT_EQ(Stats().reserved_bytes, 4 * kGiB);
}

TEST_F(PressureTest, TheDriverHasTheLastWordOnce) {
  Start({});
  Must(allocator_->Allocate(40 * kGiB));
  const uint64_t before = Stats().driver_calls;
  const OutOfMemory failure = Refusal(80 * kGiB - 2 * kMiB);
  EXPECT_EQ(failure.cause, Cause::kRefusedWithRoom);
  EXPECT_THAT(failure.Message(), testing::HasSubstr("the driver refused"));
  EXPECT_LE(Stats().driver_calls - before, 2U);
  EXPECT_OK(
      allocator_->Allocate(failure.requested_bytes - failure.shortfall_bytes));
}

TEST_F(PressureTest, AnIntegratedDeviceGivesMoreThanItReports) {
  for (const bool vmm : {true, false}) {
    Start({.vmm = vmm}, {.reclaimable = 50 * kGiB});
    EXPECT_OK(allocator_->Allocate(70 * kGiB));
  }
}

TEST_F(PressureTest, AWaitForWorkThatNeverEndsGivesUp) {
  Start(Must(Options::Parse("limit=8GiB,work_wait=100ms")));
  CUstream stuck = NewStream();
  fake_cuda::Stall(stuck);
  UseAndFree(8 * kGiB, stuck);
  const absl::Status status =
      allocator_->Allocate(kGiB, Stream::None()).status();
  EXPECT_THAT(status, FailsWith(absl::StatusCode::kResourceExhausted,
                                "waits for queued work"));
  fake_cuda::Resume();
  EXPECT_OK(allocator_->Allocate(kGiB, Stream::None()));
}

TEST_F(PressureTest, AStalledStreamDoesNotKeepBackWhatOthersFinish) {
  Start(Must(Options::Parse("limit=8GiB,work_wait=1h")));
  CUstream stuck = NewStream();
  fake_cuda::Stall(stuck);
  UseAndFree(4 * kGiB, stuck);
  UseAndFree(4 * kGiB);
  std::jthread device([] {
    UseDevice(0);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    cuStreamSynchronize(nullptr);
  });
  EXPECT_OK(allocator_->AllocateRaw(4 * kGiB, Stream::None()));
  fake_cuda::Resume();
}

}  // namespace
}  // namespace headroom
