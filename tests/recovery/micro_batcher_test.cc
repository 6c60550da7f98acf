#include "headroom/micro_batcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <barrier>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/bytes.h"
#include "headroom/library_errors.h"
#include "headroom/out_of_memory.h"
#include "headroom/status_macros.h"
#include "headroom/tag.h"
#include "tests/recovery/pools.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using ::absl::StatusCode;
using ::testing::Each;
using ::testing::ElementsAre;

constexpr uint64_t kLimit = 1000 * kMiB;

// A batch whose pieces hold `layers` blocks, and whose commits count the items.
struct Job {
  absl::StatusOr<std::vector<Buffer>> Compute(const Piece& piece) const {
    std::vector<Buffer> blocks(layers);
    for (Buffer& block : blocks) {
      HEADROOM_ASSIGN_OR_RETURN(block,
                                allocator.Allocate(bytes(piece.size) / layers));
    }
    return blocks;
  }

  absl::StatusOr<BatchReport> Run(MicroBatcher& batcher, int64_t items) {
    counts.assign(items, 0);
    sizes.clear();
    weight = 0;
    return batcher.Run(
        items, [&](const Piece& piece) { return Compute(piece); },
        [&](const Piece& piece, const std::vector<Buffer>& blocks) {
          EXPECT_EQ(blocks.size(), layers);
          for (int64_t i = 0; i < piece.size; ++i) ++counts[piece.offset + i];
          sizes.push_back(piece.size);
          weight += piece.weight;
        });
  }

  void ExpectEachItemOnce() const {
    EXPECT_THAT(counts, Each(1));
    EXPECT_NEAR(weight, 1, 1e-12);
  }

  Allocator& allocator;
  int layers = 1;
  std::function<uint64_t(int64_t)> bytes = [](int64_t n) { return n * kMiB; };
  std::vector<int> counts;
  std::vector<int64_t> sizes;
  double weight = 0;
};

void Ignore(const Piece& /*piece*/) {}

class MicroBatcherTest : public testing::Test {
 protected:
  absl::Status Take(uint64_t bytes) {
    return allocator_->Allocate(bytes).status();
  }

  std::unique_ptr<Allocator> allocator_ = DryAllocator(kLimit);
  MicroBatcher batcher_{*allocator_};
  Job job_{*allocator_};
};

TEST_F(MicroBatcherTest, ABatchThatFitsIsOnePieceAndKeepsThePeaks) {
  ASSERT_OK(Take(900 * kMiB));
  EXPECT_TRUE(Must(job_.Run(batcher_, 500)).setbacks.empty());
  EXPECT_THAT(job_.sizes, ElementsAre(500));
  EXPECT_EQ(allocator_->GetStatistics().peak_in_use_bytes, 900 * kMiB);
  EXPECT_EQ(Must(job_.Run(batcher_, 0)).pieces, 0);
}

TEST_F(MicroBatcherTest, OneFailureGivesTheSizeWhereHalvingWouldTakeSeven) {
  const BatchReport report = Must(job_.Run(batcher_, 100'000));
  ASSERT_EQ(report.setbacks.size(), 1);
  EXPECT_EQ(report.setbacks[0].failure->requested_bytes, 100'000 * kMiB);
  EXPECT_GT(report.largest_piece, 890);
  job_.ExpectEachItemOnce();
}

TEST_F(MicroBatcherTest, ADeepNetworkDoesNotFailOnceForEachLayer) {
  job_.layers = 200;
  const BatchReport report = Must(job_.Run(batcher_, 20'000));
  EXPECT_LE(report.setbacks.size(), 7);
  EXPECT_GT(report.largest_piece, 850);
  job_.ExpectEachItemOnce();
}

TEST_F(MicroBatcherTest, FailingEveryAllocationInTurnCountsEachItemOnce) {
  job_.layers = 3;
  for (const int64_t most : {1, 4, 10}) {
    const int64_t allocations = job_.layers * ((10 + most - 1) / most);
    for (int64_t n = 1; n <= allocations; ++n) {
      MicroBatcher batcher(*allocator_, {.max_size = most});
      allocator_->FailNthAllocation(n);
      EXPECT_EQ(Must(job_.Run(batcher, 10)).setbacks.size(), 1);
      job_.ExpectEachItemOnce();
      EXPECT_EQ(allocator_->GetStatistics().in_use_bytes, 0);
    }
  }
}

TEST_F(MicroBatcherTest, RemembersTheSizeAndGrowsBackWhenPressureEnds) {
  // A fixed cost makes the pieces look dearer than they are.
  job_.bytes = [](int64_t n) { return (n + 190) * kMiB; };
  EXPECT_EQ(Must(job_.Run(batcher_, 800)).pieces, 1);
  ASSERT_OK(allocator_->SetLimit(300 * kMiB));
  EXPECT_FALSE(Must(job_.Run(batcher_, 800)).setbacks.empty());
  for (int step = 0; step < 20; ++step) {
    const BatchReport report = Must(job_.Run(batcher_, 800));
    EXPECT_TRUE(report.setbacks.empty());
    EXPECT_GT(report.pieces, 7);
  }
  ASSERT_OK(allocator_->SetLimit(kLimit));
  for (int step = 0; step < 3; ++step) ASSERT_OK(job_.Run(batcher_, 800));
  EXPECT_THAT(job_.sizes, ElementsAre(800));
}

TEST_F(MicroBatcherTest, GrowsBackWhenTheItemsGetCheaper) {
  EXPECT_GT(Must(job_.Run(batcher_, 5000)).pieces, 5);
  job_.bytes = [](int64_t n) { return n * kMiB / 10; };
  for (int step = 0; step < 2; ++step) ASSERT_OK(job_.Run(batcher_, 5000));
  EXPECT_THAT(job_.sizes, ElementsAre(5000));
}

TEST_F(MicroBatcherTest, GrowthThatKeepsFailingIsTriedEverMoreRarely) {
  job_.bytes = [](int64_t n) { return n * n * n * 1024; };
  for (int step = 0; step < 300; ++step) ASSERT_OK(job_.Run(batcher_, 400));
  EXPECT_LT(allocator_->GetStatistics().failures, 12);
  job_.ExpectEachItemOnce();
}

TEST_F(MicroBatcherTest, KeepsToTheAllowedSizes) {
  MicroBatcher batcher(*allocator_,
                       {.min_size = 30, .max_size = 5000, .multiple_of = 32});
  ASSERT_OK(job_.Run(batcher, 10'001));
  job_.ExpectEachItemOnce();
  job_.sizes.pop_back();
  for (const int64_t size : job_.sizes) EXPECT_EQ(size % 32, 0);
}

TEST_F(MicroBatcherTest, ARefusalWrappedInAnotherErrorIsOutOfMemory) {
  const auto returns = [&](const Piece& piece) {
    return job_.Compute(piece).ok() ? absl::OkStatus()
                                    : absl::UnknownError("layer 3");
  };
  const auto throws = [&](const Piece& piece) {
    if (!job_.Compute(piece).ok()) throw piece.size;
  };
  EXPECT_EQ(Must(batcher_.Run(1500, returns, Ignore)).pieces, 2);
  EXPECT_EQ(Must(MicroBatcher(*allocator_).Run(1500, throws, Ignore)).pieces,
            2);
}

TEST_F(MicroBatcherTest, EverythingElsePropagatesAtOnce) {
  ASSERT_FALSE(Take(2 * kLimit).ok());  // Not of any attempt below.
  const absl::Status other_pool = DryAllocator(kMiB)->Allocate(kGiB).status();
  for (const absl::Status& error :
       {absl::ResourceExhaustedError("disk quota"),
        absl::OutOfRangeError("index"), other_pool}) {
    int calls = 0;
    const auto compute = [&](const Piece&) { return ++calls, error; };
    EXPECT_EQ(batcher_.Run(8, compute, Ignore).status(), error);
    EXPECT_EQ(calls, 1);
  }
  const auto throws = [](const Piece&) { throw std::logic_error("bug"); };
  EXPECT_THROW(batcher_.Run(8, throws, Ignore).IgnoreError(), std::logic_error);
}

TEST_F(MicroBatcherTest, NeitherALostContextNorACommitIsRetried) {
  int calls = 0;
  const auto lost = [&](const Piece&) {
    ++calls;
    Take(2 * kLimit).IgnoreError();
    return LibraryStatus(Library::kRuntime, 700, "launch");
  };
  EXPECT_THAT(batcher_.Run(8, lost, Ignore),
              FailsWith(StatusCode::kAborted, "700"));
  const auto greedy = [&](const Piece&) { return ++calls, Take(2 * kLimit); };
  EXPECT_THAT(batcher_.Run(8, Ignore, greedy),
              FailsWith(StatusCode::kResourceExhausted, ""));
  EXPECT_EQ(calls, 2);
}

TEST_F(MicroBatcherTest, ALibrarysOwnShortageShrinksThePiece) {
  const auto compute = [](const Piece& piece) {
    return LibraryStatus(Library::kCudnn, piece.size > 30 ? 4004 : 0, "conv");
  };
  EXPECT_LE(Must(batcher_.Run(100, compute, Ignore)).largest_piece, 30);
}

TEST_F(MicroBatcherTest, NamesAndAllowsForWhatIsLeftBehind) {
  std::vector<Buffer> kept;
  const auto keep = [&](const char* name, uint64_t bytes) {
    const ScopedTag tag(name);
    kept.push_back(Must(allocator_->Allocate(bytes)));
  };
  keep("weights", 200 * kMiB);
  keep("cache", 10 * kMiB);
  const auto compute = [&](const Piece& piece) {
    if (piece.size == 4000) keep("cache", 500 * kMiB);
    return job_.Compute(piece).status();
  };
  const BatchReport report = Must(batcher_.Run(4000, compute, Ignore));
  ASSERT_EQ(report.setbacks.size(), 1);
  const std::vector<OwnerUsage>& left = report.setbacks[0].left_behind;
  ASSERT_EQ(left.size(), 1);
  EXPECT_EQ(left[0].name, "cache");
  EXPECT_EQ(left[0].bytes, 500 * kMiB);
  EXPECT_LT(report.largest_piece, 290);
}

TEST_F(MicroBatcherTest, TheResetHookRunsBeforeTheNextSizeIsChosen) {
  Buffer stale;
  MicroBatcher batcher(*allocator_, {.reset = [&] { stale.reset(); }});
  const auto compute = [&](const Piece& piece) {
    if (piece.size == 4000) stale = Must(allocator_->Allocate(900 * kMiB));
    return job_.Compute(piece).status();
  };
  const BatchReport report = Must(batcher.Run(4000, compute, Ignore));
  EXPECT_TRUE(report.setbacks.at(0).left_behind.empty());
  EXPECT_GT(report.largest_piece, 700);
}

TEST_F(MicroBatcherTest, SaysWhenEvenTheSmallestPieceDoesNotFit) {
  MicroBatcher batcher(*allocator_, {.min_size = 1200});
  const absl::Status status = job_.Run(batcher, 5000).status();
  EXPECT_THAT(status, FailsWith(StatusCode::kResourceExhausted,
                                "even a piece of 1200"));
  EXPECT_EQ(GetOutOfMemory(status)->requested_bytes, 1200 * kMiB);
  EXPECT_THAT(job_.counts, Each(0));
  EXPECT_OK(job_.Run(batcher, 100));
}

TEST_F(MicroBatcherTest, RefusesBadArguments) {
  EXPECT_THAT(batcher_.Run(-1, Ignore, Ignore),
              FailsWith(StatusCode::kInvalidArgument, "-1 items"));
  EXPECT_THAT(MicroBatcher(*allocator_, {.max_size = 7, .multiple_of = 8})
                  .Run(1, Ignore, Ignore),
              FailsWith(StatusCode::kInvalidArgument, "multiple_of 8"));
}

TEST_F(MicroBatcherTest, ASplitBatchKeepsThePeaks) {
  ASSERT_OK(Take(kLimit));
  EXPECT_GT(Must(job_.Run(batcher_, 1200)).pieces, 1);
  EXPECT_EQ(allocator_->GetStatistics().peak_in_use_bytes, kLimit);
}

TEST_F(MicroBatcherTest, RecoversItsSizeAfterEachRareHeavyBatch) {
  for (const uint64_t fixed : {0, 600}) {
    MicroBatcher batcher(*allocator_);
    for (int step = 0; step < 400; ++step) {
      const uint64_t each = step % 20 == 5 ? 300 : 6;
      job_.bytes = [=](int64_t n) { return (fixed + n * each) * kMiB; };
      const BatchReport report = Must(job_.Run(batcher, 64));
      if (step % 20 < 5 || step % 20 > 8) {
        ASSERT_EQ(report.pieces, 1) << "step " << step << ", fixed " << fixed;
      }
    }
  }
}

TEST_F(MicroBatcherTest, AnErrorThatCouldBeARefusalIsNotLost) {
  const auto returns = [&](const Piece&) {
    Take(2 * kLimit).IgnoreError();
    return absl::InternalError("sample 37 is corrupt");
  };
  const auto throws = [&](const Piece& piece) {
    throw std::runtime_error(returns(piece).ToString());
  };
  EXPECT_EQ(batcher_.Run(64, returns, Ignore).status(),
            absl::InternalError("sample 37 is corrupt"));
  EXPECT_THROW(batcher_.Run(64, throws, Ignore).IgnoreError(),
               std::runtime_error);
}

TEST_F(MicroBatcherTest, TwoThatEachFitAloneBothFinish) {
  std::barrier start(2);
  const auto train = [&] {
    MicroBatcher batcher(*allocator_);
    const auto compute = [&](const Piece& piece) {
      auto block = allocator_->Allocate((600 + piece.size) * kMiB);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      return block;
    };
    for (int step = 0; step < 20; ++step) {
      start.arrive_and_wait();
      int64_t done = 0;
      EXPECT_OK(batcher.Run(
          8, compute, [&](const Piece& piece, Buffer) { done += piece.size; }));
      EXPECT_EQ(done, 8);
    }
  };
  const std::jthread other(train);
  train();
}

TEST(MicroBatcherRanksTest, RanksWithDifferentLimitsCommitTheSamePieces) {
  std::array<std::vector<int64_t>, 3> sizes;
  RunRanks(3, [&](int rank, const Agree& agree) {
    const auto allocator = DryAllocator(kLimit >> (2 * rank));
    MicroBatcher batcher(*allocator, {.agree = agree});
    Job job{*allocator};
    for (int step = 0; step < 3; ++step) {
      EXPECT_OK(job.Run(batcher, 900));
      job.ExpectEachItemOnce();
    }
    sizes[rank] = job.sizes;
  });
  EXPECT_GT(sizes[0].size(), 14);
  EXPECT_THAT(sizes, Each(sizes[2]));
}

TEST(MicroBatcherRanksTest, BatchesOfDifferentLengthsDoNotDeadlock) {
  RunRanks(3, [](int rank, const Agree& agree) {
    const auto allocator = DryAllocator(100 * kMiB);
    MicroBatcher batcher(*allocator, {.agree = agree});
    Job job{*allocator};
    EXPECT_OK(job.Run(batcher, 1 + 300 * rank));
    job.ExpectEachItemOnce();
  });
}

TEST(MicroBatcherRanksTest, WhenOneRankStopsTheOthersDo) {
  const auto allocator = DryAllocator(kLimit);
  const Work<const Piece&> errs = [](const Piece& piece) {
    return piece.offset == 3 ? absl::DataLossError("") : absl::OkStatus();
  };
  const Work<const Piece&> throws = [](const Piece&) { throw 1; };
  const Work<const Piece&> never_fits = [&](const Piece&) {
    return allocator->Allocate(2 * kLimit).status();
  };
  const Work<const Piece&> fine = Ignore;
  for (const auto& steps :
       {std::pair(errs, fine), std::pair(fine, errs), std::pair(throws, fine),
        std::pair(fine, throws), std::pair(never_fits, fine)}) {
    RunRanks(2, [&](int rank, const Agree& agree) {
      MicroBatcher batcher(*allocator, {.max_size = 1, .agree = agree});
      if (rank == 0) {
        EXPECT_THAT(batcher.Run(4, fine, fine),
                    FailsWith(StatusCode::kCancelled, "another rank"));
        return;
      }
      try {
        EXPECT_FALSE(batcher.Run(4, steps.first, steps.second).ok());
      } catch (int thrown) {
        EXPECT_EQ(thrown, 1);
      }
    });
  }
}

}  // namespace
}  // namespace headroom
