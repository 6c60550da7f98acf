#include "headroom/batch_search.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <vector>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/batch_search_c.h"
#include "headroom/bytes.h"
#include "headroom/headroom.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"
#include "tests/recovery/pools.h"
#include "tests/support/status.h"

extern "C" int search_from_c(size_t bytes_per_item, int64_t* size);

namespace headroom {
namespace {

using ::absl::StatusCode;
using Curve = std::function<double(double)>;

constexpr uint64_t kLimit = 2 * kGiB;

// Holds curve(size) bytes, in `layers` blocks.
Work<int64_t> StepOn(Allocator& allocator, const Curve& curve, int layers = 1) {
  return [&allocator, curve, layers](int64_t size) -> absl::Status {
    std::vector<Buffer> blocks(layers);
    for (Buffer& block : blocks) {
      HEADROOM_ASSIGN_OR_RETURN(block,
                                allocator.Allocate(curve(size) / layers));
    }
    return absl::OkStatus();
  };
}

double MiBEach(double size) { return size * kMiB; }

struct Bisection {
  int64_t largest = 0;
  size_t trials_to_one_percent = 0;
};

Bisection Bisect(const Work<int64_t>& step, const BatchSearchOptions& options) {
  const int64_t unit = options.multiple_of;
  int64_t fits = (options.min_size - 1) / unit;
  int64_t fails = options.max_size / unit + 1;
  size_t trials = 0;
  while (fails - fits > 1) {
    if (fails - 1 > fits * 1.01) ++trials;
    const int64_t middle = (fits + fails) / 2;
    (step(middle * unit).ok() ? fits : fails) = middle;
  }
  return {fits * unit, trials};
}

// Searches curves that fill the memory at a random size, between random bounds.
// `shape` rises to about 1 at that size.
void CheckRandomSearches(const Curve& shape, bool linear) {
  std::mt19937 random(11);  // NOLINT(*-random-generator-seed)
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const auto allocator = DryAllocator(kLimit);
  const Buffer weights = Must(allocator->Allocate(kLimit / 8));
  for (int round = 0; round < 300; ++round) {
    const BatchSearchOptions options = {
        .min_size = std::array{1, 64, 3072}[round % 3],
        .max_size = 16'384,
        .multiple_of = round % 4 == 0 ? 8 : 1,
        .margin = round % 5 == 0 ? 0 : 0.05,
        .steps_per_trial = 1};
    const double full_at = between(4000, 16'000);
    const double fixed = between(0, 0.5);
    const Work<int64_t> step = StepOn(
        *allocator,
        [&](double size) {
          return (fixed + (1 - fixed) * shape(size / full_at)) *
                 (kLimit - weights.size());
        },
        1 + round % 7);
    const BatchSearchResult found =
        Must(FindBatchSize(*allocator, step, options));
    const Bisection truth = Bisect(step, options);
    SCOPED_TRACE(testing::Message() << "round " << round);
    EXPECT_GE(found.largest_fit * 1.01, truth.largest);
    EXPECT_LE(found.trials.size(),
              linear ? 4 : 2 * truth.trials_to_one_percent);
    ASSERT_TRUE(found.size.has_value());
    EXPECT_EQ(*found.size % options.multiple_of, 0);
    EXPECT_TRUE(std::ranges::any_of(found.trials, [&](const BatchTrial& trial) {
      return trial.size == *found.size && trial.fits;
    }));
  }
}

TEST(BatchSearchTest, LinearMemoryTakesFourTrialsWithTheConfirmation) {
  CheckRandomSearches([](double x) { return x; }, /*linear=*/true);
}

TEST(BatchSearchTest, CurvedMemoryTakesAtMostTwoBisections) {
  CheckRandomSearches([](double x) { return x * x; }, /*linear=*/false);
  CheckRandomSearches([](double x) { return std::sqrt(x); }, /*linear=*/false);
}

TEST(BatchSearchTest, SteppedMemoryTakesAtMostTwoBisections) {
  for (const double stairs : {2.5, 7.3, 40.6}) {
    CheckRandomSearches(
        [=](double x) { return std::floor(x * stairs + 1) / (stairs + 1); },
        /*linear=*/false);
  }
}

TEST(BatchSearchTest, TakesTheMarginUnlessTheMaximumLeavesIt) {
  const auto allocator = DryAllocator(1000 * kMiB);
  const auto search = [&](int64_t most) {
    return Must(FindBatchSize(*allocator, StepOn(*allocator, MiBEach),
                              {.max_size = most}));
  };
  const BatchSearchResult open = search(5000);
  EXPECT_EQ(open.size, open.largest_fit * 95 / 100);
  EXPECT_EQ(search(940).size, 940);
  EXPECT_EQ(search(980).size, 931);
}

TEST(BatchSearchTest, EvenTheMinimumNotFittingIsAResult) {
  const auto allocator = DryAllocator(100 * kMiB);
  const BatchSearchResult found = Must(FindBatchSize(
      *allocator, StepOn(*allocator, MiBEach), {.min_size = 128}));
  EXPECT_EQ(found.size, std::nullopt);
  ASSERT_EQ(found.trials.size(), 1);
  EXPECT_EQ(found.trials[0].failure->shortfall_bytes, 28 * kMiB);
}

TEST(BatchSearchTest, SeesStateThatTheFirstStepLeavesForTheSecond) {
  const auto allocator = DryAllocator(1000 * kMiB);
  Buffer moments;
  const auto step = [&](int64_t size) {
    if (!StepOn(*allocator, MiBEach)(size).ok()) throw std::runtime_error("");
    if (moments.empty()) moments = Must(allocator->Allocate(400 * kMiB));
  };
  const BatchSearchResult found = Must(
      FindBatchSize(*allocator, step, {.reset = [&] { moments.reset(); }}));
  EXPECT_NEAR(found.largest_fit, 597, 3);
  EXPECT_TRUE(moments.empty());
}

TEST(BatchSearchTest, SearchesOnIfItsAnswerFailsToConfirm) {
  const auto allocator = DryAllocator(1000 * kMiB);
  int trials = 0;
  const auto cut_limit = [&] {
    if (++trials == 3) allocator->SetLimit(500 * kMiB).IgnoreError();
  };
  const BatchSearchResult found = Must(FindBatchSize(
      *allocator, StepOn(*allocator, MiBEach), {.reset = cut_limit}));
  EXPECT_NEAR(found.largest_fit, 497, 3);
}

TEST(BatchSearchTest, OtherErrorsAndBadOptionsEndIt) {
  const auto allocator = DryAllocator(kLimit);
  const Work<int64_t> broken = [](int64_t) { return absl::DataLossError("x"); };
  EXPECT_THAT(FindBatchSize(*allocator, broken),
              FailsWith(StatusCode::kDataLoss, "x"));
  EXPECT_THAT(FindBatchSize(*allocator, broken, {.margin = 1}),
              FailsWith(StatusCode::kInvalidArgument, "margin"));
  EXPECT_THAT(FindBatchSize(*allocator, broken, {.steps_per_trial = 0}),
              FailsWith(StatusCode::kInvalidArgument, "steps_per_trial"));
  EXPECT_THAT(FindBatchSize(*allocator, broken, {.min_size = 9, .max_size = 8}),
              FailsWith(StatusCode::kInvalidArgument, "min_size 9"));
}

TEST(BatchSearchTest, AnErrorAfterAHandledRefusalEndsIt) {
  const auto allocator = DryAllocator(kLimit);
  const auto step = [&](int64_t size) {
    allocator->Allocate(2 * kLimit).IgnoreError();
    return size > 100 ? absl::OutOfRangeError("index") : absl::OkStatus();
  };
  EXPECT_THAT(FindBatchSize(*allocator, step),
              FailsWith(StatusCode::kOutOfRange, "index"));
}

TEST(BatchSearchTest, ARefusalThatSmallerStepsSurvivedExcusesNoError) {
  const auto allocator = DryAllocator(kLimit);
  const auto step = [&](int64_t size) {
    allocator->Allocate(2 * kLimit).IgnoreError();
    if (size > 100) throw std::runtime_error("sample 100 is corrupt");
  };
  EXPECT_THROW(FindBatchSize(*allocator, step).IgnoreError(),
               std::runtime_error);
}

TEST(BatchSearchTest, CanCountAFallbackAsNotFitting) {
  const auto allocator = DryAllocator(750 * kMiB);
  const auto step = [&](int64_t size) {
    if (allocator->Allocate(size * 200 * kMiB).ok()) return absl::OkStatus();
    return allocator->Allocate(size * 100 * kMiB).status();
  };
  BatchSearchOptions options = {.margin = 0};
  EXPECT_EQ(Must(FindBatchSize(*allocator, step, options)).size, 7);
  options.count_handled_refusals = true;
  EXPECT_EQ(Must(FindBatchSize(*allocator, step, options)).size, 3);
}

TEST(BatchSearchTest, SeveralStreamsTakeFourTrialsAndKeepThePeaks) {
  const auto allocator = DryAllocator(kLimit);
  ASSERT_OK(allocator->Allocate(kLimit));
  const auto step = [&](int64_t size) -> absl::Status {
    for (uintptr_t first = 16; first < 19; ++first) {
      HEADROOM_ASSIGN_OR_RETURN(
          const Buffer held,
          allocator->Allocate(size * 100 * kKiB, Stream::FromValue(first)));
      HEADROOM_RETURN_IF_ERROR(
          allocator->Allocate(size * 50 * kKiB, Stream::FromValue(first + 1))
              .status());
    }
    return absl::OkStatus();
  };
  EXPECT_EQ(Must(FindBatchSize(*allocator, step)).trials.size(), 4);
  EXPECT_EQ(allocator->GetStatistics().peak_in_use_bytes, kLimit);
}

TEST(BatchSearchTest, RanksTakeTheSmallestAnswerAndAllRunIt) {
  for (const int64_t least : {1, 300}) {
    std::array<std::optional<int64_t>, 2> sizes;
    RunRanks(2, [&](int rank, const Agree& agree) {
      const auto allocator = DryAllocator((rank == 0 ? 1000 : 200) * kMiB);
      const BatchSearchResult found =
          Must(FindBatchSize(*allocator, StepOn(*allocator, MiBEach),
                             {.min_size = least, .agree = agree}));
      sizes[rank] = found.size;
      if (found.size) {
        EXPECT_EQ(found.trials.back().size, found.size);
      }
    });
    EXPECT_EQ(sizes[0], sizes[1]);
    EXPECT_NEAR(sizes[0].value_or(0), least == 1 ? 189 : 0, 1);
  }
}

// The default allocator has 64 MiB.
TEST(BatchSearchTest, WorksFromC) {
  int64_t size = -1;
  EXPECT_EQ(search_from_c(64 * kKiB, &size), HEADROOM_OK);
  EXPECT_NEAR(size, 964, 4);
  EXPECT_EQ(search_from_c(9 * kMiB, &size), HEADROOM_OUT_OF_MEMORY);
  EXPECT_EQ(size, 0);
  EXPECT_EQ(headroom_last_failure(nullptr), 1);

  const auto fails = [](int64_t, void*) { return 5; };
  headroom_search_result result = {};
  EXPECT_EQ(headroom_find_batch_size(-1, fails, nullptr, nullptr, &result),
            HEADROOM_INVALID_ARGUMENT);
  result = {.struct_size = offsetof(headroom_search_result, trials),
            .trials = 77};
  EXPECT_EQ(headroom_find_batch_size(-1, fails, nullptr, nullptr, &result),
            HEADROOM_INTERNAL);
  EXPECT_THAT(headroom_last_error(), testing::HasSubstr("returned 5"));
  EXPECT_EQ(result.trials, 77);
}

}  // namespace
}  // namespace headroom
