// The micro-batcher on items that differ in cost.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "headroom/attempt.h"
#include "headroom/bytes.h"
#include "headroom/micro_batcher.h"
#include "tests/recovery/pools.h"
#include "tests/recovery/sequences.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

constexpr uint64_t kLimit = 2 * kGiB;

TEST(VaryingCostTest, RunsNearlyTheFewestPiecesAndSeldomFails) {
  for (const Layout layout :
       {Layout::kPacked, Layout::kPadded, Layout::kAttention}) {
    for (const Workload& workload : {Workload{layout, 64, 0.8, 0.1, 0.9, 6, 1},
                                     Workload{layout, 32, 1.0, 0.6, 1.5, 1, 2},
                                     Workload{layout, 128, 0.5, 0, 4, 12, 3}}) {
      const auto allocator = DryAllocator(kLimit);
      MicroBatcher batcher(*allocator);
      Sequences job(*allocator, workload);
      for (int step = 0; step < 300; ++step) {
        ASSERT_OK(job.Step(batcher, job.TrueCost()));
      }
      EXPECT_LE(job.pieces, 1.15 * job.fewest) << "seed " << workload.seed;
      EXPECT_LE(job.failures, 10) << "seed " << workload.seed;
    }
  }
}

TEST(VaryingCostTest, FollowsTheLimitDownWithoutFailingAndUpAgain) {
  const auto allocator = DryAllocator(kLimit);
  MicroBatcher batcher(*allocator);
  Sequences job(*allocator, {.sigma = 0.3, .load = 0.6});
  const auto pieces_under = [&](uint64_t limit) {
    job.pieces = 0;
    EXPECT_OK(allocator->SetLimit(limit));
    for (int step = 0; step < 5; ++step) {
      EXPECT_OK(job.Step(batcher, job.TrueCost()));
    }
    return job.pieces;
  };
  EXPECT_EQ(pieces_under(kLimit), 5);
  EXPECT_GT(pieces_under(kLimit / 3), 10);
  EXPECT_EQ(pieces_under(kLimit), 5);
  EXPECT_LE(job.failures, 1);
}

TEST(VaryingCostTest, StaysRightWithAPoorCost) {
  const auto allocator = DryAllocator(kLimit);
  Sequences job(*allocator, {.layout = Layout::kPadded});
  std::mt19937 random(7);  // NOLINT(*-random-generator-seed)
  std::uniform_real_distribution noise(0.5, 2.0);
  const std::vector<MicroBatcher::Cost> costs = {
      [](int64_t, int64_t) { return 0; },
      [](int64_t, int64_t) { return 5; },
      [](int64_t, int64_t size) { return 1.0 / size; },
      [](int64_t, int64_t size) { return 1e300 * size; },
      [](int64_t offset, int64_t size) { return offset == 0 ? size : 0; },
      [&](int64_t, int64_t) { return noise(random); },
      [&](int64_t at, int64_t n) { return job.Cost(at, n) * noise(random); }};
  for (const MicroBatcher::Cost& cost : costs) {
    MicroBatcher batcher(*allocator);
    for (int step = 0; step < 40; ++step) ASSERT_OK(job.Step(batcher, cost));
  }
}

TEST(VaryingCostTest, RefusesACostThatIsNegativeOrNotFinite) {
  const auto allocator = DryAllocator(kLimit);
  MicroBatcher batcher(*allocator);
  Sequences job(*allocator, {});
  for (const double bad :
       {-1.0, std::nan(""), std::numeric_limits<double>::infinity()}) {
    EXPECT_THAT(job.Step(batcher, [=](int64_t, int64_t) { return bad; }),
                FailsWith(absl::StatusCode::kInvalidArgument,
                          "the cost of 64 item(s) from item 0"));
  }
  EXPECT_OK(job.Step(batcher, job.TrueCost()));
}

TEST(VaryingCostTest, RanksWithDifferentItemsRunEqualNumbersOfPieces) {
  std::array<std::vector<int64_t>, 3> pieces;
  RunRanks(3, [&](int rank, const Agree& agree) {
    const auto allocator = DryAllocator(kLimit);
    MicroBatcher batcher(*allocator, {.agree = agree});
    Sequences job(*allocator, {.layout = Layout::kPadded,
                               .load = 0.5 + rank,
                               .seed = static_cast<uint32_t>(rank)});
    for (int step = 0; step < 30; ++step) {
      EXPECT_OK(job.Step(batcher, rank == 0 ? nullptr : job.TrueCost()));
      pieces[rank].push_back(job.pieces);
    }
  });
  EXPECT_GT(pieces[0].back(), 45);
  EXPECT_THAT(pieces, testing::Each(pieces[0]));
}

}  // namespace
}  // namespace headroom
