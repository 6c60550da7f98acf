// Whose error it is, and each attempt's own measure.

#include "headroom/attempt.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/memory_watch.h"
#include "headroom/options.h"
#include "headroom/out_of_memory.h"
#include "tests/recovery/pools.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using ::absl::StatusCode;

constexpr uint64_t kLimit = 100 * kMiB;

class AttemptTest : public testing::Test {
 protected:
  absl::Status Take(uint64_t bytes) {
    return allocator_->Allocate(bytes).status();
  }
  void Refuse() { EXPECT_FALSE(Take(2 * kLimit).ok()); }
  absl::Status RefuseOnAnotherThread() {
    absl::Status status;
    std::thread([&] { status = Take(2 * kLimit); }).join();
    return status;
  }
  Outcome Try(const Work<>& work) { return Attempt(*allocator_, work); }

  std::unique_ptr<Allocator> allocator_ = DryAllocator(kLimit);
};

TEST_F(AttemptTest, AnErrorAfterAFallbackIsTheWorksOwn) {
  ASSERT_OK(Take(kMiB));  // So that the fallback is a warm request.
  const auto returns = [&] {
    Refuse();
    EXPECT_OK(Take(kMiB));
    return absl::InternalError("sample 37 is corrupt");
  };
  EXPECT_EQ(Try(returns).status, absl::InternalError("sample 37 is corrupt"));
  EXPECT_THROW(Try([&] { throw std::runtime_error(returns().ToString()); }),
               std::runtime_error);
}

TEST_F(AttemptTest, AnErrorThatNamesAnotherCauseIsTheWorksOwn) {
  const auto returns = [&] { return Refuse(), absl::DataLossError("37"); };
  EXPECT_EQ(Try(returns).status, absl::DataLossError("37"));
  const auto throws = [&] { Refuse(), throw std::out_of_range("37"); };
  EXPECT_THROW(Try(throws), std::out_of_range);
}

TEST_F(AttemptTest, AWrappedRefusalIsOutOfMemoryEvenAfterAnotherBlock) {
  const std::vector<Work<>> wrappers = {
      [] { throw std::bad_alloc(); },
      [] { std::throw_with_nested(std::logic_error("layer 3")); },
      [] { throw std::runtime_error("CUDA out of memory"); },
      [] { return absl::UnavailableError("Out of memory in layer 3"); }};
  for (const Work<>& wrap : wrappers) {
    const Outcome outcome = Try([&] {
      try {
        ThrowStatus(Take(2 * kLimit));
      } catch (const BadAlloc&) {
        EXPECT_OK(Take(kMiB));
        return wrap();
      }
    });
    ASSERT_TRUE(outcome.out_of_memory);
    EXPECT_THAT(outcome.status, FailsWith(StatusCode::kResourceExhausted, ""));
    EXPECT_EQ(GetOutOfMemory(outcome.status)->requested_bytes, 2 * kLimit);
  }
}

TEST_F(AttemptTest, AnotherThreadsRefusalCountsOnlyIfItIsPassedOn) {
  const auto unrelated = [&] {
    RefuseOnAnotherThread().IgnoreError();
    return absl::InternalError("bug");
  };
  EXPECT_EQ(Try(unrelated).status, absl::InternalError("bug"));
  EXPECT_TRUE(Try([&] { return RefuseOnAnotherThread(); }).out_of_memory);
}

TEST_F(AttemptTest, AnOptionalRequestLeavesNoMark) {
  const std::string dump = testing::TempDir() + "optional_request.json";
  std::filesystem::remove(dump);
  Options options = {.backend = BackendKind::kDry, .limit = kLimit};
  options.dump_on_oom = dump;
  const auto allocator = Must(Allocator::Create(options));
  const Buffer held = Must(allocator->Allocate(kMiB));
  int releases = 0;
  allocator->AddReleaseCallback([&](const OutOfMemory&) { ++releases; });
  const MemoryWatch watch(*allocator);
  absl::StatusOr<Buffer> workspace;
  {
    const ScopedOptionalRequests optional;
    workspace = allocator->Allocate(kLimit);
  }
  EXPECT_EQ(GetOutOfMemory(workspace.status())->requested_bytes, kLimit);
  EXPECT_EQ(releases + allocator->GetStatistics().failures, 0);
  EXPECT_FALSE(watch.Read().refusal || allocator->LastFailure());
  EXPECT_FALSE(std::filesystem::exists(dump));

  EXPECT_FALSE(allocator->Allocate(kLimit).ok());
  EXPECT_EQ(releases + allocator->GetStatistics().failures, 2);
  EXPECT_TRUE(std::filesystem::remove(dump));
}

TEST_F(AttemptTest, WatchesAndTheAllocatorKeepPeaksOfTheirOwn) {
  const Buffer held = Must(allocator_->Allocate(kMiB));
  ASSERT_OK(Take(90 * kMiB));
  const MemoryWatch outer(*allocator_);
  ASSERT_OK(Take(50 * kMiB));
  const MemoryWatch inner(*allocator_);
  ASSERT_OK(Take(20 * kMiB));
  EXPECT_EQ(allocator_->GetStatistics().peak_in_use_bytes, 91 * kMiB);
  allocator_->ResetPeaks();
  ASSERT_OK(Take(10 * kMiB));
  EXPECT_EQ(allocator_->GetStatistics().peak_in_use_bytes, 11 * kMiB);
  EXPECT_EQ(inner.Read().start_bytes, kMiB);
  EXPECT_EQ(inner.Read().peak_bytes, 21 * kMiB);
  EXPECT_EQ(outer.Read().peak_bytes, 51 * kMiB);
}

TEST_F(AttemptTest, ABudgetShrinksUntilTheWorkFitsOrNothingIsLeft) {
  int calls = 0;
  const auto thrice = [&](uint64_t budget) {
    return ++calls, Take(3 * budget);
  };
  EXPECT_OK(RunWithinBudget(*allocator_, kGiB, thrice));
  EXPECT_EQ(calls, 2);
  const auto never = [&](uint64_t) { return Take(2 * kLimit); };
  EXPECT_THAT(RunWithinBudget(*allocator_, kGiB, never),
              FailsWith(StatusCode::kResourceExhausted, "Out of memory"));
}

}  // namespace
}  // namespace headroom
