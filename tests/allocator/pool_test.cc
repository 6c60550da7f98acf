// What the pool does whatever its streams do, on the host and dry backends.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/support/shell.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;

std::unique_ptr<Allocator> Open(const std::string& options) {
  return Must(Allocator::Create(Must(Options::Parse(options))));
}

TEST(PoolTest, TakesNothingUpFront) {
  EXPECT_EQ(Open("backend=host")->GetStatistics().driver_calls, 0U);
}

TEST(PoolTest, TrimGivesHostPagesBackToTheSystem) {
  const auto allocator = Open("backend=host");
  Buffer buffer = Must(allocator->Allocate(32 * kMiB));
  std::memset(buffer.data(), 1, buffer.size());
  const auto file_bytes = [] {
    return std::stoull(Shell("stat -Lc %b $(find /proc/" +
                             std::to_string(getpid()) +
                             "/fd -lname '/memfd:headroom*')")
                           .out) *
           512;
  };
  EXPECT_GE(file_bytes(), 32 * kMiB);
  buffer.reset();
  ASSERT_OK(allocator->Trim());
  EXPECT_EQ(file_bytes(), 0U);
}

TEST(PoolTest, SmallBlocksDoNotPinThePagesOfLargeOnes) {
  const auto allocator = Open("backend=dry,limit=1GiB");
  std::vector<Buffer> large;
  std::vector<Buffer> small;
  for (int i = 0; i < 200; ++i) {
    large.push_back(Must(allocator->Allocate(5 * kMiB)));
    small.push_back(Must(allocator->Allocate(512)));
  }
  large.clear();
  EXPECT_OK(allocator->Allocate(kGiB - 2 * kMiB));
}

TEST(PoolTest, ADeviceFillsWithAtMostTwoHandlesABlockAndAFewThousand) {
  for (const uint64_t block : {kMiB / 2, 3 * kMiB, 100 * kMiB + 1, kGiB}) {
    const auto allocator = Open("backend=dry,limit=80GiB");
    while (allocator->AllocateRaw(block).ok()) {
    }
    const Statistics s = allocator->GetStatistics();
    EXPECT_GT(s.in_use_bytes, 80 * kGiB - block - 8 * kMiB);
    EXPECT_LE(s.physical_handles, std::min(2 * s.live_blocks + 2800, 40'960UL));
  }
}

TEST(PoolTest, MetadataStaysSmall) {
  const auto heap_bytes = [] {
    return mallinfo2().uordblks + mallinfo2().hblkhd;
  };
  const size_t before = heap_bytes();
  const auto allocator = Open("backend=dry,limit=80GiB");
  for (int i = 0; i < 10'000; ++i)
    Must(allocator->AllocateRaw(80 * kGiB / 10'001));
  if (heap_bytes() == before) GTEST_SKIP() << "a sanitizer replaced malloc";
  RecordProperty("metadata_bytes", static_cast<int>(heap_bytes() - before));
  EXPECT_LT(heap_bytes() - before, 16 * kMiB);
}

TEST(PoolTest, StatisticsCountAndPeaksReset) {
  const auto allocator = Open("backend=dry,limit=1GiB");
  const Buffer kept = Must(allocator->Allocate(1000));
  Must(allocator->Allocate(100 * kMiB));
  EXPECT_FALSE(allocator->Allocate(kGiB).ok());
  const Statistics s = allocator->GetStatistics();
  EXPECT_EQ(s.in_use_bytes, 1024U);
  EXPECT_EQ(s.peak_in_use_bytes, 100 * kMiB + 1024);
  EXPECT_EQ(s.reserved_bytes, s.in_use_bytes + s.cached_bytes);
  EXPECT_EQ(s.allocations, 2U);
  EXPECT_EQ(s.failures, 1U);
  EXPECT_EQ(allocator->LastFailure().value().requested_bytes, kGiB);
  EXPECT_EQ(Must(allocator->AvailableBytes()), kGiB - 1024);
  allocator->ResetPeaks();
  EXPECT_EQ(allocator->GetStatistics().peak_in_use_bytes, 1024U);
}

TEST(PoolTest, TheInnermostTagOfTheThreadOwnsABlock) {
  const auto allocator = Open("backend=dry");
  const ScopedTag outer("outer");
  {
    const ScopedTag inner("inner");
    Must(allocator->AllocateRaw(3 * kMiB));
    std::thread([&] { Must(allocator->AllocateRaw(kMiB)); }).join();
  }
  Must(allocator->AllocateRaw(2 * kMiB));
  std::vector<std::string> names;
  for (const OwnerUsage& owner : allocator->TakeSnapshot().OwnersBySize()) {
    names.push_back(owner.name);
  }
  EXPECT_THAT(names, ElementsAre("inner", "outer", ""));
}

TEST(PoolTest, EachOwnerHasItsOwnPeakAcrossStreams) {
  const auto allocator = Open("backend=dry");
  const Buffer untagged = Must(allocator->Allocate(kGiB));
  const ScopedTag tag("activations");
  const Buffer kept = Must(allocator->Allocate(kMiB));
  for (const uintptr_t stream : {16, 32, 48}) {
    ASSERT_OK(allocator->AttachStream(Stream::FromValue(stream)));
    Must(allocator->Allocate(stream * kMiB, Stream::FromValue(stream)));
  }
  const OwnerStatistics tagged = allocator->UsageByOwner().at(1);
  EXPECT_EQ(tagged.name, "activations");
  EXPECT_EQ(tagged.bytes, kMiB);
  EXPECT_EQ(tagged.peak_bytes, 49 * kMiB);
  allocator->ResetPeaks();
  EXPECT_EQ(allocator->UsageByOwner().at(1).peak_bytes, kMiB);
}

TEST(PoolTest, AForkedChildCanNameATagWhileAnotherThreadDoes) {
  const std::jthread tagger([](const std::stop_token& stop) {
    while (!stop.stop_requested()) Tag("the parent's");
  });
  for (int i = 0; i < 100; ++i) {
    if (fork() == 0) {
      alarm(20);
      Tag("the parent's");
      _exit(0);
    }
    int status = 0;
    wait(&status);
    ASSERT_EQ(status, 0);
  }
}

TEST(CallbackTest, CallbacksRunInOrderUntilTheRequestFits) {
  const auto allocator = Open("backend=dry,limit=100MiB");
  Buffer cache = Must(allocator->Allocate(80 * kMiB));
  std::vector<uint64_t> shortfalls;
  for (int i = 0; i < 3; ++i) {
    allocator->AddReleaseCallback([&, i](const OutOfMemory& failure) {
      shortfalls.push_back(failure.shortfall_bytes);
      if (i == 1) cache.reset();
    });
  }
  EXPECT_OK(allocator->Allocate(50 * kMiB));
  EXPECT_THAT(shortfalls, ElementsAre(30 * kMiB, 30 * kMiB));
  EXPECT_EQ(allocator->GetStatistics().failures, 0U);
}

TEST(CallbackTest, ACallbackMayCallBackInAndRemoveItself) {
  const auto allocator = Open("backend=dry,limit=100MiB");
  const Buffer held = Must(allocator->Allocate(60 * kMiB));
  int calls = 0;
  Allocator::CallbackId id = 0;
  id = allocator->AddReleaseCallback([&](const OutOfMemory&) {
    ++calls;
    EXPECT_FALSE(allocator->Allocate(50 * kMiB).ok());
    EXPECT_OK(allocator->Allocate(kMiB));
    EXPECT_OK(allocator->Trim());
    allocator->RemoveReleaseCallback(id);
  });
  EXPECT_FALSE(allocator->Allocate(50 * kMiB).ok());
  EXPECT_FALSE(allocator->Allocate(50 * kMiB).ok());
  EXPECT_EQ(calls, 1);
}

TEST(WaitTest, ARequestCanWaitForAnotherThreadsFree) {
  const auto allocator = Open("backend=dry,limit=100MiB,oom_wait=1h");
  Buffer held = Must(allocator->Allocate(80 * kMiB));
  std::atomic<bool> stuck = false;
  allocator->AddReleaseCallback([&](const OutOfMemory&) { stuck = true; });
  std::thread owner([&] {
    while (!stuck) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    held.reset();
  });
  EXPECT_OK(allocator->Allocate(80 * kMiB));
  owner.join();
}

TEST(WaitTest, ThreadsThatWaitForEachOtherGiveUp) {
  const auto allocator = Open("backend=dry,limit=100MiB,oom_wait=20ms");
  const Buffer mine = Must(allocator->Allocate(40 * kMiB));
  const Buffer theirs = Must(allocator->Allocate(40 * kMiB));
  const auto ask = [&] { EXPECT_FALSE(allocator->Allocate(40 * kMiB).ok()); };
  std::thread other(ask);
  ask();
  other.join();
}

TEST(DebugTest, TheNthAllocationFailsOnce) {
  const auto allocator = Open("backend=dry,fail_nth=3");
  std::string outcomes;
  for (int i = 0; i < 5; ++i)
    outcomes += allocator->Allocate(1).ok() ? '+' : '-';
  EXPECT_EQ(outcomes, "++-++");
  EXPECT_EQ(allocator->LastFailure().value().cause, Cause::kInjected);
}

[[gnu::noinline]] void LeakFromHere(Allocator& allocator) {
  const ScopedTag tag("embeddings");
  EXPECT_OK(allocator.AllocateRaw(3 * kMiB));
}

TEST(DebugTest, TheLeakReportNamesTagAndStack) {
  testing::internal::CaptureStderr();
  LeakFromHere(*Open("backend=host,leak_report=true,stacks=true"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              ContainsRegex("3.00 MiB +1  embeddings: .*LeakFromHere"));
}

TEST(DebugTest, AFailureWritesTheDumpThatTheOptionNames) {
  const auto allocator =
      Open("backend=dry,limit=8MiB,dump_on_oom=" + ScratchPath("oom-%d.json"));
  EXPECT_FALSE(allocator->Allocate(9 * kMiB).ok());
  const Snapshot dump =
      Must(Snapshot::FromJson(ReadFile(ScratchPath("oom-0.json"))));
  EXPECT_EQ(dump.failure.value().requested_bytes, 9 * kMiB);
  EXPECT_THAT(dump.WriteTo(ScratchPath("no/such/folder")),
              FailsWith(absl::StatusCode::kInvalidArgument, "No such file"));
}

TEST(DebugTest, CallsAreRecordedAsRmmCsv) {
  const std::string path = ScratchPath("recorded.csv");
  {
    const auto allocator = Open("backend=dry,limit=1GiB,record=" + path);
    Must(Must(Allocator::Create(allocator->options()))->Allocate(77));
    const ScopedTag tag("a \"tag\"");
    const Buffer kept =
        Must(allocator->Allocate(1000, Stream::FromValue(0x50)));
    Must(allocator->Allocate(5000));
    EXPECT_FALSE(allocator->Allocate(2 * kGiB).ok());
  }
  EXPECT_THAT(ReadFile(path),
              ContainsRegex("^Thread,Time,Action,Pointer,Size,Stream,Owner\n"
                            "[0-9]+,..:..:..\\.[0-9]{6},allocate,0x[0-9a-f]+,"
                            "1000,0x50,\"a \"\"tag\"\"\"\n.*"
                            "allocate failure,0x0,2147483648,"));
  EXPECT_THAT(ReadFile(ScratchPath("recorded.2.csv")), ContainsRegex(",77,"));
}

#ifdef __SANITIZE_ADDRESS__
TEST(DebugDeathTest, AddressSanitizerSeesInsideThePool) {
  const auto allocator = Open("backend=host,annotate=true");
  auto* block = static_cast<volatile char*>(Must(allocator->AllocateRaw(100)));
  block[99] = 1;
  EXPECT_DEATH(block[100] = 1, "use-after-poison");
  ASSERT_OK(allocator->Free(const_cast<char*>(block)));
  EXPECT_DEATH(block[0] = 1, "use-after-poison");
}
#endif

// Threads write their own mark, pass blocks to each other, and trim, check and
// move the limit as they go.
TEST(ThreadTest, EightThreadsRunIntoTheLimit) {
  constexpr uint64_t kLimit = 24 * kMiB;
  const auto allocator = Open("backend=host,limit=24MiB");
  std::mutex mutex;
  std::vector<std::pair<Buffer, char>> shared;
  const auto work = [&](char mark) {
    std::mt19937_64 random(mark);
    const Stream stream = Stream::FromValue(mark % 6 * 16);
    if (mark == 1) EXPECT_OK(allocator->AttachStream(stream));
    for (int step = 0; step < 1500; ++step) {
      auto buffer = allocator->Allocate(
          1 + random() % (step % 3 == 0 ? 4 * kMiB : 64 * kKiB), stream);
      if (buffer.ok()) {
        buffer->as<char>()[0] = buffer->as<char>()[buffer->size() - 1] = mark;
      } else {
        ASSERT_TRUE(absl::IsResourceExhausted(buffer.status()));
      }
      if (step % 100 == 0) {
        EXPECT_OK(allocator->Trim());
        EXPECT_OK(allocator->CheckInvariants());
        EXPECT_OK(allocator->SetLimit(kLimit >> step % 3));
      }

      std::this_thread::yield();
      std::pair<Buffer, char> taken;
      const std::scoped_lock lock(mutex);
      if (buffer.ok()) shared.emplace_back(*std::move(buffer), mark);
      if (shared.size() <= random() % 40) continue;
      std::swap(shared[random() % shared.size()], shared.back());
      taken = std::move(shared.back());
      shared.pop_back();
      ASSERT_EQ(taken.first.as<char>()[0], taken.second);
      ASSERT_EQ(taken.first.as<char>()[taken.first.size() - 1], taken.second);
      taken.first.set_stream(stream);
    }
  };
  {
    std::vector<std::jthread> threads(8);
    for (char mark = 0; mark < 8; ++mark)
      threads.at(mark) = std::jthread(work, mark);
  }
  shared.clear();
  EXPECT_GT(allocator->GetStatistics().failures, 0U);
  EXPECT_LE(allocator->GetStatistics().peak_reserved_bytes, kLimit);
  ASSERT_OK(allocator->SetLimit(kLimit));
  EXPECT_OK(allocator->Allocate(kLimit));
}

}  // namespace
}  // namespace headroom
